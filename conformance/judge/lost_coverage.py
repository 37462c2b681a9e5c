"""A call that gives no result is a failure, if the target is known to have its kernel."""

from zerodim.conformance.executor.protocol import NotRun, Observation, Raised, Snapshot
from zerodim.conformance.judge import scope
from zerodim.conformance.judge.machines import Quick
from zerodim.conformance.judge.mismatch import Mismatch
from zerodim.conformance.judge.plain_calls import (
    is_plainest,
    lawful_places,
    plain_call,
    plainest_call,
)
from zerodim.conformance.judge.verdict import Failure, Verdict, has_returned
from zerodim.conformance.known.kernels import kernels_of, noted_calls, promised_by
from zerodim.conformance.targets.target import Target
from zerodim.reference import interpreter
from zerodim.reference.allowed import ANYTHING
from zerodim.reference.case import Case, Step
from zerodim.reference.editions import edition_of
from zerodim.reference.laws.lawful import lawful
from zerodim.reference.machine import Ask, Refused
from zerodim.reference.operators.catalogue import Catalogue, op_of
from zerodim.reference.rules import JUDGEABLE
from zerodim.reference.source.printer import source_of
from zerodim.reports.results import Basis, Outcome, Symptom


class DueCalls:
    """The calls that one target must answer."""

    def __init__(self, target: Target) -> None:
        facts = self._facts = target.facts
        self._is_eager_cpu = target.is_eager_cpu
        self._catalogue = Catalogue.for_build(facts.operators)
        self.kernels = kernels_of(target)
        """The operations and dtypes in which a plain call may not be unsupported."""
        self.promised = promised_by(facts)
        """The operations and dtypes in which the plainest call must return."""
        self.noted: dict[str, list[str]] = {}
        """By operation, the source of each other call that must return."""
        for op, _, source in noted_calls(facts):
            self.noted.setdefault(op, []).append(source)
        self._promised_on_cpu = promised_by(facts._replace(target="cpu", declared_ops=None))
        # Dynamo, a stand-in for a GPU and a build without one each leave calls out.
        self._runs_every_call = not target.compiles and facts.device_type != "cuda"

    def is_missed(self, case: Case, observation: Observation, verdict: Verdict) -> bool:
        is_excused = verdict.failures or verdict.outcome == Outcome.NOT_RUN
        if self.noted and not (is_excused or has_returned(observation)) and self._is_noted(case):
            return True
        is_answered = verdict.basis is Basis.REFUSAL or has_returned(observation)
        if verdict.failures or (is_answered and verdict.outcome != Outcome.UNSUPPORTED):
            return False
        place = plain_call(case, self._catalogue)
        if place is None:
            return False
        if isinstance(observation, NotRun) and verdict.outcome == Outcome.NOT_RUN:
            return (
                self._runs_every_call
                and place in self.promised
                and is_plainest(case, place, self._catalogue)
            )
        is_lawful = op_of(case.steps[0]).is_lawful
        if place in self.kernels and (is_lawful or verdict.outcome == Outcome.UNSUPPORTED):
            return True
        if any(type(result) is Raised and not own for _, result, *own in verdict.witnesses):
            # Eager CPU raises too, so it is the build that lacks the kernel.
            return place in self._promised_on_cpu
        is_claimed = not scope.is_disclaimed(verdict.obstacle, self._facts)
        return is_claimed and place in self.promised and is_plainest(case, place, self._catalogue)

    def _is_noted(self, case: Case) -> bool:
        (op, _), *_ = lawful_places(case, case.steps[-1])
        return op in self.noted and source_of(case, self._facts.device_type) in self.noted[op]

    def has_lost_kernel(self, case: Case, step: Step, ask: Ask) -> bool:
        """Whether a lawful step's operator raises even for a plainest call that is due."""
        place, *_ = lawful_places(case, step)
        is_due = self._is_eager_cpu and (place in self.promised or place in self.kernels)
        plainest = plainest_call(*place, self._catalogue) if is_due else None
        return plainest is not None and type(ask([plainest])[0]) is Refused


def loss_of(case: Case, observation: Observation, target: Target) -> Failure | None:
    """Nothing is lost where the call is due to raise, or gives a dtype that is not declared."""
    facts = target.facts
    edition, catalogue = edition_of(facts.torch), Catalogue.for_build(facts.operators)
    before = interpreter.start(Quick, case, edition, facts.device_type, catalogue=catalogue)
    right = interpreter.evaluate(before.fork(Quick), case.steps)
    is_broken = isinstance(observation, NotRun) and observation.is_targets_fault
    if lawful in right.consulted and (plain_call(case, catalogue) or not is_broken):
        # No witness was asked, and any value would do.
        right.refusals.clear()
        right.variables.append(ANYTHING)
    if right.refusals or (is_broken and scope.undeclared_result(right, facts)):
        return None
    seen = observation if isinstance(observation, NotRun) else observation[-1].result
    snapshot = Snapshot(len(case.steps) - 1, seen, None)
    return Failure(case, Mismatch(Symptom.LOST_COVERAGE), snapshot, before, right, JUDGEABLE)
