"""Defects in turning a number into an element."""

import math

from zerodim.conformance.known.registry import (
    CPU_ONLY,
    INTENDED,
    LOW,
    MEDIUM,
    SHARED_AS_INTERPRETED,
    SHARED_AS_RUN,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import ANYTHING, Element, one_of
from zerodim.reference.case import NumpyScalar
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import (
    COMPLEX32,
    COMPLEX64,
    E8M0FNU,
    INT64,
    UINT32,
    UINT64,
    DType,
    Number,
)
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import BRAIN, DOUBLE, E4M3FN, SINGLE, FloatFormat
from zerodim.reference.operations.constructors import element_of
from zerodim.reference.operations.fills import fill_element
from zerodim.reference.semantics.agreement import as_before
from zerodim.reference.semantics.conversion import (
    cast,
    checked,
    fits,
    is_narrow_float,
    nearest,
    relaxed,
    without_specials,
)
from zerodim.reference.tensor import Tensor, Value, unwrapped

ONE_ELEMENT = Deviation(
    "one-element-unchecked",
    "A one-element fill skips the overflow check of narrow floats",
    "The same call raises for two elements. The fast path for one element was relaxed for the "
    "sake of scalar_tensor, and fill_ shares it.",
    "torch.full((1,), 1e5, dtype=torch.float16)",
    upstream(187429),
    since=(2, 8),
    site=CPU_ONLY,
    severity=MEDIUM,
)


@ONE_ELEMENT.swaps(
    fill_element, lambda _, number, tensor: tensor.numel == 1 and is_narrow_float(tensor.dtype)
)
def _relaxed_for_one(machine: Machine, number: Number, tensor: Tensor) -> Element:
    return relaxed(machine, number, tensor.dtype)


def _follows_an_unchecked_fill(machine: Machine) -> bool:
    return any(machine.choices.values())


@ONE_ELEMENT.swaps(
    fill_element,
    lambda machine, number, tensor: (
        is_narrow_float(tensor.dtype) and _follows_an_unchecked_fill(machine)
    ),
)
def _checked_after_all(machine: Machine, number: Number, tensor: Tensor) -> Element:
    machine.choices = {}
    return fill_element.right(machine, number, tensor)


COMPLEX32_UNCHECKED = Deviation(
    "complex32-unchecked",
    "A complex32 fill is checked against float32, unless it has one element",
    "The same call raises for one element, and for two elements of float16.",
    "torch.full((2,), 1e5, dtype=torch.complex32)",
    fixed=(2, 16),
    searched=True,
    site=CPU_ONLY,
    severity=MEDIUM,
)


@COMPLEX32_UNCHECKED.swaps(
    fill_element, lambda _, number, tensor: tensor.dtype is COMPLEX32 and tensor.numel != 1
)
def checked_as_complex64(machine: Machine, number: Number, tensor: Tensor) -> Element:
    checked(machine, number, COMPLEX64)
    return cast(machine, number, COMPLEX32)


COMPLEX32_UNCHECKED.swaps(
    fill_element,
    lambda machine, number, tensor: (
        tensor.dtype is COMPLEX32 and _follows_an_unchecked_fill(machine)
    ),
)(_checked_after_all)


SCALAR_TENSOR_CHECKED = Deviation(
    "scalar-tensor-checks-narrow",
    "scalar_tensor refuses a number beyond the range of a narrow float",
    "torch.tensor converts the same number.",
    "torch.scalar_tensor(1e5, dtype=torch.float16)",
    upstream(158537, "pull"),
    fixed=(2, 8),
    site=CPU_ONLY,
    severity=LOW,
)
SCALAR_TENSOR_CHECKED.swaps(relaxed, lambda _, number, dtype: is_narrow_float(dtype))(checked)


E4M3FN_OVERFLOW = Deviation(
    "e4m3fn-overflow-is-nan",
    "Overflow in float8_e4m3fn gives NaN",
    "Compiled code and the GPU's own conversion saturate at ±448.",
    "torch.tensor(1000.0, dtype=torch.float8_e4m3fn)",
    upstream(178817, "pull"),
    fixed=(2, 13),
    site=SHARED_AS_RUN,
    severity=MEDIUM,
)


E4M3FN_OVERFLOW.gives(
    without_specials, math.nan, lambda _, rounded, form: form is E4M3FN and math.isinf(rounded)
)


FRACTION_REFUSED = Deviation(
    "fraction-above-maximum-refused",
    "A float between an integer dtype's maximum and the next integer is refused",
    "It truncates into range, as every smaller fraction does. The check comes before truncation.",
    "torch.full((2,), 127.5, dtype=torch.int8)",
    upstream(190651, "pull"),
    fixed=(2, 14),
    site=SHARED_AS_RUN,
    severity=LOW,
)


def _just_above(_: Machine, number: float, dtype: DType) -> bool:
    return dtype.is_integer and bool(dtype.highest < number < dtype.highest + 1)


FRACTION_REFUSED.gives(fits, False, _just_above)


DOUBLE_ROUNDING = Deviation(
    "double-rounding",
    "A double is rounded to float32 first, and then to the narrow format",
    "The result is not the nearest value: the first rounding can land on a midpoint. On Arm, a "
    "float16 fill rounds once.",
    "torch.full((2,), 1 + 2**-8 + 2**-40, dtype=torch.bfloat16)",
    fixed=(2, 16),
    searched=True,
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)
INTEGER_DOUBLE_ROUNDING = Deviation(
    "integer-double-rounding",
    "An integer is rounded to float32 first, and then to the narrow format",
    "The result is not the nearest value: the first rounding can land on a midpoint.",
    "torch.full((2,), 2**24 + 2**16 + 1, dtype=torch.bfloat16)",
    searched=True,
    site=SHARED_AS_INTERPRETED,
    severity=INTENDED,
)

LAZY_DOUBLE_ROUNDING = Deviation(
    "lazy-double-rounding",
    "A lazy tensor rounds a number to float32 first, and then to bfloat16",
    "The result is not the nearest value, which eager gives since its own rounding was mended.",
    "torch.full((2,), 1 + 2**-8 + 2**-40, dtype=torch.bfloat16)",
    since=(2, 16),
    targets=("lazy",),
    searched=True,
    severity=LOW,
)


def _rounds_twice(number: float, form: FloatFormat) -> bool:
    return form.bits < 32 and number == number and round_to(number, SINGLE) != number


@DOUBLE_ROUNDING.swaps(
    nearest, lambda _, number, form: type(number) is float and _rounds_twice(number, form)
)
@LAZY_DOUBLE_ROUNDING.swaps(
    nearest,
    lambda _, number, form: type(number) is float and form is BRAIN and _rounds_twice(number, form),
)
@INTEGER_DOUBLE_ROUNDING.swaps(
    nearest, lambda _, number, form: type(number) is int and _rounds_twice(number, form)
)
def _through_float32(machine: Machine, number: float, form: FloatFormat) -> float:
    return nearest(machine, round_to(number, SINGLE), form)


INTEGER_THROUGH_DOUBLE = Deviation(
    "integer-through-double",
    "torch.tensor and the one-element path round a large integer to a double first",
    "The result is not the nearest value, and differs from what a longer fill gives.",
    "torch.tensor(2**54 + 2**30 + 1, dtype=torch.float32)",
    searched=True,
    site=SHARED_AS_RUN,
    severity=INTENDED,
)


def _loses_bits(value: Value) -> bool:
    number = unwrapped(value)
    return (
        type(number) is int and math.isfinite(round_to(number, DOUBLE)) and float(number) != number
    )


@INTEGER_THROUGH_DOUBLE.swaps(
    element_of, lambda _, value, dtype: dtype.is_inexact and _loses_bits(value)
)
def _element_of_double(machine: Machine, value: int | NumpyScalar, dtype: DType) -> Element:
    integer = value.value.real if type(value) is NumpyScalar else value
    return element_of(machine, float(integer), dtype)


@INTEGER_THROUGH_DOUBLE.swaps(
    relaxed, lambda _, number, dtype: is_narrow_float(dtype) and _loses_bits(number)
)
def _relaxed_double(machine: Machine, number: int, dtype: DType) -> Element:
    return relaxed(machine, float(number), dtype)


INT64_BOUND = Deviation(
    "int64-bound",
    "The float 2**63 passes the range check of int64, and 2**64 that of uint64",
    "The check compares with the maximum as a double, which rounds up. The cast then overflows.",
    "torch.full((2,), 2.0**63, dtype=torch.int64)",
    upstream(190651, "pull"),
    fixed=(2, 14),
    site=SHARED_AS_RUN,
    severity=MEDIUM,
)


def _just_past(_: Machine, number: Number, dtype: DType) -> bool:
    return dtype in (INT64, UINT64) and not isinstance(number, int) and number == dtype.highest + 1


@INT64_BOUND.swaps(checked, _just_past)
def _overflowing_cast(machine: Machine, number: Number, dtype: DType) -> Element:
    # x86 gives the first, and processors that saturate the second.
    return one_of([dtype.lowest, dtype.highest])


UNSIGNED_FLOAT_SIGN = Deviation(
    "e8m0-drops-sign",
    "A negative integer fills an unsigned float8 with its magnitude",
    "The same value as a float raises. The check lets negatives wrap, as for unsigned integers.",
    "torch.full((2,), -4, dtype=torch.float8_e8m0fnu)",
    since=(2, 7),
    searched=True,
    site=SHARED_AS_RUN,
    severity=MEDIUM,
)


@UNSIGNED_FLOAT_SIGN.swaps(
    fits,
    lambda _, number, dtype: (
        type(number) is int and number < 0 and dtype.is_float and not dtype.signed
    ),
)
def _magnitude_fits(machine: Machine, number: int, dtype: DType) -> bool:
    return -number <= dtype.form.largest


E8M0_COMPLEX = Deviation(
    "e8m0-refuses-complex",
    "float8_e8m0fnu refuses a complex number whose imaginary part is zero",
    "Every other real dtype takes it. The zero is range-checked, and the format has no zero.",
    "torch.full((2,), 2 + 0j, dtype=torch.float8_e8m0fnu)",
    since=(2, 7),
    searched=True,
    site=SHARED_AS_RUN,
    severity=LOW,
)


E8M0_COMPLEX.refuses(
    checked, Cause.OVERFLOW, lambda _, number, dtype: dtype is E8M0FNU and type(number) is complex
)


E8M0_SMALLEST = Deviation(
    "e8m0-rounds-up-from-smallest",
    "float8_e8m0fnu rounds everything between its two smallest values up",
    "The lower half of that range is nearer to 2**-127. The rounding misreads float32 subnormals.",
    "torch.full((2,), 1.25 * 2**-127, dtype=torch.float8_e8m0fnu)",
    since=(2, 7),
    fixed=(2, 16),
    searched=True,
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


def _above_smallest(_: Machine, number: float, form: FloatFormat) -> bool:
    return not form.has_zero and form.smallest < abs(round_to(number, SINGLE)) < 2 * form.smallest


@E8M0_SMALLEST.swaps(nearest, _above_smallest)
def _second_smallest(machine: Machine, number: Number, form: FloatFormat) -> float:
    return 2 * form.smallest


CAST_BY_SIZE = Deviation(
    "undefined-cast-depends-on-size",
    "A negative or NaN float cast to uint32 gives one value in a vector loop, and another after it",
    "The value is unspecified, but equal elements of one tensor should not differ.",
    "torch.tensor(-3e9).to(torch.uint32)\ntorch.tensor([-3e9] * 67).to(torch.uint32)",
    upstream(180159),
    undefined=True,
    site=CPU_ONLY,
    vectorized=True,
    severity=INTENDED,
)


CAST_BY_SIZE.gives(
    as_before, ANYTHING, lambda _, computation, result: computation[:2] == (cast, UINT32)
)
