"""What holds when a case runs as one function, which may have been called before."""

from __future__ import annotations

from zerodim.reference.case import Case
from zerodim.reference.machine import Machine
from zerodim.reference.rules import rule


@rule(
    "program.inputs",
    "A compiled function computes on the inputs of this call, as they show themselves. Earlier "
    "calls leave no trace.",
    "The compiled function and the Python function must agree on every call.",
)
def receive_inputs(machine: Machine, case: Case) -> Case:
    """The case to evaluate. The machine holds its inputs already, so only a twin has work to do."""
    return case
