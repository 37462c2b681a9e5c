"""Counts one cell's verdicts, and keeps the smallest example of each kind of failure."""

import re
import zlib
from collections import Counter, defaultdict
from functools import cached_property

from zerodim.conformance.executor.protocol import Observation, Obstacle, Raised
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.plain_calls import plain_call
from zerodim.conformance.judge.verdict import Failure, Verdict, has_returned
from zerodim.conformance.plan.planner import CellKey, cell_order
from zerodim.conformance.runner.classification import classify
from zerodim.conformance.stored.baseline import Baseline
from zerodim.conformance.triage.failures import PackedFailure
from zerodim.reference.case import Case, TensorInput, tensors_of
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue, op_of
from zerodim.reference.rules import Rule
from zerodim.reference.semantics import buffers
from zerodim.reports.digests import MOST_FAILED, MOST_PASSED, packed
from zerodim.reports.results import FATAL, JUDGED, KINDS, WITH_RESULT, Basis, Cell, Outcome, Reach

_BY_PATH = re.compile(r"torch\.ops\.(\w+)\.(\w+)")


def size_of(case: Case) -> list[int]:
    """Smaller cases, and of those the ones that are shorter to write, sort first."""
    stored = sum(buffers.length(given.data) for given in tensors_of(case))
    return [len(case.steps) + len(case.earlier), stored, len(repr(case.steps))]


class Tally:
    def __init__(self, cell: CellKey, judge: Judge, baseline: Baseline) -> None:
        self.cell, self.judge, self.baseline = cell, judge, baseline
        self.counts: Counter[Outcome] = Counter()
        self._passes: Counter[Basis] = Counter()
        self._answering: set[str] = set()
        self._returned, self._error = False, ""
        self.reasons: Counter[str] = Counter()
        self._fell_back = 0
        self._consulted: list[Rule] = []
        self.listed: dict[tuple[str, Outcome], tuple[list[int], Failure]] = {}
        """For each known defect or entry of the baseline, the smallest failure, after its rank."""
        self._listed_counts: Counter[tuple[str, Outcome]] = Counter()
        self._listed_digests: dict[tuple[str, Outcome], list[int]] = defaultdict(list)
        self._passed: list[int] = []
        self.new: dict[tuple[object, ...], PackedFailure] = {}
        self.has_deaths = False
        self._has_kernel: bool | None = None

    @cached_property
    def _order(self) -> int:
        order = cell_order(self.judge.catalogue)
        return order.get((self.cell.op, self.cell.dtype), len(order))

    def add(self, case: Case, observation: Observation, verdict: Verdict) -> Outcome:
        """Returns the outcome that the case is counted under."""
        outcome = verdict.outcome
        if verdict.failures:
            outcome = self._add_failures(case, observation, verdict)
            last = verdict.failures[-1]
            if last.is_stray:
                # The case itself has been counted, by what it did when it ran alone.
                return outcome
            self.has_deaths |= last.mismatch.kind in FATAL
        self.counts[outcome] += 1
        self._consulted += verdict.rules
        if outcome == Outcome.PASS:
            _note(self._passed, case, MOST_PASSED)
        if verdict.reason:
            self.reasons[verdict.reason] += 1
            self._fell_back += verdict.obstacle is Obstacle.FELL_BACK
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
        if (answered or is_lacking) and plain_call(case, self.judge.catalogue) == self.cell[1:]:
            self._has_kernel = not is_lacking

    def skip(self, count: int, reason: str) -> None:
        if count:
            self.counts[Outcome.NOT_RUN] += count
            self.reasons[reason] += count

    def _add_failures(self, case: Case, observation: Observation, verdict: Verdict) -> Outcome:
        size, last = size_of(case), verdict.failures[-1]
        predicted = {name: failure for failure in verdict.failures for name in failure.deviations}
        for name, failure in predicted.items():
            self._add_listed((name, Outcome.KNOWN), failure, self._rank(failure, size))
        if last.deviations:
            return verdict.outcome
        found, rank = classify(last, self.judge, self.baseline), self._rank(last, size)
        if found.signature:
            offered = PackedFailure(
                self.cell, self.judge.facts, found.signature, last.is_stray, rank
            )
            held = self.new.setdefault(offered.key, offered)
            if held is offered or rank < held.rank[:-1]:
                held.rank = _unique(rank, case)
                held.pack(case, observation)
            held.count += 1
            _note(held.digests, case, MOST_FAILED)
        for name in found.names:
            self._add_listed((name, found.status), last, rank)
        return found.status

    def _rank(self, failure: Failure, size: list[int]) -> list[int]:
        return [len(failure.deviations), KINDS.index(failure.mismatch.kind), self._order, *size]

    def _add_listed(self, key: tuple[str, Outcome], failure: Failure, rank: list[int]) -> None:
        if key not in self.listed or rank < self.listed[key][0][:-1]:
            self.listed[key] = _unique(rank, failure.case), failure
        self._listed_counts[key] += 1
        _note(self._listed_digests[key], failure.case, MOST_FAILED)

    def reach_of(self, name: str, status: Outcome) -> Reach:
        failed = packed(self._listed_digests[name, status], MOST_FAILED)
        return Reach(self.cell.op, self.cell.dtype, self._listed_counts[name, status], failed)

    def as_cell(self) -> Cell:
        reason = "; ".join(reason for reason, _ in self.reasons.most_common(2))
        return Cell(
            **self.cell._asdict(),
            torch=self.judge.facts.torch,
            counts=dict(self.counts),
            reason=reason,
            has_kernel=self._has_kernel,
            passes=dict(self._passes),
            passed=packed(self._passed, MOST_PASSED),
            fell_back=self._fell_back,
            returned=self._returned,
            error="" if self._returned else self._error,
            operators=sorted(
                {operator_called(call, self.judge.catalogue) for call in self._answering} - {""}
            ),
        )

    def rule_counts(self) -> dict[str, int]:
        return {rule.id: count for rule, count in Counter(self._consulted).items()}


def _unique(rank: list[int], case: Case) -> list[int]:
    return [*rank, _digest(case)]


def _digest(case: Case) -> int:
    """Spelling out the bytes of its tensors would take longer than judging many a case."""
    digest, rest = 0, list[object](case[1:])
    for given in case.inputs:
        if type(given) is TensorInput and type(given.data) is bytes:
            digest = zlib.crc32(given.data, digest)
            rest.append((given.dtype, given[2:]))
        else:
            rest.append(given)
    return zlib.crc32(repr(rest).encode(), digest)


def _note(digests: list[int], case: Case, most: int) -> None:
    if len(digests) < most:
        digests.append(_digest(case))


def operator_called(call: str, catalogue: Catalogue = SNAPSHOT) -> str:
    """The operator that a form names, if any. `+` and indexing leave the choice to PyTorch."""
    if match := _BY_PATH.match(call):
        name = "::".join(match.groups()).removeprefix("aten::")
    else:
        name = re.sub(r"^(torch|F)?\.|\(\)$", "", call).replace(".", "_")
    return name if name in catalogue.operators else ""


def cell_of(target: str, case: Case, observation: Observation) -> CellKey:
    """For a case that no cell has generated."""
    result = observation[-1].result if isinstance(observation, list) else None
    dtypes = (given.dtype for given in tensors_of(case))
    dtype = next(dtypes, None) or getattr(result, "dtype", case.default_dtype)
    return CellKey(target, op_of(case.steps[-1]).name, dtype)
