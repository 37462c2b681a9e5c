"""Looks for latitudes and twins with which the reference gives what was observed."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from zerodim.conformance.executor.protocol import Shows, Snapshot
from zerodim.conformance.judge.comparison import Seen, compare
from zerodim.conformance.judge.draws import misdrawn
from zerodim.conformance.judge.machines import Derailed, SearchMachine
from zerodim.conformance.judge.mismatch import Mismatch
from zerodim.conformance.known.registry import DEVIATIONS, Twin
from zerodim.reference import interpreter
from zerodim.reference.case import Case, Step, outputs_of
from zerodim.reference.machine import Machine
from zerodim.reference.programs.liberties import as_program
from zerodim.reference.rules import Rule

Twins = Mapping[Rule, Sequence[Twin]]

_MOST_EVALUATIONS = 256


@dataclass(slots=True)
class Segment:
    """The steps between two snapshots: one if the target is eager, and else the whole case."""

    case: Case
    steps: Sequence[Step]
    before: Machine
    """The reference before these steps. Evaluate them on a fork of it."""
    snapshot: Snapshot
    """What the target showed after them."""
    seen: Seen
    shows: Shows

    def evaluate(self, machine: Machine) -> None:
        if Shows.STEPS in self.shows:
            interpreter.evaluate(machine, self.steps)
            return
        returned = outputs_of(self.case)
        machine.hidden = set(range(len(self.case.inputs), returned[-1])).difference(returned)
        as_program(machine, interpreter.receive_inputs(machine, self.case)[: len(self.steps)])

    def compare(self, machine: Machine) -> Mismatch | None:
        inputs = len(self.case.inputs)
        mismatch = compare(machine, self.snapshot, self.seen, inputs, self.shows)
        return mismatch or misdrawn(machine, self.snapshot, self.seen, inputs)


class Miss(NamedTuple):
    """An evaluation that does not give what was observed either."""

    mismatch: Mismatch
    machine: SearchMachine


def search(segment: Segment, twins: Twins) -> tuple[SearchMachine | None, list[Miss]]:
    """The first evaluation that matches, if any does, and those that were tried before it."""
    misses: list[Miss] = []
    for machine in _evaluations(segment, twins):
        if not machine.chosen:
            continue
        mismatch = segment.compare(machine)
        if mismatch is None:
            return machine, misses
        misses.append(Miss(mismatch, machine))
    return None, misses


def matches(segment: Segment) -> list[SearchMachine]:
    """Every evaluation that gives what was observed by latitudes alone."""
    return [machine for machine in _evaluations(segment, {}) if segment.compare(machine) is None]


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
        yield machine
        for offer in machine.offered:
            wider = tuple(sorted({*chosen, offer}))
            if wider not in queued:
                queued.add(wider)
                deviations = sum(name in DEVIATIONS for name in wider)
                heapq.heappush(queue, (deviations, len(wider), wider))
