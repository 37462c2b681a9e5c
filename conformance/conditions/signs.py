"""All that decides which finding, or which baseline entry, a mismatch belongs to."""

from typing import NamedTuple

from zerodim.conformance.conditions.traits import anatomy_at, anatomy_of, traits_of
from zerodim.conformance.conditions.ways import fits_way, ways_of
from zerodim.conformance.judge.verdict import Fault, Judge
from zerodim.reference.case import Case
from zerodim.reference.operation import CALLS
from zerodim.reports.conditions import Condition, Traits, meets
from zerodim.reports.results import Symptom


class Sign(NamedTuple):
    stem: str
    """The family, the symptom and the rule. An id starts with it, and in format 1 is no more."""
    symptom: Symptom
    ways: tuple[str, ...]
    traits: Traits
    beneath: "Sign | None" = None
    """As in `Fault`. What covers that covers this."""

    def fits(self, symptom: Symptom, way: str, condition: Condition) -> bool:
        alike = symptom == self.symptom and any(fits_way(each, way) for each in self.ways)
        if alike and meets(self.traits, condition):
            return True
        return bool(self.beneath and self.beneath.fits(symptom, way, condition))


def sign_of(case: Case, fault: Fault, judge: Judge) -> Sign:
    kind, anatomy = fault.mismatch.kind, anatomy_of(case, judge, fault)
    family = CALLS[case.steps[fault.snapshot.step].call].operation.family
    stem, ways = f"{family}.{kind}.{fault.rule.id}", ways_of(fault)
    beneath = fault.beneath and sign_of(case, fault.beneath, judge)
    # Nobody saw which step of a program went wrong, so what covers any of them covers it.
    for number in () if judge.sees_steps else range(fault.snapshot.step + 1):
        if number != anatomy.number:
            traits = traits_of(anatomy_at(case, judge, number, fault), fault)
            beneath = Sign(stem, kind, ways, traits, beneath)
    return Sign(stem, kind, ways, traits_of(anatomy, fault), beneath)
