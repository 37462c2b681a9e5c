"""Runs grids. It only ever clears a call: any other becomes an ordinary case for the judge."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from zerodim.conformance.executor.protocol import Died, Raised
from zerodim.conformance.judge.causes import causes_of
from zerodim.conformance.judge.row_templates import (
    Forecast,
    RowTemplate,
    forecast,
    plain_value,
    template_of,
)
from zerodim.conformance.runner.runner import Runner
from zerodim.reference.case import Argument, Case
from zerodim.reference.numeric.dtypes import DType
from zerodim.reports.results import FATAL, Basis, Outcome
from zerodim.strategies.grids import Grid, Row

RowOutcome = bytes | tuple[Raised, bytes] | None
"""As `executor/rows.py` gives it."""

_FEWEST_ALIKE = 2
"""A row on its own would need the plain reference for every call."""


class GridScreen:
    """For one cell."""

    def __init__(self, runner: Runner, dtype: DType) -> None:
        self._runner = runner
        self._dtype = dtype
        self._edition = runner.judge.edition
        self._was_fatal = False
        self.passes: Counter[Basis] = Counter()
        self.death: tuple[Case, Died] | None = None
        """With one of the grid's calls. All of them become suspects."""
        self._cleared: list[tuple[Row, list[int]]] = []
        """Of the latest grid, each row with the places of the values that it cleared."""

    def suspects(self, grid: Grid) -> Iterator[Case]:
        self._cleared = []
        suspects = list(self._screened(grid))
        if not grid.whole:
            return iter(suspects)
        passed = {row.case: set(places) for row, places in self._cleared}
        return (
            row.spelled(value)
            for row in grid.candidates
            for at, value in enumerate(grid.values)
            if at not in passed.get(row.case, ())
        )

    def _screened(self, grid: Grid) -> Iterator[Case]:
        if self._was_fatal:
            return
        found = (template_of(row, self._dtype, self._edition) for row in grid.candidates)
        templates = list(islice(filter(None, found), grid.wanted))
        alike: dict[Hashable, list[RowTemplate]] = {}
        for template in templates:
            alike.setdefault(template.conversion, []).append(template)
        groups = []
        for group in (group for group in alike.values() if len(group) >= _FEWEST_ALIKE):
            # The judge vouches for all that a result has beside its elements, once for each row.
            probes = [template.row.spelled(plain_value(self._dtype)) for template in group]
            vouched = []
            for template, probe, verdict in zip(
                group, probes, self._runner.verdicts(probes), strict=True
            ):
                if verdict.outcome == Outcome.PASS:
                    vouched.append(template)
                elif verdict.failures:
                    yield probe
                    if verdict.failures[-1].mismatch.kind in FATAL:
                        self._was_fatal = True
                        return
            groups.append(vouched)
        yield from self._run(grid.values, [group for group in groups if group])

    def _run(self, values: Sequence[Argument], groups: list[list[RowTemplate]]) -> Iterator[Case]:
        work = []
        for group in groups:
            forecasts = [forecast(group[0], value, self._edition) for value in values]
            places = [at for at, expected in enumerate(forecasts) if expected is not None]
            handed_on: set[Hashable] = set()
            for template in group:
                own = [at for at in places if at not in template.row.met]
                work.append((template, own, forecasts, handed_on))
        plain = plain_value(self._dtype)
        rows = [(template.row.holding(plain), template.row.hole, own) for template, own, *_ in work]
        reply = self._runner.executor.ask_once("rows", values, rows) if rows else []
        if isinstance(reply, Died):
            self.death = work[0][0].row.spelled(plain), reply
            self._was_fatal = True
        if reply is None or isinstance(reply, Died):
            reply = [[None] * len(own) for _, own, *_ in work]
        for (template, own, forecasts, handed_on), outcomes in zip(work, reply, strict=True):
            uncleared = _uncleared(template, own, forecasts, outcomes)
            cleared = [at for at in own if at not in uncleared]
            self._cleared.append((template.row, cleared))
            values_seen = sum(isinstance(forecasts[at], bytes) for at in cleared)
            self.passes[Basis.VALUE] += values_seen
            self.passes[Basis.REFUSAL] += len(cleared) - values_seen
            for at, outcome in uncleared.items():
                # A known defect of a conversion shows in every row, and the judge is slow.
                symptom = _symptom(template, outcome)
                if symptom is None or (at, symptom) not in handed_on:
                    handed_on.add((at, symptom))
                    yield template.row.spelled(values[at])

    def cleared_cases(self, latest: Grid) -> Iterator[Case]:
        return (row.spelled(latest.values[at]) for row, places in self._cleared for at in places)


def _uncleared(
    template: RowTemplate, places: list[int], forecasts: list[Forecast], outcomes: list[RowOutcome]
) -> dict[int, RowOutcome]:
    found = {}
    for at, outcome in zip(places, outcomes, strict=True):
        expected = forecasts[at]
        if isinstance(expected, bytes):
            right = outcome == expected.join(template.pieces)
        else:
            error = _clean_error(template, outcome)
            right = error is not None and not causes_of(error).isdisjoint(expected or ())
        if not right:
            found[at] = outcome
    return found


def _clean_error(template: RowTemplate, outcome: RowOutcome) -> Raised | None:
    """What the call raised, if it left its inputs as they were."""
    return outcome[0] if type(outcome) is tuple and outcome[1] == template.untouched else None


def _symptom(template: RowTemplate, outcome: RowOutcome) -> Hashable:
    """The error or the element, if that is all that is amiss. One element has paths of its own."""
    image = outcome if isinstance(outcome, bytes) else None
    shown = template.element_in(image) if image else _clean_error(template, outcome)
    return (shown, len(template.pieces) == 2) if shown else None
