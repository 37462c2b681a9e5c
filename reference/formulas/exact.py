"""Pointwise operators that round at most once."""

import math
import operator
from collections.abc import Callable

from zerodim.reference.allowed import EITHER_ZERO, Element
from zerodim.reference.formulas.table import Over, declare
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.rounding import last_place
from zerodim.reference.operations.logic import shift_left, shift_right
from zerodim.reference.rules import Rule, documented

EXACT = Rule(
    "formula.exact",
    "abs, sign, the roundings to an integer, frac, relu, fmax, fmin, heaviside, gcd, lcm, frexp, "
    "nextafter, an integer's square, the logical and bitwise operators and the tests of a number "
    "give exactly the documented value. A rounding keeps the sign of a zero, and the others may "
    "give either zero.",
    documented("The documentation of each, and IEEE 754's roundToIntegral."),
)


def _to_integer(rounding: Callable[[float], int]) -> Callable[[float], float]:
    def rounded(x: float) -> float:
        return math.copysign(rounding(x), x) if type(x) is float and math.isfinite(x) else x

    return rounded


def _unsigned(x: float) -> Element:
    return EITHER_ZERO if type(x) is float and x == 0 else x


def _frac(x: float) -> Element:
    return _unsigned(x - _to_integer(math.trunc)(x))


def _sign(x: float) -> Element | None:
    """The documentation does not say whether NaN has a sign."""
    return None if x != x else _unsigned(type(x)((x > 0) - (x < 0)))


def _clamped(x: float, high: float = math.inf) -> Element:
    return x if x != x else _unsigned(type(x)(min(max(x, 0), high)))


def _skipping_nan(extreme: Callable[[float, float], float]) -> Callable[[float, float], Element]:
    def chosen(x: float, y: float) -> Element:
        return (
            y if x != x else x if y != y else _unsigned(extreme(x, y)) if x == y else extreme(x, y)
        )

    return chosen


def _heaviside(x: float, at_zero: float) -> Element | None:
    return None if x != x else at_zero if x == 0 else type(x)(x > 0)


def _angle(x: float) -> Element | None:
    """-0.0 is not negative, but as a complex number its angle is pi."""
    if x == 0 and math.copysign(1, x) < 0:
        return None
    return x if x != x else math.pi if x < 0 else EITHER_ZERO


def _frexp(x: float) -> tuple[float, int | None]:
    """C leaves the exponent of an infinity or a NaN open."""
    mantissa, exponent = math.frexp(x)
    return mantissa, exponent if math.isfinite(x) else None


def _next_after(machine: Machine, x: float, towards: float, dtype: DType) -> float:
    if x == towards or math.isnan(x) or math.isnan(towards):
        return towards if x == towards else math.nan
    if math.isinf(x):
        return math.copysign(dtype.form.largest, x)
    if not x:
        return math.copysign(dtype.form.smallest, towards)
    size, grows = abs(x), (towards > x) == (x > 0)
    step = last_place(size if grows else math.nextafter(size, 0), dtype.form)
    return math.copysign(round_to(size + step if grows else size - step, dtype.form), x)


declare(
    EXACT,
    Over.ELEMENTS,
    {"__lshift__": shift_left, "__rshift__": shift_right, "nextafter": _next_after},
)
declare(
    EXACT,
    Over.NUMBERS,
    {
        "__and__": operator.and_,
        "__or__": operator.or_,
        "__xor__": operator.xor,
        "abs absolute": abs,
        "angle": _angle,
        "ceil": _to_integer(math.ceil),
        "floor": _to_integer(math.floor),
        "trunc fix": _to_integer(math.trunc),
        "round special_round": lambda x, decimals=0: None if decimals else _to_integer(round)(x),
        "frac": _frac,
        "frexp": _frexp,
        "sign sgn": _sign,
        "square": lambda x: None if isinstance(x, float) else x * x,
        "relu": _clamped,
        "relu6": lambda x: _clamped(x, 6),
        "fmax": _skipping_nan(max),
        "fmin": _skipping_nan(min),
        "heaviside": _heaviside,
        "gcd": math.gcd,
        "lcm": math.lcm,
        "complex": complex,
        "conj_physical _conj_physical": lambda x: x,
        "logical_and": lambda x, y: bool(x) and bool(y),
        "logical_or": lambda x, y: bool(x) or bool(y),
        "logical_xor": lambda x, y: bool(x) != bool(y),
        "logical_not": lambda x: not x,
        "isposinf": lambda x: x == math.inf,
        "isneginf": lambda x: x == -math.inf,
        "isreal": lambda x: x.imag == 0,
    },
)
