"""Looks for latitudes and twins with which the reference gives what was observed."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from zerodim.conformance.judge.machines import Derailed, SearchMachine
from zerodim.conformance.judge.mismatch import Mismatch
from zerodim.conformance.judge.segment import Segment
from zerodim.conformance.known.registry import DEVIATIONS, Twin
from zerodim.reference.rules import Rule

Twins = Mapping[Rule, Sequence[Twin]]

_MOST_EVALUATIONS = 256


class Miss(NamedTuple):
    """An evaluation that does not give what was observed either."""

    mismatch: Mismatch
    machine: SearchMachine


def search(segment: Segment, twins: Twins) -> tuple[SearchMachine | None, list[Miss]]:
    """The first evaluation that matches, if any does, and those that were tried before it."""
    misses: list[Miss] = []
    for machine in _evaluations(segment, twins):
        mismatch = segment.compare(machine)
        if mismatch is None:
            return machine, misses
        misses.append(Miss(mismatch, machine))
    return None, misses


def _evaluations(segment: Segment, twins: Twins) -> Iterator[SearchMachine]:
    """Those with the fewest deviations first. Each finds out what else could be chosen."""
    queue: list[tuple[int, int, tuple[str, ...]]] = [(0, 0, ())]
    queued: set[tuple[str, ...]] = {()}
    for _ in range(_MOST_EVALUATIONS):
        if not queue:
            return
        _, _, chosen = heapq.heappop(queue)
        machine = segment.before.fork(SearchMachine)
        machine.twins, machine.chosen = twins, chosen
        machine.has_later_steps = len(segment.steps) > 1
        try:
            segment.evaluate(machine)
        except Derailed:
            continue
        if chosen:
            yield machine
        for offer in machine.offered:
            wider = tuple(sorted({*chosen, offer}))
            if wider not in queued:
                queued.add(wider)
                deviations = sum(name in DEVIATIONS for name in wider)
                heapq.heappush(queue, (deviations, len(wider), wider))
