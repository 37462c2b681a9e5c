"""Special functions of real numbers. mpmath gives their values."""

import math
from collections.abc import Callable
from functools import partial

from mpmath import mpf

from zerodim.reference.formulas.functions import INF, as_double, erf, mp
from zerodim.reference.formulas.intervals import Interval, hull
from zerodim.reference.formulas.table import Over, declare
from zerodim.reference.numeric.formats import SINGLE
from zerodim.reference.rules import Rule, observed

EPSILONS = 64
MOST = 1000
"""mpmath's series take too long for greater parameters."""

SPECIAL = Rule(
    "formula.special",
    f"A special function is within {EPSILONS} epsilons of its true value. Where it has a zero or "
    "is steep, the epsilons are of 1, or of what a change of its argument in the last place makes. "
    "At an infinity it gives its limit or NaN. A subnormal argument has no formula, and nor has a "
    f"parameter above {MOST}.",
    observed(
        "PyTorch documents no bounds. These admit Cephes, whose code it has, and CUDA's library."
    ),
)
ROUGH = Rule(
    "formula.rough",
    "In any dtype, the Bessel functions J and Y and airy_ai need only the digits of float32. "
    "trigamma needs a relative error below 1e-9, and the incomplete gamma functions half the "
    "digits.",
    observed(
        "On torch 2.13, float64 bessel_y0(5) is off by 1e-8, airy_ai(-2.5) by 2e-7, trigamma(1) by "
        "5e-10 of its value, and igamma(100, 100) from the tenth digit."
    ),
)

TrueValue = Callable[[mpf], mpf]
Scale = Callable[[float, float], float]
"""From the argument and the true value to a size that the error may also be in proportion to."""


def _special(
    true: TrueValue,
    limits: tuple[float, float] = (math.nan, math.nan),
    scale: Scale = lambda x, value: 0,
    least_epsilon: float = 0,
) -> Callable[[Interval], Interval | None]:
    """`limits` are at minus and at plus infinity."""

    def function(x: Interval) -> Interval | None:
        if not math.isfinite(x.value):
            return x.of(math.nan).or_also(limits[x.value > 0]) if x.ends else x
        if 0 < x.size < x.form.smallest_normal:
            return None
        exact = true(mp.mpf(x.value))
        value = as_double(exact)
        if not mp.isfinite(exact):
            return x.of(value)
        size = max(abs(value), scale(x.value, value)) if math.isfinite(value) else 0
        error = EPSILONS * max(x.form.epsilon, least_epsilon) * size
        return Interval.rounded(value, x.form).widened(error)

    return function


def _is_pole(x: mpf) -> bool:
    return bool(x <= 0 and x == mp.floor(x))


def _near_a_pole(order: int) -> Scale:
    """Below zero, the reflection formula takes the sine of a rounded product with pi."""

    def scale(x: float, value: float) -> float:
        slope = (mp.pi / abs(mp.sinpi(x))) ** (order + 1) if x < 0 else 0
        return max(float(abs(x) * slope), 1 if order < 2 else 0)

    return scale


lgamma = _special(
    lambda x: mp.inf if _is_pole(x) else mp.re(mp.loggamma(x)), (INF, INF), lambda x, value: 1
)
_digamma = _special(
    lambda x: mp.nan if _is_pole(x) else mp.digamma(x), (math.nan, INF), _near_a_pole(1)
)
_trigamma = _special(partial(mp.polygamma, 1), (math.nan, 0), _near_a_pole(2), 1e-9 / EPSILONS)


def digamma(x: Interval) -> Interval | None:
    return -1 / x if x.value == 0 else _digamma(x)


def _polygamma(order: int, x: Interval) -> Interval | None:
    if order == 0:
        return digamma(x)
    if not 0 < order <= 20 or x.value < -MOST or (x.value <= 0 and x.value % 1 == 0):
        return None
    if order == 1:
        return _trigamma(x)
    return _special(partial(mp.polygamma, order), (math.nan, 0), _near_a_pole(order + 1))(x)


def _multigammaln(x: Interval, p: int) -> Interval | None:
    if not (1 <= p <= MOST and x.value > (p - 1) / 2):
        return None
    total = x.of(p * (p - 1) * math.log(math.pi) / 4)
    for half in range(p):
        ends = [lgamma(Interval.exactly(end, x.form)) for end in (x - half / 2).ends]
        if not all(ends) or (x - half / 2).low <= 0:
            return None
        total += hull(filter(None, ends))
    return total


def _zeta(x: Interval, q: Interval) -> Interval | None:
    if x.value <= 1 and q.ends:
        return x.of(INF if x.value == 1 else math.nan)
    if not (x.value < MOST and 0 < q.value < INF):
        return None
    # mpmath's error is absolute here.
    with mp.extraprec(min(int(x.value * math.log2(max(q.value, 1))), 1200)):
        return _special(partial(mp.zeta, x.value))(q)


def _incomplete_gamma(a: Interval, x: Interval, is_upper: bool) -> Interval | None:
    if not (1e-9 < a.value < MOST and x.form.smallest_normal < x.value < 100 * MOST):
        return None
    ends = (x.value, INF) if is_upper else (0, x.value)
    true = as_double(mp.gammainc(a.value, *ends, regularized=True))
    # Either may be computed as 1 less the other.
    return Interval.rounded(true, x.form, x.form.epsilon**-0.5).widened(x.form.epsilon)


def _oscillating(true: TrueValue, below: float = 0) -> Callable[[Interval], Interval | None]:
    """The amplitude falls with the root of the argument, and the phase's error grows with it."""
    return _special(
        true, (below, 0), lambda x, _: max(abs(x), 1) ** 0.5 if abs(x) > 0.5 else 0, SINGLE.epsilon
    )


def _airy_scale(x: float, value: float) -> float:
    return math.pow(max(-x, 1), 1.25) if x < 0 else abs(value) * math.pow(min(x, MOST), 1.5)


_airy = _special(mp.airyai, (0, 0), _airy_scale, SINGLE.epsilon)


def _second_kind(true: Callable[[int, mpf], mpf], order: int, at_zero: float) -> TrueValue:
    return lambda x: true(order, x) if x > 0 else mp.nan if x else mp.mpf(at_zero)


def _scaled(true: TrueValue, sign: int) -> TrueValue:
    return lambda x: true(x) * mp.exp(sign * abs(x))


def _erfcx(x: mpf) -> mpf:
    """mpmath's erfc gives up on huge arguments, where the first term of the series is enough."""
    if x > 1e9:
        return 1 / (x * mp.sqrt(mp.pi))
    with mp.extraprec(64):
        return mp.exp(max(x, -100) ** 2) * mp.erfc(max(x, -100))


def _log_ndtr(x: mpf) -> mpf:
    t = -x / mp.sqrt(2)
    return mp.log(_erfcx(t) / 2) - t * t if x < 0 else mp.log1p(-mp.erfc(min(-t, 100)) / 2)


def _ndtri(p: mpf) -> mpf:
    if not 0 < p < 1:
        return -mp.inf if p == 0 else mp.inf if p == 1 else mp.nan
    if p > 1e-6:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)
    return mp.findroot(lambda x: _log_ndtr(x) - mp.log(p), -mp.sqrt(-2 * mp.log(p)))


def _of_a_square(x: float, value: float) -> float:
    """The square is rounded before its exponential is taken."""
    return abs(value) * x * x if abs(x) < 100 else 0


_I0, _I1 = partial(mp.besseli, 0), partial(mp.besseli, 1)
_K0, _K1 = _second_kind(mp.besselk, 0, INF), _second_kind(mp.besselk, 1, INF)

declare(
    SPECIAL,
    Over.REALS,
    {
        "digamma special_digamma special_psi": digamma,
        "i0 special_i0 special_modified_bessel_i0": _special(_I0, (INF, INF)),
        "lgamma special_gammaln": lgamma,
        "mvlgamma special_multigammaln": _multigammaln,
        "polygamma special_polygamma": _polygamma,
        "special_erfcx": _special(_erfcx, (INF, 0), lambda x, y: _of_a_square(min(x, 0), y)),
        "special_i0e": _special(_scaled(_I0, -1), (0, 0)),
        "special_i1 special_modified_bessel_i1": _special(_I1, (-INF, INF)),
        "special_i1e": _special(_scaled(_I1, -1), (0, 0)),
        "special_log_ndtr": _special(_log_ndtr, (-INF, 0), lambda x, y: _of_a_square(max(x, 0), y)),
        "special_modified_bessel_k0": _special(_K0, (math.nan, 0)),
        "special_modified_bessel_k1": _special(_K1, (math.nan, 0)),
        "special_ndtr": lambda x: 0.5 * (1 + erf(x * math.sqrt(0.5))),
        "special_ndtri": _special(_ndtri),
        "special_scaled_modified_bessel_k0": _special(_scaled(_K0, 1), (math.nan, 0)),
        "special_scaled_modified_bessel_k1": _special(_scaled(_K1, 1), (math.nan, 0)),
        "special_spherical_bessel_j0": _special(mp.sinc, (0, 0)),
        "special_zeta": _zeta,
    },
)
declare(
    ROUGH,
    Over.REALS,
    {
        "igamma special_gammainc": partial(_incomplete_gamma, is_upper=False),
        "igammac special_gammaincc": partial(_incomplete_gamma, is_upper=True),
        "special_airy_ai": lambda x: None if -INF < x.value < -1e9 else _airy(x),
        "special_bessel_j0": _oscillating(partial(mp.besselj, 0)),
        "special_bessel_j1": _oscillating(partial(mp.besselj, 1)),
        "special_bessel_y0": _oscillating(_second_kind(mp.bessely, 0, -INF), math.nan),
        "special_bessel_y1": _oscillating(_second_kind(mp.bessely, 1, -INF), math.nan),
    },
)
