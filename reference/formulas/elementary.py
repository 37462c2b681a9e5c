"""The elementary functions of real numbers."""

import math

from zerodim.reference.formulas import functions as f
from zerodim.reference.formulas.arrays import Array, NoFormula, each
from zerodim.reference.formulas.functions import EPSILONS, INF, Function, as_double, mp
from zerodim.reference.formulas.intervals import Interval, clamp, hull, least, to_nearest, where
from zerodim.reference.formulas.table import Over, declare
from zerodim.reference.numeric.dtypes import BOOL
from zerodim.reference.numeric.formats import DOUBLE
from zerodim.reference.rules import Rule, documented, standard

ELEMENTARY = Rule(
    "formula.elementary",
    f"An elementary function is within {EPSILONS} epsilons of its true value, and sqrt within 2. "
    "Its zeros, with their signs, its infinities and its NaNs are those of IEEE 754.",
    standard("IEEE 754, section 9.2. Sleef and CUDA's library state smaller errors than these."),
)
COMPOSED = Rule(
    "formula.composed",
    "An operator that its documentation defines by a formula gives what that formula may give, if "
    "each step is off by an epsilon, or each function by its bound. A zero has either sign.",
    documented("The formula on each operator's page."),
)


def _atan2(y: Interval, x: Interval) -> Interval:
    if not (y.value and x.value and math.isfinite(x.value) and math.isfinite(y.value)):
        # IEEE 754 lists these, as zeros and multiples of pi / 4.
        return x.of(math.atan2(y.value, x.value))
    return Interval.rounded(as_double(mp.atan2(y.value, x.value)), x.form, EPSILONS)


def _hypot(x: Interval, y: Interval) -> Interval:
    if x.size == INF or y.size == INF:
        return x.of(INF)
    length = as_double(mp.hypot(x.value, y.value))
    return Interval.rounded(length, x.form, EPSILONS) if length > 0 else x.of(length)


def _log_of_sum(x: Interval, y: Interval, power: Function, log_of_base: float) -> Interval:
    if x.has_nan or y.has_nan or x.value == y.value in (INF, -INF):
        return x + y
    greatest = where(x > y, x, y)
    return greatest + f.log1p(power(-abs(x - y))) / log_of_base


def logit(x: Interval, eps: Interval | None = None) -> Interval | None:
    if eps is not None and not 0 <= eps.value <= 0.5:
        return None
    if eps is not None:
        x = where(x < eps, eps, where(x > 1 - eps, clamp(1 - eps, 0, 1), x)) if x.ends else x
    return f.log(x / abs(1 - x) if x.high <= 1 else x / (1 - x))


def _times_log(x: Interval, logarithm: Interval, y: Interval) -> Interval:
    return x.of(0) if x.value == 0 and not y.has_nan else x * logarithm


def _entropy(x: Interval) -> Interval:
    return x.of(-INF) if x < 0 else -_times_log(x, f.log(x), x)


def _sinc(x: Interval) -> Interval:
    if x.has_nan:
        return x
    true = Interval.rounded(as_double(mp.sincpi(x.value)), x.form, EPSILONS)
    # The product with pi is rounded, or overflows, and the sine passes that on.
    true = true.widened(2 * x.form.epsilon)
    return true.or_also(math.nan) if (x * math.pi).size == INF else true


def _is_close(
    x: Interval, y: Interval, rtol: Interval, atol: Interval, equal_nan: bool
) -> Interval | None:
    if x.has_nan or y.has_nan:
        return x.of(equal_nan and x.has_nan and y.has_nan)
    if x.value == y.value or INF in (x.size, y.size):
        return x.of(x.value == y.value)
    gap = abs(x - y)
    return None if gap.size == INF else where(gap > atol + rtol * abs(y), x.of(0), 1)


def _all_close(
    input: Array, other: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    def close(x: Interval, y: Interval) -> Interval:
        found = _is_close(x, y, x.of(rtol), x.of(atol), equal_nan)
        if found is None:
            raise NoFormula
        return found

    answers = each(close, input, other).items
    return Array((), [least([Interval.exactly(1.0, DOUBLE), *answers])], dtype=BOOL)


def _polar(size: Interval, angle: Interval) -> tuple[Interval, Interval] | None:
    """The documentation leaves the rest undefined."""
    if not (0 <= size.value < INF and math.isfinite(angle.value)):
        return None
    return size * f.cos(angle), size * f.sin(angle)


def _round(x: Interval, decimals: int = 0) -> Interval | None:
    if not decimals or abs(decimals) > 30:
        return None
    scale = x.of(10.0 ** abs(decimals))
    whole = to_nearest(x * scale if decimals > 0 else x / scale)
    return whole / scale if decimals > 0 else whole * scale


def _ldexp(x: Interval, exponent: Interval) -> Interval:
    power = f.exp2(exponent)
    true = as_double(mp.mpf(x.value) * mp.power(2, max(min(exponent.value, 1e4), -1e4)))
    if math.isfinite(x.value) and math.isfinite(exponent.value):
        return hull((x * power, Interval.rounded(true, x.form, EPSILONS)))
    return hull((x * power, x.of(true)))


declare(
    ELEMENTARY,
    Over.REALS,
    {
        "exp": f.exp,
        "exp2 special_exp2": f.exp2,
        "expm1 special_expm1": f.expm1,
        "log": f.log,
        "log2": f.log2,
        "log10": f.log10,
        "log1p special_log1p": f.log1p,
        "sqrt": f.sqrt,
        "rsqrt": lambda x: 1 / f.sqrt(x),
        "reciprocal": lambda x: 1 / x,
        "sin": f.sin,
        "cos": f.cos,
        "tan": f.tan,
        "asin arcsin": f.asin,
        "acos arccos": f.acos,
        "atan arctan": f.atan,
        "atan2 arctan2": _atan2,
        "sinh": f.sinh,
        "cosh": f.cosh,
        "tanh": f.tanh,
        "asinh arcsinh": f.asinh,
        "acosh arccosh": f.acosh,
        "atanh arctanh": f.atanh,
        "hypot": _hypot,
        "erf special_erf": f.erf,
        "erfc special_erfc": f.erfc,
        "erfinv special_erfinv": f.erfinv,
    },
)
declare(
    COMPOSED,
    Over.REALS,
    {
        "deg2rad": lambda x: x * (math.pi / 180),
        "rad2deg": lambda x: x * (180 / math.pi),
        "isclose": _is_close,
        "ldexp": _ldexp,
        "logaddexp": lambda x, y: _log_of_sum(x, y, f.exp, 1),
        "logaddexp2": lambda x, y: _log_of_sum(x, y, f.exp2, math.log(2)),
        "logit special_logit": logit,
        "polar": _polar,
        "round special_round": _round,
        "sinc special_sinc": _sinc,
        "square": lambda x: x * x,
        "special_entr": _entropy,
        "xlogy special_xlogy": lambda x, y: _times_log(x, f.log(y), y),
        "special_xlog1py": lambda x, y: _times_log(x, f.log1p(y), y),
    },
)
declare(COMPOSED, Over.ARRAYS, {"allclose": _all_close})
