"""What a target can be held to: its declarations, and whether it has values at all."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from zerodim.conformance.executor.protocol import Facts, Obstacle, Raised, Shows
from zerodim.conformance.judge.causes import causes_of
from zerodim.conformance.targets.target import Target
from zerodim.reference.case import Case, Symbol, leaves_of, tensors_of, wrappings_of
from zerodim.reference.laws.lawful import lawful
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.operators.catalogue import op_of
from zerodim.reference.semantics.devices import step_is_on_cpu
from zerodim.reference.tensor import Tensor, flattened, tensors_among
from zerodim.reference.training import TRAIN
from zerodim.reports.results import Symptom

SELECTORS = ("mask", "index", "indices", "condition")
_NEEDED = {
    **dict.fromkeys((Symptom.WRONG_VALUE, Symptom.ROUNDING, Symptom.STRAY_WRITE), Shows.VALUES),
    **dict.fromkeys((Symptom.CRASH, Symptom.HANG), Shows.KERNEL_RESULTS),
    Symptom.WRONG_LAYOUT: Shows.STRIDES,
    Symptom.WRONG_ERROR: Shows.WORDING,
}


def dtypes_named(case: Case) -> list[str]:
    symbols = (leaf for leaf in leaves_of(case.steps) if type(leaf) is Symbol)
    return [symbol.name for symbol in symbols if symbol.name in DTYPES]


def undeclared(case: Case, facts: Facts) -> str:
    """Why the case lies outside what a backend declares, as far as its text shows."""
    if facts.declared_ops is not None:
        for name in (op_of(step).name for step in case.steps):
            if not any(fnmatchcase(name, pattern) for pattern in facts.declared_ops):
                return f"{name} is not declared"
    if facts.declared_dtypes is None:
        return ""
    named = [given.dtype for given in tensors_of(case) if not given.on_cpu] + dtypes_named(case)
    return _first_undeclared(named, facts.declared_dtypes)


def foreign_wrapping(case: Case, target: Target) -> str:
    """Why the target cannot wrap an input as the case says."""
    for wrapping in wrappings_of(case):
        if wrapping.name not in target.wrappings:
            return f"the target has no tensor that is wrapped as {wrapping.name}"
    return ""


def undeclared_result(machine: Machine, facts: Facts) -> str:
    if facts.declared_dtypes is None:
        return ""
    named = [
        value.dtype.name
        for value in machine.variables
        if type(value) is Tensor and value.on_cpu == (machine.device == "cpu")
    ]
    return _first_undeclared(named, facts.declared_dtypes)


def undeclared_in_error(case: Case, error: Raised, facts: Facts) -> str:
    """A CPU operand or the default dtype can bring an undeclared dtype into a computation."""
    if facts.declared_dtypes is None:
        return ""
    brought = [given.dtype for given in tensors_of(case)]
    named = [name for name in (case.default_dtype, *brought) if name in error.message]
    return _first_undeclared(named, facts.declared_dtypes)


def _first_undeclared(names: Sequence[str], declared: Sequence[str]) -> str:
    return next((f"{name} is not declared" for name in names if name not in declared), "")


def is_disclaimed(obstacle: Obstacle | None, facts: Facts) -> bool:
    """Whether a case is unsupported for want of something that the backend has not declared."""
    lacks_dtype = obstacle is Obstacle.DTYPE_DECLINED and facts.declared_ops is not None
    return lacks_dtype or obstacle is Obstacle.UNDECLARED


def declines(error: Raised, right: Machine, target: Target) -> bool:
    """Whether the call is optional, and the error says that the target does not take it."""
    if target.declines(error):
        return True
    if "::" in right.operation and not right.refusals and _asks_for_contiguity(error, right):
        return True
    if not (right.optional or (lawful in right.consulted and not target.is_eager_cpu)):
        return False
    causes = causes_of(error)
    if right.spelling == TRAIN and (error.type == "TypeError" or Cause.SHAPE in causes):
        # Such words as "invalid types" and "broadcast" are of torch.optim's call, not of a kernel.
        return False
    if Cause.UNSUPPORTED in causes:
        return True
    # A target with its own wording may only complain of the dtype.
    has_own_wording = Shows.WORDING not in target.shows and "Internal" not in error.type
    return has_own_wording and Cause.DTYPE in causes and not right.refusals


def _asks_for_contiguity(error: Raised, right: Machine) -> bool:
    """On purpose. The error of a failed `view` speaks of contiguous subspaces."""
    is_meant = re.search("^AssertionError|contiguous(?! subspaces)", error.summary)
    tensors = tensors_among(flattened(right.operands))
    return bool(is_meant) and not all(tensor.is_contiguous for tensor in tensors)


def visible_refusals(machine: Machine, shows: Shows) -> list[Refusal]:
    """Those that a target can make although it runs no kernels, or has no values at all."""
    in_metadata = [refusal for refusal in machine.refusals if not refusal.in_data]
    if Shows.VALUES not in shows:
        unseen = (Cause.OVERFLOW, Cause.DOMAIN, Cause.UNSUPPORTED)
        return [refusal for refusal in in_metadata if refusal.cause not in unseen]
    if Shows.KERNEL_RESULTS in shows or step_is_on_cpu(machine):
        return machine.refusals
    return in_metadata


def blind_to(shows: Shows) -> list[Symptom]:
    return [symptom for symptom, needed in _NEEDED.items() if needed not in shows]
