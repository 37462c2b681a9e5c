"""Judges one observation of a case, snapshot by snapshot."""

from collections.abc import Sequence

from zerodim.conformance.executor.protocol import (
    Died,
    Obstacle,
    Raised,
    SeenTensor,
    Shows,
    Snapshot,
)
from zerodim.conformance.judge import scope, sizes
from zerodim.conformance.judge.comparison import Seen
from zerodim.conformance.judge.elements import were_left
from zerodim.conformance.judge.machines import Quick, SearchMachine
from zerodim.conformance.judge.mismatch import Aspect, Mismatch
from zerodim.conformance.judge.resuming import go_on_from
from zerodim.conformance.judge.search import Miss, Segment, Twins, search
from zerodim.conformance.judge.verdict import BROKEN_BY, Failure, Verdict
from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.targets.target import Target
from zerodim.reference.allowed import ANYTHING
from zerodim.reference.case import Case, Step, TensorInput
from zerodim.reference.laws.by_reference import BY_REFERENCE, DECLINES
from zerodim.reference.laws.fakes import REAL_STRIDES
from zerodim.reference.laws.lawful import IMPLEMENTATIONS_AGREE, lawful
from zerodim.reference.laws.pointwise import as_true
from zerodim.reference.machine import Machine
from zerodim.reference.operators.catalogue import op_of
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import CLEAN_REFUSAL, JUDGEABLE, NO_CRASH, UNTOUCHED, Rule
from zerodim.reference.semantics.agreement import SAME_BRANCH
from zerodim.reference.semantics.devices import RUN_TIME_FACT
from zerodim.reference.semantics.promotion import result_type
from zerodim.reports.results import Basis, Outcome, Symptom

_DEPENDS_ON_VALUES = Verdict(Outcome.NOT_RUN, reason="the refusal depends on values")
_HIDING = (Symptom.MISSING_ERROR, Symptom.WRONG_DTYPE)
"""A result with such a mismatch is compared no further."""
_SHOWN_BY: dict[type, Rule] = {SeenTensor: RUN_TIME_FACT, Raised: CLEAN_REFUSAL}


class StepJudge:
    """For one observation. A method that gives a verdict has ended the case."""

    def __init__(self, target: Target, twins: Twins, case: Case, start: Machine) -> None:
        self._target, self._twins, self._case = target, twins, case
        self._machine = start
        """The reference after the latest snapshot."""
        self._failures: list[Failure] = []
        self._rules = {NO_CRASH, UNTOUCHED, JUDGEABLE}
        self._is_unspecified = self._only_agrees = False

    def verdict(self, snapshots: Sequence[Snapshot]) -> Verdict:
        case, done = self._case, 0
        seen: Seen = {
            at: given.data for at, given in enumerate(case.inputs) if type(given) is TensorInput
        }
        is_one_call = len(snapshots) > 1 and sizes.differs_only_in_size(case)
        for snapshot in snapshots:
            steps, done = case.steps[done : snapshot.step + 1], snapshot.step + 1
            seen.update(snapshot.changed or ())
            segment = Segment(case, steps, self._machine, snapshot, seen, self._target.shows)
            if verdict := self._judge(segment):
                return verdict
            self._is_unspecified = self._is_unspecified or _has_unspecified(self._machine)
            self._only_agrees |= self._machine.only_agrees
            if done == len(case.steps) or _has_stopped(self._machine, snapshot):
                break
            if is_one_call:
                self._rules.add(SAME_BRANCH)
                self._machine.choices = {**self._machine.choices, **sizes.branches_shown(segment)}
            go_on_from(self._machine, snapshot, seen, len(case.inputs))
        return self._nothing_new(snapshot)

    def _judge(self, segment: Segment) -> Verdict | None:
        right = self._machine = segment.before.fork(Quick)
        segment.evaluate(right)
        if unsupported := self._unsupported(segment.snapshot, right):
            return self._give_up(unsupported)
        self._rules.update(right.consulted)
        self._rules.add(_SHOWN_BY.get(type(segment.snapshot.result), NO_CRASH))
        mismatch = segment.compare(right)
        return None if mismatch is None else self._explain(segment, right, mismatch)

    def _unsupported(self, snapshot: Snapshot, right: Machine) -> Verdict | None:
        error = snapshot.result if type(snapshot.result) is Raised else None
        facts = self._target.facts
        undeclared = scope.undeclared_result(right, facts)
        if error and not undeclared:
            undeclared = scope.undeclared_in_error(self._case, error, facts)
        if undeclared and not self._failures:
            return Verdict(Outcome.UNSUPPORTED, reason=undeclared, obstacle=Obstacle.UNDECLARED)
        if error and scope.declines(error, right, self._target):
            return Verdict(Outcome.UNSUPPORTED, reason=error.message.partition("\n")[0][:120])
        return None

    def _explain(self, segment: Segment, right: Machine, mismatch: Mismatch) -> Verdict | None:
        """A latitude makes the mismatch a pass, and a twin makes it known. Else it is new."""
        misses_error = mismatch.kind == Symptom.MISSING_ERROR
        if misses_error:
            right.refusals = scope.visible_refusals(right, segment.shows)
            if not right.refusals:
                return self._give_up(_DEPENDS_ON_VALUES)
        match, misses = search(segment, self._twins)
        if match is None:
            if misses_error and any(_needs_values(miss, segment.shows) for miss in misses):
                return self._give_up(_DEPENDS_ON_VALUES)
            new = _new_failure(segment, right, mismatch, misses)
            return Verdict(Outcome.NEW, [*self._failures, new], self._rules)
        self._machine = match
        if match.deviations:
            failure = _failure(segment, right, mismatch)
            self._failures.append(failure._replace(deviations=match.deviations))
        else:
            self._rules.update(match.consulted)
        return None

    def _give_up(self, verdict: Verdict) -> Verdict:
        """A known defect in an earlier step is still reported."""
        return Verdict(Outcome.KNOWN, self._failures, self._rules) if self._failures else verdict

    def _nothing_new(self, last: Snapshot) -> Verdict:
        if self._failures:
            return Verdict(Outcome.KNOWN, self._failures, self._rules)
        if type(last.result) is Raised and _is_declined(self._machine):
            return Verdict(Outcome.UNSUPPORTED, reason=last.result.summary)
        if self._is_unspecified:
            return Verdict(Outcome.UNSPECIFIED, [], self._rules)
        return Verdict(Outcome.PASS, [], self._rules, basis=self._basis(last))

    def _basis(self, last: Snapshot) -> Basis:
        if type(last.result) is Raised:
            return Basis.REFUSED_ALIKE if lawful in self._machine.consulted else Basis.REFUSAL
        if lawful in self._rules and (self._only_agrees or as_true not in self._rules):
            return Basis.AGREEMENT
        return Basis.VALUE if Shows.KERNEL_RESULTS in self._target.shows else Basis.METADATA


def _is_declined(machine: Machine) -> bool:
    return any(refusal.rule is DECLINES for refusal in machine.refusals)


def _has_stopped(machine: Machine, snapshot: Snapshot) -> bool:
    derailed = isinstance(machine, SearchMachine) and machine.derailed
    return bool(machine.refusals) or derailed or type(snapshot.result) in (Raised, Died)


def _has_unspecified(machine: Machine) -> bool:
    if machine.tainted:
        return True
    for storage in machine.storages:
        if storage.loose and any(allowed is ANYTHING for _, allowed in storage.loose.values()):
            return True
    return False


def _needs_values(miss: Miss, shows: Shows) -> bool:
    """Whether it leaves only refusals that the target has no means to make."""
    misses_error = miss.mismatch.kind == Symptom.MISSING_ERROR
    return misses_error and not scope.visible_refusals(miss.machine, shows)


def _failure(segment: Segment, right: Machine, mismatch: Mismatch) -> Failure:
    case, snapshot = segment.case, segment.snapshot
    if mismatch.kind == Symptom.MISSING_ERROR:
        # Of several invisible steps, blame the one that should have raised.
        refusing = len(right.variables) - len(case.inputs)
        snapshot = snapshot._replace(step=min(refusing, len(case.steps) - 1))
    step = case.steps[snapshot.step]
    if _is_skipped_write(mismatch, segment.before, step):
        mismatch = mismatch._replace(kind=Symptom.WRONG_VALUE)
    return Failure(
        case, mismatch, snapshot, segment.before, right, _broken_rule(mismatch, right, step)
    )


def _new_failure(
    segment: Segment, right: Machine, mismatch: Mismatch, misses: list[Miss]
) -> Failure:
    failure = _failure(segment, right, mismatch)
    if mismatch.kind in _HIDING:
        for other, machine in misses:
            if other.kind not in (*_HIDING, Symptom.WRONG_ERROR):
                rule = _broken_rule(other, machine, failure.step)
                underlying = failure._replace(mismatch=other, right=machine, rule=rule)
                return failure._replace(underlying=underlying)
    if mismatch.kind in (Symptom.WRONG_SHAPE, Symptom.WRONG_DTYPE):
        # Behind the shape or the dtype, the elements may be those that a twin predicts.
        for other, machine in misses:
            if other.kind == mismatch.kind and not DEVIATIONS.keys().isdisjoint(machine.chosen):
                return failure._replace(underlying=failure._replace(right=machine))
    return failure


def _is_skipped_write(mismatch: Mismatch, before: Machine, step: Step) -> bool:
    """Arithmetic in place may well round to what was there."""
    if mismatch.kind != Symptom.ROUNDING or Tag.ROUNDS in op_of(step).tags:
        return False
    return bool(mismatch.elements and were_left(before, mismatch.elements))


def _broken_rule(mismatch: Mismatch, right: Machine, step: Step) -> Rule:
    kind = mismatch.kind
    if kind not in BROKEN_BY and "::" in op_of(step).name:
        own = (REAL_STRIDES,) if mismatch.probe.aspect is Aspect.STRIDE else ()
        for rule in (*own, BY_REFERENCE, IMPLEMENTATIONS_AGREE):
            if rule in right.consulted:
                return rule
    if kind in (Symptom.MISSING_ERROR, Symptom.WRONG_ERROR):
        return right.refusals[0].rule
    if kind == Symptom.WRONG_DTYPE and result_type in right.consulted:
        return result_type
    return BROKEN_BY.get(kind, op_of(step).rule)
