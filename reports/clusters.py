"""Groups findings that look like one cause into problems.

A known deviation is a cause already. Other findings are split by family, symptom and rule, so
one broken kernel makes many. They are taken one by one, each joining the group that it resembles
most. Two groups are never joined, so a finding that touches two faults cannot make them one.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from zerodim.reports.columns import Column, cause_id, column_of, places
from zerodim.reports.results import FATAL, KINDS, STATUSES, Finding, Outcome, Symptom

_CALLS = {
    "fill": {"fill"},
    "factory": {"fill"},
    "diagonal": {"fill"},
    "pad": {"fill", "copy"},
    "joining": {"copy"},
    "extraction": {"extraction"},
    "assignment": {"fill", "selective-fill", "copy"},
    "promotion": {"arithmetic", "comparison", "bitwise", "selection"},
}
"""Families whose operations PyTorch implements with the kernels of other families."""

_CALLS_ANYTHING = {"sequence", "gradient", "device"}

_MAY_TURN_FATAL = {*FATAL, Symptom.STRAY_WRITE}

_ENOUGH_EVIDENCE = 4
_FEW_DTYPES = 2

_LENGTH = re.compile(r"\] \* (\d\d+)")
_VIEW = re.compile(r"\.as_strided\((.*?\), \d+)\)")
_ZERO_DIM = re.compile(r"torch\.tensor\([^\[\n]*dtype=torch\.(\w+)")


@dataclass
class Problem:
    id: str
    status: str
    findings: list[Finding]
    """The best example first: a crash, or else the worst symptom of the kernel itself."""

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
    by_cause: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    unexplained: dict[tuple[str, Column], list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.status == Outcome.KNOWN:
            by_cause["known", cause_id(finding)].append(finding)
        else:
            unexplained[finding.status, column_of(finding)].append(finding)
    for (status, _), candidates in unexplained.items():
        for group in _group(candidates):
            # Groups that start from the same finding on several targets are one problem.
            by_cause[status, cause_id(group[0])].extend(group)
    found = [
        Problem(cause, status, sorted(members, key=_showing_order))
        for (status, cause), members in by_cause.items()
    ]
    return sorted(
        found,
        key=lambda problem: (
            STATUSES.index(problem.status),
            min(KINDS.index(finding.kind) for finding in problem.findings),
            -problem.count,
            problem.id,
        ),
    )


def _showing_order(finding: Finding) -> tuple[object, ...]:
    merit = finding.kind not in FATAL, _distance(finding), KINDS.index(finding.kind)
    return *merit, finding.target != "cpu", finding.id, finding.torch


def _distance(finding: Finding) -> int:
    """How far the family is from a kernel of its own. The nearest makes the best example."""
    if finding.family in _CALLS_ANYTHING:
        return 2
    return int(finding.family not in _CALLS.get(finding.family, {finding.family}))


def _wrong_answers(finding: Finding) -> set[str]:
    if finding.elements:
        return {f"{element.expected} -> {element.observed}" for element in finding.elements}
    # A message names the sizes and values of its case, which differ between entry points.
    return {re.sub(r"\d+", "#", finding.observed)} - {""}


class _Traits:
    """What is compared, for one finding at first and for its whole group as that grows."""

    def __init__(self, finding: Finding) -> None:
        self.findings = [finding]
        self.family = finding.family
        self.calls = _CALLS.get(finding.family, set())
        self.places = places(finding)
        self.dtypes = {dtype for _, dtype in self.places}
        self.dtype_sets = {frozenset(self.dtypes)}
        self.kinds = {finding.kind}
        self.rules = {finding.rule} - {""}
        self.answers = _wrong_answers(finding)
        self.home = set(self.dtypes) if len(self.dtypes) <= _FEW_DTYPES else set()
        """The dtypes of the first finding, if they are so few that they point at a kernel."""
        self.example_dtype = finding.dtype
        self.ops = {op for op, _ in self.places}
        # Shrinking leaves a long tensor or a view only where the fault needs one.
        self.is_long = bool(_LENGTH.search(finding.case))
        self.layouts = {*_LENGTH.findall(finding.case), *_VIEW.findall(finding.case)}
        self.zero_dims = set(_ZERO_DIM.findall(finding.case))

    def absorb(self, other: _Traits) -> None:
        self.findings += other.findings
        self.places |= other.places
        self.dtypes |= other.dtypes
        self.dtype_sets |= other.dtype_sets
        self.kinds |= other.kinds
        self.rules |= other.rules
        self.answers |= other.answers
        self.ops |= other.ops

    def evidence_for(self, single: _Traits) -> int:
        """Points for `single` having this group's cause."""
        if single.kinds & FATAL and not self.kinds & _MAY_TURN_FATAL:
            return 0
        if self.kinds <= FATAL and not single.kinds & _MAY_TURN_FATAL:
            return 0
        # A zero-dim value is read with item(), whatever the dtype of the cell that it goes into.
        if self.family == "extraction" and single.zero_dims & self.home:
            return _ENOUGH_EVIDENCE
        same_answers = bool(single.answers & self.answers)
        same_layout = bool(single.layouts & self.layouts)
        at_home = single.example_dtype in self.home
        mostly_inside = 2 * len(single.dtypes & self.dtypes) >= len(single.dtypes)
        if not (mostly_inside or same_answers or same_layout or at_home):
            return 0
        same_cells = 2 * len(single.places & self.places) >= len(single.places)
        same_kernel = (
            single.family in _CALLS_ANYTHING
            or self.family in single.calls
            or bool(single.calls & self.calls)
            or (single.ops <= self.ops and single.rules <= self.rules)
        )
        same_dtypes = at_home or any(
            2 * len(single.dtypes & dtypes) > len(single.dtypes | dtypes)
            for dtypes in self.dtype_sets
        )
        return (
            4 * same_cells
            + (3 if same_layout else single.is_long and self.is_long)
            + 2 * same_kernel
            + 2 * same_answers
            + same_dtypes
            + bool(single.kinds & self.kinds)
            + bool(single.rules & self.rules)
        )


def _group(findings: list[Finding]) -> list[list[Finding]]:
    # Kernels before their callers and wide before narrow, so that the cause founds the group.
    ordered = sorted(
        findings,
        key=lambda finding: (
            finding.family != "extraction",
            _distance(finding),
            -len(finding.reach),
            finding.id,
        ),
    )
    groups: list[_Traits] = []
    for single in map(_Traits, ordered):
        scores = [group.evidence_for(single) for group in groups]
        best = max(scores, default=0)
        if best >= _ENOUGH_EVIDENCE:
            groups[scores.index(best)].absorb(single)
        else:
            groups.append(single)
    return [group.findings for group in groups]
