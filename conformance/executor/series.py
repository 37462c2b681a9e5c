"""Deals cases to graphs: one compilation for the calls of a program, and many programs to each."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from zerodim.reference.case import Argument, Case, TensorInput, key_of, references

_PROGRAMS_IN_A_GRAPH = 40


class Series(NamedTuple):
    """The calls that one compiled program gets."""

    case: Case
    calls: list[tuple[Argument, ...]]
    judged: dict[int, int]
    """By turn, the position of the case that the call is."""

    @property
    def changes(self) -> bool:
        """Whether the calls differ in something that a compiler may specialise on."""
        return len(set(map(outline, self.calls))) > 1


def outline(inputs: Sequence[Argument]) -> str:
    """All that a compiler may specialise on."""
    return repr(
        [
            (given._replace(data=b""), len(given.data)) if type(given) is TensorInput else given
            for given in inputs
        ]
    )


def program_of(case: Case) -> Hashable:
    """The same for a case and for those that call its program again."""
    first = case.earlier[0] if case.earlier else case.inputs
    return key_of(case._replace(inputs=first, earlier=()))


def series_of(cases: Sequence[Case]) -> list[Series]:
    by_program: dict[Hashable, list[Series]] = {}
    for position, case in sorted(enumerate(cases), key=lambda pair: len(pair[1].earlier)):
        begun = by_program.setdefault(program_of(case), [])
        series = next((series for series in begun if _goes_on(series, case)), None)
        if series is None:
            begun.append(series := Series(case, [], {}))
        series.calls.extend(case.earlier[len(series.calls) :])
        series.judged[len(series.calls)] = position
        series.calls.append(case.inputs)
    found = (series for begun in by_program.values() for series in begun)
    return sorted(found, key=lambda series: min(series.judged.values()))


def _goes_on(series: Series, case: Case) -> bool:
    """Whether the case has had the calls so far, or they and it differ only in their contents."""
    if repr(case.earlier[: len(series.calls)]) == repr(tuple(series.calls)):
        return True
    first = outline(series.calls[0])
    return not case.earlier[1:] and outline(series.calls[-1]) == first == outline(case.inputs)


def graphs_of(programs: Sequence[Series]) -> list[list[Series]]:
    """Programs that make the same constant stay apart, since an optimiser would share it."""
    graphs: list[tuple[list[Series], set[str]]] = []
    for series in programs:
        made = {repr(step[:3]) for step in series.case.steps if not references(step)}
        for members, constants in graphs:
            if len(members) < _PROGRAMS_IN_A_GRAPH and not constants & made:
                members.append(series)
                constants.update(made)
                break
        else:
            graphs.append(([series], made))
    return [members for members, _ in graphs]
