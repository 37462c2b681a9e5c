"""The fixed matrix: constructed cases, the same on every run."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, repeat, starmap
from operator import getitem
from random import Random

from zerodim.reference.case import Case
from zerodim.strategies.feed import SMOKE_BUDGET, Context, Feed, Points
from zerodim.strategies.feeding import feeds_of
from zerodim.strategies.pairwise import Indices, Pairing, Sizes

_ROWS_OF_OTHER_DTYPES = 4


def matrix_cases(op: str, context: Context, budget: int) -> Iterator[Case]:
    """A larger budget gives the cases of a smaller one, and more."""
    for number, feed in enumerate(feeds_of(op, context.dtype, context.catalogue)):
        axes = [axis.points(context) for axis in feed.axes.values()]
        random = matrix_random(op, context, number)
        if feed.is_pairwise:
            rows = _pairwise(feed, context, [*map(_sizes, axes)], random, budget)
            yield from _cases(feed, context, axes, rows)
        else:
            cases = _cases(feed, context, axes, distinct_indices(axes, random))
            yield from islice(cases, feed.share(context.dtype, budget))


def matrix_random(op: str, context: Context, feed_number: int) -> Random:
    return Random(f"{op} {context.dtype.name} {feed_number}")


def tried_in_full(op: str, context: Context, budget: int) -> str:
    """What the matrix covers for all inputs at this budget, and not by samples."""
    return "; ".join(
        feed.whole
        for feed in feeds_of(op, context.dtype, context.catalogue)
        if feed.whole
        and feed.share(context.dtype, budget)
        >= math.prod(_count(axis.points(context)) for axis in feed.axes.values())
    )


def _count(points: Points) -> int:
    # Costly points take their places in the budget too.
    return len(points.common) + len(points.costly)


def _sizes(points: Points) -> Sizes:
    core, common = min(points.core, len(points.common)), len(points.common)
    return Sizes(core, min(core + points.crossed, common), common, _count(points))


def _pairwise(
    feed: Feed, context: Context, axes: list[Sizes], random: Random, budget: int
) -> Iterable[Indices]:
    """At the budget of `smoke`, a cell gets just its part of the pass that the dtypes share."""
    sharing = list(feed.required)
    rows = _shared_pass(feed.op, (Sizes(*[len(sharing)] * 4), *axes))
    dealt = [row[1:] for row in rows if sharing[row[0]] is context.dtype]
    own = Pairing(axes, random)
    count = math.ceil((len(dealt) or _ROWS_OF_OTHER_DTYPES) * budget / SMOKE_BUDGET)
    # The first row is the same in every dtype, and another row tells more.
    later = chain(islice(own.first_pass(), 1, None), own.later_pass())
    return dict.fromkeys(islice(chain(dealt, later), count))


@lru_cache(maxsize=16)
def _shared_pass(op: str, axes: tuple[Sizes, ...]) -> list[Indices]:
    return list(Pairing(axes, Random(op)).first_pass())


def _cases(
    feed: Feed, context: Context, axes: Sequence[Points], rows: Iterable[Indices]
) -> Iterator[Case]:
    values = [(*points.common, *points.costly) for points in axes]
    for indices in rows:
        case = feed.case(context, list(map(getitem, values, indices)))
        if case:
            yield case


def distinct_indices(axes: Sequence[Points], random: Random) -> Iterator[Indices]:
    met = set()
    for indices in _indices(axes, random):
        if indices not in met:
            met.add(indices)
            yield indices


def _indices(axes: Sequence[Points], random: Random) -> Iterator[Indices]:
    """First each point of each axis with each core point of the others, then mixtures."""
    cores = [min(points.core, len(points.common)) for points in axes]
    # Drawn for each cell, so that a point which one turn pairs with a tensor value in one dtype
    # meets a number in another.
    phases = [list(starmap(random.random, repeat((), len(own.common) * len(axes)))) for own in axes]
    yield (0,) * len(axes)
    for turn in range(max(cores, default=1)):
        spokes = [
            (axis, at)
            for axis, points in enumerate(axes)
            for at in range(len(points.common) + (len(points.costly) if turn < 2 else 0))
        ]
        random.shuffle(spokes)
        for axis, at in spokes:
            # Costly points come with the plainest of everything else, so that they do their work.
            phase = phases[axis][at * len(axes) : (at + 1) * len(axes)] or (0,) * len(axes)
            starts = zip(phase, cores, strict=True)
            indices = [(turn + int(start * core)) % core for start, core in starts]
            indices[axis] = at
            yield tuple(indices)
    sizes = [len(points.common) for points in axes]
    total = math.prod(sizes)
    # Steps of a size that is coprime to the total visit the whole product, each point once.
    stride = int(total * 0.6180339887) + 1
    while math.gcd(stride, total) > 1:
        stride += 1
    position = random.randrange(total)
    for _ in range(total):
        position = rest = (position + stride) % total
        mixture = []
        for size in sizes:
            rest, at = divmod(rest, size)
            mixture.append(at)
        yield tuple(mixture)
