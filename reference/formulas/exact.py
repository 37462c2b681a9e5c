"""Pointwise operators that round at most once."""

import math
from collections.abc import Callable

from zerodim.reference.allowed import EITHER_ZERO, Element
from zerodim.reference.formulas.table import Over, declare
from zerodim.reference.rules import Rule, documented

EXACT = Rule(
    "formula.exact",
    "abs, sign, the roundings to an integer, frac, relu, fmax, fmin, heaviside, gcd, lcm, "
    "an integer's square, the logical operators and the tests of a number give exactly the "
    "documented value. A rounding keeps the sign of a zero, and the others may give "
    "either zero.",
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


declare(
    EXACT,
    Over.NUMBERS,
    {
        "abs absolute": abs,
        "angle": _angle,
        "ceil": _to_integer(math.ceil),
        "floor": _to_integer(math.floor),
        "trunc fix": _to_integer(math.trunc),
        "round special_round": lambda x, decimals=0: None if decimals else _to_integer(round)(x),
        "frac": _frac,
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
