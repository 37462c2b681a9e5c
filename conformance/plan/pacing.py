"""Spends `--time` so that the first pass reaches every cell, however little of it there is."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from zerodim.conformance.plan.planner import CellKey
from zerodim.reference.case import Case

BATCH = 256
_FEWEST_CASES = 8
_OVERHEAD = 1.5
"""What a cell with the fewest cases costs in all, as a multiple of running them."""
_OUTLIER_SECONDS = 0.1


def batches(cases: Iterable[Case], deadline: float = float("inf")) -> Iterator[list[Case]]:
    remaining = iter(cases)
    while time.monotonic() < deadline and (batch := list(islice(remaining, BATCH))):
        yield batch


class Pace:
    def __init__(self, cells: Sequence[CellKey], deadline: float, workers: int) -> None:
        self._deadline = deadline
        self._later = {cell: later / workers for later, cell in enumerate(reversed(cells))}
        self._fed: set[CellKey] = set()
        # A guess to start from, since the first cells are slowed by cold caches.
        self._timed, self._seconds = 50, 50 * 0.005

    def batches(self, cell: CellKey, cases: Iterator[Case], stored: int) -> Iterator[list[Case]]:
        """The stored cases and a few more, and then others while the later cells have time left."""
        started = time.monotonic()
        yield list(islice(cases, stored + _FEWEST_CASES))
        self._timed += 1
        self._seconds += min(time.monotonic() - started, _OUTLIER_SECONDS)
        for batch in batches(cases, self.deadline_of(cell)):
            self._fed.add(cell)
            yield batch

    def is_starved(self, cell: CellKey) -> bool:
        return cell not in self._fed

    def deadline_of(self, cell: CellKey) -> float:
        return self._deadline - self._later[cell] * _OVERHEAD * self._seconds / self._timed
