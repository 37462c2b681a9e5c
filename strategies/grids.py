"""Grids: many values, each put into the same few calls. A fast path runs and clears them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count, islice
from random import Random
from typing import NamedTuple

from hypothesis.strategies import SearchStrategy

from zerodim.reference.case import Argument, Case, Ref, TensorInput, rewrite_steps
from zerodim.reference.numeric.dtypes import FLOAT32
from zerodim.strategies.axes import VALUES, value_draws, values
from zerodim.strategies.boundaries import distinct
from zerodim.strategies.feed import Context, Feed
from zerodim.strategies.feeding import feeds_of
from zerodim.strategies.fuzz import Point, examples_of
from zerodim.strategies.matrix import distinct_indices, matrix_random
from zerodim.strategies.tensors import zero_dim

_HOLE = zero_dim(FLOAT32, 1.0)
_FEWEST_ROWS = 4
"""A grid of fewer rows costs as much as its cases would one by one."""
_TRIES_FOR_A_ROW = 4


class Row(NamedTuple):
    """A case of one step, in which the input numbered `hole` takes each value in turn."""

    case: Case
    hole: int
    met: frozenset[int] = frozenset()
    """The places of the values that the matrix has put here already."""

    def holding(self, value: Argument) -> Case:
        inputs = self.case.inputs
        return self.case._replace(inputs=(*inputs[: self.hole], value, *inputs[self.hole + 1 :]))

    def spelled(self, value: Argument) -> Case:
        """As its feed would write it, with a number as a literal."""
        if type(value) is TensorInput:
            return self.holding(value)

        def inlined(leaf: Argument) -> Argument:
            if type(leaf) is not Ref or leaf.number < self.hole:
                return leaf
            return value if leaf.number == self.hole else Ref(leaf.number - 1)

        inputs = self.case.inputs[: self.hole] + self.case.inputs[self.hole + 1 :]
        return self.case._replace(inputs=inputs, steps=rewrite_steps(self.case.steps, inlined))


class Grid(NamedTuple):
    values: Sequence[Argument]
    candidates: Iterable[Row]
    """Of these, the first `wanted` that write their value somewhere are run."""
    wanted: int
    whole: bool = False
    """Whether every call that the fast path does not clear must become an ordinary case."""


def matrix_grids(op: str, context: Context, budget: int, matrix_budget: int) -> Iterator[Grid]:
    """Every constructed value, in `budget` rows for a feed of weight 1."""
    for number, feed, wanted in _feeds(op, context, budget):
        rows = _constructed_rows(feed, number, context, matrix_budget)
        yield _grid(values(context), rows, wanted)


def fuzzed_grids(
    op: str, context: Context, budget: int, draws: int, seed: int | str, turn: int = 0
) -> Iterator[Grid]:
    """The draws depend on the seed alone, so that all operations share what they cost."""
    for number, feed, wanted in _feeds(op, context, budget if draws else 0):
        random = Random(f"{seed} {turn} {op} {context.dtype.name} {number}")
        rows = _drawn_rows(feed, context, seed, random)
        yield _grid(_drawn(value_draws(context), context, draws, seed), rows, wanted)


def _feeds(op: str, context: Context, budget: int) -> Iterator[tuple[int, Feed, int]]:
    for number, feed in enumerate(feeds_of(op, context.dtype, context.catalogue)):
        wanted = feed.share(context.dtype, budget)
        varied = feed.axes.get("value") is VALUES and "view" in feed.axes
        if varied and context.dtype.is_numeric and wanted >= _FEWEST_ROWS:
            yield number, feed, wanted


def _grid(scalars: Sequence[Argument], rows: Iterable[Row | None], wanted: int) -> Grid:
    def unmet() -> Iterator[Row]:
        met = set()
        for row in filter(None, islice(rows, _TRIES_FOR_A_ROW * wanted)):
            if (key := repr(row.case)) not in met:
                met.add(key)
                yield row

    return Grid(scalars, unmet(), wanted)


def _constructed_rows(
    feed: Feed, number: int, context: Context, matrix_budget: int
) -> Iterator[Row | None]:
    axes = [axis.points(context) for axis in feed.axes.values()]
    place = list(feed.axes).index("value")
    met: dict[tuple[int, ...], set[int]] = {}
    in_matrix = distinct_indices(axes, matrix_random(feed.op, context, number))
    for indices in islice(in_matrix, feed.share(context.dtype, matrix_budget)):
        met.setdefault(indices[:place] + indices[place + 1 :], set()).add(indices[place])
    others = [points._replace(costly=()) for at, points in enumerate(axes) if at != place]
    for indices in distinct_indices(others, matrix_random(feed.op, context, number)):
        point = [points.common[at] for points, at in zip(others, indices, strict=True)]
        row = _row(feed, context, [*point[:place], _HOLE, *point[place:]])
        yield row and row._replace(met=frozenset(met.get(indices, ())))


def _drawn_rows(
    feed: Feed, context: Context, seed: int | str, random: Random
) -> Iterator[Row | None]:
    pools = [
        [_HOLE]
        if axis is VALUES
        else (
            *axis.points(context).common,
            *(_drawn(axis.draws(context), context, 48, seed) if axis.draws else ()),
        )
        for axis in feed.axes.values()
    ]
    return (_row(feed, context, [random.choice(pool) for pool in pools]) for _ in count())


@lru_cache(maxsize=128)
def _drawn(
    strategy: SearchStrategy[Point], context: Context, how_many: int, seed: int | str
) -> Sequence[Point]:
    own_seed = Random(f"{seed} {context.dtype.name}").getrandbits(64)
    return distinct(examples_of(strategy, how_many, own_seed))


def _row(feed: Feed, context: Context, point: Sequence[object]) -> Row | None:
    case = feed.case(context, point)
    if case is None or len(case.steps) > 1:
        return None
    return next((Row(case, at) for at, given in enumerate(case.inputs) if given is _HOLE), None)
