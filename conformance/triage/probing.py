"""Runs a failure's variations on its target, to find what the failure needs."""

from collections.abc import Collection, Iterator, Sequence

from zerodim.conformance.conditions.analysis import StepAnalysis
from zerodim.conformance.conditions.narrowing import narrowed
from zerodim.conformance.conditions.trainings import TrainingVariations
from zerodim.conformance.conditions.traits import (
    analysis_of,
    blind_spots,
    focus_of,
    hides_a_stray_write,
    traits_of,
)
from zerodim.conformance.conditions.variations import Variations
from zerodim.conformance.conditions.ways import refusal_ways
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.plan.planner import context_of
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.guards import makes_sense
from zerodim.conformance.triage.shrinking import affordable
from zerodim.reference.case import Case
from zerodim.reference.numeric.dtypes import FLOAT32
from zerodim.reference.operators.catalogue import op_of
from zerodim.reference.tensor import Tensor
from zerodim.reference.training import TRAIN
from zerodim.reports.conditions import Condition, Traits
from zerodim.reports.results import Outcome, Symptom

_COST = {Symptom.CRASH: 1, Symptom.HANG: 100}
_MOST_COST = 200
_BATCH = 64
_FEWEST_PROBES, _MOST_ELEMENTS = 256, 1 << 21
"""The reference computes in Python, so a failure that needs a large tensor gets fewer probes."""
_LARGEST_RESULT = 1 << 17


def _ops_of(case: Case) -> set[str]:
    return {op_of(step).name for step in case.steps}


def condition_of(
    runner: Runner,
    failure: Failure,
    way: str,
    suspected: Collection[str],
    earlier: Sequence[Condition],
) -> Condition:
    """`suspected` are operations. `earlier` are the conditions of other failures of this kind."""
    judge, case = runner.judge, failure.case_so_far
    analysis, cost = analysis_of(case, judge, failure), 0
    own_blind_spots = blind_spots(analysis)

    def is_evidence(passed: StepAnalysis) -> bool:
        """A case that hides more than the failing one may have passed by accident."""
        wrong = failure.mismatch.elements
        if wrong and failure.mismatch.kind == Symptom.STRAY_WRITE and analysis.subject:
            is_after = wrong.view.offsets[wrong.positions[0]] >= analysis.subject.offset
            if not hides_a_stray_write(analysis, is_after) and hides_a_stray_write(
                passed, is_after
            ):
                return False
        return not wrong or blind_spots(passed) <= own_blind_spots

    largest = max(_LARGEST_RESULT, 2 * focus_of(analysis).numel)

    def could_fail_alike(probe: Case) -> bool:
        machine = makes_sense(probe, judge.edition, judge.device_type, judge.ask, judge.catalogue)
        # Another value can make a range of millions, which would take minutes to judge.
        result = machine.variables[-1] if machine and machine.variables else None
        if type(result) is Tensor and result.numel > largest:
            return False
        if machine and failure.mismatch.kind == Symptom.MISSING_ERROR:
            return way in refusal_ways(machine)
        causes = {refusal.cause for refusal in failure.right.refusals}
        return machine is not None and {refusal.cause for refusal in machine.refusals} == causes

    def is_affordable(probe: Case) -> bool:
        """An operation that has not failed alike in this run would need kernels of its own."""
        return not runner.target.compiles_kernels or _ops_of(probe) <= _ops_of(case).union(
            suspected
        )

    def trying(cases: Sequence[Case]) -> Iterator[tuple[Traits, bool]]:
        nonlocal cost
        probes = list(filter(could_fail_alike, filter(is_affordable, cases)))
        for batch in (probes[at : at + _BATCH] for at in range(0, len(probes), _BATCH)):
            # Most probes fail, and a fresh process for each would take minutes for one finding.
            verdicts = runner.verdicts(batch, restarts=False)
            for probe, verdict in zip(batch, verdicts, strict=True):
                if verdict.outcome == Outcome.PASS:
                    if is_evidence(passed := analysis_of(probe, judge)):
                        yield traits_of(passed), False
                elif verdict.outcome == Outcome.NEW:
                    cost += _COST.get(verdict.failures[-1].mismatch.kind, 0)
                    signature = runner.classify(verdict.failures[-1]).signature
                    if signature and signature.fits(failure.mismatch.kind, way, {}):
                        yield signature.traits, True
                if cost >= _MOST_COST:
                    return

    if runner.target.keeps_state:
        runner.executor.close()
    kind = TrainingVariations if analysis.step.call == TRAIN else Variations
    variations = kind(analysis, context_of(runner.facts, FLOAT32))
    by_size = max(_FEWEST_PROBES, _MOST_ELEMENTS // max(focus_of(analysis).numel, 1))
    budget = affordable(failure, min(runner.target.probes, by_size))
    return narrowed(traits_of(analysis, failure), variations, trying, budget, suspected, earlier)
