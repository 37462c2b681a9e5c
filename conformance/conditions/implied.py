"""The condition that a case implies by itself, for an entry that states none."""

from zerodim.conformance.conditions.analysis import StepAnalysis, principal_step
from zerodim.conformance.conditions.traits import traits_of
from zerodim.conformance.conditions.ways import refusal_ways
from zerodim.conformance.judge.machines import evaluated
from zerodim.reference.case import Case
from zerodim.reference.editions import NEWEST_EDITION
from zerodim.reports.conditions import BOTH, ONE_STEP, Condition, allows
from zerodim.reports.results import Symptom

_PLAIN = {
    "type": ("int", "float", "absent"),
    "operand": ("number", "absent"),
    "source": ("plain",),
    "layout": ("contiguous",),
    "view": ("plain",),
    "index": ("zero or more",),
    "options": ("absent",),
    "default": ("float32",),
    "context": ("a plain call",),
    "steps": (ONE_STEP,),
}
"""A shrunk case has these, unless the failure needs something else."""


def implied_by(case: Case, symptom: Symptom, cells: Condition) -> tuple[str, Condition]:
    """The way of failing, and the condition: the case's kind of value, and what is not plain."""
    after = evaluated(case, NEWEST_EDITION)
    last = min(len(after.variables) - len(case.inputs), len(case.steps) - 1)
    is_program = any(step.hidden for step in case.steps) and not after.refusals
    number = principal_step(case, range(last, -1, -1), sees_steps=not is_program)
    before = evaluated(case._replace(steps=case.steps[:number]), NEWEST_EDITION)
    traits = traits_of(StepAnalysis(case, before))
    condition = {**cells, "value": traits["value"].split(BOTH)}
    for trait, allowed in cells.items():
        # A cell can be named after another call, or another operand, than the one that fails.
        if not (allows(trait, allowed, traits[trait]) or allowed[0].startswith("not ")):
            condition[trait] = [*allowed, traits[trait]]
    for trait, plain in _PLAIN.items():
        if trait in traits and traits[trait] not in plain:
            condition[trait] = traits[trait].split(BOTH)
    if condition.get("operand") == ["zero-dim tensor"]:
        # Only on a device is a tensor that stays on the CPU told apart.
        condition["operand"].append("zero-dim CPU tensor")
    is_missed = symptom == Symptom.MISSING_ERROR and after.refusals
    return refusal_ways(after)[0] if is_missed else "*", condition
