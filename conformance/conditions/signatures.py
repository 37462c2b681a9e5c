"""Works out a failure's signature."""

from zerodim.conformance.conditions.analysis import suspects
from zerodim.conformance.conditions.traits import analysis_at, analysis_of, traits_of
from zerodim.conformance.conditions.ways import ways_of
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.verdict import Failure
from zerodim.reference.case import Case
from zerodim.reference.operators.catalogue import op_of
from zerodim.reports.causes import FailureSignature


def signature_of(case: Case, failure: Failure, judge: Judge) -> FailureSignature:
    kind, analysis = failure.mismatch.kind, analysis_of(case, judge, failure)
    family = op_of(failure.step).family
    id_prefix, ways = f"{family}.{kind}.{failure.rule.id}", ways_of(failure)
    alternative = failure.underlying and signature_of(case, failure.underlying, judge)
    if judge.sees_steps:
        return FailureSignature(id_prefix, kind, ways, traits_of(analysis, failure), alternative)
    direct = suspects(failure, directly=True)
    for number in reversed(suspects(failure)):
        if number != analysis.number:
            traits = traits_of(analysis_at(case, judge, number, failure), failure)
            alternative = FailureSignature(
                id_prefix, kind, ways, traits, alternative, number in direct
            )
    return FailureSignature(
        id_prefix, kind, ways, traits_of(analysis, failure), alternative, analysis.number in direct
    )
