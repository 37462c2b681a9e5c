"""Sets of real numbers that are too large to list, by their extremes."""

import math
from collections.abc import Sequence

from zerodim.reference.allowed import ANYTHING, Element, Loose, Near, OneOf, one_of
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.semantics.bounds import between

_MOST_INTEGERS = 20


def corners(allowed: Element, dtype: DType) -> list[float]:
    """The least, the greatest, and any zero between with its neighbours. None, if not finite."""
    ends = _ends(allowed) if dtype.is_float else []
    if not ends or not all(map(math.isfinite, ends)):
        return []
    form = dtype.form
    low, high = (
        round_to(max(-form.largest, min(end, form.largest)), form) for end in (min(ends), max(ends))
    )
    beside_zero = (-form.smallest, -0.0, 0.0, form.smallest)
    return [low, high, *(number for number in beside_zero if low <= number <= high)]


def _ends(allowed: Element) -> list[float]:
    if isinstance(allowed, OneOf):
        parts = list(map(_ends, allowed.options))
        return [end for part in parts for end in part] if all(parts) else []
    if isinstance(allowed, Near) and math.isfinite(centre := allowed.centre.real):
        # The subtraction may have rounded inwards.
        return [math.nextafter(centre + side * allowed.radius, side * math.inf) for side in (-1, 1)]
    return [] if isinstance(allowed, Loose) else [allowed.real]


def hull(results: Sequence[Element], dtype: DType) -> Element:
    """All that lies between what the corners led to."""
    merged = one_of(results)
    if not isinstance(merged, OneOf) or dtype.is_bool:
        return merged
    ends = [] if dtype.is_complex else _ends(merged)
    numbers = [end for end in ends if end == end]
    if not numbers:
        return ANYTHING
    low, high = min(numbers), max(numbers)
    if dtype.is_float:
        span = between(low, high, dtype.form)
        return span if numbers == ends else one_of([span, math.nan])
    return one_of(range(int(low), int(high) + 1)) if high - low < _MOST_INTEGERS else ANYTHING
