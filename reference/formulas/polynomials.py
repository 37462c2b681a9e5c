"""The orthogonal polynomials, by the recurrences in their documentation."""

import math
from collections.abc import Callable

from mpmath import mpf

from zerodim.reference.formulas.functions import INF, as_double, mp
from zerodim.reference.formulas.intervals import Interval
from zerodim.reference.formulas.table import Over, declare
from zerodim.reference.rules import Rule, documented

MOST_DEGREE = 128
"""PyTorch gives NaN for a Hermite polynomial of a greater degree."""

POLYNOMIAL = Rule(
    "formula.polynomial",
    "An orthogonal polynomial of degree n, truncated, is within 2 (n + 1)^2 epsilons of its true "
    "value. They are of the largest of 1 and the polynomials up to that degree. Between -1 and 1 a "
    "Chebyshev polynomial may be a quotient of sines, whose error grows towards both ends. "
    "A negative degree "
    f"gives 0. A degree above {MOST_DEGREE}, or a recurrence that overflows, has no formula.",
    documented("The recurrence on each operator's page. Each step passes on the errors before it."),
)

Step = Callable[[int, mpf, mpf, mpf], mpf]
"""From k, x and the polynomials of degree k and k - 1 to that of degree k + 1."""


def _polynomial(
    first: Callable[[mpf], mpf], step: Step, is_shifted: bool = False
) -> Callable[[Interval, Interval], Interval | None]:
    def polynomial(x: Interval, n: Interval) -> Interval | None:
        if not abs(n.value) <= MOST_DEGREE:
            return None
        degree = math.trunc(n.value)
        if degree <= 0 or not x.ends:
            return x.of(0 if degree < 0 else 1 if degree == 0 else math.nan)
        at = 2 * mp.mpf(x.value) - 1 if is_shifted else mp.mpf(x.value)
        values = [mp.one, first(at)]
        for k in range(1, degree):
            values.append(step(k, at, values[-1], values[-2]))
        largest = float(max(map(abs, values))) if x.size < INF else INF
        if 8 * degree * largest > x.form.largest:
            return None
        error = 2 * (degree + 1) ** 2 * x.form.epsilon * largest
        if step is _chebyshev and abs(at) < 1:
            error += 8 * (degree + 1) * x.form.epsilon / float(mp.sqrt(1 - at * at) or 1)
        return Interval.rounded(as_double(values[-1]), x.form).widened(error)

    return polynomial


def _chebyshev(k: int, x: mpf, last: mpf, before: mpf) -> mpf:
    return 2 * x * last - before


_FIRST_CHEBYSHEV: dict[str, Callable[[mpf], mpf]] = {
    "t": lambda x: x,
    "u": lambda x: 2 * x,
    "v": lambda x: 2 * x - 1,
    "w": lambda x: 2 * x + 1,
}

declare(
    POLYNOMIAL,
    Over.REALS,
    {
        **{
            f"special_{prefix}chebyshev_polynomial_{kind}": _polynomial(
                first, _chebyshev, is_shifted=bool(prefix)
            )
            for kind, first in _FIRST_CHEBYSHEV.items()
            for prefix in ("", "shifted_")
        },
        "special_hermite_polynomial_h": _polynomial(
            lambda x: 2 * x, lambda k, x, last, before: 2 * x * last - 2 * k * before
        ),
        "special_hermite_polynomial_he": _polynomial(
            lambda x: x, lambda k, x, last, before: x * last - k * before
        ),
        "special_laguerre_polynomial_l": _polynomial(
            lambda x: 1 - x,
            lambda k, x, last, before: ((2 * k + 1 - x) * last - k * before) / (k + 1),
        ),
        "special_legendre_polynomial_p": _polynomial(
            lambda x: x,
            lambda k, x, last, before: ((2 * k + 1) * x * last - k * before) / (k + 1),
        ),
    },
)
