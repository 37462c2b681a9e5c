"""Counts one cell's verdicts, and keeps the smallest example of each finding."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from zerodim.conformance.judge.verdict import Fault, Verdict
from zerodim.conformance.run.plan import CellKey, cell_order
from zerodim.conformance.stored.baseline import Entry
from zerodim.reference.case import Case, tensors_of
from zerodim.reference.operation import CALLS
from zerodim.reference.rules import RULES, Rule
from zerodim.reference.semantics import buffers
from zerodim.reports.results import KINDS, Cell, Outcome, RuleUse


class Identity(NamedTuple):
    """What makes two mismatches the same finding. It never depends on values or seeds."""

    id: str
    status: Outcome
    deviation: str = ""


@dataclass
class Example:
    case: Case
    fault: Fault
    rank: list[int]
    count: int = 0
    entry: Entry | None = None
    """The baseline's entry that covers it."""


def identities(case: Case, verdict: Verdict, target: str) -> Iterator[tuple[Identity, Fault]]:
    for fault in verdict.faults:
        for deviation in fault.deviations:
            yield Identity(f"{deviation}@{target}", Outcome.KNOWN, deviation), fault
        if not fault.deviations:
            family = CALLS[case.steps[fault.snapshot.step].call].operation.family
            yield (
                Identity(f"{family}.{fault.mismatch.kind}.{fault.rule.id}@{target}", Outcome.NEW),
                fault,
            )


def size_of(case: Case) -> list[int]:
    """Smaller cases, and of those the ones that are shorter to write, sort first."""
    stored = sum(buffers.length(given.data) for given in tensors_of(case))
    return [len(case.steps) + len(case.earlier), stored, len(repr(case.steps))]


class Tally:
    def __init__(self, cell: CellKey, baseline: Sequence[Entry] = ()) -> None:
        self.cell = cell
        self._entries = {
            (entry.id, entry.symptom): entry
            for entry in reversed(baseline)
            if entry.lists(cell.op, cell.dtype)
        }
        self.counts: Counter[Outcome] = Counter()
        self.reasons: Counter[str] = Counter()
        self._consulted: list[Rule] = []
        self.examples: dict[Identity, Example] = {}
        self._order = cell_order().get((cell.op, cell.dtype), len(cell_order()))

    def add(self, case: Case, verdict: Verdict) -> Outcome:
        """Returns the outcome that the case is counted under."""
        covered = bool(verdict.faults) and self._add_faults(case, verdict)
        outcome = Outcome.BASELINED if covered else verdict.outcome
        self.counts[outcome] += 1
        self._consulted += verdict.rules
        if verdict.reason:
            self.reasons[verdict.reason] += 1
        return outcome

    def skip(self, count: int, reason: str) -> None:
        if count:
            self.counts[Outcome.NOT_RUN] += count
            self.reasons[reason] += count

    def _add_faults(self, case: Case, verdict: Verdict) -> bool:
        """Returns whether the baseline covers the case's new fault."""
        size, covered = size_of(case), False
        for identity, fault in dict(identities(case, verdict, self.cell.target)).items():
            entry = self._entries.get((identity.id, fault.mismatch.kind))
            entry = entry if identity.status == Outcome.NEW else None
            if entry:
                identity, covered = identity._replace(status=Outcome.BASELINED), True
            rank = [len(fault.deviations), KINDS.index(fault.mismatch.kind), self._order, *size]
            example = self.examples.get(identity)
            if example is None or rank < example.rank[:-1]:
                rank.append(zlib.crc32(repr(case).encode()))
                count = example.count if example else 0
                example = self.examples[identity] = Example(case, fault, rank, count, entry)
            example.count += 1
        return covered

    def as_cell(self, version: str) -> Cell:
        reason = "; ".join(reason for reason, _ in self.reasons.most_common(2))
        return Cell(
            self.cell.target, version, self.cell.op, self.cell.dtype, dict(self.counts), reason
        )

    def rule_counts(self) -> list[RuleUse]:
        """Without their texts, which `rule_catalogue` adds once."""
        counts = Counter(self._consulted)
        return [RuleUse(rule.id, "", "", cases=count) for rule, count in counts.items()]


def rule_catalogue(counted: list[RuleUse]) -> list[RuleUse]:
    cases = {use.id: use.cases for use in counted}
    return [
        RuleUse(rule.id, rule.statement, rule.ground, rule.kind, cases.get(rule.id, 0), rule.note)
        for _, rule in sorted(RULES.items())
    ]
