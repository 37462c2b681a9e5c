"""Judges a whole case: right, explained by known deviations, or wrong in a new way."""

import heapq
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from zerodim.conformance.executor.protocol import (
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
from zerodim.conformance.judge.plain_calls import (
    is_plainest,
    lawful_places,
    plain_call,
    plainest_call,
)
from zerodim.conformance.judge.resuming import go_on_from
from zerodim.conformance.judge.witnesses import Hearing, Testimony
from zerodim.conformance.known.kernels import kernels_of, promised_by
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
from zerodim.reference.laws.witnesses import Refused
from zerodim.reference.machine import Ask, Cause, Machine
from zerodim.reference.operation import CALLS
from zerodim.reference.programs.liberties import as_program
from zerodim.reference.rules import CLEAN_REFUSAL, JUDGEABLE, NO_CRASH, UNTOUCHED, Rule
from zerodim.reference.semantics.devices import RUN_TIME_FACT
from zerodim.reference.semantics.promotion import result_type
from zerodim.reports.results import OUTCOMES, Basis, Outcome, Symptom

_MOST_TRIALS = 256
_DEPENDS_ON_VALUES = "the refusal depends on values"
_KERNEL_IS_LOST = "the operator raises even for its plainest call"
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


class Failure(NamedTuple):
    """A snapshot that the reference does not allow."""

    mismatch: Mismatch
    snapshot: Snapshot
    before: Machine
    right: Machine
    rule: Rule
    deviations: tuple[str, ...]
    """The smallest set that predicts the observation; empty if none does."""
    beneath: "Failure | None" = None
    """What else is wrong, where a latitude or a deviation would excuse this mismatch."""


class Verdict(NamedTuple):
    outcome: Outcome
    faults: Sequence[Failure] = ()
    """Those that deviations explain, and last the new one, if the outcome is `new`."""
    rules: Iterable[Rule] = ()
    reason: str = ""
    witnesses: tuple[tuple[object, ...], ...] = ()
    """As in `Snapshot`."""
    basis: Basis | None = None
    """Of a pass."""


class Judge:
    def __init__(self, target: Target, deviations: Iterable[Deviation] | None = None) -> None:
        self.facts, self._shows = target.facts, target.shows
        self.device_type = target.facts.device_type
        self._is_eager_cpu = target.is_eager_cpu
        self.sees_steps = Shows.STEPS in target.shows
        self._runs_kernels = Shows.KERNEL_RESULTS in target.shows
        self.edition = edition_of(target.facts.torch)
        if deviations is None:
            deviations = (each for each in DEVIATIONS.values() if each.affects(target))
        self.deviations = tuple(deviations)
        self._twins = twins_of(self.deviations, target.facts.target)
        self.kernels = kernels_of(target)
        """The operations and dtypes in which a plain call may not be unsupported."""
        self.promised = promised_by(target.facts)
        """And those in which the plainest call must return."""
        self._promised_on_cpu = promised_by(target.facts._replace(target="cpu", declared_ops=None))
        # Dynamo, a stand-in for a GPU and a build without one each leave calls out.
        self._runs_every_call = not target.compiles and self.device_type != "cuda"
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
                if verdict.basis is Basis.REFUSED_ALIKE:
                    verdict = self._without_its_kernel(case, observation, testimony) or verdict
                if heard := testimony.heard:
                    verdict = verdict._replace(witnesses=heard)
            if self._is_loss(case, observation, verdict):
                lost = self._lost(case, observation) or verdict
                return lost._replace(witnesses=verdict.witnesses)
            return verdict
        except NotModelled as error:
            return Verdict(Outcome.NOT_RUN, reason=f"not modelled: {error}")

    def _without_its_kernel(
        self, case: Case, snapshots: list[Snapshot], ask: Ask
    ) -> Verdict | None:
        """An operator that raises even for its plainest call has refused nothing."""
        step = case.steps[snapshots[-1].step]
        place, *_ = lawful_places(case, step)
        is_due = self._is_eager_cpu and (place in self.promised or place in self.kernels)
        plainest = plainest_call(*place) if is_due else None
        if plainest and type(ask([plainest])[0]) is Refused:
            return Verdict(Outcome.NOT_RUN, reason=_KERNEL_IS_LOST)
        return None

    def _is_loss(self, case: Case, observation: Observation, verdict: Verdict) -> bool:
        if isinstance(observation, NotRun) and observation.lost:
            is_own = not observation.failed_call
            return is_own or self._of_earlier_call(case, observation) is not None
        is_answered = verdict.basis is Basis.REFUSAL or has_returned(observation)
        if verdict.faults or (is_answered and verdict.outcome != Outcome.UNSUPPORTED):
            return False
        place = plain_call(case)
        if place is None:
            return False
        if isinstance(observation, NotRun) and verdict.outcome == Outcome.NOT_RUN:
            return self._runs_every_call and place in self.promised and is_plainest(case, place)
        is_lawful = CALLS[case.steps[0].call].operation.family == FAMILY
        if place in self.kernels and (is_lawful or verdict.outcome == Outcome.UNSUPPORTED):
            return True
        if any(type(result) is Raised and not own for _, result, *own in verdict.witnesses):
            # Eager CPU raises too, so it is the build that lacks the kernel.
            return place in self._promised_on_cpu
        is_claimed = not scope.is_disclaimed(verdict.reason, self.facts)
        return is_claimed and place in self.promised and is_plainest(case, place)

    def _of_earlier_call(self, case: Case, observation: Observation) -> Failure | None:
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
        if lawful in right.consulted and plain_call(case):
            # No witness was asked, and any value would do.
            right.refusals.clear()
            right.variables.append(ANYTHING)
        if right.refusals or (
            isinstance(observation, NotRun)
            and observation.lost
            and scope.undeclared_result(right, self.facts)
        ):
            return None
        seen = observation if isinstance(observation, NotRun) else observation[-1].result
        snapshot = Snapshot(len(case.steps) - 1, seen, None)
        fault = Failure(Mismatch(Symptom.LOST_COVERAGE), snapshot, before, right, JUDGEABLE, ())
        fault = fault._replace(beneath=self._of_earlier_call(case, observation))
        return Verdict(Outcome.NEW, [fault], [JUDGEABLE])

    def _judge(self, case: Case, snapshots: list[Snapshot], ask: Ask) -> Verdict:
        machine: Machine = interpreter.start(Quick, case, self.edition, self.device_type, ask)
        inputs = len(case.inputs)
        seen: Seen = {
            at: given.data for at, given in enumerate(case.inputs) if type(given) is TensorInput
        }
        faults: list[Failure] = []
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
                    fault = Failure(mismatch, at_fault, before, right, broken, deviations)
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
        if faults or unspecified:
            return Verdict(Outcome.KNOWN if faults else Outcome.UNSPECIFIED, faults, rules)
        return Verdict(Outcome.PASS, faults, rules, basis=self._basis(machine, result, rules))

    def _basis(self, machine: Machine, result: object, rules: set[Rule]) -> Basis:
        if type(result) is Raised:
            return Basis.REFUSED_ALIKE if lawful in machine.consulted else Basis.REFUSAL
        if lawful in rules:
            return Basis.AGREEMENT
        return Basis.VALUE if self._runs_kernels else Basis.METADATA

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
        return compare(machine, snapshot, seen, inputs, Shows.WORDING in self._shows)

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


def has_returned(observation: Observation) -> bool:
    if isinstance(observation, NotRun):
        return False
    return type(observation[-1].result) not in (Raised, Died)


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
    fault = Failure(lost, snapshot, wrong.before, wrong.right, JUDGEABLE, (), wrong)
    return Verdict(Outcome.NEW, [*known, fault], [JUDGEABLE])


def _has_unspecified(machine: Machine) -> bool:
    if machine.tainted:
        return True
    for storage in machine.storages:
        if storage.loose and any(allowed is ANYTHING for _, allowed in storage.loose.values()):
            return True
    return False


def _with_beneath(
    fault: Failure, misses: Iterable[tuple[Mismatch, Machine]], step: Step
) -> Failure:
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
