"""Functions of one real number. mpmath gives their values."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import mpmath

from zerodim.reference.formulas.intervals import Interval, hull
from zerodim.reference.numeric.formats import FloatFormat

EPSILONS = 8
"""Of a function's value. The libraries of CPUs and GPUs state up to 6 units in the last place."""

INF = math.inf
mp = mpmath.MPContext()
"""Our own, so that a user's mpmath keeps its precision."""
mp.prec = 80


def as_double(number: mpmath.mpf) -> float:
    """NaN for a complex value. What underflows keeps its sign."""
    if isinstance(number, mp.mpc):
        return as_double(number.real) if not number.imag else math.nan
    return float(number) or (-0.0 if number < 0 else 0.0)


@dataclass(frozen=True, eq=False)
class Function:
    """It is taken to be monotone on an interval, as an operand is a single number."""

    true: Callable[[mpmath.mpf], mpmath.mpf]
    at: Mapping[float, float] = field(default_factory=dict)
    """The exact values at its poles, at zero and at the infinities."""
    domain: tuple[float, float] = (-INF, INF)
    epsilons: float = EPSILONS

    def __call__(self, x: Interval) -> Interval:
        low, high = self.domain
        inside = Interval(max(x.low, low), min(x.high, high), x.form)
        values = [_value(self, end, math.copysign(1, end), x.form) for end in inside.ends]
        if x.has_nan or x.low < low or x.high > high:
            values.append(x.of(math.nan))
        return hull(values)


@lru_cache(maxsize=1 << 16)
def _value(function: Function, x: float, sign: float, form: FloatFormat) -> Interval:
    """`sign` keeps the two zeros apart in the cache."""
    if x in function.at:
        return Interval.exactly(function.at[x], form)
    true = function.true(mp.mpf(x))
    if not true or not mp.isfinite(true):
        # An odd function keeps the sign of a zero.
        return Interval.exactly(x if x == true else as_double(true), form)
    return Interval.rounded(as_double(true), form, function.epsilons)


_POSITIVE = (0, INF)
_UNIT = (-1, 1)

exp = Function(mp.exp)
exp2 = Function(lambda x: mp.power(2, x), {INF: INF, -INF: 0.0})
expm1 = Function(mp.expm1, {-INF: -1.0})
log = Function(mp.log, domain=_POSITIVE)
log2 = Function(lambda x: mp.log(x, 2), domain=_POSITIVE)
log10 = Function(mp.log10, domain=_POSITIVE)
log1p = Function(mp.log1p, domain=(-1, INF))
sqrt = Function(mp.sqrt, domain=_POSITIVE, epsilons=2)
sin = Function(mp.sin)
cos = Function(mp.cos)
tan = Function(mp.tan)
asin = Function(mp.asin, domain=_UNIT)
acos = Function(mp.acos, domain=_UNIT)
atan = Function(mp.atan)
sinh = Function(mp.sinh)
cosh = Function(mp.cosh)
tanh = Function(mp.tanh)
asinh = Function(mp.asinh, {INF: INF, -INF: -INF})
acosh = Function(mp.acosh, {INF: INF}, (1, INF))
atanh = Function(mp.atanh, {1: INF, -1: -INF}, _UNIT)
erf = Function(mp.erf)
erfc = Function(lambda x: mp.erfc(min(x, 100)), {INF: 0.0})
erfinv = Function(mp.erfinv, domain=_UNIT)
