"""Which dtypes an operation must take, may take and must refuse."""

from __future__ import annotations

from collections.abc import Container

from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import BCOMPLEX32, NUMERIC, DType
from zerodim.reference.rules import Latitude, Rule

CASTABLE = frozenset(NUMERIC) - {BCOMPLEX32}
"""The dtypes between which every target must be able to copy."""

OPTIONAL = Latitude(
    "support.optional",
    "Outside the dtypes that an operation requires, a target may refuse it as not implemented. "
    "That is no pass. If it does answer, every rule holds.",
    "PyTorch documents limited support for complex32, float8 and the wide unsigned integers.",
)
NO_VALUE = Rule(
    "support.no-value",
    "The bits, sub-byte and float4 dtypes can be zeroed, and cleanly refuse any other value.",
    "PyTorch defines no conversion from a number to them.",
)


def require(machine: Machine, dtype: DType, required: Container[DType]) -> None:
    if dtype in required:
        return
    if dtype.is_opaque:
        machine.reject(NO_VALUE, Cause.UNSUPPORTED, f"{dtype.name} holds no numbers")
    else:
        optional(machine)


def optional(machine: Machine) -> None:
    machine.apply(OPTIONAL)
    machine.optional = True
