"""Counts one cell's verdicts, and keeps the smallest example of each finding."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from zerodim.conformance.engine.plan import CellKey, cell_order
from zerodim.conformance.judge.verdict import Fault, Verdict
from zerodim.reference import buffers
from zerodim.reference.case import Case, TensorInput
from zerodim.reference.operation import CALLS
from zerodim.reference.rules import RULES, Rule
from zerodim.reports.results import Cell, RuleUse


class Identity(NamedTuple):
    """What makes two mismatches the same finding. It never depends on values or seeds."""

    id: str
    status: str
    deviation: str = ""


@dataclass
class Example:
    case: Case
    fault: Fault
    rank: list[int]
    count: int = 0


def identities(case: Case, verdict: Verdict, target: str) -> Iterator[tuple[Identity, Fault]]:
    for fault in verdict.faults:
        for deviation in fault.deviations:
            yield Identity(f"{deviation}@{target}", "known", deviation), fault
        if not fault.deviations:
            family = CALLS[case.steps[fault.snapshot.step].call].family
            yield Identity(f"{family}.{fault.mismatch.kind}.{fault.rule.id}@{target}", "new"), fault


def size_of(case: Case) -> list[int]:
    """Smaller cases, and of those the ones that are shorter to write, sort first."""
    stored = sum(buffers.length(given.data) for given in case.inputs if type(given) is TensorInput)
    return [len(case.steps) + len(case.earlier), stored, len(repr(case.steps))]


class Tally:
    def __init__(self, cell: CellKey) -> None:
        self.cell = cell
        self.counts: Counter[str] = Counter()
        self.reasons: Counter[str] = Counter()
        self.rules: Counter[Rule] = Counter()
        self.examples: dict[Identity, Example] = {}
        self.deaths = 0
        """Crashes and hangs that no deviation explains."""
        self._order = cell_order().get((cell.op, cell.dtype), len(cell_order()))

    def add(self, case: Case, verdict: Verdict) -> None:
        self.counts[verdict.outcome] += 1
        self.rules.update(verdict.rules)
        if verdict.reason:
            self.reasons[verdict.reason] += 1
        if verdict.faults:
            self._add_faults(case, verdict)

    def skip(self, count: int, reason: str) -> None:
        if count:
            self.counts["not_run"] += count
            self.reasons[reason] += count

    def _add_faults(self, case: Case, verdict: Verdict) -> None:
        size = size_of(case)
        for identity, fault in dict(identities(case, verdict, self.cell.target)).items():
            self.deaths += not fault.deviations and fault.mismatch.kind in ("crash", "hang")
            rank = [len(fault.deviations), self._order, *size]
            example = self.examples.get(identity)
            if example is None or rank < example.rank[:-1]:
                rank.append(zlib.crc32(repr(case).encode()))
                count = example.count if example else 0
                example = self.examples[identity] = Example(case, fault, rank, count)
            example.count += 1

    def as_cell(self, version: str) -> Cell:
        reason = "; ".join(reason for reason, _ in self.reasons.most_common(2))
        return Cell(
            self.cell.target, version, self.cell.op, self.cell.dtype, dict(self.counts), reason
        )

    def rule_counts(self) -> list[RuleUse]:
        """Without their texts, which `rule_catalogue` adds once."""
        return [RuleUse(rule.id, "", "", cases=count) for rule, count in self.rules.items()]


def rule_catalogue(counted: list[RuleUse]) -> list[RuleUse]:
    cases = {use.id: use.cases for use in counted}
    return [
        RuleUse(rule.id, rule.statement, rule.ground, rule.kind, cases.get(rule.id, 0), rule.note)
        for _, rule in sorted(RULES.items())
    ]
