"""Estimates the work that is left, from the sizes of the items and the times of those that ended.

A size is rough, and what it costs depends on the target and on the part of the plan. So a run
begins with a sample of all its items, and each part is then priced by its own times.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey, budget_of
from zerodim.conformance.targets.budgets import Budget
from zerodim.conformance.targets.kind import Kind
from zerodim.conformance.targets.target import Target
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.operators.catalogue import Catalogue
from zerodim.reference.training import OPTIMIZERS
from zerodim.strategies.feeding import feeds_of, generated_feeds
from zerodim.strategies.programs import PROGRAMS
from zerodim.strategies.telling import telling_calls

_SAMPLE_STEP = 16
_PARTS = 4
_BORROWED = 0.02
"""A part's price counts the target's average as if so much of the part had run at that."""
_NEARLY = 0.75
"""An item that takes longer than expected counts as done so far."""

# The unit is one case of a modelled operation, or one program that is compiled.
_SLOW_CASES = {"backward": 12, "jvp": 30}
_TRAINING_RUNS = 15_000
_WITH_WITNESSES = 3
_PAIRWISE_SHARE = 0.3
"""Of the budget. The true number of rows would take seconds to work out."""
_MAIN_OP_OF_A_KIND = 5
_SET_UP = 5


class Effort(NamedTuple):
    target: str
    part: int
    """Neighbours in a target's plan are alike: programs, or operators without a model, say."""
    size: float


def sample_of(items: Mapping[str, list[CellKey]]) -> dict[str, list[CellKey]]:
    """Of one target's items, those to run first. They reach to the end of its plan."""
    return dict(list(items.items())[(len(items) - 1) % _SAMPLE_STEP :: _SAMPLE_STEP])


def efforts_of(
    items: Mapping[str, Sequence[CellKey]], target: Target, options: Options
) -> dict[str, Effort]:
    budget, catalogue = budget_of(target, options), Catalogue.for_build(target.facts.operators)
    main = target.main_ops if isinstance(target, Kind) else ()

    def size_of(cell: CellKey) -> float:
        return _cases(cell, budget, catalogue) * (_MAIN_OP_OF_A_KIND if cell.op in main else 1)

    return {
        name: Effort(target.facts.target, _PARTS * place // len(items), sum(map(size_of, cells)))
        for place, (name, cells) in enumerate(items.items())
    }


def _cases(cell: CellKey, budget: Budget, catalogue: Catalogue) -> float:
    dtype = DTYPES[cell.dtype]
    feeds = feeds_of(cell.op, dtype, catalogue)
    if cell.op in PROGRAMS:
        return sum(feed.share(dtype, budget.programs) for feed in feeds)
    if budget.sample:
        told = len(telling_calls(cell.op, cell.dtype))
        return budget.sample + told * (1 + budget.changes)
    if cell.op == OPTIMIZERS:
        return _TRAINING_RUNS
    cases = sum(
        _PAIRWISE_SHARE * budget.matrix if feed.is_pairwise else feed.share(dtype, budget.matrix)
        for feed in feeds
    )
    is_generated = cell.op in generated_feeds(catalogue)
    return _SET_UP + cases * _SLOW_CASES.get(cell.op, _WITH_WITNESSES if is_generated else 1)


@dataclass
class _Part:
    size: float = 0
    ended: float = 0
    seconds: float = 0


class Forecast:
    def __init__(self) -> None:
        self._efforts: Mapping[str, Effort] = {}
        self._parts: dict[str, dict[int, _Part]] = defaultdict(lambda: defaultdict(_Part))
        self._early: dict[str, float] = {}
        """The times of items that another worker ended before the efforts came."""
        self.running: dict[str, float] = {}
        """When each item began that a worker is still at."""

    def expect(self, efforts: Mapping[str, Effort]) -> None:
        self._efforts = efforts
        for effort in efforts.values():
            self._parts[effort.target][effort.part].size += effort.size
        for item in self._early.keys() & efforts.keys():
            self.add(item, self._early[item])

    def add(self, item: str, seconds: float) -> None:
        """Of an item that has ended."""
        self.running.pop(item, None)
        if effort := self._efforts.get(item):
            part = self._parts[effort.target][effort.part]
            part.ended += effort.size
            part.seconds += seconds
        else:
            self._early[item] = seconds

    def share(self, now: float) -> float:
        """How much of the work is done. It is 0 until each target has been timed."""
        spent, left, prices = 0.0, 0.0, {}
        for target, parts in self._parts.items():
            seconds = sum(part.seconds for part in parts.values())
            ended = sum(part.ended for part in parts.values())
            if not ended:
                return 0
            spent += seconds
            for place, part in parts.items():
                borrowed = _BORROWED * part.size
                price = (part.seconds + borrowed * seconds / ended) / (part.ended + borrowed or 1)
                prices[target, place] = price
                left += price * (part.size - part.ended)
        for item in self.running.keys() & self._efforts.keys():
            target, place, size = self._efforts[item]
            spent += now - self.running[item]
            left -= min(now - self.running[item], _NEARLY * size * prices[target, place])
        return spent and spent / (spent + left)
