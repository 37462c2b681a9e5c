"""All that decides which finding, pattern or baseline entry a mismatch belongs to."""

from typing import NamedTuple

from zerodim.conformance.conditions.suspects import suspects
from zerodim.conformance.conditions.traits import anatomy_at, anatomy_of, traits_of
from zerodim.conformance.conditions.ways import fits_way, ways_of
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.verdict import Failure
from zerodim.reference.case import Case
from zerodim.reference.operators.catalogue import op_of
from zerodim.reports.conditions import Condition, Traits, meets
from zerodim.reports.results import Symptom


class Sign(NamedTuple):
    stem: str
    """The family, the symptom and the rule. An id starts with it."""
    symptom: Symptom
    ways: tuple[str, ...]
    traits: Traits
    beneath: "Sign | None" = None
    """Another reading of the same mismatch: as in `Failure`, or by another step of a program."""
    is_direct: bool = True
    """Whether the step that has these traits gave the wrong result, or only led to it."""

    def fits(
        self, symptom: Symptom, way: str, condition: Condition, directly: bool = False
    ) -> bool:
        alike = symptom == self.symptom and any(fits_way(each, way) for each in self.ways)
        if alike and (self.is_direct or not directly) and meets(self.traits, condition):
            return True
        return bool(self.beneath and self.beneath.fits(symptom, way, condition, directly))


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
