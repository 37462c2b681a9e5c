"""Works out a failure's signature."""

from zerodim.conformance.conditions.suspects import suspects
from zerodim.conformance.conditions.traits import anatomy_at, anatomy_of, traits_of
from zerodim.conformance.conditions.ways import ways_of
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.verdict import Failure
from zerodim.reference.case import Case
from zerodim.reference.operators.catalogue import op_of
from zerodim.reports.causes import Sign


def sign_of(case: Case, fault: Failure, judge: Judge) -> Sign:
    kind, anatomy = fault.mismatch.kind, anatomy_of(case, judge, fault)
    family = op_of(case.steps[fault.snapshot.step]).family
    stem, ways = f"{family}.{kind}.{fault.rule.id}", ways_of(fault)
    beneath = fault.underlying and sign_of(case, fault.underlying, judge)
    if judge.sees_steps:
        return Sign(stem, kind, ways, traits_of(anatomy, fault), beneath)
    direct = suspects(case, fault, directly=True)
    for number in reversed(suspects(case, fault)):
        if number != anatomy.number:
            traits = traits_of(anatomy_at(case, judge, number, fault), fault)
            beneath = Sign(stem, kind, ways, traits, beneath, number in direct)
    return Sign(stem, kind, ways, traits_of(anatomy, fault), beneath, anatomy.number in direct)
