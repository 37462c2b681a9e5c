"""What broke, what was fixed and what changed between two runs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from zerodim.reference.errors import BadInput
from zerodim.reports.causes import share_a_cause
from zerodim.reports.clusters import id_prefix_of, title_of
from zerodim.reports.columns import (
    Column,
    Place,
    cause_id,
    caveats,
    column_of,
    columns,
    has_result,
    is_supported,
    judged,
    only_refuses,
    places,
)
from zerodim.reports.results import KINDS, Finding, Outcome, Results
from zerodim.reports.text import listed, one_line

HEADINGS = {
    "broke": "Broke",
    "fixed": "Fixed",
    "changed": "Changed",
    "first-seen": "First seen, in cells that the old run did not judge",
    "not-checked": "Not checked, since the new run did not finish all their cells",
}


@dataclass
class DiffEntry:
    category: str
    """A key of `HEADINGS`."""
    subject: str
    title: str
    detail: str


@dataclass
class Difference:
    compared: list[str] = field(default_factory=list)
    changes: list[DiffEntry] = field(default_factory=list)
    unchanged: int = 0
    caveats: list[str] = field(default_factory=list)
    is_incomplete: bool = False

    def of(self, category: str) -> list[DiffEntry]:
        return [change for change in self.changes if change.category == category]

    @property
    def exit_status(self) -> int:
        return 3 if self.is_incomplete else int(bool(self.of("broke")))


@dataclass
class _Cause:
    """A finding in one column. A baseline can split a cause in two, and here it is whole again."""

    example: Finding
    statuses: set[str] = field(default_factory=set)
    places: set[Place] = field(default_factory=set)

    def change(self, category: str, detail: str) -> DiffEntry:
        title = f"{self.example.kind}: {title_of(self.example)}"
        return DiffEntry(category, self.example.id, title, detail)


class _Side:
    """One column of one run."""

    def __init__(self, results: Results, column: Column) -> None:
        cells = {(cell.op, cell.dtype): cell for cell in results.cells if column_of(cell) == column}
        self.cases = {place: judged(cell) for place, cell in cells.items()}
        self.judged = {place for place, cases in self.cases.items() if cases}
        self.finished = {
            place for place in self.judged if not cells[place].counts.get(Outcome.NOT_RUN)
        }
        self.unsupported = {
            place
            for place, cell in cells.items()
            if cell.counts.get(Outcome.UNSUPPORTED) and place not in self.judged
        }
        self.supported = {
            place
            for place, cell in cells.items()
            if is_supported(cell) and (has_result(cell) or cell.returned)
        }
        self.refusing = {place for place, cell in cells.items() if only_refuses(cell)}
        self.returning = {place for place, cell in cells.items() if cell.returned}
        self.dtypes = {dtype for _, dtype in cells}
        self.causes: dict[str, _Cause] = {}
        for finding in sorted(results.findings, key=lambda finding: KINDS.index(finding.kind)):
            if column_of(finding) == column:
                cause = self.causes.setdefault(cause_id(finding), _Cause(finding))
                cause.statuses.add(finding.status)
                cause.places |= places(finding)

    def take_names_from(self, other: "_Side") -> None:
        """Other cases can give one cause a slightly different condition, and so another id."""
        for name in [name for name in self.causes if name not in other.causes]:
            own = self.causes[name].example
            for former, cause in other.causes.items():
                # Results without conditions have only the start of today's ids.
                unconditioned = not (own.condition and cause.example.condition)
                same_stem = former == id_prefix_of(own) or name == id_prefix_of(cause.example)
                if share_a_cause(own, cause.example) or (unconditioned and same_stem):
                    renamed = self.causes.pop(name)
                    kept = self.causes.setdefault(former, renamed)
                    kept.statuses |= renamed.statuses
                    kept.places |= renamed.places
                    break


def compare(old: Results, new: Results) -> Difference:
    pairs = _pairs(columns(old), columns(new))
    if not pairs:
        raise BadInput(
            "the runs have no target in common: the old one has "
            f"{one_line(listed(list(map(str, columns(old))))) or 'none'}, and the new one "
            f"{one_line(listed(list(map(str, columns(new))))) or 'none'}"
        )
    same_cases = (old.run.profile, old.run.seed) == (new.run.profile, new.run.seed)
    difference = Difference(caveats=list(_caveats(old, new, pairs, same_cases)))
    difference.is_incomplete = bool(old.run.incomplete or new.run.incomplete)
    for old_column, new_column in pairs:
        difference.compared.append(f"{old_column} -> {new_column}")
        before, after = _Side(old, old_column), _Side(new, new_column)
        after.take_names_from(before)
        if same_cases and old.run.dtypes == new.run.dtypes and before.dtypes != after.dtypes:
            difference.caveats.append(
                f"{old_column} and {new_column} have different dtypes, and so drew different "
                "cases: a known defect may reach other cells by chance."
            )
        if new.run.incomplete or new.run.profile != old.run.profile:
            # A cell that was cut short, or given fewer cases, may just have missed the defect.
            after.finished -= {
                place for place, cases in before.cases.items() if after.cases.get(place, 0) < cases
            }
        for name in {**after.causes, **before.causes}:
            if name not in before.causes:
                difference.changes.append(_appeared(after.causes[name], before))
            elif name not in after.causes:
                difference.changes.append(_vanished(before.causes[name], before, after))
            elif change := _persisted(name, before, after, same_cases):
                difference.changes.append(change)
            else:
                difference.unchanged += 1
        difference.changes += _in_support(str(new_column), before, after, same_cases)
    return difference


def _in_support(column: str, before: _Side, after: _Side, same_cases: bool) -> Iterator[DiffEntry]:
    if lost := before.supported & after.unsupported:
        yield DiffEntry("broke", column, "no longer supported", _cells(lost))
    # With other cases, a cell may have got none that returns.
    if same_cases and (silenced := before.supported & before.returning & after.refusing):
        yield DiffEntry("broke", column, "no call returns any more", _cells(silenced))
    if gained := before.unsupported & after.supported:
        yield DiffEntry("changed", column, "now supported", _cells(gained))


def _pairs(old: list[Column], new: list[Column]) -> list[tuple[Column, Column]]:
    """Like with like; failing that a target's newest releases; or the only column of each."""
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    newest = {column.target: column for column in old}
    return [
        (column if column in old else newest[column.target], column)
        for column in new
        if column.target in newest
    ]


def _caveats(
    old: Results, new: Results, pairs: list[tuple[Column, Column]], same_cases: bool
) -> Iterator[str]:
    for side, (name, results) in enumerate((("old", old), ("new", new))):
        if results.run.incomplete:
            yield f"The {name} run is incomplete: {'; '.join(results.run.incomplete)}"
        for column, caveat in caveats(results).items():
            yield f"In the {name} run, {column}: {caveat}."
        paired = {pair[side] for pair in pairs}
        for column in columns(results):
            if column not in paired:
                yield f"Not compared: {column} is only in the {name} run."
    if not same_cases:
        yield (
            f"The runs drew different cases (profile {old.run.profile}, seed {old.run.seed}, "
            f"then profile {new.run.profile}, seed {new.run.seed}), "
            "so a rare finding may come or go by chance."
        )


def _appeared(cause: _Cause, before: _Side) -> DiffEntry:
    category = "broke" if cause.places & before.judged else "first-seen"
    return cause.change(category, f"{_statuses(cause)}, in {_cells(cause.places)}")


def _vanished(cause: _Cause, before: _Side, after: _Side) -> DiffEntry:
    if unchecked := cause.places - after.finished:
        return cause.change("not-checked", _cells(unchecked))
    successors = [
        other.example.id
        for name, other in after.causes.items()
        if name not in before.causes and cause.places <= other.places
    ]
    if successors:
        return cause.change("changed", f"gone, but its cells now fail as {listed(successors)}")
    return cause.change("fixed", f"was {_statuses(cause)}, in {_cells(cause.places)}")


def _persisted(name: str, before: _Side, after: _Side, same_cases: bool) -> DiffEntry | None:
    old, new = before.causes[name], after.causes[name]
    details = []
    if spread := (new.places - old.places) & before.finished:
        details.append(f"now also in {_cells(spread)}")
    if left := (old.places - new.places) & after.finished:
        details.append(f"no longer in {_cells(left)}")
    if old.statuses != new.statuses:
        details.append(f"was {_statuses(old)}, now {_statuses(new)}")
    if old.example.kind != new.example.kind:
        details.append(f"was {old.example.kind}")
    # Other cases reach other cells by chance, which is no sign that anything broke.
    by_chance = not same_cases or (
        new.statuses == {Outcome.KNOWN} and before.dtypes != after.dtypes
    )
    category = "broke" if spread and not by_chance else "changed"
    return new.change(category, "; ".join(details)) if details else None


def _statuses(cause: _Cause) -> str:
    return " and ".join(sorted(cause.statuses))


def _cells(cells: set[Place]) -> str:
    dtypes = defaultdict(list)
    for op, dtype in sorted(cells):
        dtypes[op].append(dtype)
    return listed([f"{op}[{listed(names, 2)}]" for op, names in dtypes.items()], 3)


def describe(difference: Difference) -> str:
    blocks = [[one_line(line, 600) for line in difference.compared + difference.caveats]]
    totals = []
    for category, heading in HEADINGS.items():
        changes = difference.of(category)
        if changes or category in ("broke", "fixed", "changed"):
            totals.append(f"{len(changes):,} {category.replace('-', ' ')}")
        if changes:
            blocks.append([f"{heading} ({len(changes):,}):"])
        for change in changes:
            blocks[-1] += [
                f"  - {one_line(change.title)} ({one_line(change.subject)})",
                f"    {one_line(change.detail, 600)}",
            ]
    blocks.append([", ".join([*totals, f"{difference.unchanged:,} unchanged"])])
    return "\n\n".join("\n".join(block) for block in blocks)
