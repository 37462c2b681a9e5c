"""Counts one cell's verdicts, and keeps the smallest example of each kind of mismatch."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from zerodim.conformance.conditions.signatures import Sign
from zerodim.conformance.executor.protocol import Died, Observation, Raised
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.plain_calls import plain_call
from zerodim.conformance.judge.verdict import Failure, Verdict, has_returned
from zerodim.conformance.plan.planner import CellKey, cell_order
from zerodim.conformance.runner.classification import classify
from zerodim.conformance.stored.baseline import Baseline
from zerodim.conformance.triage.failures import Example, Identity, Sighting, packed
from zerodim.reference.case import Case, tensors_of
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue
from zerodim.reference.rules import RULES, Rule
from zerodim.reference.semantics import buffers
from zerodim.reports.results import (
    FATAL,
    JUDGED,
    KINDS,
    WITH_RESULT,
    Basis,
    Cell,
    OperatorUse,
    Outcome,
    RuleUse,
)
from zerodim.strategies.programs import PROGRAMS

_BY_PATH = re.compile(r"torch\.ops\.(\w+)\.(\w+)")


def size_of(case: Case) -> list[int]:
    """Smaller cases, and of those the ones that are shorter to write, sort first."""
    stored = sum(buffers.length(given.data) for given in tensors_of(case))
    return [len(case.steps) + len(case.earlier), stored, len(repr(case.steps))]


class Tally:
    def __init__(self, cell: CellKey, judge: Judge, baseline: Baseline) -> None:
        self.cell, self._judge, self._baseline = cell, judge, baseline
        self.counts: Counter[Outcome] = Counter()
        self._passes: Counter[Basis] = Counter()
        self._answering: set[str] = set()
        self._returned, self._error = False, ""
        self.reasons: Counter[str] = Counter()
        self._consulted: list[Rule] = []
        self.examples: dict[Identity, Example] = {}
        self.sightings: dict[tuple[object, ...], Sighting] = {}
        self.has_deaths = False
        self._has_kernel: bool | None = None

    @cached_property
    def _order(self) -> int:
        order = cell_order(self._judge.catalogue)
        return order.get((self.cell.op, self.cell.dtype), len(order))

    def add(self, case: Case, observation: Observation, verdict: Verdict) -> Outcome:
        """Returns the outcome that the case is counted under."""
        outcome = verdict.outcome
        if verdict.faults:
            outcome = self._add_faults(case, observation, verdict)
            last = verdict.faults[-1]
            if type(last.snapshot.result) is Died and last.snapshot.result.is_stray:
                # The case itself has been counted, by what it did when it ran alone.
                return outcome
            self.has_deaths |= last.mismatch.kind in FATAL
        self.counts[outcome] += 1
        self._consulted += verdict.rules
        if verdict.reason:
            self.reasons[verdict.reason] += 1
        if verdict.basis:
            self._passes[verdict.basis] += 1
        if verdict.basis in WITH_RESULT:
            self._answering.add(case.steps[-1].call)
        if not self._returned and outcome in JUDGED:
            self._note_ending(observation)
        if self._has_kernel is None or (self._has_kernel and verdict.reason):
            self._note_kernel(case, observation, verdict)
        return outcome

    def add_cleared(self, cleared: Counter[Basis]) -> None:
        """The calls of grids."""
        self._passes += cleared
        self.counts += Counter({Outcome.PASS: cleared.total()})
        self._returned |= cleared[Basis.VALUE] > 0

    def _note_ending(self, observation: Observation) -> None:
        if has_returned(observation):
            self._returned = True
        elif isinstance(observation, list) and type(observation[-1].result) is Raised:
            self._error = self._error or observation[-1].result.summary

    def _note_kernel(self, case: Case, observation: Observation, verdict: Verdict) -> None:
        answered = (
            verdict.rules
            and type(observation) is list
            and type(observation[-1].result) is not Raised
        )
        is_lacking = verdict.outcome == Outcome.UNSUPPORTED
        if (answered or is_lacking) and plain_call(case, self._judge.catalogue) == self.cell[1:]:
            self._has_kernel = not is_lacking

    def skip(self, count: int, reason: str) -> None:
        if count:
            self.counts[Outcome.NOT_RUN] += count
            self.reasons[reason] += count

    def _add_faults(self, case: Case, observation: Observation, verdict: Verdict) -> Outcome:
        size, last = size_of(case), verdict.faults[-1]
        for name, fault in {
            name: each for each in verdict.faults for name in each.deviations
        }.items():
            self._keep(Identity(name, Outcome.KNOWN), Example(case, fault, self._rank(fault, size)))
        if last.deviations:
            return verdict.outcome
        found, rank = classify(case, last, self._judge, self._baseline), self._rank(last, size)
        if found.sign:
            self._sight(case, observation, found.sign, rank)
        for name in found.names:
            self._keep(Identity(name, found.status), Example(case, last, rank, 0, found.pattern))
        return found.status

    def _rank(self, fault: Failure, size: list[int]) -> list[int]:
        return [len(fault.deviations), KINDS.index(fault.mismatch.kind), self._order, *size]

    def _keep(self, identity: Identity, offered: Example) -> None:
        held = self.examples.get(identity)
        if held is None or offered.rank < held.rank[:-1]:
            offered.rank, offered.count = (
                _unique(offered.rank, offered.case),
                held.count if held else 0,
            )
            self.examples[identity] = held = offered
        held.count += 1

    def _sight(self, case: Case, observation: Observation, sign: Sign, rank: list[int]) -> None:
        offered = Sighting(self.cell, self._judge.facts, sign, rank, b"")
        held = self.sightings.setdefault(offered.key, offered)
        if held is offered or rank < held.rank[:-1]:
            held.rank, held.packed = _unique(rank, case), packed(case, observation)
        held.count += 1

    def as_cell(self) -> Cell:
        (target, op, dtype), version = self.cell, self._judge.facts.torch
        reason = "; ".join(reason for reason, _ in self.reasons.most_common(2))
        return Cell(
            target,
            version,
            op,
            dtype,
            dict(self.counts),
            reason,
            has_kernel=self._has_kernel,
            passes=dict(self._passes),
            returned=self._returned,
            error="" if self._returned else self._error,
            operators=sorted(
                {operator_called(call, self._judge.catalogue) for call in self._answering} - {""}
            ),
        )

    def rule_counts(self) -> list[RuleUse]:
        """Without their texts, which `rule_catalogue` adds once."""
        counts = Counter(self._consulted)
        return [RuleUse(rule.id, "", "", cases=count) for rule, count in counts.items()]


def _unique(rank: list[int], case: Case) -> list[int]:
    return [*rank, zlib.crc32(repr(case).encode())]


def operator_called(call: str, catalogue: Catalogue = SNAPSHOT) -> str:
    """The operator that a form names, if any. `+` and indexing leave the choice to PyTorch."""
    if match := _BY_PATH.match(call):
        name = "::".join(match.groups()).removeprefix("aten::")
    else:
        name = re.sub(r"^(torch|F)?\.|\(\)$", "", call).replace(".", "_")
    return name if name in catalogue.operators else ""


def rule_catalogue(counted: list[RuleUse]) -> list[RuleUse]:
    cases = {use.id: use.cases for use in counted}
    return [
        RuleUse(
            rule.id, rule.statement, str(rule.ground), rule.kind, cases.get(rule.id, 0), rule.note
        )
        for _, rule in sorted(RULES.items())
    ]


def operator_catalogue(catalogue: Catalogue) -> list[OperatorUse]:
    found = []
    for name, op in sorted(catalogue.ops.items()):
        cells = "" if op.tier == "left out" else catalogue.cell_name(name)
        found.append(OperatorUse(name, op.tier, "" if op.tier == "modelled" else op.detail, cells))
    return found


def families_of(ops: Iterable[str], catalogue: Catalogue) -> dict[str, str]:
    own = {form.op.name: form.op.family for form in catalogue.forms.values()}
    own |= {
        name: f"lawful: {op.detail}" for name, op in catalogue.generated.items() if op.is_lawful
    }
    own |= dict.fromkeys(PROGRAMS, "program")
    return {op: "lists" if op.startswith("_foreach_") else own.get(op, op) for op in sorted({*ops})}
