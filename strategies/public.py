"""Hypothesis strategies for users' own tests."""

from typing import TypeGuard

from hypothesis import strategies as st

from zerodim.reference.case import Case
from zerodim.reference.errors import BadInput, unknown_name
from zerodim.reference.numeric.dtypes import (
    BCOMPLEX32,
    DTYPES,
    E5M3FNU,
    STANDARD,
    Number,
    dtype_named,
)
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.strategies import draws
from zerodim.strategies.feed import Context, Feed
from zerodim.strategies.feeding import all_feeds, feeds_of
from zerodim.strategies.fuzz import points_of
from zerodim.strategies.tensors import Layout

_IN_EVERY_RELEASE = frozenset(DTYPES.values()) - {BCOMPLEX32, E5M3FNU}


def dtypes() -> st.SearchStrategy[str]:
    """The names of the twelve standard dtypes."""
    return st.sampled_from([dtype.name for dtype in STANDARD])


def numbers(dtype: object) -> st.SearchStrategy[Number]:
    """Python numbers that try a conversion to `dtype`: its limits, its midpoints and beyond."""
    return draws.numbers(dtype_named(str(dtype)))


def layouts(dtype: object = "float32") -> st.SearchStrategy[Layout]:
    """Views, as `shape`, `strides`, `offset`, `storage_length`, `conj` and `neg`."""
    return draws.layouts(dtype_named(str(dtype)))


def cases(op: str, dtype: object = None) -> st.SearchStrategy[Case]:
    """Whole cases of one operation, in one dtype or in any standard one."""
    if op not in all_feeds(SNAPSHOT):
        raise unknown_name("operation", op, all_feeds(SNAPSHOT))
    chosen = STANDARD if dtype is None else [dtype_named(str(dtype))]
    options = [
        _cases_of(feed, Context(own, _IN_EVERY_RELEASE | {own}))
        for own in chosen
        for feed in sorted(feeds_of(op, own), key=lambda feed: -feed.weight)
    ]
    if not options:
        raise BadInput(f"{op} has no cases in {dtype}")
    # Hypothesis shrinks towards fewer draws, so a plain one_of would end in some special feed.
    return st.tuples(options[0], st.one_of(st.none(), *options)).map(
        lambda pair: pair[1] or pair[0]
    )


def _cases_of(feed: Feed, context: Context) -> st.SearchStrategy[Case]:
    built = points_of(feed, context).map(lambda point: feed.case(context, point))
    return built.filter(_is_case)


def _is_case(case: Case | None) -> TypeGuard[Case]:
    return case is not None
