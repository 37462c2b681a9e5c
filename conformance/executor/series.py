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


def outline(inputs: Sequence[Argument]) -> str:
    """All that a compiler may specialise on."""
    return repr(
        [
            (given._replace(data=b""), len(given.data)) if type(given) is TensorInput else given
            for given in inputs
        ]
    )


def program_of(case: Case) -> Hashable:
    """The same for a case and for those that call its program again, with other contents only."""
    first = case.earlier[0] if case.earlier else case.inputs
    if case.earlier[1:] or outline(first) != outline(case.inputs):
        return key_of(case)
    return key_of(case._replace(inputs=first, earlier=())), None


def series_of(cases: Sequence[Case]) -> list[Series]:
    found: dict[Hashable, Series] = {}
    for position, case in sorted(enumerate(cases), key=lambda pair: len(pair[1].earlier)):
        series = found.setdefault(program_of(case), Series(case, list(case.earlier), {}))
        series.judged[len(series.calls)] = position
        series.calls.append(case.inputs)
    return sorted(found.values(), key=lambda series: min(series.judged.values()))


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
