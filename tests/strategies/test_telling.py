"""Every modelled operator has a call whose right answer depends on each of its scalars."""

import pytest
from sabotage.forging import scalar_arguments, with_another_number

from zerodim.conformance.engine.assessment import operator_catalogue
from zerodim.conformance.engine.tally import operator_called
from zerodim.conformance.judge.machines import evaluated
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellPlan, cell_order, cells_of
from zerodim.conformance.targets.catalogue import target_of
from zerodim.reference.editions import NEWEST_EDITION
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.strategies.feeding import all_feeds
from zerodim.strategies.telling import telling_calls


@pytest.fixture(scope="module")
def calls():
    found = {}
    for case in (case for cell in cell_order(SNAPSHOT) for case in telling_calls(*cell)):
        found.setdefault(operator_called(case.steps[0].call), []).append(case)
    return found


def test_each_modelled_operator_with_a_form_and_a_feed_has_one(calls):
    spelled = set(map(operator_called, SNAPSHOT.forms))
    modelled = {
        use.name
        for use in operator_catalogue(SNAPSHOT)
        if use.tier == "modelled" and use.op in all_feeds(SNAPSHOT)
    }
    # The first has no specified result, and the others take what no schema describes.
    assert (modelled & spelled) - calls.keys() == {
        *("empty", "broadcast_tensors", "dequantize", "to_padded_tensor")
    }
    assert not any(evaluated(own[0], NEWEST_EDITION).refusals for own in calls.values())


def test_each_scalar_argument_is_given_in_one(calls):
    left_out = {
        operator
        for operator, own in calls.items()
        for name in scalar_arguments(operator)
        if not any(with_another_number(case, operator, name) for case in own)
    }
    # No number changes a dtype.
    assert left_out == {"result_type"}


def test_a_compilers_smoke_has_them_in_cells_outside_its_sample(cpu):
    target = target_of(cpu.facts._replace(target="aot_eager", style="compiled"))
    planned = {
        cell.dtype: list(CellPlan(cell, target, Options()).first_cases())
        for cell in cells_of(Options(), target)
        if cell.op == "addr"
    }
    single = [case for case in planned.pop("float32") if not (case.steps[1:] or case.earlier)]
    assert single == telling_calls("addr", "float32") != [] and planned
