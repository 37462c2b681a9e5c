"""Which cells a run has, and which cases each of them runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import chain, groupby
from typing import NamedTuple

from zerodim.conformance.engine import sampling
from zerodim.conformance.executor.protocol import Facts
from zerodim.conformance.options import Options
from zerodim.conformance.profiles import PROFILES, Profile
from zerodim.reference.case import Case
from zerodim.reference.numeric.dtypes import DTYPES, EVERY, STANDARD
from zerodim.strategies import tensors
from zerodim.strategies.feed import FEEDS, Context, feeds_of
from zerodim.strategies.fuzz import fuzzed_cases
from zerodim.strategies.grids import Grid, fuzzed_grids, matrix_grids
from zerodim.strategies.matrix import matrix_cases, tried_in_full
from zerodim.strategies.sweeps import swept

_PLAINEST_FIRST = ("fill_", "full", "zero_", "zeros", "tensor", "setitem", "add", "mul", "div")
_CASES_IN_A_BUNDLE = 80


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
    if facts.style == "compiled":
        declared = [cell[1:] for cell in chosen if cell.dtype in (facts.declared_dtypes or DTYPES)]
        sample = sampling.sampled_cells(declared, sampling.RATIONS[options.profile].dtypes)
        chosen = [cell for cell in chosen if cell[1:] in sample]
    own = chosen[options.shard - 1 :: options.shard_count]
    return _broadest_first(own) if facts.style == "eager" and facts.device != "cpu" else own


def _broadest_first(cells: Sequence[CellKey]) -> list[CellKey]:
    """Time on a device is short, so each round meets every operation, and the dtypes met least."""
    waiting = {op: list(group) for op, group in groupby(cells, key=lambda cell: cell.op)}
    met: Counter[str] = Counter()
    ordered = []
    while waiting:
        for op, group in list(waiting.items()):
            cell = min(
                group, key=lambda cell: (met[cell.dtype] > 0, _is_exotic(cell), met[cell.dtype])
            )
            met[cell.dtype] += 1
            ordered.append(cell)
            group.remove(cell)
            if not group:
                del waiting[op]
    return ordered


def _is_exotic(cell: CellKey) -> bool:
    return DTYPES[cell.dtype] not in STANDARD


def bundles_of(
    cells: Sequence[CellKey], facts: Mapping[str, Facts], options: Options
) -> dict[str, list[CellKey]]:
    """By name, the test items: single cells, or several whose cases share compiled graphs."""
    bundles = {}
    for target, group in groupby(cells, key=lambda cell: cell.target):
        own = list(group)
        size = _CASES_IN_A_BUNDLE // sampling.RATIONS[options.profile].cases
        size = size if facts[target].shares_graphs else 1
        for start in range(0, len(own), size):
            bundle = own[start : start + size]
            more = f"-and-{len(bundle) - 1}-more" if bundle[1:] else ""
            bundles["-".join(bundle[0]) + more] = bundle
    return bundles


def context_of(cell: CellKey, facts: Facts, options: Options) -> Context:
    dtype = DTYPES[cell.dtype]
    # An input, a result of its size, and room to spare.
    roomy = facts.memory > 3 * tensors.huge(dtype).storage_length * dtype.size
    return Context(
        dtype,
        frozenset(DTYPES[name] for name in facts.dtypes if name in DTYPES),
        on_device=facts.device_type != "cpu",
        has_numpy=facts.has_numpy,
        huge=roomy and facts.style == "eager" and PROFILES[options.profile].huge,
    )


def first_pass(cell: CellKey, facts: Facts, options: Options) -> Iterator[Case]:
    context = context_of(cell, facts, options)
    if facts.style == "compiled":
        # One pool for every profile, so that a larger one repeats the cases of a smaller.
        pool = matrix_cases(cell.op, context, PROFILES["smoke"].matrix)
        count = sampling.RATIONS[options.profile].cases
        sample = sampling.for_a_compiler(pool, count, options.seed)
        return _affordable(chain(sampling.histories(cell.op, context), sample), cell, facts)
    matrix, fuzzed = _budgets(facts, options)
    cases = chain(
        matrix_cases(cell.op, context, matrix),
        fuzzed_cases(cell.op, context, fuzzed, options.seed),
    )
    return _affordable(cases, cell, facts)


def first_grids(cell: CellKey, facts: Facts, options: Options) -> Iterator[Grid]:
    if _has_grids(facts, options):
        context, profile = context_of(cell, facts, options), _first_profile(options)
        yield from matrix_grids(cell.op, context, profile.rows, profile.matrix)
        yield from fuzzed_grids(cell.op, context, profile.fuzzed_rows, profile.fuzzed, options.seed)


def later_grids(
    cell: CellKey, facts: Facts, options: Options, round_number: int, turn: int
) -> Iterator[Grid]:
    if _has_grids(facts, options):
        context, profile = context_of(cell, facts, options), PROFILES["ci"]
        seed = f"{options.seed} {round_number}"
        yield from fuzzed_grids(cell.op, context, profile.fuzzed_rows, profile.fuzzed, seed, turn)


def _has_grids(facts: Facts, options: Options) -> bool:
    """They read the host's memory directly, and leave nothing to record."""
    return facts.target == "cpu" and not options.record


def _first_profile(options: Options) -> Profile:
    # With little time, most of it should go to the rounds that follow.
    return PROFILES["smoke" if 0 < options.seconds < 600 else options.profile]


def _budgets(facts: Facts, options: Options) -> tuple[int, int]:
    profile = _first_profile(options)
    matrix, fuzzed = profile.matrix, profile.fuzzed
    if facts.style != "eager" or facts.device_type == "lazy":
        matrix, fuzzed = map(
            min, (matrix, fuzzed), sampling.LIGHTER.get(options.profile, (matrix, fuzzed))
        )
    return matrix, fuzzed


def has_sweeps(facts: Facts, options: Options) -> bool:
    """They need what grids need, and keep no deadline."""
    return PROFILES[options.profile].sweeps and _has_grids(facts, options) and not options.seconds


def covered_in_full(cell: CellKey, facts: Facts, options: Options) -> str:
    """The inputs that the cell's first pass tries in full, if it runs to its end."""
    if facts.style == "compiled" or not facts.runs_kernels:
        return ""
    context = context_of(cell, facts, options)
    matrix = tried_in_full(cell.op, context, _budgets(facts, options)[0])
    sweeps = swept(cell.op, context.dtype) if has_sweeps(facts, options) else ""
    return "; ".join(filter(None, (matrix, sweeps)))


def later_round(cell: CellKey, facts: Facts, options: Options, name: str) -> Iterator[Case]:
    context = context_of(cell, facts, options)._replace(huge=False)
    seed = f"{options.seed} {name}"
    if facts.style == "compiled":
        pool = fuzzed_cases(cell.op, context, PROFILES["smoke"].fuzzed, seed)
        cases = sampling.for_a_compiler(pool, PROFILES["smoke"].fuzzed, seed)
    else:
        cases = fuzzed_cases(cell.op, context, PROFILES["nightly"].fuzzed, seed)
    return _affordable(cases, cell, facts)


def _affordable(cases: Iterator[Case], cell: CellKey, facts: Facts) -> Iterator[Case]:
    asserts = facts.device_type == "cuda" and facts.has_values
    return sampling.sparing_the_device(cases, cell.dtype, facts) if asserts else cases
