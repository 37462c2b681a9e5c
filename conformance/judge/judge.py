"""Judges a whole case: right, explained by known deviations, or wrong in a new way."""

from collections.abc import Iterable

from zerodim.conformance.executor.protocol import (
    NotRun,
    Observation,
    Obstacle,
    Setting,
    Shows,
    Snapshot,
    WitnessResult,
)
from zerodim.conformance.judge import scope
from zerodim.conformance.judge.lost_coverage import DueCalls, loss_of
from zerodim.conformance.judge.machines import Quick
from zerodim.conformance.judge.mismatch import Mismatch
from zerodim.conformance.judge.steps import StepJudge
from zerodim.conformance.judge.verdict import Failure, Verdict
from zerodim.conformance.judge.witnesses import RunWitnesses, WitnessAnswers
from zerodim.conformance.known.registry import DEVIATIONS, Deviation, twins_of
from zerodim.conformance.targets.target import Target
from zerodim.reference import interpreter
from zerodim.reference.case import Case
from zerodim.reference.editions import edition_of
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Ask
from zerodim.reference.operations.forward_mode import JVP
from zerodim.reference.operators.catalogue import Catalogue
from zerodim.reference.rules import JUDGEABLE
from zerodim.reference.training import TRAIN
from zerodim.reports.results import OUTCOMES, Basis, Outcome, Symptom

_KERNEL_IS_LOST = Verdict(Outcome.NOT_RUN, reason="the operator raises even for its plainest call")


class Judge:
    def __init__(self, target: Target, deviations: Iterable[Deviation] | None = None) -> None:
        self.target, self.facts = target, target.facts
        self.device_type = target.facts.device_type
        self.sees_steps = Shows.STEPS in target.shows
        self.edition = edition_of(target.facts.torch)
        self.catalogue = Catalogue.for_build(target.facts.operators)
        if deviations is None:
            deviations = (known for known in DEVIATIONS.values() if known.affects(target))
        self.deviations = tuple(deviations)
        self._twins = twins_of(self.deviations, target.facts.target)
        self.due = DueCalls(target)
        self.run_on_cpu: RunWitnesses | None = None
        """Without it, a lawful call is held only to the witnesses stored in its observation."""
        self.run_on_target: RunWitnesses | None = None
        """For the witnesses that a device answers itself."""

    @property
    def ask(self) -> Ask:
        return self._answers(())

    def _answers(self, stored: Iterable[WitnessResult]) -> WitnessAnswers:
        is_own, is_fake = self.target.is_eager_cpu, self.target.stands_for_the_cpu
        return WitnessAnswers(stored, self.run_on_cpu, self.run_on_target, is_own, is_fake)

    def judge(self, case: Case, observation: Observation) -> Verdict:
        try:
            if reason := scope.undeclared(case, self.facts):
                observation = NotRun(reason, Obstacle.UNDECLARED)
            if case.steps[-1].call == TRAIN and not self.target.trains:
                observation = NotRun("a training run needs eager kernels")
            if not self.target.has_forward_mode and JVP in (step.call for step in case.steps):
                observation = NotRun("forward mode is judged only on cpu and cuda")
            if reason := scope.foreign_wrapping(case, self.target):
                observation = NotRun(reason)
            if isinstance(observation, NotRun):
                outcome = Outcome.UNSUPPORTED if observation.is_declined else Outcome.NOT_RUN
                verdict = Verdict(outcome, reason=observation.reason, obstacle=observation.obstacle)
            else:
                verdict = self._judge_snapshots(case, observation)
                # A wrong answer is one that the backend's users get, whoever computed it.
                if (how := observation[0].fell_back) and not verdict.failures:
                    return Verdict(Outcome.NOT_RUN, reason=how, obstacle=Obstacle.FELL_BACK)
                if verdict.basis is Basis.VALUE:
                    return verdict
            if loss := self._lost_coverage(case, observation, verdict):
                return Verdict(Outcome.NEW, [loss], [JUDGEABLE], witnesses=verdict.witnesses)
            return verdict
        except NotModelled as error:
            return Verdict(Outcome.NOT_RUN, reason=f"not modelled: {error}")

    def _judge_snapshots(self, case: Case, snapshots: list[Snapshot]) -> Verdict:
        answers = self._answers(snapshots[0].witnesses)
        verdict = self._judge_steps(case, snapshots, answers)
        for (setting, *_), alternative in snapshots[0].alternatives:
            other = self._judge_steps(case, alternative, answers.with_setting(setting))
            verdict = _holding_for_both(verdict, other, setting)
        if snapshots[0].other_rank:
            other = self._judge_steps(case, snapshots[0].other_rank, answers)
            verdict = max(verdict, other, key=lambda verdict: OUTCOMES.index(verdict.outcome))
        if verdict.basis is Basis.REFUSED_ALIKE:
            # An operator that raises for every call has not refused these arguments.
            step = case.steps[snapshots[-1].step]
            if self.due.has_lost_kernel(case, step, answers):
                verdict = _KERNEL_IS_LOST
        witnesses = answers.results
        return verdict._replace(witnesses=witnesses) if witnesses else verdict

    def _judge_steps(self, case: Case, snapshots: list[Snapshot], ask: Ask) -> Verdict:
        start = interpreter.start(Quick, case, self.edition, self.device_type, ask, self.catalogue)
        return StepJudge(self.target, self._twins, case, start).verdict(snapshots)

    def _lost_coverage(
        self, case: Case, observation: Observation, verdict: Verdict
    ) -> Failure | None:
        if not (isinstance(observation, NotRun) and observation.is_targets_fault):
            is_missed = self.due.is_missed(case, observation, verdict)
            return loss_of(case, observation, self.target) if is_missed else None
        if observation.failed_call is None:
            return loss_of(case, observation, self.target)
        # An error in an earlier call kept the case from being called. It counts if it is new.
        turn, error = observation.failed_call
        call = case._replace(inputs=case.earlier[turn], earlier=case.earlier[:turn])
        earlier = self.judge(call, [Snapshot(len(case.steps) - 1, error, None)])
        loss = loss_of(case, observation, self.target) if earlier.outcome == Outcome.NEW else None
        return loss._replace(underlying=earlier.failures[-1]) if loss else None


def _holding_for_both(earlier: Verdict, other: Verdict, setting: Setting) -> Verdict:
    """A GPU may follow any setting, so a case that is new with only some has no verdict."""
    is_new = earlier.outcome == Outcome.NEW
    if is_new == (other.outcome == Outcome.NEW):
        return max(earlier, other, key=lambda verdict: OUTCOMES.index(verdict.outcome))
    *known, wrong = earlier.failures if is_new else other.failures
    if wrong.mismatch.kind == Symptom.LOST_COVERAGE:
        return earlier
    reason = (
        "the verdict depends on bits that PTX leaves to the GPU: "
        f"it is wrong under {Setting() if is_new else setting}"
    )
    snapshot = Snapshot(wrong.snapshot.step, NotRun(reason, Obstacle.TARGETS_FAULT), None)
    lost = Mismatch(Symptom.LOST_COVERAGE)
    failure = wrong._replace(mismatch=lost, snapshot=snapshot, rule=JUDGEABLE, underlying=wrong)
    return Verdict(Outcome.NEW, [*known, failure], [JUDGEABLE])
