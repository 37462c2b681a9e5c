"""Why a run that has ended still judged too little to pass."""

from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase

from zerodim.reports.columns import (
    Column,
    column_of,
    has_findings,
    has_result,
    is_supported,
    judged,
)
from zerodim.reports.results import Basis, Cell, Environment, Results

UNDEALT = "there was no case to run on"
"""Fails a shard by itself, but not the run that it is a part of."""


def _asked_for(results: Results) -> list[Environment]:
    return [where for where in results.environments if not where.is_added]


def gaps(results: Results) -> list[str]:
    found = []
    for environment in (where for where in _asked_for(results) if not where.not_run):
        target, cells = environment.target, _cells(results, environment)
        if not any(map(judged, cells)):
            found.append(f"no case was judged on {target}" if cells else f"{UNDEALT} {target}")
        elif 2 * (starved := sum(cell.starved for cell in cells)) > len(cells):
            found.append(
                f"--time left {starved:,} of the {len(cells):,} pairs of an operation and a dtype "
                f"on {target} only their first few cases; give it more time, or choose fewer"
            )
    # A shard has too few of an operation's cells to tell.
    return found or (gaps_of_whole_run(results) if results.run.shard_count == 1 else [])


def gaps_of_whole_run(results: Results) -> list[str]:
    found = [*_idle_declarations(results), *_idle_user_operators(results)]
    return found or list(_without_an_answer(results))


def _idle_user_operators(results: Results) -> Iterator[str]:
    """No table says which dtypes such an operator takes, but it must take one."""
    by_op: dict[tuple[Column, str], list[Cell]] = defaultdict(list)
    added = {column_of(where) for where in results.environments if where.is_added}
    for cell in results.cells:
        if "::" in cell.op and not cell.op.startswith("aten::") and column_of(cell) not in added:
            by_op[column_of(cell), cell.op].append(cell)
    for (column, op), cells in by_op.items():
        if not any(has_result(cell) or has_findings(cell) for cell in cells):
            yield f"no result of {op} was judged on {column.target}{_why(cells)}"


def _without_an_answer(results: Results) -> Iterator[str]:
    for environment in _asked_for(results):
        cells = _cells(results, environment)
        if any(map(judged, cells)) and not any(
            has_result(cell) or has_findings(cell) or Basis.REFUSAL in cell.passes for cell in cells
        ):
            yield f"no result was judged on {environment.target}{_why(cells)}"


def _why(cells: list[Cell]) -> str:
    if any(cell.returned for cell in cells):
        return ": nothing says what its calls must give"
    # The error of another dtype may say no more than that it is the wrong one.
    cell = min(cells, key=lambda cell: cell.dtype != "float32")
    return f", since no call returned: {cell.error or cell.reason}"


def _idle_declarations(results: Results) -> Iterator[str]:
    for environment in results.environments:
        dtypes, ops = environment.declared_dtypes, environment.declared_ops
        cells = [
            cell
            for cell in results.cells
            if column_of(cell) == column_of(environment)
            and (dtypes is None or cell.dtype in dtypes)
            and (ops is None or any(fnmatchcase(cell.op, pattern) for pattern in ops))
        ]
        groups = {name: [cell for cell in cells if cell.dtype == name] for name in dtypes or ()}
        groups |= {
            name: [cell for cell in cells if fnmatchcase(cell.op, name)] for name in ops or ()
        }
        for name, own in groups.items():
            if own and not any(map(is_supported, own)):
                yield f"{environment.target} declares {name}, which went unjudged: {own[0].reason}"


def _cells(results: Results, environment: Environment) -> list[Cell]:
    column = column_of(environment)
    return [cell for cell in results.cells if cell.counts and column_of(cell) == column]
