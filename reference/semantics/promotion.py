"""Type promotion."""

from collections.abc import Sequence

from zerodim.reference.editions import Change
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import (
    BCOMPLEX32,
    BFLOAT16,
    BOOL,
    COMPLEX32,
    COMPLEX64,
    COMPLEX128,
    FLOAT8,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT16,
    INT64,
    UINT8,
    UINT64,
    WIDE_UNSIGNED,
    DType,
    Kind,
    Number,
)
from zerodim.reference.rules import Latitude, documented, observed, rule
from zerodim.reference.tensor import Tensor

_COMPLEX = {FLOAT16: COMPLEX32, BFLOAT16: BCOMPLEX32, FLOAT32: COMPLEX64, FLOAT64: COMPLEX128}

BRAIN_COMPLEX = Latitude(
    "promotion.brain-complex",
    "Where bfloat16 is the default dtype, a complex number counts as complex64, or as bcomplex32 "
    "in a release that has it.",
    observed("Eager keeps complex64. The decompositions take the complex dtype of that width."),
)


def complex_of(machine: Machine, dtype: DType) -> DType:
    if dtype not in _COMPLEX:
        raise Refusal(promote_types, Cause.UNSUPPORTED, f"{dtype.name} has no complex dtype")
    if dtype is BFLOAT16 and Change.BCOMPLEX32 not in machine.edition:
        return COMPLEX64
    return _COMPLEX[dtype]


def dtype_of_number(machine: Machine, number: Number) -> DType:
    if type(number) is bool:
        return BOOL
    if type(number) is int:
        return INT64 if number <= INT64.highest else UINT64
    default = machine.default_dtype
    if type(number) is float:
        return default
    if default is BFLOAT16 and not machine.takes(BRAIN_COMPLEX, default):
        return COMPLEX64
    return complex_of(machine, default)


@rule(
    "promotion.pair",
    "Two dtypes promote to the smallest that is of the higher category and holds both where they "
    "share it; an integer never widens a float. float8, quantized and opaque dtypes promote only "
    "with themselves, and unsigned integers other than uint8 also with floats.",
    documented(
        "The type promotion section of the torch.dtype documentation, and c10::promoteTypes."
    ),
)
def promote_types(machine: Machine, left: DType, right: DType) -> DType:
    if left is right:
        return left
    for unsigned, other in ((left, right), (right, left)):
        is_float = other in FLOATS or other.name.startswith("float4")
        if unsigned.name.startswith("uint") and unsigned is not UINT8 and is_float:
            return other
    low, high = sorted((left, right), key=lambda dtype: (dtype.kind, dtype.size))
    wide = low in WIDE_UNSIGNED or high in WIDE_UNSIGNED
    if not high.is_numeric or low in FLOAT8 or high in FLOAT8 or (wide and not high.is_float):
        raise Refusal(promote_types, Cause.UNSUPPORTED, f"{left} and {right} do not promote")
    if high.is_complex and low.is_inexact:
        return complex_of(machine, promote_types(machine, low.real, high.real))
    if low.kind == high.kind and low.size == high.size:
        return INT16 if low.is_integer else FLOAT32
    return high


@rule(
    "promotion.tiers",
    "Dimensioned tensors outrank zero-dim tensors, which outrank numbers. A lower tier matters "
    "only if its category is higher. Then its dtype wins, except that a float keeps its width on "
    "becoming complex. Numbers count as bool, int64, the default float or the default complex.",
    documented("The type promotion section of the torch.dtype documentation."),
)
def result_type(machine: Machine, operands: Sequence[Tensor | Number]) -> DType:
    tiers: dict[int, DType] = {}
    for operand in operands:
        if type(operand) is Tensor:
            tier, dtype = (2 if operand.shape else 1), operand.dtype
        else:
            tier, dtype = 0, dtype_of_number(machine, operand)
        tiers[tier] = promote_types(machine, tiers[tier], dtype) if tier in tiers else dtype
    result, *higher_tiers = (tiers[tier] for tier in sorted(tiers))
    for higher in higher_tiers:
        result = _across_tiers(machine, higher, result)
    return result


def _across_tiers(machine: Machine, higher: DType, lower: DType) -> DType:
    if lower.kind <= higher.kind:
        return higher
    if lower.is_complex:
        return complex_of(machine, higher) if higher.is_float else lower
    return promote_types(machine, higher, lower)


@rule(
    "promotion.can-cast",
    "A result may be cast to an output of the same or a higher category: bool, integer, float, "
    "complex.",
    documented("The documentation of torch.can_cast."),
)
def can_cast(machine: Machine, source: DType, destination: DType) -> bool:
    return min(source.kind, Kind.COMPLEX) <= destination.kind
