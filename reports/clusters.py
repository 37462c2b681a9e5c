"""Groups findings into problems: one for each cause, on however many targets and releases."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from zerodim.reports.causes import share_a_cause
from zerodim.reports.columns import cause_id, places
from zerodim.reports.conditions import are_alike
from zerodim.reports.results import KINDS, STATUSES, Finding, Outcome, Severity, Symptom

_IN_ELEMENTS = {Symptom.STRAY_WRITE, Symptom.WRONG_VALUE, Symptom.ROUNDING}


@dataclass
class Problem:
    id: str
    status: str
    findings: list[Finding]
    """The best example first: the worst symptom, on the CPU if it shows there."""

    @property
    def lead(self) -> Finding:
        return self.findings[0]

    @property
    def kind(self) -> str:
        return self.lead.kind

    @property
    def title(self) -> str:
        return title_of(self.lead)

    @property
    def count(self) -> int:
        return sum(finding.count for finding in self.findings)

    @property
    def ops(self) -> list[str]:
        return sorted({op for finding in self.findings for op, _ in places(finding)})

    @property
    def dtypes(self) -> list[str]:
        return sorted({dtype for finding in self.findings for _, dtype in places(finding)})


def title_of(finding: Finding) -> str:
    return finding.title or f"{finding.kind.replace('-', ' ')} in {finding.op}"


def problems(findings: Iterable[Finding]) -> list[Problem]:
    """New before baselined before known, then by harm. The order of `findings` has no effect."""
    groups: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    founders: list[Finding] = []
    for finding in sorted(findings, key=_showing_order):
        founder = finding
        if finding.status == Outcome.NEW and finding.condition:
            founder = next((each for each in founders if _belong_together(each, finding)), finding)
            founders += [finding] * (founder is finding)
        groups[finding.status, cause_id(founder)].append(finding)
    found = [Problem(cause, status, members) for (status, cause), members in groups.items()]
    return sorted(found, key=_reading_order)


def _belong_together(one: Finding, other: Finding) -> bool:
    """One wrong write is gross for some values, and off by a sign or a last place for others."""
    in_elements = {one.kind, other.kind} <= _IN_ELEMENTS
    return share_a_cause(one, other) or (in_elements and are_alike(one.condition, other.condition))


def _showing_order(finding: Finding) -> tuple[object, ...]:
    return KINDS.index(finding.kind), finding.target != "cpu", finding.id, finding.torch


def _reading_order(problem: Problem) -> tuple[object, ...]:
    lead = problem.lead
    severity = list(Severity).index(lead.severity or Severity.HIGH)
    harm = severity, KINDS.index(lead.kind)
    return STATUSES.index(lead.status), *harm, -problem.count, problem.id
