"""Hypothesis draws, each fanned out over the entry points and layouts that suit it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from random import Random
from typing import TypeVar
from unittest import mock

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers

from zerodim.reference.case import Case
from zerodim.strategies.feed import Context, Feed
from zerodim.strategies.feeding import feeds_of

Point = TypeVar("Point")

FAN_OUT = 24
_DRAWS_AT_ONCE = 256


def points_of(feed: Feed, context: Context) -> st.SearchStrategy[tuple[object, ...]]:
    return st.tuples(
        *(
            axis.draws(context) if axis.draws else st.sampled_from(axis.points(context).common)
            for axis in feed.axes.values()
        )
    )


def fuzzed_cases(op: str, context: Context, budget: int, seed: int | str) -> Iterator[Case]:
    """About `budget` cases, which depend on nothing but the arguments."""
    for number, feed in enumerate(feeds_of(op, context.dtype, context.catalogue)):
        axes = list(feed.axes.values())
        open_axes = [at for at, axis in enumerate(axes) if axis.draws]
        wanted = feed.share(context.dtype, budget) // FAN_OUT if open_axes else 0
        random = Random(f"{seed} {op} {context.dtype.name} {number}")
        constructed = [axis.points(context).common for axis in axes]
        while wanted > 0:
            strategy = st.tuples(*(axis.draws(context) for axis in axes if axis.draws))
            for drawn in examples_of(strategy, min(wanted, _DRAWS_AT_ONCE), random.getrandbits(64)):
                points = _fan_out(dict(zip(open_axes, drawn, strict=True)), constructed, random)
                yield from filter(None, (feed.case(context, point) for point in points))
            wanted -= _DRAWS_AT_ONCE


def mixed_cases(op: str, context: Context, count: int, seed: int | str) -> Iterator[Case]:
    """Each from a draw of its own, for cases that cost far more than a draw does."""
    feeds = feeds_of(op, context.dtype, context.catalogue)
    cases = st.one_of(
        *(points_of(feed, context).map(partial(feed.case, context)) for feed in feeds)
    )
    yield from filter(None, examples_of(cases, count, Random(f"{seed} {op}").getrandbits(64)))


def _fan_out(
    drawn: dict[int, object], constructed: list[Sequence[object]], random: Random
) -> Iterator[list[object]]:
    """Every case keeps some of what was drawn, and takes the rest from the matrix."""
    met = set()
    axes = list(drawn)
    for turn in range(FAN_OUT):
        kept = {axes[turn % len(axes)], *(axis for axis in axes if random.random() < 0.5)}
        indices = tuple(
            -1 if axis in kept else int(random.random() * len(points))
            for axis, points in enumerate(constructed)
        )
        if indices not in met:
            met.add(indices)
            yield [
                drawn[axis] if at < 0 else constructed[axis][at] for axis, at in enumerate(indices)
            ]


def examples_of(strategy: st.SearchStrategy[Point], count: int, seed: int) -> list[Point]:
    drawn: list[Point] = []

    def collect(value: Point) -> None:
        drawn.append(value)

    # Every setting is explicit: with CI set, Hypothesis's defaults would ignore the seed.
    settings = hypothesis.settings(
        max_examples=count + 1,
        derandomize=False,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
        backend="hypothesis",
    )
    # As decorators they would be source of the test, which Hypothesis parses at each call.
    test = hypothesis.seed(seed)(settings(hypothesis.given(strategy)(collect)))
    with _without_local_constants():
        test()
    # The first example is always the simplest one, which the matrix has already.
    return drawn[1:]


@contextmanager
def _without_local_constants() -> Iterator[None]:
    """Hypothesis also draws the literals of whichever local modules happen to be imported."""
    if not hasattr(providers, "_get_local_constants"):
        yield
        return
    with (
        mock.patch.object(providers, "_get_local_constants", vars(providers)["Constants"]),
        mock.patch.object(providers, "CONSTANTS_CACHE", _CONSTANTS),
    ):
        yield


_CONSTANTS: dict[object, object] = {}
