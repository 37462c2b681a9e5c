"""Why a run that has ended still judged too little to pass."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from zerodim.reports.columns import column_of, is_supported, judged
from zerodim.reports.results import Cell, Environment, Results

UNDEALT = "there was no case to run on"
"""Fails a shard by itself, but not the run that it is a part of."""


def gaps(results: Results) -> list[str]:
    found = []
    for environment in (each for each in results.environments if not each.not_run):
        target, cells = environment.target, _cells(results, environment)
        if not any(map(judged, cells)):
            found.append(f"no case was judged on {target}" if cells else f"{UNDEALT} {target}")
        elif 2 * (starved := sum(cell.starved for cell in cells)) > len(cells):
            found.append(
                f"--time left {starved:,} of the {len(cells):,} cells of {target} only their "
                "first few cases; give it more time, or choose fewer cells"
            )
    # A shard has too few of an operation's cells to tell.
    return found or list(idle_declarations(results) if results.run.shard_count == 1 else ())


def idle_declarations(results: Results) -> Iterator[str]:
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
            name: [each for each in cells if fnmatchcase(each.op, name)] for name in ops or ()
        }
        for name, own in groups.items():
            if own and not any(map(is_supported, own)):
                yield f"{environment.target} declares {name}, which went unjudged: {own[0].reason}"


def _cells(results: Results, environment: Environment) -> list[Cell]:
    column = column_of(environment)
    return [cell for cell in results.cells if cell.counts and column_of(cell) == column]
