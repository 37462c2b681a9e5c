"""The few lines that end a run."""

from pathlib import Path

from zerodim.reports.clusters import Problem
from zerodim.reports.drafts import NOT_EXAMINED
from zerodim.reports.overview import COUNT_LABELS, ColumnTotals, Overview
from zerodim.reports.results import Finding, Outcome, Results
from zerodim.reports.text import counted, listed, one_line, plain
from zerodim.reports.titles import when

_NEW_SHOWN = 6
_LINES_SHOWN = 5
_SOURCE_LINES_SHOWN = 8
_LIMITS = {"ops": 100_000}
"""An operation that is not named could be a fault that nobody sees."""


def summary(results: Results, directory: str | Path) -> str:
    overview = Overview(results)
    new = overview.with_status(Outcome.NEW)
    blocks = [_new_problem(overview, problem, Path(directory)) for problem in new[:_NEW_SHOWN]]
    if len(new) > _NEW_SHOWN:
        blocks.append(
            [
                f"{counted(len(new) - _NEW_SHOWN, 'more new defect')}:",
                *(f"  {line}" for line in _first([*map(_title, new[_NEW_SHOWN:])])),
            ]
        )
    for status in (Outcome.BASELINED, Outcome.KNOWN):
        if accepted := overview.with_status(status):
            heading = f"{status.capitalize()} ({len(accepted)}):"
            blocks.append([heading, *(f"  {line}" for line in _first([*map(_title, accepted)]))])
    if overview.with_status(Outcome.KNOWN):
        blocks[-1].append("  These are defects of PyTorch. `zerodim explain ID` says more of one.")
    blocks.append(_first(overview.notices))
    blocks.append(
        [
            *map(_tally, overview.tallies),
            *map(one_line, overview.operator_counts),
            *_first([f"Note on {note}" for note in overview.notes]),
            *map(one_line, overview.absent_targets),
            *_first(overview.skipped_cases),
            *_first([f"Incomplete: {reason}" for reason in results.run.incomplete]),
        ]
    )
    blocks.append(
        [
            f"{overview.verdict}: {overview.headline}",
            one_line(overview.scope, 400),
            f"Report: {Path(directory) / 'index.html'}",
        ]
    )
    return plain("\n\n".join("\n".join(block) for block in blocks if block))


def _title(problem: Problem) -> str:
    sites = f" (at {listed(problem.lead.sites, 2)})" if problem.lead.sites else ""
    return f"{problem.id}: {one_line(problem.title, 120)}{sites}"


def _first(lines: list[str]) -> list[str]:
    shown = [one_line(line, 300) for line in lines[:_LINES_SHOWN]]
    if len(lines) > _LINES_SHOWN:
        shown.append(f"... and {len(lines) - _LINES_SHOWN:,} more in the report")
    return shown


def _tally(tally: ColumnTotals) -> str:
    counts = [
        f"{tally.counts[key]:,} {label}" for key, label in COUNT_LABELS.items() if tally.counts[key]
    ]
    return f"{one_line(str(tally.column))}: {', '.join(counts) or 'no cases'}"


def _new_problem(overview: Overview, problem: Problem, directory: Path) -> list[str]:
    finding = problem.lead
    source = plain(finding.case).splitlines()
    if len(source) > _SOURCE_LINES_SHOWN:
        source = ["...", *source[-_SOURCE_LINES_SHOWN:]]
    flaky = " (flaky: it passed in a fresh process)" if finding.confirmation == "flaky" else ""
    related = len(problem.findings) - 1
    facts = {
        **_sides(finding),
        "when": when(finding),
        "note": "" if finding.examined else NOT_EXAMINED,
        "ops": ", ".join(problem.ops),
        "printed": finding.output,
        "stage": finding.stage,
        "at": listed(finding.sites),
        "reaches": overview.extent(problem),
        "id": finding.id + (f" and {counted(related, 'related finding')}" if related else ""),
        "repro": f"{directory / finding.repro}{flaky}" if finding.repro else "",
        "draft": str(directory / finding.draft) if finding.draft else "",
    }
    return [
        f"NEW {problem.kind}: {one_line(problem.title)}",
        *(f"  | {line}" for line in source),
        *(
            f"  {name + ':':9} {one_line(text, _LIMITS.get(name, 400))}"
            for name, text in facts.items()
            if text
        ),
    ]


def _sides(finding: Finding) -> dict[str, str]:
    if not finding.calls:
        return {"expected": finding.expected, "observed": finding.observed}
    one, other = (f"{call} gives {text}" for call, text in finding.sides)
    return {"one call": one, "another": other}
