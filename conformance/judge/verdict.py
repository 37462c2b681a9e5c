"""Judges a whole case: right, explained by known deviations, or wrong in a new way."""

import heapq
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from zerodim.conformance.executor.protocol import (
    CANNOT_HOLD,
    Died,
    NotRun,
    Observation,
    Raised,
    SeenTensor,
    Setting,
    Shows,
    Snapshot,
)
from zerodim.conformance.judge import scope
from zerodim.conformance.judge.causes import causes_of
from zerodim.conformance.judge.comparison import Seen, as_stored, compare
from zerodim.conformance.judge.elements import were_left
from zerodim.conformance.judge.machines import Derailed, Quick, Trial
from zerodim.conformance.judge.mismatch import Mismatch
from zerodim.conformance.judge.resuming import go_on_from
from zerodim.conformance.judge.witnesses import Hearing, Testimony
from zerodim.conformance.known.kernels import kernels_of
from zerodim.conformance.known.registry import DEVIATIONS, Deviation, twins_of
from zerodim.conformance.targets.target import Target
from zerodim.reference import interpreter
from zerodim.reference.allowed import ANYTHING
from zerodim.reference.case import Case, Step, TensorInput, outputs_of
from zerodim.reference.editions import edition_of
from zerodim.reference.errors import NotModelled
from zerodim.reference.interpreter import receive_inputs
from zerodim.reference.laws import registry
from zerodim.reference.laws.forms import FAMILY, lawful
from zerodim.reference.machine import DEFECTIVE, Ask, Cause, Machine
from zerodim.reference.operation import CALLS
from zerodim.reference.programs.liberties import as_program
from zerodim.reference.rules import CLEAN_REFUSAL, JUDGEABLE, NO_CRASH, UNTOUCHED, Rule
from zerodim.reference.semantics.devices import RUN_TIME_FACT
from zerodim.reference.semantics.promotion import result_type
from zerodim.reports.results import OUTCOMES, Outcome, Symptom

_MOST_TRIALS = 256
_DEPENDS_ON_VALUES = "the refusal depends on values"
OPEN_BITS = "the verdict depends on bits that PTX leaves to the GPU"
_HIDING = (Symptom.MISSING_ERROR, Symptom.WRONG_DTYPE)
"""A result with such a mismatch is compared no further."""
_COMPUTING = ("arithmetic", "activation", FAMILY)
BROKEN_BY = {
    Symptom.CRASH: NO_CRASH,
    Symptom.HANG: NO_CRASH,
    Symptom.INTERNAL_ASSERTION: CLEAN_REFUSAL,
    Symptom.STRAY_WRITE: UNTOUCHED,
    Symptom.WRONG_DEVICE: RUN_TIME_FACT,
}
"""The symptoms that break a rule of their own, whatever the operation."""
_SHOWN_BY = {SeenTensor: RUN_TIME_FACT, Raised: CLEAN_REFUSAL}


class Fault(NamedTuple):
    """A snapshot that the reference does not allow."""

    mismatch: Mismatch
    snapshot: Snapshot
    before: Machine
    right: Machine
    rule: Rule
    deviations: tuple[str, ...]
    """The smallest set that predicts the observation; empty if none does."""
    beneath: "Fault | None" = None
    """What else is wrong, where a latitude or a deviation would excuse this mismatch."""


class Verdict(NamedTuple):
    outcome: Outcome
    faults: Sequence[Fault] = ()
    """Those that deviations explain, and last the new one, if the outcome is `new`."""
    rules: Iterable[Rule] = ()
    reason: str = ""
    witnesses: tuple[tuple[object, ...], ...] = ()
    """As in `Snapshot`."""

    @property
    def lacks_kernel(self) -> bool:
        return self.outcome == Outcome.UNSUPPORTED or self.reason.endswith(CANNOT_HOLD)


class Judge:
    def __init__(self, target: Target, deviations: Iterable[Deviation] | None = None) -> None:
        self.facts, self._shows = target.facts, target.shows
        self.device_type = target.facts.device_type
        self._is_eager_cpu = target.is_eager_cpu
        self.sees_steps = Shows.STEPS in target.shows
        self.edition = edition_of(target.facts.torch)
        if deviations is None:
            deviations = (each for each in DEVIATIONS.values() if each.affects(target))
        self.deviations = tuple(deviations)
        self._twins = twins_of(self.deviations)
        self.kernels = kernels_of(target)
        """The operations and dtypes in which a plain call may not be unsupported."""
        self.hearing: Hearing | None = None
        """Without one, lawful calls are held only to the witnesses that an observation has."""
        self.own_hearing: Hearing | None = None
        """The same, for the witnesses that a device answers itself."""
        if target.is_eager_cpu or target.facts.operators:
            registry.adopt(target.facts.operators)

    @property
    def ask(self) -> Ask:
        return self._testimony(())

    def _testimony(self, stored: Iterable[tuple[object, ...]]) -> Testimony:
        return Testimony(stored, self.hearing, self.own_hearing, self._is_eager_cpu)

    def judge(self, case: Case, observation: Observation) -> Verdict:
        try:
            if reason := scope.undeclared(case, self.facts):
                verdict = Verdict(Outcome.UNSUPPORTED, reason=reason)
                observation = NotRun(reason)
            elif isinstance(observation, NotRun):
                outcome = Outcome.UNSUPPORTED if observation.declined else Outcome.NOT_RUN
                verdict = Verdict(outcome, reason=observation.reason)
            else:
                testimony = self._testimony(observation[0].witnesses)
                verdict = self._judge(case, observation, testimony)
                for (setting, *_), other in observation[0].alternatives:
                    theirs = self._judge(case, other, testimony.under(setting))
                    verdict = _holding_for_both(verdict, theirs, setting)
                if heard := testimony.heard:
                    verdict = verdict._replace(witnesses=heard)
            if verdict.reason and self._is_loss(case, observation, verdict):
                return self._lost(case, observation) or verdict
            return verdict
        except NotModelled as error:
            return Verdict(Outcome.NOT_RUN, reason=f"not modelled: {error}")

    def _is_loss(self, case: Case, observation: Observation, verdict: Verdict) -> bool:
        if verdict.lacks_kernel:
            return bool(self.kernels) and scope.plain_call(case) in self.kernels
        if not isinstance(observation, NotRun) or not observation.failed_call:
            return isinstance(observation, NotRun) and observation.lost
        return observation.lost and self._of_earlier_call(case, observation) is not None

    def _of_earlier_call(self, case: Case, observation: Observation) -> Fault | None:
        """What is new about the error that kept the case from being called."""
        if not isinstance(observation, NotRun) or not observation.failed_call:
            return None
        turn, error = observation.failed_call
        call = case._replace(inputs=case.earlier[turn], earlier=case.earlier[:turn])
        verdict = self.judge(call, [Snapshot(len(case.steps) - 1, error, None)])
        return verdict.faults[-1] if verdict.outcome == Outcome.NEW else None

    def _lost(self, case: Case, observation: Observation) -> Verdict | None:
        """Nothing is lost where the call is due to raise, or takes a dtype that is not declared."""
        before = interpreter.start(Quick, case, self.edition, self.device_type)
        right = interpreter.evaluate(before.fork(Quick), case.steps)
        if right.refusals or (
            isinstance(observation, NotRun)
            and observation.lost
            and scope.undeclared_result(right, self.facts)
        ):
            return None
        seen = observation if isinstance(observation, NotRun) else observation[-1].result
        snapshot = Snapshot(len(case.steps) - 1, seen, None)
        fault = Fault(Mismatch(Symptom.LOST_COVERAGE), snapshot, before, right, JUDGEABLE, ())
        fault = fault._replace(beneath=self._of_earlier_call(case, observation))
        return Verdict(Outcome.NEW, [fault], [JUDGEABLE])

    def _judge(self, case: Case, snapshots: list[Snapshot], ask: Ask) -> Verdict:
        machine: Machine = interpreter.start(Quick, case, self.edition, self.device_type, ask)
        inputs = len(case.inputs)
        seen: Seen = {
            at: given.data for at, given in enumerate(case.inputs) if type(given) is TensorInput
        }
        faults: list[Fault] = []
        rules: set[Rule] = {NO_CRASH, UNTOUCHED, JUDGEABLE}
        unspecified = False
        done = 0
        for snapshot in snapshots:
            steps, done = case.steps[done : snapshot.step + 1], snapshot.step + 1
            seen.update(snapshot.changed or ())
            before, result = machine, snapshot.result
            machine = before.fork(Quick)
            self._evaluate(machine, case, steps)
            reason = scope.undeclared_result(machine, self.facts)
            if type(result) is Raised:
                reason = reason or scope.undeclared_in_error(case, result, self.facts)
            if reason and not faults:
                return Verdict(Outcome.UNSUPPORTED, reason=reason)
            is_optional = machine.optional or (
                not self._is_eager_cpu and lawful in machine.consulted
            )
            if type(result) is Raised and is_optional and self._declines(result, machine):
                if not faults:
                    return Verdict(
                        Outcome.UNSUPPORTED, reason=result.message.partition("\n")[0][:120]
                    )
                break
            rules.update(machine.consulted)
            rules.add(_SHOWN_BY.get(type(result), NO_CRASH))
            mismatch = self._compare(machine, snapshot, seen, inputs)
            if mismatch and mismatch.kind == Symptom.MISSING_ERROR:
                # Of several invisible steps, the one that should have raised is at fault.
                steps = case.steps[done - len(steps) : len(machine.variables) - inputs + 1]
                machine.refusals = scope.visible_refusals(machine, self._shows)
                if not machine.refusals:
                    if not faults:
                        return Verdict(Outcome.NOT_RUN, reason=_DEPENDS_ON_VALUES)
                    break
            if mismatch:
                right = machine
                taken = case.steps[len(before.variables) - inputs : done]
                misses: list[tuple[Mismatch, Machine]] = []
                explained = self._explain(before, case, taken, snapshot, seen, misses)
                if not explained and self._may_depend_on_values(mismatch, misses):
                    if not faults:
                        return Verdict(Outcome.NOT_RUN, reason=_DEPENDS_ON_VALUES)
                    break
                machine, deviations = explained or (right, ())
                if deviations or not explained:
                    if _is_skipped_write(mismatch, before, steps[-1]):
                        mismatch = mismatch._replace(kind=Symptom.WRONG_VALUE)
                    broken = _broken_rule(mismatch, right, steps[-1])
                    at_fault = snapshot._replace(step=done - 1 - len(taken) + len(steps))
                    fault = Fault(mismatch, at_fault, before, right, broken, deviations)
                    faults.append(fault if explained else _with_beneath(fault, misses, steps[-1]))
                if not explained:
                    return Verdict(Outcome.NEW, faults, rules)
                rules.update(machine.consulted if not deviations else ())
            unspecified = unspecified or _has_unspecified(machine)
            derailed = isinstance(machine, Trial) and machine.derailed
            if machine.refusals or derailed or type(result) in (Raised, Died):
                break
            if done < len(case.steps):
                if type(result) is SeenTensor and result.data is not None:
                    seen[inputs + snapshot.step] = as_stored(machine.variables[-1], result)
                go_on_from(machine, snapshot, seen, inputs)
        return Verdict(
            Outcome.KNOWN if faults else Outcome.UNSPECIFIED if unspecified else Outcome.PASS,
            faults,
            rules,
        )

    def _may_depend_on_values(
        self, mismatch: Mismatch, misses: Iterable[tuple[Mismatch, Machine]]
    ) -> bool:
        """Whether some latitude leaves only refusals that the target cannot make."""
        return mismatch.kind == Symptom.MISSING_ERROR and any(
            miss.kind == Symptom.MISSING_ERROR and not scope.visible_refusals(machine, self._shows)
            for miss, machine in misses
        )

    def _evaluate(self, machine: Machine, case: Case, steps: Sequence[Step]) -> None:
        if self.sees_steps:
            interpreter.evaluate(machine, steps)
            return
        returned = outputs_of(case)
        machine.hidden = set(range(len(case.inputs), returned[-1])).difference(returned)
        as_program(machine, receive_inputs(machine, case)[: len(steps)])

    def _compare(
        self, machine: Machine, snapshot: Snapshot, seen: Seen, inputs: int
    ) -> Mismatch | None:
        mismatch = compare(machine, snapshot, seen, inputs)
        if mismatch and mismatch.kind == Symptom.WRONG_ERROR and Shows.WORDING not in self._shows:
            causes = {refusal.cause for refusal in machine.refusals}
            return mismatch if causes <= DEFECTIVE else None
        return mismatch

    def _declines(self, error: Raised, machine: Machine) -> bool:
        """Whether the error says that the target does not take the dtype."""
        causes = causes_of(error)
        in_other_words = Cause.DTYPE in causes and not (
            Shows.WORDING in self._shows or machine.refusals
        )
        return Cause.UNSUPPORTED in causes or (in_other_words and "Internal" not in error.type)

    def _explain(
        self,
        before: Machine,
        case: Case,
        steps: Sequence[Step],
        snapshot: Snapshot,
        seen: Seen,
        misses: list[tuple[Mismatch, Machine]],
    ) -> tuple[Machine, tuple[str, ...]] | None:
        """Tries the latitudes and deviations that the steps touch, fewest deviations first.

        Adds to `misses` how each try fails.
        """
        queue: list[tuple[int, int, tuple[str, ...]]] = [(0, 0, ())]
        queued: set[tuple[str, ...]] = {()}
        for _ in range(_MOST_TRIALS):
            if not queue:
                break
            _, _, chosen = heapq.heappop(queue)
            machine = before.fork(Trial)
            machine.twins, machine.chosen = self._twins, chosen
            machine.has_later_steps = len(steps) > 1
            try:
                self._evaluate(machine, case, steps)
            except Derailed:
                continue
            if chosen:
                if not (mismatch := self._compare(machine, snapshot, seen, len(case.inputs))):
                    return machine, tuple(name for name in chosen if name in DEVIATIONS)
                misses.append((mismatch, machine))
            for offer in machine.offered:
                wider = tuple(sorted({*chosen, offer}))
                if wider not in queued:
                    queued.add(wider)
                    cost = sum(name in DEVIATIONS for name in wider)
                    heapq.heappush(queue, (cost, len(wider), wider))
        return None


def _holding_for_both(earlier: Verdict, other: Verdict, setting: Setting) -> Verdict:
    """A GPU may follow any setting, so a case that is new under only some has no verdict."""
    is_new = earlier.outcome == Outcome.NEW
    if is_new == (other.outcome == Outcome.NEW):
        return max(earlier, other, key=lambda verdict: OUTCOMES.index(verdict.outcome))
    *known, wrong = earlier.faults if is_new else other.faults
    if wrong.mismatch.kind == Symptom.LOST_COVERAGE:
        return earlier
    reason = f"{OPEN_BITS}: it is wrong under {Setting() if is_new else setting}"
    snapshot = Snapshot(wrong.snapshot.step, NotRun(reason, lost=True), None)
    lost = Mismatch(Symptom.LOST_COVERAGE)
    fault = Fault(lost, snapshot, wrong.before, wrong.right, JUDGEABLE, (), wrong)
    return Verdict(Outcome.NEW, [*known, fault], [JUDGEABLE])


def _has_unspecified(machine: Machine) -> bool:
    if machine.tainted:
        return True
    for storage in machine.storages:
        if storage.loose and any(allowed is ANYTHING for _, allowed in storage.loose.values()):
            return True
    return False


def _with_beneath(fault: Fault, misses: Iterable[tuple[Mismatch, Machine]], step: Step) -> Fault:
    for mismatch, right in misses if fault.mismatch.kind in _HIDING else ():
        if mismatch.kind not in (*_HIDING, Symptom.WRONG_ERROR):
            rule = _broken_rule(mismatch, right, step)
            return fault._replace(beneath=fault._replace(mismatch=mismatch, right=right, rule=rule))
    return fault


def _is_skipped_write(mismatch: Mismatch, before: Machine, step: Step) -> bool:
    """Arithmetic in place may well round to what was there."""
    if mismatch.kind != Symptom.ROUNDING or CALLS[step.call].operation.family in _COMPUTING:
        return False
    return bool(mismatch.elements and were_left(before, mismatch.elements))


def _broken_rule(mismatch: Mismatch, right: Machine, step: Step) -> Rule:
    kind = mismatch.kind
    if kind in (Symptom.MISSING_ERROR, Symptom.WRONG_ERROR):
        return right.refusals[0].rule
    if kind == Symptom.WRONG_DTYPE and result_type in right.consulted:
        return result_type
    return BROKEN_BY.get(kind, CALLS[step.call].operation.rule)
