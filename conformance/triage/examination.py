"""Shrinks one failure and finds its condition. Any process that can open the target can do it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from zerodim.conformance.conditions.narrowing import as_seen
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.targets.catalogue import target_of
from zerodim.conformance.triage.failures import PackedFailure
from zerodim.conformance.triage.findings import bare_finding, describe
from zerodim.conformance.triage.inner_calls import inner_call
from zerodim.conformance.triage.probing import OutOfTime, condition_of
from zerodim.conformance.triage.shrinking import shrunk
from zerodim.reports.causes import FailureSignature
from zerodim.reports.conditions import Condition, Traits, meets
from zerodim.reports.results import FATAL, Finding, Outcome, Symptom


class Cause(NamedTuple):
    """What a failure must fit in order to belong to a finding."""

    symptom: Symptom
    way: str
    condition: Condition


class Task(NamedTuple):
    failure: PackedFailure
    earlier: Sequence[Cause]
    """Those of its target's findings so far. It is not shrunk into one of them."""
    suspected: set[str]
    """The operations that have failed alike in this run."""
    shrinks: bool
    varies: bool
    deadline: float


class Examination(NamedTuple):
    finding: Finding
    """It is not `examined` if its case was only shrunk."""
    traits: Traits
    """Of the shrunk case."""
    met: list[FailureSignature]
    """Every failure that turned up. Only a cause that one of them could fit has any bearing."""
    error: str = ""
    """How zerodim itself failed. The finding is then as it was seen."""

    def depends_on(self, cause: Cause) -> bool:
        anywhere = {"ops": cause.condition["ops"]}
        return any(signature.fits(cause.symptom, cause.way, anywhere) for signature in self.met)


def examine(task: Task, runner: Runner, options: Options) -> Examination:
    """A variation that zerodim cannot judge must not cost the other failures their turn."""
    try:
        return _examined(task, runner, options)
    except Exception as error:
        runner.executor.close()
        packed, signature = task.failure, task.failure.signature
        failure, condition = packed.judged_by(runner.judge), as_seen([signature.traits])
        finding = described(packed, failure, signature.ways[0], condition, options)
        finding.examined = False
        cause = f"in {packed.cell.op}: {type(error).__name__}: {error}"
        return Examination(finding, signature.traits, [], cause)


def _examined(task: Task, runner: Runner, options: Options) -> Examination:
    packed, met = task.failure, [task.failure.signature]
    symptom, way = packed.signature.symptom, packed.signature.ways[0]

    def is_same(candidate: Failure) -> bool:
        signature = runner.classify(candidate).signature
        if signature is None:
            return False
        met.append(signature)
        is_explained = any(signature.fits(*cause) for cause in task.earlier)
        return signature.fits(symptom, way, {}) and not is_explained

    tries = runner.target.shrinks_new if task.shrinks else 0
    failure = shrunk(runner, packed.judged_by(runner.judge), is_same, tries, task.deadline)
    traits = (runner.classify(failure).signature or packed.signature).traits
    alike = [cause.condition for cause in task.earlier if cause[:2] == (symptom, way)]
    condition = None
    if task.varies:
        with suppress(OutOfTime):
            condition = condition_of(
                runner, failure, way, task.suspected, alike, task.deadline, met.append
            )
    finding = described(packed, failure, way, condition or as_seen([traits]), options)
    finding.examined = condition is not None
    if condition is not None:
        inner = inner_call(runner, failure)
        finding.inner_call = {} if meets(inner, condition) else inner
        finding.eager_cpu = runner.on_eager_cpu(failure)
        finding.stage = runner.first_wrong_stage(failure, finding.eager_cpu)
        if symptom not in FATAL:
            finding.output = runner.executor.printed_by(failure.case)
    return Examination(finding, traits, met)


def described(
    packed: PackedFailure, failure: Failure, way: str, condition: Condition, options: Options
) -> Finding:
    finding = bare_finding(
        packed.signature.id_prefix, Outcome.NEW, packed.cell, packed.facts, failure
    )
    finding.way, finding.condition, finding.rank = way, condition, packed.rank
    describe(finding, failure, target_of(packed.facts), options)
    return finding
