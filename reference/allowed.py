"""Elements for which more than one value is right."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from zerodim.reference.numeric.dtypes import Number


def identical(left: Number, right: Number) -> bool:
    """Equality of bits, but for NaNs, which are one class."""
    if type(left) is complex or type(right) is complex:
        return identical(left.real, right.real) and identical(left.imag, right.imag)
    if left != right:
        return left != left and right != right
    return bool(left) or math.copysign(1, left.real) == math.copysign(1, right.real)


def admits(expected: Element, observed: Number) -> bool:
    if isinstance(expected, Loose):
        return expected.admits(observed)
    return identical(expected, observed)


def sample(expected: Element) -> Number:
    return expected.sample if isinstance(expected, Loose) else expected


class Loose:
    """A set of allowed values."""

    @property
    def sample(self) -> Number:
        """A value to show, and to stand in the storage until the real one has been seen."""
        return 0

    def admits(self, observed: Number) -> bool:
        raise NotImplementedError


Element: TypeAlias = Number | Loose
"""What an element of a result must be: one number, or any of a set."""


class Anything(Loose):
    def admits(self, observed: Number) -> bool:
        return True

    def __repr__(self) -> str:
        return "any value"


ANYTHING = Anything()


class NotFinite(Loose):
    """A complex infinity or NaN, whose components no standard fixes."""

    @property
    def sample(self) -> Number:
        return complex(math.nan, math.nan)

    def admits(self, observed: Number) -> bool:
        return not cmath.isfinite(observed)

    def __repr__(self) -> str:
        return "not finite"


NOT_FINITE = NotFinite()


@dataclass(frozen=True, repr=False)
class OneOf(Loose):
    options: tuple[Element, ...]

    @property
    def sample(self) -> Number:
        return sample(self.options[0])

    def admits(self, observed: Number) -> bool:
        return any(admits(option, observed) for option in self.options)

    def __repr__(self) -> str:
        return " or ".join(map(repr, self.options))


def alternatives(element: Element) -> tuple[Element, ...]:
    return element.options if isinstance(element, OneOf) else (element,)


def one_of(options: Iterable[Element]) -> Element:
    """The one value, where the options agree."""
    first, *others = options
    if not others and type(first) is not OneOf:
        return first
    if type(first) is float and first and all(first == other for other in others):
        return first
    distinct: dict[str, Element] = {}
    for option in (first, *others):
        if option is ANYTHING:
            return ANYTHING
        for single in alternatives(option):
            distinct.setdefault(repr(single), single)
    values = tuple(distinct.values())
    return values[0] if len(values) == 1 else OneOf(values)


EITHER_ZERO = OneOf((0.0, -0.0))


@dataclass(frozen=True, repr=False)
class Both(Loose):
    """What two rules allow at once. It may be nothing."""

    first: Element
    second: Element

    @property
    def sample(self) -> Number:
        return sample(self.first)

    def admits(self, observed: Number) -> bool:
        return admits(self.first, observed) and admits(self.second, observed)

    def __repr__(self) -> str:
        return f"both {self.first!r} and {self.second!r}"


@dataclass(frozen=True, repr=False)
class Near(Loose):
    """Within a distance of a finite real or complex number."""

    centre: Number
    radius: float

    @property
    def sample(self) -> Number:
        return self.centre

    def admits(self, observed: Number) -> bool:
        if not cmath.isfinite(observed):
            return False
        gap = observed - self.centre
        return math.hypot(gap.real, gap.imag) <= self.radius

    def __repr__(self) -> str:
        return f"within {self.radius:.3g} of {self.centre!r}"


@dataclass(frozen=True, repr=False)
class Within(Near):
    """With its ends, since a centre and a radius lose the digits of the smaller one."""

    low: float
    high: float

    def admits(self, observed: Number) -> bool:
        return self.low <= observed.real <= self.high

    def __repr__(self) -> str:
        return f"from {self.low!r} to {self.high!r}"


def within(low: float, high: float) -> Within:
    middle = low / 2 + high / 2
    return Within(middle, max(high - middle, middle - low), low, high)


@dataclass(frozen=True, repr=False)
class AtLeast(Loose):
    """The version counter of a storage."""

    bound: int
    storage: int

    @property
    def sample(self) -> Number:
        return self.bound

    def admits(self, observed: Number) -> bool:
        return observed.real >= self.bound

    def __repr__(self) -> str:
        return f"at least {self.bound}"


@dataclass(frozen=True, repr=False)
class Parts(Loose):
    """A complex number whose components are judged one by one."""

    real: Element
    imag: Element

    @property
    def sample(self) -> Number:
        return complex(sample(self.real), sample(self.imag))

    def admits(self, observed: Number) -> bool:
        return admits(self.real, observed.real) and admits(self.imag, observed.imag)

    def __repr__(self) -> str:
        return f"complex({self.real!r}, {self.imag!r})"


def from_parts(real: Element, imag: Element) -> Element:
    if isinstance(real, Loose) or isinstance(imag, Loose):
        return Parts(real, imag)
    return complex(real, imag)


def settled(element: Element) -> Element:
    """A witness may give a centre that is not finite, and no distance from that means anything."""
    if not isinstance(element, Near) or cmath.isfinite(element.centre):
        return element
    return NOT_FINITE if type(element.centre) is complex else element.centre


def parts_of(element: Element) -> tuple[Element, Element]:
    element = settled(element)
    if isinstance(element, Within):
        return element, Near(0.0, element.radius)
    if isinstance(element, Near):
        centre = element.centre
        return Near(centre.real, element.radius), Near(centre.imag, element.radius)
    if isinstance(element, OneOf):
        reals, imags = zip(*map(parts_of, element.options), strict=True)
        return one_of(reals), one_of(imags)
    if isinstance(element, Both):
        return parts_of(element.first)
    if isinstance(element, Loose) and not isinstance(element, Parts):
        return ANYTHING, ANYTHING
    return element.real, element.imag


def transform(element: Element, change: Callable[[Number], Number]) -> Element:
    """Applies a change of sign to every allowed value."""
    element = settled(element)
    if isinstance(element, OneOf):
        return one_of(transform(option, change) for option in element.options)
    if isinstance(element, Both):
        return Both(transform(element.first, change), transform(element.second, change))
    if isinstance(element, Within):
        return within(*sorted(change(end).real for end in (element.low, element.high)))
    if isinstance(element, Near):
        return Near(change(element.centre), element.radius)
    if isinstance(element, Parts):
        signs = change(1 + 1j)
        return Parts(
            transform(element.real, lambda part: part * signs.real),
            transform(element.imag, lambda part: part * signs.imag),
        )
    return element if isinstance(element, Loose) else change(element)
