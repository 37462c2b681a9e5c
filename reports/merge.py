"""Adds results together: the parts of one run, or whole runs and shards."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace

from zerodim.reports import digests, shards
from zerodim.reports.clusters import distinct
from zerodim.reports.columns import cause_id, column_of, columns, reach_of
from zerodim.reports.coverage import gaps_of_whole_run
from zerodim.reports.results import (
    KINDS,
    OUTCOMES,
    STATUSES,
    Basis,
    Cell,
    Environment,
    Finding,
    Notice,
    OperatorUse,
    Outcome,
    Reach,
    Results,
    RuleUse,
    Run,
)

_REFUTED_BY = {"baseline-passes": Outcome.BASELINED, "deviation-fixed": Outcome.KNOWN}
"""Notices that say a defect is gone, and the status of a finding that shows it is not."""


def _added(one: Cell, other: Cell) -> Cell:
    """Two shares of one cell. Their order has no effect."""
    counts = Counter(one.counts) + Counter(other.counts)
    passes = Counter(one.passes) + Counter(other.passes)
    returned = one.returned or other.returned
    tried = [cell.has_kernel for cell in (one, other) if cell.has_kernel is not None]
    return replace(
        one,
        counts={outcome: counts[outcome] for outcome in OUTCOMES if counts[outcome]},
        reason=min(filter(None, (one.reason, other.reason)), default=""),
        # Only the first pass tries any inputs in full.
        exhaustive=max(one.exhaustive, other.exhaustive),
        # In whole microseconds, since a sum of floats depends on its order.
        seconds=(round(one.seconds * 1e6) + round(other.seconds * 1e6)) / 1e6,
        has_kernel=all(tried) if tried else None,
        starved=one.starved or other.starved,
        passes={basis: passes[basis] for basis in Basis if passes[basis]},
        returned=returned,
        error="" if returned else min(filter(None, (one.error, other.error)), default=""),
        operators=sorted({*one.operators, *other.operators}),
        passed=digests.joined(one.passed, other.passed, digests.MOST_PASSED),
        fell_back=one.fell_back + other.fell_back,
    )


@dataclass
class _FindingTotal:
    example: Finding
    count: int = 0
    reach: list[Reach] = field(default_factory=list)

    def add(self, finding: Finding) -> None:
        self.count += finding.count
        self.reach += finding.reach
        offered, held = (finding.rank, finding.case), (self.example.rank, self.example.case)
        if offered < held or (offered == held and _tie_break(finding) < _tie_break(self.example)):
            self.example = finding

    def finding(self) -> Finding:
        return deepcopy(replace(self.example, count=self.count, reach=reach_of(self.reach)))


def _tie_break(finding: Finding) -> tuple[bool, str]:
    return finding.confirmation != "confirmed", repr(replace(finding, count=0, reach=[]))


class Accumulator:
    """A running total. It grows with distinct cells and findings, and ignores the parts' order."""

    def __init__(self) -> None:
        self._run = Run()
        self._incomplete: set[str] = set()
        self._environments: dict[str, Environment] = {}
        self._notes: dict[str, set[str]] = defaultdict(set)
        self._cells: dict[tuple[str, str, str, str], Cell] = {}
        self._findings: dict[tuple[str, ...], _FindingTotal] = {}
        self._rules: dict[str, RuleUse] = {}
        self._rule_cases: Counter[str] = Counter()
        self._operators: set[OperatorUse] = set()
        self._families: dict[str, str] = {}
        self._notices: set[Notice] = set()

    def add(self, part: Results) -> None:
        self._incomplete.update(part.run.incomplete)
        run = replace(part.run, incomplete=[])
        if run not in (self._run, Run()):
            self._run = run if self._run == Run() else min(self._run, run, key=repr)
        for environment in part.environments:
            identity = repr(replace(environment, notes=[]))
            self._environments[identity] = environment
            self._notes[identity].update(environment.notes)
        for cell in part.cells:
            place = cell.target, cell.torch, cell.op, cell.dtype
            self._cells[place] = _added(self._cells.get(place) or Cell(*place), cell)
        for finding in part.findings:
            # Parts may have met different cases of one new cause, which `distinct` joins.
            needs = repr((finding.way, finding.condition)) if finding.status == Outcome.NEW else ""
            key = finding.id, finding.status, finding.target, finding.torch, needs
            self._findings.setdefault(key, _FindingTotal(finding)).add(finding)
        for rule in part.rules:
            self._rule_cases[rule.id] += rule.cases
            self._rules[rule.id] = max(self._rules.get(rule.id, rule), rule, key=_fullness)
        self._operators.update(part.operators)
        self._families |= part.families
        self._notices.update(part.notices)

    def results(self) -> Results:
        findings = distinct(total.finding() for total in self._findings.values())
        findings.sort(key=lambda finding: (finding.id, finding.target, finding.torch))
        findings.sort(
            key=lambda finding: (STATUSES.index(finding.status), KINDS.index(finding.kind))
        )
        return Results(
            run=replace(deepcopy(self._run), incomplete=sorted(self._incomplete)),
            environments=[
                replace(deepcopy(environment), notes=sorted(self._notes[identity]))
                for identity, environment in sorted(self._environments.items())
            ],
            cells=[self._cells[place] for place in sorted(self._cells)],
            findings=findings,
            operators=sorted(self._operators),
            families=dict(sorted(self._families.items())),
            rules=[
                replace(rule, cases=self._rule_cases[name])
                for name, rule in sorted(self._rules.items())
            ],
            notices=[notice for notice in sorted(self._notices) if not _refuted(notice, findings)],
        )


def _fullness(rule: RuleUse) -> tuple[str, ...]:
    """Where runs word a rule differently, the choice must not depend on their order."""
    return rule.note, rule.statement, rule.ground, rule.kind


def _refuted(notice: Notice, findings: list[Finding]) -> bool:
    """One part sees only its own cells, so it may think that a defect is gone when it is not."""
    return notice.kind in _REFUTED_BY and any(
        finding.status == _REFUTED_BY[notice.kind]
        and finding.target == notice.target
        and notice.torch in ("", finding.torch)
        and notice.subject in (finding.id, cause_id(finding))
        for finding in findings
    )


def merge(runs: Sequence[Results], origins: Sequence[str] = ()) -> Results:
    """Join shards, and set targets and releases side by side. `origins` name the runs in errors."""
    origins = origins or [f"run {number}" for number in range(1, len(runs) + 1)]
    run, notes = shards.combine(runs, origins)
    accumulator = Accumulator()
    for results in runs:
        accumulator.add(replace(results, notices=_with_releases(results)))
    merged = accumulator.results()
    merged.run = run
    merged.environments = [
        environment
        for environment in merged.environments
        if not _ran_elsewhere(environment, merged.environments)
    ]
    for environment in merged.environments:
        note = notes.get(column_of(environment))
        if note and note not in environment.notes:
            environment.notes.append(note)
    if len(run.shards) == run.shard_count > 1:
        run.incomplete = sorted({*run.incomplete, *gaps_of_whole_run(merged)})
    if not merged.summary["cases"] and not run.incomplete:
        run.incomplete.append("no case was judged")
    return merged


def _with_releases(results: Results) -> list[Notice]:
    """Pin each notice to its release, so that a finding on another release cannot refute it."""
    releases = defaultdict(list)
    for column in columns(results):
        releases[column.target].append(column.torch)
    return [
        replace(notice, torch=releases[notice.target][0])
        if not notice.torch and len(releases[notice.target]) == 1
        else notice
        for notice in results.notices
    ]


def _ran_elsewhere(environment: Environment, environments: list[Environment]) -> bool:
    """One machine's "CUDA: not run" stops being true once another machine's run is added."""
    return bool(environment.not_run) and any(
        not other.not_run
        and other.target == environment.target
        and environment.torch in ("", other.torch)
        for other in environments
    )
