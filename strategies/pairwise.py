"""An order of a feed's points in which every two axes soon meet in every pair of their values."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from random import Random
from typing import NamedTuple

Indices = tuple[int, ...]
Point = tuple[int, int]
"""An axis, and a position on it."""


class Sizes(NamedTuple):
    """Where the core, the crossed, the common and the costly points of an axis end."""

    core: int
    crossed: int
    common: int
    every: int


class Pairing:
    """Makes rows, and fills in each with the core points that give it the most new pairs.

    A point outside the core may hide the others, as a zero factor or a refused number does. So the
    pairs of its row count for it alone.
    """

    def __init__(self, axes: Sequence[Sizes], random: Random) -> None:
        self._axes, self._random = axes, random
        self._met: dict[Point, set[Point]] = defaultdict(set)
        """For each point, those that it has met."""
        self._core = self._points(range(sizes.core) for sizes in axes)
        self._crossed = self._points(range(sizes.core, sizes.crossed) for sizes in axes)
        self._common = self._points(range(sizes.crossed, sizes.common) for sizes in axes)
        self._costly = self._points(range(sizes.common, sizes.every) for sizes in axes)

    def first_pass(self) -> Iterator[Indices]:
        """Every pair of core points, and each other point at least once.

        A common point meets the first crossed one, and the core of the first two axes.
        """
        yield (0,) * len(self._axes)
        self._note([(axis, 0) for axis in range(len(self._axes))])
        yield from self._rows_for(self._core, self._core)
        yield from self._rows_for(self._crossed, self._core)
        yield from self._rows_for(self._common, [point for point in self._core if point[0] < 2])
        yield from self._rows_for(self._common, sorted(self._crossed)[:1])
        for point in self._costly:
            yield self._row([point])

    def later_pass(self) -> Iterator[Indices]:
        """All the other pairs, apart from those of two costly points."""
        yield from self._rows_for(self._common + self._costly, self._core)
        yield from self._rows_for(self._common + self._costly, self._crossed + self._common)

    def _points(self, places: Iterable[range]) -> list[Point]:
        found = [(axis, at) for axis, own in enumerate(places) for at in own]
        self._random.shuffle(found)
        return found

    def _rows_for(self, ones: list[Point], others: list[Point]) -> Iterator[Indices]:
        pairs = [(one, other) for one, other in product(ones, others) if one[0] != other[0]]
        self._random.shuffle(pairs)
        return (self._row([one, other]) for one, other in pairs if other not in self._met[one])

    def _row(self, row: list[Point]) -> Indices:
        counted = [point for point in row if not self._is_core(point)] or row
        open_axes = sorted(set(range(len(self._axes))).difference(axis for axis, _ in row))
        self._random.shuffle(open_axes)
        for axis in open_axes:
            candidates = [(axis, at) for at in range(self._axes[axis].core)]
            self._random.shuffle(candidates)
            repeats = [len(self._met[own].intersection(counted)) for own in candidates]
            row.append(candidates[repeats.index(min(repeats))])
        self._note(row)
        return tuple(at for _, at in sorted(row))

    def _is_core(self, point: Point) -> bool:
        return point[1] < self._axes[point[0]].core

    def _note(self, row: Sequence[Point]) -> None:
        hiding = {point for point in row if not self._is_core(point)}
        for point in hiding if len(hiding) > 1 else row:
            self._met[point].update(hiding - {point} or row)
