"""Joins what has one cause: on one target into a finding, and across targets into a problem."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from zerodim.reports.causes import (
    WHERE,
    are_one_problem,
    cause_keys,
    explains,
    problem_keys,
    share_a_cause,
)
from zerodim.reports.columns import cause_id, column_of, operations, places, reach_of
from zerodim.reports.conditions import union
from zerodim.reports.index import FindingIndex
from zerodim.reports.results import KINDS, STATUSES, Finding, Outcome, Severity
from zerodim.reports.titles import title_for, title_of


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
        return sorted({op for finding in self.findings for op in operations(finding)})

    @property
    def dtypes(self) -> list[str]:
        return sorted({dtype for finding in self.findings for _, dtype in places(finding)})


def id_prefix_of(finding: Finding) -> str:
    return f"{finding.family}.{finding.kind}.{finding.rule}"


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    """Gives each new cause one finding, with a title and an id that come from its condition.

    The result does not depend on their order, and a second call changes nothing.
    """
    settled, index = [], FindingIndex(cause_keys)
    for finding in sorted(findings, key=lambda one: (one.rank, one.case, repr(one.condition))):
        if finding.status != Outcome.NEW or not finding.condition:
            settled.append(finding)
            continue
        while same := index.first(finding, _are_one_finding):
            finding = _joined(index.pop(same), finding)
        index.add(finding)
    new = index.held.values()
    # Where a defect shows depends on the selection and the seed, so ids avoid that if they can.
    uses = Counter((finding.id, finding.torch) for finding in settled)
    uses.update((_id(finding, WHERE), finding.torch) for finding in new)
    for finding in new:
        left_out = WHERE if uses[_id(finding, WHERE), finding.torch] == 1 else ()
        settled.append(replace(finding, id=_id(finding, left_out), title=title_for(finding)))
    return settled


def _are_one_finding(one: Finding, other: Finding) -> bool:
    are_alike = column_of(one) == column_of(other) and one.examined == other.examined
    return are_alike and share_a_cause(one, other)


def _joined(one: Finding, other: Finding) -> Finding:
    return replace(
        min(one, other, key=lambda finding: (finding.rank, finding.case)),
        count=one.count + other.count,
        reach=reach_of([*one.reach, *other.reach]),
        condition=union(one.condition, other.condition),
    )


def _id(finding: Finding, left_out: tuple[str, ...]) -> str:
    needs = sorted(need for need in finding.condition.items() if need[0] not in left_out)
    digest = hashlib.sha256(ascii((finding.way, needs)).encode()).hexdigest()
    return f"{id_prefix_of(finding)}.{digest[:6]}@{finding.target}"


def problems(findings: Iterable[Finding]) -> list[Problem]:
    """New before baselined before known, then by harm. The order of `findings` has no effect."""
    groups: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    leaders = FindingIndex(problem_keys)
    for finding in sorted(findings, key=_showing_order):
        leader = finding
        if finding.status == Outcome.NEW and finding.condition:
            leader = _leader_of(finding, leaders)
        groups[finding.status, cause_id(leader)].append(finding)
    found = [Problem(cause, status, members) for (status, cause), members in groups.items()]
    return sorted(found, key=_reading_order)


def _leader_of(finding: Finding, leaders: FindingIndex) -> Finding:
    if finding.inner_call:
        for leader in leaders.held.values():
            if explains(leader, finding):
                return leader
    if bit := leaders.first(finding, are_one_problem):
        return leaders.held[bit]
    leaders.add(finding)
    return finding


def _showing_order(finding: Finding) -> tuple[object, ...]:
    harm = bool(finding.inner_call), not finding.examined, KINDS.index(finding.kind)
    return *harm, finding.target != "cpu", finding.id, finding.torch


def _reading_order(problem: Problem) -> tuple[object, ...]:
    lead = problem.lead
    severity = list(Severity).index(lead.severity or Severity.HIGH)
    harm = severity, KINDS.index(lead.kind)
    return STATUSES.index(lead.status), *harm, -problem.count, problem.id
