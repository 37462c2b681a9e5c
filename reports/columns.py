"""A column is one target on one release: the unit that reports set side by side."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from zerodim.reports import digests
from zerodim.reports.results import (
    JUDGED,
    STATUSES,
    WITH_RESULT,
    Cell,
    Environment,
    Finding,
    Outcome,
    Reach,
    Results,
)
from zerodim.reports.text import natural_order

Place = tuple[str, str]
"""An operation and a dtype: a cell, within its column."""


class Column(NamedTuple):
    target: str
    torch: str

    def __str__(self) -> str:
        return f"{self.target} on torch {self.torch}" if self.torch else self.target


def column_of(entry: Cell | Environment | Finding) -> Column:
    return Column(entry.target, entry.torch)


def columns(results: Results) -> list[Column]:
    """Those that ran: cpu first, and releases oldest first."""
    found = {column_of(entry) for entry in results.environments if not entry.not_run}
    found.update(map(column_of, results.cells), map(column_of, results.findings))
    return sorted(
        found,
        key=lambda column: (column.target != "cpu", column.target, natural_order(column.torch)),
    )


def labels(results: Results) -> dict[Column, str]:
    """The shortest names that tell the columns apart."""
    present = columns(results)
    releases = Counter(column.target for column in present)
    return {
        column: column.target if releases[column.target] == 1 else " ".join(column)
        for column in present
    }


def judged(cell: Cell) -> int:
    return sum(cell.counts.get(outcome, 0) for outcome in JUDGED)


def places(finding: Finding) -> set[Place]:
    """The cells that a finding showed in."""
    return {(reach.op, reach.dtype) for reach in finding.reach} or {(finding.op, finding.dtype)}


def operations(finding: Finding) -> list[str]:
    """Those of its cells, and for a new one also those in which a variation of its case failed."""
    varied = finding.condition.get("ops", ()) if finding.status == Outcome.NEW else ()
    return sorted({*(op for op, _ in places(finding)), *varied})


def reach_of(parts: Iterable[Reach]) -> list[Reach]:
    """Their sum in each cell."""
    totals: dict[Place, Reach] = {}
    for part in parts:
        total = totals.setdefault((part.op, part.dtype), Reach(part.op, part.dtype, 0))
        total.count += part.count
        total.failed = digests.joined(total.failed, part.failed, digests.MOST_FAILED)
    return [totals[place] for place in sorted(totals)]


def cause_id(finding: Finding) -> str:
    """The id without its target, which is the same wherever the finding shows."""
    return finding.id.removesuffix(f"@{finding.target}")


def is_supported(cell: Cell) -> bool:
    """A missing kernel still refuses bad arguments rightly, which is no sign of support."""
    return judged(cell) > cell.counts.get(Outcome.UNSUPPORTED, 0)


def unsplit_passes(cell: Cell) -> int:
    """Those of older results, which do not say what a pass rests on."""
    return max(cell.counts.get(Outcome.PASS, 0) - sum(cell.passes.values()), 0)


def has_result(cell: Cell) -> bool:
    """Whether a call returned and passed, as far as the results tell."""
    return any(map(cell.passes.get, WITH_RESULT)) or bool(unsplit_passes(cell))


def has_findings(cell: Cell) -> bool:
    return any(map(cell.counts.get, STATUSES))


def only_refuses(cell: Cell) -> bool:
    return bool(judged(cell)) and not (cell.returned or has_result(cell) or has_findings(cell))


def caveats(results: Results) -> dict[Column, str]:
    return {column_of(where): where.caveat for where in results.environments if where.caveat}
