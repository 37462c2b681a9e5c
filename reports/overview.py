"""The answers that every report opens with: did it pass, on what, and what was not run."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from zerodim.reports.clusters import Problem, problems
from zerodim.reports.columns import Column, caveats, column_of, judged, labels, unsplit_passes
from zerodim.reports.operators import OperatorEvidence, evidence_for
from zerodim.reports.results import OUTCOMES, Basis, Cell, Notice, Outcome, Results
from zerodim.reports.text import counted, duration, listed, one_line

COUNT_LABELS: dict[str, str] = {
    Basis.VALUE: "right values",
    Basis.METADATA: "right metadata",
    Basis.REFUSAL: "right refusals",
    Basis.AGREEMENT: "only agreed",
    Basis.REFUSED_ALIKE: "refused alike",
    Outcome.PASS: "passed",
    **{outcome: outcome.replace("_", " ") for outcome in OUTCOMES[1:]},
}
"""Each case is in one of these counts. Only older results have a bare pass."""

_NOTICE_LABELS = {
    "deviation-fixed": "Known defect fixed",
    "baseline-passes": "Baseline entry now passes",
    "baseline-differs": "Baseline entry fails differently",
    "baseline-broad": "Baseline is broad",
    "stray-death": "Stray death",
    "not-modelled": "Not modelled",
    "left-out": "Left out",
    "judged-share": "Judged",
    "not-judged": "Not judged",
    "script-status": "The script",
}


def counts_of(cell: Cell) -> dict[str, int]:
    """By the keys of `COUNT_LABELS`."""
    counts: dict[str, int] = {Outcome.PASS: unsplit_passes(cell)}
    counts.update(cell.passes.items())
    counts.update((outcome, cell.counts.get(outcome, 0)) for outcome in OUTCOMES[1:])
    return counts


@dataclass
class ColumnTotals:
    """The totals of one column."""

    column: Column
    label: str
    counts: Counter[str] = field(default_factory=Counter)
    cases: int = 0
    cells: int = 0
    """Cells in which a case was judged."""
    exhaustive_cells: int = 0
    notes: list[str] = field(default_factory=list)


class Overview:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.labels = labels(results)
        self.problems = problems(results.findings)
        self.tallies = self._tallies()

    def _tallies(self) -> list[ColumnTotals]:
        tallies = {column: ColumnTotals(column, label) for column, label in self.labels.items()}
        for cell in self.results.cells:
            tally = tallies[column_of(cell)]
            tally.counts.update(counts_of(cell))
            if cases := judged(cell):
                tally.cases += cases
                tally.cells += 1
                tally.exhaustive_cells += bool(cell.exhaustive)
        for environment in self.results.environments:
            if column_of(environment) in tallies:
                notes = tallies[column_of(environment)].notes
                notes += [note for note in environment.notes if note not in notes]
        return list(tallies.values())

    @property
    def count_labels(self) -> dict[str, str]:
        """Of the counts that a table shows: the new cases, and any other that there are."""
        return {
            key: label
            for key, label in COUNT_LABELS.items()
            if key == Outcome.NEW or any(tally.counts[key] for tally in self.tallies)
        }

    @property
    def operator_counts(self) -> list[str]:
        """For each column, how many operators have each kind of evidence."""
        lines = []
        for column, label in self.labels.items():
            cells = [cell for cell in self.results.cells if column_of(cell) == column]
            counts = Counter(evidence_for(self.results.operators, cells).values())
            if self.results.run.ops:
                del counts[OperatorEvidence.NONE]
            if counts and any(cell.passes for cell in cells):
                parts = (
                    f"{evidence} {counts[evidence]:,}"
                    for evidence in OperatorEvidence
                    if counts[evidence]
                )
                lines.append(f"Operators on {label}: {', '.join(parts)}")
        return lines

    def with_status(self, status: str) -> list[Problem]:
        return [problem for problem in self.problems if problem.status == status]

    @property
    def verdict(self) -> str:
        """`Passed`, `Failed` or `Incomplete`. A run that judged nothing has not passed."""
        if self.results.run.incomplete or not any(tally.cases for tally in self.tallies):
            return "Incomplete"
        return "Failed" if self.results.exit_status else "Passed"

    @property
    def headline(self) -> str:
        new, baselined, known = map(
            len, map(self.with_status, (Outcome.NEW, Outcome.BASELINED, Outcome.KNOWN))
        )
        if not self.problems and not any(tally.cases for tally in self.tallies):
            return "no case was judged"
        parts = [counted(new, "new defect") if new else "nothing new"]
        if fail_on := self.results.run.fail_on:
            parts[0] += f" (failing only on {', '.join(fail_on)})"
        if baselined:
            parts.append(counted(baselined, "baselined defect"))
        if known and self.results.run.strict:
            # Without a new problem, they are why the run failed.
            parts.insert(
                len(parts) if new else 0, f"{counted(known, 'known defect')} under --strict"
            )
        elif known:
            parts.append(counted(known, "known defect"))
        distinct = dict.fromkeys(caveats(self.results).values())
        return ", ".join(parts) + "".join(f" ({one_line(caveat)})" for caveat in distinct)

    @property
    def failing(self) -> dict[str, int]:
        """By target and release, the problems that fail the run."""
        counts = Counter(
            column
            for problem in self.problems
            for column in {
                column_of(finding)
                for finding in filter(self.results.is_failed_by, problem.findings)
            }
        )
        return {label: counts[column] for column, label in self.labels.items() if counts[column]}

    @property
    def scope(self) -> str:
        """How much was run, and how it was chosen."""
        run = self.results.run
        cases = counted(sum(tally.cases for tally in self.tallies), "case")
        parts = [f"{cases} judged in {duration(run.seconds)}"]
        if run.profile:
            parts.append(f"profile {run.profile}, seed {run.seed}")
        if run.shard_count > 1:
            parts.append(f"shard {listed(list(map(str, run.shards)), 8)} of {run.shard_count}")
        if run.ops:
            parts.append(f"only operations {listed(run.ops)}")
        if run.dtypes:
            parts.append(f"only dtypes {listed(run.dtypes)}")
        return "; ".join(parts)

    @property
    def absent_targets(self) -> list[str]:
        lines = [
            f"{'CUDA' if entry.target == 'cuda' else entry.target}: not run ({entry.not_run})"
            for entry in self.results.environments
            if entry.not_run
        ]
        return list(dict.fromkeys(lines))

    @property
    def left_out(self) -> list[str]:
        """What no verdict is about, apart from the cases that could not be run."""
        results, lines = self.results, []
        for name, chosen in (("operations", results.run.ops), ("dtypes", results.run.dtypes)):
            if chosen:
                lines.append(f"All {name} but {listed(chosen)}.")
        if results.operators and not results.run.ops:
            evidence = evidence_for(results.operators, results.cells)
            untried = sum(
                evidence.get(use.name, OperatorEvidence.NONE) == OperatorEvidence.NONE
                for use in results.operators
            )
            if untried:
                never = len(results.operators) - len(evidence)
                lines.append(
                    f"{untried:,} of {counted(len(results.operators), 'operator')} are not judged, "
                    f"{never:,} of them in any run. The Operators tab says why."
                )
        if unsupported := results.summary[Outcome.UNSUPPORTED]:
            lines.append(
                f"{counted(unsupported, 'unsupported case')}: the target lacks that call or dtype, "
                "as it may. These neither pass nor fail."
            )
        return lines

    @property
    def skipped_cases(self) -> list[str]:
        """The share that fell back, and then all that were not run, by reason, the most first."""
        cases: Counter[tuple[str, str]] = Counter()
        ops = defaultdict(set)
        for cell in self.results.cells:
            if count := cell.counts.get(Outcome.NOT_RUN):
                key = self.labels[column_of(cell)], one_line(cell.reason) or "no reason recorded"
                cases[key] += count
                ops[key].add(cell.op)
        return self._fallbacks + [
            f"{label}: {counted(count, 'case')} of {listed(sorted(ops[label, reason]), 2)} "
            f"not run ({reason})"
            for (label, reason), count in cases.most_common()
        ]

    @property
    def _fallbacks(self) -> list[str]:
        lines = []
        for column, label in self.labels.items():
            cells = [cell for cell in self.results.cells if column_of(cell) == column]
            if count := sum(cell.fell_back for cell in cells):
                ran = count + sum(map(judged, cells))
                lines.append(
                    f"{label}: {count:,} of {counted(ran, 'case')} ({count / ran:.1%}) fell back, "
                    "and did not pass"
                )
        return lines

    @property
    def exhaustive(self) -> list[str]:
        """The statements that were checked for all inputs, with where that was done."""
        cells = defaultdict(list)
        for cell in self.results.cells:
            if cell.exhaustive and judged(cell):
                cells[cell.exhaustive, self.labels[column_of(cell)]].append(cell)
        return [
            f"{inputs}: {counted(len(group), 'combination')} of "
            f"{listed(sorted({cell.op for cell in group}), 12)} in "
            f"{listed(sorted({cell.dtype for cell in group}), 12)} on {label}"
            for (inputs, label), group in sorted(cells.items())
        ]

    @property
    def notes(self) -> list[str]:
        """The environments' notes, each once, after the targets that it is about."""
        targets = defaultdict(list)
        for tally in self.tallies:
            for note in tally.notes:
                targets[note].append(tally.label)
        return [f"{', '.join(names)}: {note}" for note, names in targets.items()]

    @property
    def notices(self) -> list[str]:
        return [self._notice(notice) for notice in self.results.notices]

    def _notice(self, notice: Notice) -> str:
        label = self.labels.get(Column(notice.target, notice.torch), notice.target)
        subject = f"{notice.subject} on {label}" if label else notice.subject
        return f"{_NOTICE_LABELS.get(notice.kind, notice.kind)}: {subject}: {notice.text}"

    def extent(self, problem: Problem) -> str:
        """Where a problem shows, in one line."""
        present = set(map(column_of, problem.findings))
        targets = [label for column, label in self.labels.items() if column in present]
        return (
            f"{counted(problem.count, 'case')} in {listed(problem.dtypes, 3)} on {listed(targets)}"
        )
