"""What a target can be held to: its declarations, and whether it has values at all."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from zerodim.conformance.executor.protocol import Facts
from zerodim.reference.case import Case, Step, Symbol, TensorInput, references, rewrite
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.operation import CALLS
from zerodim.reference.tensor import Tensor


def undeclared(case: Case, facts: Facts) -> str:
    """Why the case lies outside what a backend declares, as far as its text shows."""
    if facts.declared_ops is not None:
        for name in (CALLS[step.call].name for step in case.steps):
            if not any(fnmatchcase(name, pattern) for pattern in facts.declared_ops):
                return f"{name} is not declared"
    if facts.declared_dtypes is None:
        return ""
    leaves: list[object] = []
    rewrite(case.steps, leaves.append)
    named = [
        given.dtype for given in case.inputs if type(given) is TensorInput and not given.on_cpu
    ]
    named += [leaf.name for leaf in leaves if type(leaf) is Symbol and leaf.name in DTYPES]
    return _first_undeclared(named, facts.declared_dtypes)


def undeclared_result(machine: Machine, facts: Facts) -> str:
    if facts.declared_dtypes is None:
        return ""
    named = [
        value.dtype.name
        for value in machine.variables
        if type(value) is Tensor and value.on_cpu == (machine.device == "cpu")
    ]
    return _first_undeclared(named, facts.declared_dtypes)


def _first_undeclared(names: Sequence[str], declared: Sequence[str]) -> str:
    return next((f"{name} is not declared" for name in names if name not in declared), "")


def is_bad_index(refusal: Refusal, machine: Machine, step: Step) -> bool:
    """Whether the refusal is for an index that a tensor on the device holds."""
    if refusal.cause is not Cause.INDEX or not refusal.reason.startswith("index"):
        return False
    operands = (machine.variables[number] for number in references(step)[1:])
    return any(type(value) is Tensor and value.dtype.is_integer for value in operands)


def value_free(machine: Machine, step: Step) -> list[Refusal]:
    """The refusals that a target can make with no values to convert or read, and no kernels."""
    return [
        refusal
        for refusal in machine.refusals
        if refusal.cause not in (Cause.OVERFLOW, Cause.DOMAIN, Cause.UNSUPPORTED)
        and not is_bad_index(refusal, machine, step)
    ]
