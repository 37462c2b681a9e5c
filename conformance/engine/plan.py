"""Which cells a run has, and which cases each of them runs."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from itertools import chain
from typing import NamedTuple

from zerodim.conformance.executor.protocol import Facts
from zerodim.conformance.options import Options
from zerodim.conformance.profiles import PROFILES
from zerodim.reference.case import Case
from zerodim.reference.numeric.dtypes import DTYPES, EVERY
from zerodim.strategies.feed import FEEDS, Context, feeds_of
from zerodim.strategies.fuzz import fuzzed_cases
from zerodim.strategies.matrix import matrix_cases

_PLAINEST_FIRST = ("fill_", "full", "zero_", "zeros", "tensor", "setitem", "add", "mul", "div")


class CellKey(NamedTuple):
    target: str
    op: str
    dtype: str


@cache
def cell_order() -> dict[tuple[str, str], int]:
    """Every operation and dtype that has cases. A finding is shown by its first cell."""
    ops = dict.fromkeys(
        op
        for op in (*_PLAINEST_FIRST, *sorted(FEEDS, key=lambda op: op == "sequence"))
        if op in FEEDS
    )
    pairs = [(op, dtype.name) for op in ops for dtype in EVERY if feeds_of(op, dtype)]
    return {pair: position for position, pair in enumerate(pairs)}


def cells_of(options: Options, facts: Facts) -> list[CellKey]:
    """This shard's cells on one target."""
    chosen = [
        CellKey(facts.target, op, dtype)
        for op, dtype in cell_order()
        if dtype in facts.dtypes
        and (not options.dtypes or dtype in options.dtypes)
        and (not options.ops or any(fnmatchcase(op, pattern) for pattern in options.ops))
    ]
    return chosen[options.shard - 1 :: options.shard_count]


def context_of(cell: CellKey, facts: Facts, options: Options) -> Context:
    on_device = facts.device_type != "cpu"
    return Context(
        DTYPES[cell.dtype],
        frozenset(DTYPES[name] for name in facts.dtypes if name in DTYPES),
        on_device=on_device,
        has_numpy=facts.has_numpy,
        huge=on_device and PROFILES[options.profile].huge,
    )


def first_pass(cell: CellKey, facts: Facts, options: Options) -> Iterator[Case]:
    # With little time, most of it should go to the rounds that follow.
    profile = PROFILES["smoke" if 0 < options.seconds < 600 else options.profile]
    context = context_of(cell, facts, options)
    return chain(
        matrix_cases(cell.op, context, profile.matrix),
        fuzzed_cases(cell.op, context, profile.fuzzed, options.seed),
    )


def later_round(cell: CellKey, facts: Facts, options: Options, name: str) -> Iterator[Case]:
    context = context_of(cell, facts, options)._replace(huge=False)
    return fuzzed_cases(cell.op, context, PROFILES["nightly"].fuzzed, f"{options.seed} {name}")
