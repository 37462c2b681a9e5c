"""From a number to an element of a dtype."""

import math

from zerodim.reference.allowed import ANYTHING, Element, from_parts
from zerodim.reference.editions import Change
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric import formats
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.numeric.rounding import Real
from zerodim.reference.rules import Latitude, rule
from zerodim.reference.signature import Number

UNDEFINED_CAST = Latitude(
    "convert.undefined-cast",
    "Casting NaN, infinity or an out-of-range float to an integer dtype gives any value.",
    "Undefined behaviour in C++, and left so on purpose (pytorch/pytorch#180159).",
)


@rule(
    "convert.nearest-even",
    "A number becomes the nearest value of a float format, rounded once, ties to even.",
    "IEEE 754, roundTiesToEven.",
)
def nearest(machine: Machine, number: Real, form: FloatFormat) -> Number:
    rounded = round_to(number, form)
    return rounded if form.has_infinity else without_specials(machine, rounded, form)


@rule(
    "convert.float8-limits",
    "Where a format lacks infinity, overflow saturates (e4m3fn, e5m3fnu) or gives NaN (the fnuz "
    "formats, e8m0fnu). The fnuz formats turn -0 into 0. An unsigned format keeps the magnitude, "
    "and e8m0fnu, which has no zero, stops at its smallest value.",
    "The OCP 8-bit and microscaling format specifications, and the policy in PyTorch's headers.",
)
def without_specials(machine: Machine, rounded: float, form: FloatFormat) -> float:
    if not form.sign_bits or (rounded == 0 and not form.has_negative_zero):
        rounded = abs(rounded)
    if math.isinf(rounded):
        saturates = form is formats.E5M3FNU or (
            form is formats.E4M3FN and Change.E4M3FN_SATURATES in machine.edition
        )
        return math.copysign(form.largest, rounded) if saturates else math.nan
    return form.smallest if rounded == 0 and not form.has_zero else rounded


@rule(
    "convert.cast",
    "A cast checks nothing. To bool it tests for nonzero, NaN included. Integers wrap, floats "
    "truncate to integers, and a real dtype drops the imaginary part.",
    "The documentation of Tensor.to and Tensor.copy_, and C++'s conversions.",
)
def cast(machine: Machine, number: Number, dtype: DType) -> Element:
    if dtype.is_float:
        return nearest(machine, number.real, dtype.form)
    if dtype.is_complex:
        form = dtype.form
        return from_parts(nearest(machine, number.real, form), nearest(machine, number.imag, form))
    if dtype.is_bool:
        return bool(number)
    real = number.real
    if isinstance(real, int):
        return dtype.wrap(real)
    if math.isfinite(real) and dtype.lowest <= int(real) <= dtype.highest:
        return int(real)
    machine.apply(UNDEFINED_CAST)
    return ANYTHING


@rule(
    "convert.range",
    "An integer fits a signed dtype if it is in range, and an unsigned one if its magnitude is. "
    "A float fits an integer dtype if it is in range, and a float dtype if it is within the "
    "finite range before rounding, or NaN, or an infinity that the format has. Anything fits bool.",
    "c10/util/overflows.h. Negative integers wrap so that `a - b` can be `a + (-1) * b`.",
)
def fits(machine: Machine, number: Element, dtype: DType) -> bool:
    if dtype.is_bool or type(number) is bool:
        return True
    if dtype.is_inexact:
        form = dtype.form
        if isinstance(number, float) and not math.isfinite(number):
            return form.has_infinity or math.isnan(number)
        if form.sign_bits:
            return bool(abs(number) <= form.largest)
        # The integer 0 is how zeroing is spelled, so a format without a zero takes it too.
        lowest = 0 if form.has_zero or isinstance(number, int) else form.smallest
        return bool(lowest <= number <= form.largest)
    if isinstance(number, int):
        return (dtype.lowest or -dtype.highest) <= number <= dtype.highest
    if Change.TRUNCATE_BEFORE_RANGE_CHECK in machine.edition:
        return bool(dtype.lowest <= number < dtype.highest + 1)
    return bool(dtype.lowest <= number <= dtype.highest)


@rule(
    "convert.checked",
    "A checked conversion raises unless each component fits the dtype, and a real dtype other "
    "than bool needs a zero imaginary part. Then it casts.",
    "c10::checked_convert, through which a Scalar becomes an element.",
)
def checked(machine: Machine, number: Number, dtype: DType) -> Element:
    fitting = fits(machine, number.real if type(number) is complex else number, dtype)
    if fitting and type(number) is complex and not dtype.is_bool:
        fitting = fits(machine, number.imag, dtype) if dtype.is_complex else number.imag == 0
    if not fitting:
        machine.reject(checked, Cause.OVERFLOW, f"{number!r} does not fit {dtype.name}")
    return cast(machine, number, dtype)


def is_narrow_float(dtype: DType) -> bool:
    return dtype.is_float and dtype.size < 4


@rule(
    "convert.relaxed",
    "A relaxed conversion is a checked one, except that float16, bfloat16 and float8 have no "
    "range check. Before 2.8 it is simply checked.",
    "pytorch/pytorch#158537, which made scalar_tensor agree with torch.tensor.",
)
def relaxed(machine: Machine, number: Number, dtype: DType) -> Element:
    unchecked = is_narrow_float(dtype) and Change.RELAXED_SCALAR_TENSOR in machine.edition
    if unchecked and number.imag == 0:
        return cast(machine, number, dtype)
    return checked(machine, number, dtype)
