"""From a number to an element of a dtype."""

import math

from zerodim.reference.allowed import ANYTHING, Element
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric import formats
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.numeric.rounding import Real
from zerodim.reference.rules import Latitude, agreement, documented, observed, rule, standard

UNDEFINED_CAST = Latitude(
    "convert.undefined-cast",
    "Casting NaN, infinity or an out-of-range float to an integer dtype gives any value.",
    standard("Undefined behaviour in C++, and left so on purpose (pytorch/pytorch#180159)."),
)
BORDERLINE = Latitude(
    "convert.borderline",
    "A checked conversion may refuse a negative integer for an unsigned dtype, and may take a "
    "number that only rounding or truncation brings into range, such as 65505 for float16. An "
    "operation decides alike for every size.",
    observed("PyTorch wraps the first and refuses the second. NumPy does the opposite."),
)
NARROW_OVERFLOW = Latitude(
    "convert.narrow-overflow",
    "Where `where`, or an assignment that calls no fill, meets a number beyond the range of a "
    "narrow float, it may convert it as torch.tensor does or refuse it as a fill does. An "
    "operation decides alike wherever its operands live.",
    observed("PyTorch does the first on the CPU and the second on CUDA."),
)


@rule(
    "convert.nearest-even",
    "A number becomes the nearest value of a float format, rounded once, ties to even.",
    standard("IEEE 754, roundTiesToEven."),
)
def nearest(machine: Machine, number: Real, form: FloatFormat) -> float:
    rounded = round_to(number, form)
    return rounded if form.has_infinity else without_specials(machine, rounded, form)


@rule(
    "convert.float8-limits",
    "Where a format lacks infinity, overflow saturates (e4m3fn, e5m3fnu) or gives NaN (the fnuz "
    "formats, e8m0fnu). The fnuz formats turn -0 into 0. An unsigned format keeps the magnitude, "
    "and e8m0fnu, which has no zero, stops at its smallest value.",
    standard(
        "The OCP 8-bit and microscaling format specifications, and the policy in PyTorch's headers."
    ),
)
def without_specials(machine: Machine, rounded: float, form: FloatFormat) -> float:
    if not form.sign_bits or (rounded == 0 and not form.has_negative_zero):
        rounded = abs(rounded)
    if math.isinf(rounded):
        saturates = form is formats.E5M3FNU or form is formats.E4M3FN
        return math.copysign(form.largest, rounded) if saturates else math.nan
    return form.smallest if rounded == 0 and not form.has_zero else rounded


@rule(
    "convert.cast",
    "A cast checks nothing. To bool it tests for nonzero, NaN included. Integers wrap, floats "
    "truncate to integers, and a real dtype drops the imaginary part.",
    documented("The documentation of Tensor.to and Tensor.copy_, and C++'s conversions."),
)
def cast(machine: Machine, number: Number, dtype: DType) -> Element:
    if dtype.is_float:
        return nearest(machine, number.real, dtype.form)
    if dtype.is_complex:
        form = dtype.form
        return complex(nearest(machine, number.real, form), nearest(machine, number.imag, form))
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
    "A float fits an integer dtype from the minimum to below the maximum plus one, and a float "
    "dtype if it is within the finite range, or NaN, or an infinity that the format has. Anything "
    "fits bool.",
    observed("c10/util/overflows.h. Negative integers wrap so that `a - b` can be `a + (-1) * b`."),
)
def fits(machine: Machine, number: float, dtype: DType) -> bool:
    if dtype.is_bool or type(number) is bool:
        return True
    if dtype.is_inexact:
        form = dtype.form
        if isinstance(number, float) and not math.isfinite(number):
            return form.has_infinity or math.isnan(number)
        if form.sign_bits:
            return abs(number) <= form.largest
        # The integer 0 is how zeroing is spelled, so a format without a zero takes it too.
        lowest = 0 if form.has_zero or isinstance(number, int) else form.smallest
        return lowest <= number <= form.largest
    if isinstance(number, int):
        return (dtype.lowest or -dtype.highest) <= number <= dtype.highest
    return dtype.lowest <= number < dtype.highest + 1


def _is_borderline(number: Number, dtype: DType) -> bool:
    if dtype.is_bool or (number.imag and not dtype.is_complex):
        return False
    if not dtype.is_inexact:
        lowest = -dtype.highest - 1 if isinstance(number, int) else dtype.lowest - 1
        return lowest < number.real < dtype.lowest
    form, parts = dtype.form, (number.real, number.imag)
    beyond = [part for part in parts if form.largest < abs(part) < math.inf]
    rounds_in = (math.isfinite(round_to(part, form)) for part in beyond)
    return bool(beyond) and all(rounds_in) and bool(form.sign_bits or number.real > 0)


@rule(
    "convert.checked",
    "A checked conversion raises unless each component fits the dtype, and a real dtype other "
    "than bool needs a zero imaginary part. Then it casts.",
    observed(
        "c10::checked_convert. A number that does not fit has no natural answer but an error."
    ),
)
def checked(machine: Machine, number: Number, dtype: DType) -> Element:
    fitting = fits(machine, number.real if isinstance(number, complex) else number, dtype)
    if fitting and type(number) is complex and not dtype.is_bool:
        fitting = fits(machine, number.imag, dtype) if dtype.is_complex else number.imag == 0
    # Only a negative number can fit and still be borderline.
    doubtful = not fitting or (not dtype.signed and number.real < 0)
    if doubtful and _is_borderline(number, dtype) and machine.takes(BORDERLINE, number, dtype):
        fitting = not fitting
    if not fitting:
        machine.reject(checked, Cause.OVERFLOW, f"{number!r} does not fit {dtype.name}")
    return cast(machine, number, dtype)


def is_narrow_float(dtype: DType) -> bool:
    return dtype.is_float and dtype.size < 4


@rule(
    "convert.relaxed",
    "A relaxed conversion is a checked one, except that float16, bfloat16 and float8 have no "
    "range check.",
    agreement("pytorch/pytorch#158537, which made scalar_tensor agree with torch.tensor."),
)
def relaxed(machine: Machine, number: Number, dtype: DType) -> Element:
    if is_narrow_float(dtype) and number.imag == 0:
        return cast(machine, number, dtype)
    return checked(machine, number, dtype)


def relaxed_or_checked(
    machine: Machine, number: Number, dtype: DType, plainly_checked: bool = False
) -> Element:
    overflows = is_narrow_float(dtype) and not fits(machine, number.real, dtype)
    if plainly_checked != (overflows and machine.takes(NARROW_OVERFLOW, number, dtype)):
        return checked(machine, number, dtype)
    return relaxed(machine, number, dtype)
