"""Which steps of a program can be the wrong one, where only its end is seen."""

from zerodim.conformance.judge.verdict import Failure
from zerodim.reference.case import Case, references
from zerodim.reference.operators.catalogue import op_of
from zerodim.reference.tensor import Tensor
from zerodim.reports.results import Symptom

_MOVING = ("view", "copy")
"""The families that hand elements on, and compute nothing."""


def suspects(case: Case, failure: Failure, directly: bool = False) -> list[int]:
    """The steps that the wrong result comes from, the latest first.

    `directly` leaves out those with a computation after them, which may be what is wrong.
    """
    last, variables = failure.snapshot.step, failure.right.variables
    if failure.mismatch.kind == Symptom.MISSING_ERROR:
        return [last]
    if failure.mismatch.variable < 0 or failure.right.refusals:
        # An error or a death belongs to no result.
        return [at for at in range(last, -1, -1) if at not in failure.snapshot.bystanders]

    def place_of(variable: int) -> tuple[str, int]:
        value = variables[variable]
        return ("storage", value.storage) if type(value) is Tensor else ("variable", variable)

    wrong, found = {place_of(failure.mismatch.variable)}, []
    for number in range(last, -1, -1):
        step, result = case.steps[number], len(case.inputs) + number
        op, operands = op_of(step), set(map(place_of, references(step)))
        # An assignment, or a write to a list of tensors, returns nothing.
        written = operands if variables[result] is None else {place_of(result)}
        if written & wrong:
            found.append(number)
            if not directly or op.family in _MOVING:
                wrong |= operands
    # Any step may have written what none should have.
    return found or list(range(last, -1, -1))
