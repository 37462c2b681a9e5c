"""Interval arithmetic in a float format: each step may round either way, underflow or overflow."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import DOUBLE, SINGLE, FloatFormat

Step = Callable[[float, float], float]
Decision = bool | None
"""None where rounding, or a NaN, leaves a comparison open."""


class Interval:
    """The floats from `low` to `high`, and NaN if `has_nan`. Only NaN, if `low` is above `high`."""

    __slots__ = ("form", "has_nan", "high", "low")

    def __init__(self, low: float, high: float, form: FloatFormat, has_nan: bool = False) -> None:
        self.low, self.high, self.form, self.has_nan = low, high, form, has_nan

    @classmethod
    def exactly(cls, number: float, form: FloatFormat) -> Interval:
        if math.isnan(number):
            return cls(math.inf, -math.inf, form, has_nan=True)
        return cls(number, number, form)

    @classmethod
    def rounded(cls, number: float, form: FloatFormat, epsilons: float = 1) -> Interval:
        """Around a finite number. It is given as a double, which may itself have overflowed."""
        size, error = abs(number), epsilons * form.epsilon
        inner = (DOUBLE.largest if size == math.inf else size) * (1 - error)
        outer = size * (1 + error) + form.smallest
        # A device may flush what is subnormal to zero.
        inner = inner if inner >= form.smallest_normal else 0.0
        outer = outer if outer <= form.largest else math.inf
        return (
            cls(inner, outer, form) if math.copysign(1, number) > 0 else cls(-outer, -inner, form)
        )

    @property
    def ends(self) -> tuple[float, ...]:
        if self.low > self.high:
            return ()
        return (self.low,) if self.low == self.high else (self.low, self.high)

    @property
    def value(self) -> float:
        """Of an operand, which is one number."""
        return self.low if self.low == self.high else math.nan

    @property
    def size(self) -> float:
        return 0.0 if self.low > self.high else max(abs(self.low), abs(self.high))

    def __contains__(self, number: float) -> bool:
        return self.low <= number <= self.high

    def of(self, other: Interval | float) -> Interval:
        """A constant such as 0.1 is rounded too."""
        if isinstance(other, Interval):
            return other
        if round_to(other, SINGLE) == other or math.isnan(other):
            return Interval.exactly(float(other), self.form)
        return Interval.rounded(other, self.form)

    def or_also(self, *numbers: float) -> Interval:
        return hull((self, *map(self.of, numbers)))

    def widened(self, error: float) -> Interval:
        if not (error and self.ends) or self.value in (math.inf, -math.inf):
            return self
        return Interval(self.low - error, self.high + error, self.form, self.has_nan)

    def _combine(self, other: Interval, step: Step) -> Interval:
        form, others = self.form, other.ends
        corners = [_step(step, left, right, form) for left in self.ends for right in others]
        if self.has_nan or other.has_nan:
            corners.append(self.of(math.nan))
        return hull(corners)

    def __add__(self, other: Interval | float) -> Interval:
        return self._combine(self.of(other), operator.add)

    def __sub__(self, other: Interval | float) -> Interval:
        return self + -self.of(other)

    def __mul__(self, other: Interval | float) -> Interval:
        other = self.of(other)
        found = self._combine(other, operator.mul)
        for one, another in ((self, other), (other, self)):
            # The ends do not show what a zero makes of an infinity and of what lies before it.
            if one.low <= 0 <= one.high and another.size == math.inf:
                is_finite = another.low < another.high
                found = found.or_also(math.nan, 0 if is_finite else math.nan)
        return found

    def __truediv__(self, other: Interval | float) -> Interval:
        other = self.of(other)
        if math.copysign(1, other.low) < math.copysign(1, other.high) and self.ends:
            return Interval(-math.inf, math.inf, self.form, has_nan=True)
        return self._combine(other, ieee.divide)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> Interval:
        return self.of(other) - self

    def __rtruediv__(self, other: float) -> Interval:
        return self.of(other) / self

    def __neg__(self) -> Interval:
        return Interval(-self.high, -self.low, self.form, self.has_nan)

    def __abs__(self) -> Interval:
        if not self.ends:
            return self
        nearest = 0.0 if 0 in self else min(map(abs, self.ends))
        return Interval(nearest, self.size, self.form, self.has_nan)

    def __gt__(self, other: Interval | float) -> Decision:
        other = self.of(other)
        if self.has_nan or other.has_nan:
            return None
        return True if self.low > other.high else False if self.high <= other.low else None

    def __lt__(self, other: Interval | float) -> Decision:
        return self.of(other) > self

    def __repr__(self) -> str:
        return f"[{self.low!r}, {self.high!r}]" + (" or NaN" if self.has_nan else "")


def _is_exact(step: Step, left: float, right: float, result: float) -> bool:
    if step is operator.add:
        # Taking the greater operand away again rounds nothing, and so shows what was lost.
        return result - left == right and result - right == left
    (a, b), (c, d) = left.as_integer_ratio(), right.as_integer_ratio()
    top, bottom = result.as_integer_ratio()
    return a * c * bottom == top * b * d if step is operator.mul else a * d * bottom == top * b * c


def _step(step: Step, left: float, right: float, form: FloatFormat) -> Interval:
    result = step(left, right)
    if not (left and right and math.isfinite(left) and math.isfinite(right)):
        is_exact = not math.isfinite(result) or round_to(result, form) == result
    elif math.isfinite(result) and round_to(result, form) == result:
        is_exact = _is_exact(step, left, right, result)
    else:
        is_exact = False
    return Interval.exactly(result, form) if is_exact else Interval.rounded(result, form)


def hull(parts: Iterable[Interval]) -> Interval:
    """-0.0 counts as below 0.0."""
    first, *others = parts
    if not others:
        return first
    low, high, has_nan = first.low, first.high, first.has_nan
    for part in others:
        if part.low < low or (part.low == low == 0 and math.copysign(1, part.low) < 0):
            low = part.low
        if part.high > high or (part.high == high == 0 and math.copysign(1, part.high) > 0):
            high = part.high
        has_nan = has_nan or part.has_nan
    return Interval(low, high, first.form, has_nan)


def greatest(parts: Sequence[Interval]) -> Interval:
    if not all(part.ends for part in parts):
        return parts[0].of(math.nan)
    low, high = max(part.low for part in parts), max(part.high for part in parts)
    return Interval(low, high, parts[0].form, any(part.has_nan for part in parts))


def least(parts: Sequence[Interval]) -> Interval:
    return -greatest([-part for part in parts])


def where(condition: Decision, then: Interval, otherwise: Interval | float) -> Interval:
    otherwise = then.of(otherwise)
    return hull((then, otherwise)) if condition is None else then if condition else otherwise


def clamp(x: Interval, low: float, high: float) -> Interval:
    if not x.ends:
        return x
    lower, upper = (float(min(max(end, low), high)) for end in (x.low, x.high))
    return Interval(lower, upper, x.form, x.has_nan)


def to_nearest(x: Interval) -> Interval:
    """The nearest integer, and the even one of two."""
    low, high = (float(round(end)) if math.isfinite(end) else end for end in (x.low, x.high))
    return Interval(low, high, x.form, x.has_nan)


def product(*factors: Interval) -> Interval:
    """In any order, which matters only where some order leaves the range."""
    form, sizes = factors[0].form, [abs(end) for factor in factors for end in factor.ends[:1]]
    smallest = math.prod(size for size in sizes if 0 < size < 1)
    largest = math.prod(factor.size for factor in factors if factor.size > 1)
    if smallest > 2 * form.smallest_normal and 2 * largest < form.largest:
        return reduce(operator.mul, factors)
    rising = sorted(factors, key=lambda factor: factor.size)
    return hull(reduce(operator.mul, order) for order in (factors, rising, rising[::-1]))
