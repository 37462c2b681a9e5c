"""Rounded quotients and remainders."""

import math
from fractions import Fraction

from zerodim.reference.allowed import ANYTHING, Element, one_of
from zerodim.reference.arithmetic.precision import computed, intermediate_forms, working
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.rules import Latitude, Rule, documented, observed, rule, standard

BY_ZERO = Rule(
    "arithmetic.integer-division-by-zero",
    "On the CPU, an integer quotient or remainder by zero raises.",
    standard("The documentation of torch.fmod, and Python's integers."),
)
QUOTIENT_OVERFLOW = Latitude(
    "arithmetic.quotient-overflow",
    "The lowest integer divided by -1 gives any value or an error, but no crash.",
    standard("The quotient does not fit, which is undefined behaviour in C++."),
)
PARTLY_WRITTEN = Latitude(
    "arithmetic.partly-written",
    "After a division by zero has raised, the output holds any values.",
    observed("A kernel finds the zero when it comes to it."),
)
ROUNDED_QUOTIENT = Latitude(
    "arithmetic.rounded-quotient",
    "A truncated float quotient may be rounded to the dtype, or to float32 for a narrow dtype, "
    "before its fraction is dropped. A floor quotient may be what Python's algorithm for // gives "
    "in either, which differs only if the dtype no longer counts in ones.",
    documented("torch.div ties the one to C's division and the other to Python's //."),
)
ZERO_REMAINDER = Latitude(
    "arithmetic.zero-remainder",
    "A remainder of zero may have either sign.",
    documented(
        "The documented formula gives +0, the documented sign is the divisor's, and fmod's is the "
        "dividend's."
    ),
)


def _unless_undefined(machine: Machine, quotient: int, dtype: DType) -> Element:
    if quotient <= dtype.highest:
        return quotient
    if machine.takes(QUOTIENT_OVERFLOW):
        machine.reject(QUOTIENT_OVERFLOW, Cause.OVERFLOW, "the quotient does not fit")
    return ANYTHING


def truncated(left: int, right: int) -> int:
    """The quotient of two integers, as C has it."""
    return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)


@rule(
    "arithmetic.div-trunc",
    "Truncating division drops the fraction of the exact integer quotient, or of the rounded "
    "float quotient.",
    documented("The documentation of torch.div."),
)
def trunc_divide(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    if not dtype.is_float:
        return _unless_undefined(machine, truncated(int(left), int(right)), dtype)
    quotient, form = ieee.divide(left, right), dtype.form
    rounded = (round_to(quotient, inner) for inner in (form, working(form)))
    return _any_rounding(machine, [round_to(ieee.truncate(whole), form) for whole in rounded])


def _any_rounding(machine: Machine, options: list[float]) -> Element:
    allowed = one_of(options)
    if type(allowed) is not float:
        machine.apply(ROUNDED_QUOTIENT)
    return allowed


@rule(
    "arithmetic.div-floor",
    "Floor division gives the floor of the exact quotient, rounded.",
    documented("The documentation of torch.div, which ties it to Python's //."),
)
def floor_divide(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    if not dtype.is_float:
        return _unless_undefined(machine, int(left // right), dtype)
    form = dtype.form
    options = [
        round_to(python_floor(left, right, inner), form) for inner in intermediate_forms(form)
    ]
    if right and math.isfinite(left) and math.isfinite(right) and abs(left) > abs(right) * 16:
        options.append(round_to(Fraction(left) // Fraction(right), form))
    return _any_rounding(machine, options)


def python_floor(left: float, right: float, form: FloatFormat) -> float:
    if right == 0:
        return ieee.divide(left, right)
    rest = round_to(ieee.fmod(left, right), form)
    quotient = round_to(round_to(left - rest, form) / right, form)
    return floor_of(quotient, rest, left, right, form, form)


def floor_of(
    quotient: float, rest: float, left: float, right: float, form: FloatFormat, kept: FloatFormat
) -> float:
    """The last steps of Python's algorithm, from `(left - rest) / right`. The floor is `kept`."""
    if rest and (right < 0) != (rest < 0):
        quotient = round_to(quotient - 1, form)
    if quotient == 0:
        return math.copysign(0, ieee.divide(left, right))
    if not math.isfinite(quotient):
        return quotient
    whole = round_to(math.floor(quotient), kept)
    return round_to(whole + (quotient - whole > 0.5), kept)


@rule(
    "arithmetic.fmod",
    "fmod gives the exact remainder with the sign of the dividend, however large the quotient.",
    standard("C's fmod, to which the documentation of torch.fmod refers."),
)
def fmod(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    if dtype.is_float:
        return round_to(ieee.fmod(left, right), dtype.form)
    return left - right * truncated(int(left), int(right))


@rule(
    "arithmetic.remainder",
    "remainder gives the rounded remainder with the divisor's sign, however large the quotient.",
    standard("Python's %, to which the documentation of torch.remainder refers."),
)
def remainder(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    if not dtype.is_float:
        return left % right
    rest = ieee.fmod(left, right)
    if rest == 0:
        machine.apply(ZERO_REMAINDER)
        return one_of([rest, -rest])
    return computed(machine, rest + right if (rest < 0) != (right < 0) else rest, dtype.form)
