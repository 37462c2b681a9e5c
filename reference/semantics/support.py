"""Which dtypes an operation must take, may take and must refuse."""

from collections.abc import Container

from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import (
    BCOMPLEX32,
    COMPLEX32,
    E4M3FN,
    E4M3FNUZ,
    E5M2,
    E5M2FNUZ,
    NUMERIC,
    DType,
)
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Evidence, Latitude, Rule, documented, observed
from zerodim.reference.semantics.devices import step_is_on_cpu

CASTABLE = frozenset(NUMERIC) - {BCOMPLEX32}
"""The dtypes between which every target must be able to copy."""

OPTIONAL = Latitude(
    "support.optional",
    "Outside the dtypes that an operation requires, a target may refuse it as not implemented. "
    "That is no pass. If it does answer, every rule holds.",
    documented(
        "PyTorch documents limited support for complex32, float8 and the wide unsigned integers."
    ),
)
NO_VALUE = Rule(
    "support.no-value",
    "The bits, sub-byte and float4 dtypes can be zeroed, and cleanly refuse any other value.",
    observed("PyTorch defines no conversion from a number to them."),
)
CUDA_DTYPES = Rule(
    "cuda.dtypes",
    "On CUDA, complex32 is required of add, sub, mul, div, pow, neg, eq, where, sum, prod, "
    "nonzero, isnan and its kin, cat, stack, index_select and indexing, and the signed float8 "
    "dtypes of eye.",
    observed(
        "dtypesIfCUDA of OpInfo, which PyTorch's CI checks on a GPU, in every release from 2.8 on."
    ),
    Evidence.HOST_CODE,
)

_DUE_ON_CUDA = {
    COMPLEX32: Tag.CUDA_COMPLEX32,
    **dict.fromkeys((E4M3FN, E5M2, E4M3FNUZ, E5M2FNUZ), Tag.CUDA_FLOAT8),
}


def require(machine: Machine, dtype: DType, required: Container[DType]) -> None:
    if dtype in required:
        return
    if dtype.is_opaque:
        machine.reject(NO_VALUE, Cause.UNSUPPORTED, f"{dtype.name} holds no numbers")
    elif machine.device == "cuda" and machine.tags & _DUE_ON_CUDA.get(dtype, Tag.NONE):
        machine.apply(CUDA_DTYPES)
        if step_is_on_cpu(machine):
            optional(machine)
    else:
        optional(machine)


def optional(machine: Machine) -> None:
    machine.apply(OPTIONAL)
    machine.optional = True
