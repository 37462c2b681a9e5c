"""Runs a failure's variations on its target, to find what the failure needs."""

import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice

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
from zerodim.conformance.judge.verdict import Failure, Verdict
from zerodim.conformance.plan.planner import context_of
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.guards import makes_sense
from zerodim.conformance.triage.answers import answer_of, family_of
from zerodim.conformance.triage.shrinking import affordable
from zerodim.reference.case import Case, tensors_of
from zerodim.reference.numeric.dtypes import FLOAT32
from zerodim.reference.operators.catalogue import foreign_ops, op_of
from zerodim.reference.tensor import Tensor
from zerodim.reference.training import TRAIN
from zerodim.reports.causes import FailureSignature, WrongAnswer, are_related, could_be_related
from zerodim.reports.conditions import Condition, Traits
from zerodim.reports.results import Outcome, Symptom

_COST = {Symptom.CRASH: 1, Symptom.HANG: 100}
_MOST_COST = 200
_BATCH, _BATCH_OF_KERNELS, _ELEMENTS_IN_A_BATCH = 64, 4, 1 << 17
"""A batch cannot be stopped, so it is small where its cases are slow."""
_FEWEST_PROBES, _MOST_ELEMENTS = 256, 1 << 21
"""The reference computes in Python, so a failure that needs a large tensor gets fewer probes."""
_LARGEST_RESULT = 1 << 17
_LONGEST_OF_A_USER = 512
"""Each element of such an operator has a witness, or a bound of its own."""


class OutOfTime(Exception):
    """A condition from only some of the variations could hide another fault."""


def _ops_of(case: Case) -> set[str]:
    return {op_of(step).name for step in case.steps}


def condition_of(
    runner: Runner,
    failure: Failure,
    way: str,
    suspected: Collection[str],
    earlier: Sequence[Condition],
    deadline: float = math.inf,
    on_failure: Callable[[FailureSignature], object] = lambda signature: None,
) -> Condition:
    """`suspected` are operations. `earlier` are the conditions of other failures of this kind."""
    judge, case = runner.judge, failure.case_so_far
    analysis, cost = analysis_of(case, judge, failure), 0
    own_blind_spots, symptom = blind_spots(analysis), failure.mismatch.kind
    own = answer_of(failure, analysis.form.op.name)
    own_marks = set(own.marks)

    def could_share_the_cause(op: str) -> bool:
        return could_be_related(symptom, own, WrongAnswer(op, family_of(op)))

    suspected = set(filter(could_share_the_cause, suspected))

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
    longest = max(_LONGEST_OF_A_USER, 2 * focus_of(analysis).numel)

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

    def is_worth_running(probe: Case) -> bool:
        if time.monotonic() >= deadline:
            raise OutOfTime
        if foreign_ops(probe) and any(math.prod(own.shape) > longest for own in tensors_of(probe)):
            return False
        ops = _ops_of(probe)
        # An operation that has not failed alike in this run would need kernels of its own.
        if runner.target.compiles_kernels and not ops <= _ops_of(case).union(suspected):
            return False
        return any(map(could_share_the_cause, ops)) and could_fail_alike(probe)

    def judged(cases: Sequence[Case]) -> Iterator[tuple[Case, Verdict]]:
        probes = filter(is_worth_running, cases)
        size = _BATCH_OF_KERNELS if runner.target.compiles_kernels else _BATCH
        size = min(size, _ELEMENTS_IN_A_BATCH // max(focus_of(analysis).numel, 1) + 1)
        while cost < _MOST_COST and (batch := list(islice(probes, size))):
            # Most probes fail, and a fresh process for each would take minutes for one finding.
            yield from zip(batch, runner.verdicts(batch, restarts=False), strict=True)

    def trying(cases: Sequence[Case]) -> Iterator[tuple[Traits, bool]]:
        nonlocal cost
        failed: list[tuple[Traits, WrongAnswer]] = []
        for probe, verdict in judged(cases):
            if verdict.outcome == Outcome.PASS:
                if is_evidence(passed := analysis_of(probe, judge)):
                    yield traits_of(passed), False
            elif verdict.outcome == Outcome.NEW:
                last = verdict.failures[-1]
                cost += _COST.get(last.mismatch.kind, 0)
                signature = runner.classify(last).signature
                if signature and signature.fits(symptom, way, {}):
                    on_failure(signature)
                    failed.append((signature.traits, answer_of(last, signature.traits["ops"])))
            if cost >= _MOST_COST:
                break
        own_marks.update(*(answer.marks for _, answer in failed if answer.op == own.op))
        whole = own._replace(marks=frozenset(own_marks))
        yield from (
            (traits, True) for traits, answer in failed if are_related(symptom, whole, answer)
        )

    if runner.target.keeps_state:
        runner.executor.close()
    kind = TrainingVariations if analysis.step.call == TRAIN else Variations
    variations = kind(analysis, context_of(runner.facts, FLOAT32))
    by_size = max(_FEWEST_PROBES, _MOST_ELEMENTS // max(focus_of(analysis).numel, 1))
    budget = affordable(failure, min(runner.target.probes, by_size))
    return narrowed(traits_of(analysis, failure), variations, trying, budget, suspected, earlier)
