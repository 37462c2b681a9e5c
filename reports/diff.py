"""What broke, what was fixed and what changed between two runs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from zerodim.reference.errors import BadInput
from zerodim.reports.causes import share_a_cause
from zerodim.reports.clusters import id_prefix_of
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
)
from zerodim.reports.digests import unpacked
from zerodim.reports.results import KINDS, Finding, Outcome, Reach, Results, Run
from zerodim.reports.text import listed, one_line
from zerodim.reports.titles import title_of

HEADINGS = {
    "broke": "Broke",
    "fixed": "Fixed",
    "changed": "Changed",
    "first-seen": "First seen, with no case that is known to have passed before",
    "not-checked": "Not seen again, and not shown to be fixed",
}
_BY_CHANCE = "The runs drew different cases in part, so a rare finding may come or go by chance."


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
    counts: Counter[Place] = field(default_factory=Counter)
    failed: set[tuple[Place, int]] = field(default_factory=set)
    """Some of its cases, each as its cell and its digest."""

    @property
    def places(self) -> set[Place]:
        return set(self.counts)

    def add(self, finding: Finding) -> None:
        self.statuses.add(finding.status)
        for reach in finding.reach or [Reach(finding.op, finding.dtype, finding.count)]:
            place = reach.op, reach.dtype
            self.counts[place] += reach.count
            self.failed.update((place, digest) for digest in unpacked(reach.failed))

    def change(self, category: str, detail: str) -> DiffEntry:
        title = f"{self.example.kind}: {title_of(self.example)}"
        return DiffEntry(category, self.example.id, title, detail)


class _Side:
    """One column of one run."""

    def __init__(self, results: Results, column: Column) -> None:
        cells = {(cell.op, cell.dtype): cell for cell in results.cells if column_of(cell) == column}
        self._cells = cells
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
        self.passed = {place: cell.passed for place, cell in cells.items()}
        self.causes: dict[str, _Cause] = {}
        for finding in sorted(results.findings, key=lambda finding: KINDS.index(finding.kind)):
            if column_of(finding) == column:
                self.causes.setdefault(cause_id(finding), _Cause(finding)).add(finding)

    @cached_property
    def failing(self) -> dict[Place, Counter[str]]:
        """For each cell, the cases that did not pass, by cause."""
        counts: dict[Place, Counter[str]] = defaultdict(Counter)
        for place, cell in self._cells.items():
            counts[place][Outcome.UNSUPPORTED] = cell.counts.get(Outcome.UNSUPPORTED, 0)
        for name, cause in self.causes.items():
            for place, count in cause.counts.items():
                counts[place][name] = count
        return counts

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
                    kept = self.causes.setdefault(former, _Cause(own))
                    kept.statuses |= renamed.statuses
                    kept.counts.update(renamed.counts)
                    kept.failed |= renamed.failed
                    break


def compare(old: Results, new: Results) -> Difference:
    pairs = _pairs(columns(old), columns(new))
    if not pairs:
        raise BadInput(
            "the runs have no target in common: the old one has "
            f"{one_line(listed(list(map(str, columns(old))))) or 'none'}, and the new one "
            f"{one_line(listed(list(map(str, columns(new))))) or 'none'}"
        )
    same_draws = _draws(old.run) == _draws(new.run) and not (
        old.run.time_limit or new.run.time_limit
    )
    difference = Difference(caveats=list(_caveats(old, new, pairs)))
    difference.is_incomplete = bool(old.run.incomplete or new.run.incomplete)
    for old_column, new_column in pairs:
        difference.compared.append(f"{old_column} -> {new_column}")
        before, after = _Side(old, old_column), _Side(new, new_column)
        after.take_names_from(before)
        # Another release has other dtypes and overloads, and another target another budget.
        same_cases = same_draws and _source_of_cases(old_column) == _source_of_cases(new_column)
        if not same_cases and _BY_CHANCE not in difference.caveats:
            difference.caveats.append(_BY_CHANCE)
        if new.run.incomplete or new.run.profile != old.run.profile:
            # A cell that was cut short, or given fewer cases, may just have missed the defect.
            after.finished -= {
                place for place, cases in before.cases.items() if after.cases.get(place, 0) < cases
            }
        for name in {**after.causes, **before.causes}:
            if name not in before.causes:
                difference.changes.append(_appeared(name, before, after, same_cases))
            elif name not in after.causes:
                difference.changes.append(_vanished(name, before, after, same_cases))
            elif change := _persisted(name, before, after, same_cases):
                difference.changes.append(change)
            else:
                difference.unchanged += 1
        difference.changes += _in_support(str(new_column), before, after, same_draws)
    return difference


def _draws(run: Run) -> tuple[object, ...]:
    return run.profile, run.seed, run.version, run.hypothesis


def _source_of_cases(column: Column) -> tuple[str, list[str]]:
    return column.target, column.torch.split(".")[:2]


def _passing_elsewhere(name: str, own: _Side, other: _Side, same_cases: bool) -> set[Place]:
    """The cells in which a case of this cause is known to pass on the other side."""
    cause = own.causes[name]
    passed = {place: unpacked(other.passed.get(place, "")) for place in cause.places}
    found = {place for place, digest in cause.failed if digest in passed[place]}
    if same_cases:
        # Not every case has a digest. But what no other cause took over can only have passed.
        for place in cause.places & other.finished:
            taken_over = other.failing[place] - own.failing[place]
            if cause.counts[place] > taken_over.total():
                found.add(place)
    return found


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


def _caveats(old: Results, new: Results, pairs: list[tuple[Column, Column]]) -> Iterator[str]:
    for side, (name, results) in enumerate((("old", old), ("new", new))):
        if results.run.incomplete:
            yield f"The {name} run is incomplete: {'; '.join(results.run.incomplete)}"
        for column, caveat in caveats(results).items():
            yield f"In the {name} run, {column}: {caveat}."
        if any(map(judged, results.cells)) and not any(cell.passed for cell in results.cells):
            yield f"The {name} run does not say which cases passed. Run it again to compare them."
        paired = {pair[side] for pair in pairs}
        for column in columns(results):
            if column not in paired:
                yield f"Not compared: {column} is only in the {name} run."


def _appeared(name: str, before: _Side, after: _Side, same_cases: bool) -> DiffEntry:
    cause = after.causes[name]
    detail = f"{_statuses(cause)}, in {_cells(cause.places)}"
    if _passing_elsewhere(name, after, before, same_cases):
        return cause.change("broke", detail)
    if former := _failing_as(cause, before):
        return cause.change("changed", f"{detail}; its cases failed before as {listed(former)}")
    return cause.change("first-seen", detail + _releases(cause))


def _vanished(name: str, before: _Side, after: _Side, same_cases: bool) -> DiffEntry:
    cause = before.causes[name]
    if unchecked := cause.places - after.finished:
        return cause.change("not-checked", f"the new run did not finish {_cells(unchecked)}")
    detail = f"was {_statuses(cause)}, in {_cells(cause.places)}"
    if _passing_elsewhere(name, before, after, same_cases):
        return cause.change("fixed", detail)
    if successors := _failing_as(cause, after):
        return cause.change("changed", f"gone, but its cases now fail as {listed(successors)}")
    return cause.change("not-checked", detail + _releases(cause))


def _failing_as(cause: _Cause, side: _Side) -> list[str]:
    return [other.example.id for other in side.causes.values() if cause.failed & other.failed]


def _releases(cause: _Cause) -> str:
    return f"; releases: {cause.example.releases}" if cause.example.releases else ""


def _persisted(name: str, before: _Side, after: _Side, same_cases: bool) -> DiffEntry | None:
    """Other cases reach other cells by chance, which is no change."""
    old, new = before.causes[name], after.causes[name]
    details = []
    if spread := _passing_elsewhere(name, after, before, same_cases) - old.places:
        details.append(f"now also in {_cells(spread)}")
    if left := (_passing_elsewhere(name, before, after, same_cases) - new.places) & after.finished:
        details.append(f"no longer in {_cells(left)}")
    if old.statuses != new.statuses:
        details.append(f"was {_statuses(old)}, now {_statuses(new)}")
    if old.example.kind != new.example.kind and same_cases:
        details.append(f"was {old.example.kind}")
    return new.change("broke" if spread else "changed", "; ".join(details)) if details else None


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
