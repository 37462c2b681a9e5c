"""Windows and frequencies, which take numbers and no tensor."""

import math
from collections.abc import Callable
from functools import partial

from zerodim.reference.formulas import special
from zerodim.reference.formulas.arrays import MOST_ELEMENTS, Array, NoFormula, square
from zerodim.reference.formulas.functions import Function, cos, mp, sqrt
from zerodim.reference.formulas.intervals import Interval, clamp
from zerodim.reference.formulas.table import Over, declare
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.rules import Rule, documented

WINDOW = Rule(
    "formula.window",
    "hamming_window, kaiser_window, fftfreq and rfftfreq give what their documented formulas may "
    "give. A window of one element is 1.",
    documented("The page of each."),
)

_i0 = Function(partial(mp.besseli, 0), epsilons=special.EPSILONS)


def _window(
    length: int, periodic: bool, form: FloatFormat, height: Callable[[Interval], Interval]
) -> Array:
    """`height` is given the place in the window, from 0 to 1."""
    if length > MOST_ELEMENTS:
        raise NoFormula
    one = Interval.exactly(1.0, form)
    if length == 1:
        return Array((1,), [one])
    step = one / (length if periodic else length - 1)
    return Array((length,), [height((at * step).widened(form.epsilon)) for at in range(length)])


def hamming(
    window_length: int,
    form: FloatFormat,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    **_: object,
) -> Array:
    return _window(window_length, periodic, form, lambda at: alpha - beta * cos(2 * math.pi * at))


def kaiser(
    window_length: int, form: FloatFormat, periodic: bool = True, beta: float = 12, **_: object
) -> Array:
    def height(at: Interval) -> Interval:
        size = abs(at.of(beta))
        return _i0(size * sqrt(clamp(1 - square(2 * at - 1), 0, 1))) / _i0(size)

    return _window(window_length, periodic, form, height)


def frequencies(
    n: int, form: FloatFormat, d: float = 1, is_one_sided: bool = False, **_: object
) -> Array:
    if not (0 < n <= MOST_ELEMENTS and d):
        raise NoFormula
    steps = range(n // 2 + 1) if is_one_sided else [*range((n + 1) // 2), *range(-(n // 2), 0)]
    unit = 1 / (Interval.exactly(float(n), form) * d)
    return Array((len(steps),), [step * unit for step in steps])


declare(
    WINDOW,
    Over.ARRAYS,
    {
        "fft_fftfreq": frequencies,
        "fft_rfftfreq": partial(frequencies, is_one_sided=True),
        "hamming_window": hamming,
        "kaiser_window": kaiser,
    },
)
