"""Roughly what each item of a run costs, so that the time that is left can be estimated."""

from collections.abc import Iterable

from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey, budget_of
from zerodim.conformance.targets.budgets import Budget, Cost
from zerodim.conformance.targets.kind import Kind
from zerodim.conformance.targets.target import Target
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.operators.catalogue import Catalogue
from zerodim.reference.training import OPTIMIZERS
from zerodim.strategies.feeding import feeds_of, generated_feeds
from zerodim.strategies.programs import PROGRAMS

# The unit is one case of a modelled operation on the CPU.
_ON_TARGET = {
    Cost.KERNEL: 1,
    Cost.LAYER: 3,
    Cost.WRAPPER: 10,
    Cost.COLLECTIVE: 50,
    Cost.COMPILATION: 80,
}
_SLOW_CASES = {"backward": 12, "jvp": 30}
_TRAINING_RUNS = 15_000
_WITH_WITNESSES = 3
_PAIRWISE_SHARE = 0.3
"""Of the budget. The true number of rows would take seconds to work out."""
_STEPS_OF_A_PROGRAM = 3
_MAIN_OP_OF_A_KIND = 5
_SET_UP = 5


def effort_of(cells: Iterable[CellKey], target: Target, options: Options) -> float:
    budget, catalogue = budget_of(target, options), Catalogue.for_build(target.facts.operators)
    main = target.main_ops if isinstance(target, Kind) else ()
    return _ON_TARGET[target.cost] * sum(
        _cases(cell, budget, catalogue) * (_MAIN_OP_OF_A_KIND if cell.op in main else 1)
        for cell in cells
    )


def _cases(cell: CellKey, budget: Budget, catalogue: Catalogue) -> float:
    dtype = DTYPES[cell.dtype]
    feeds = feeds_of(cell.op, dtype, catalogue)
    if cell.op in PROGRAMS:
        return _STEPS_OF_A_PROGRAM * sum(feed.share(dtype, budget.programs) for feed in feeds)
    if budget.sample:
        return budget.sample
    if cell.op == OPTIMIZERS:
        return _TRAINING_RUNS
    cases = sum(
        _PAIRWISE_SHARE * budget.matrix if feed.is_pairwise else feed.share(dtype, budget.matrix)
        for feed in feeds
    )
    is_generated = cell.op in generated_feeds(catalogue)
    return _SET_UP + cases * _SLOW_CASES.get(cell.op, _WITH_WITNESSES if is_generated else 1)
