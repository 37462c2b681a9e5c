"""The shrinker, against faults that are stated as conditions on the case."""

import math
from types import SimpleNamespace

import pytest

from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.triage.shrinking import shrink
from zerodim.reference.source.printer import source_of

CLUTTERED = parse("""
x = torch.tensor([7.5] * 40).as_strided((4, 5), (10, 2), 1)  # input
y = torch.tensor([1, 2, 3])  # input
z = y.clone()
t = x.clone()
t.fill_(123456.789)
torch.add(z, 5, alpha=2)
""").case


def shrunk(condition, budget=300):
    """The smallest case found whose fill meets the condition, and how many were tried."""
    tried = []

    def fault_in(case):
        tried.append(case)
        fills = [at for at, step in enumerate(case.steps) if step.call == ".fill_()"]
        if fills and condition(case.inputs[0], case.steps[fills[0]].args[1]):
            snapshot, mismatch = SimpleNamespace(step=fills[0]), SimpleNamespace(elements=None)
            return Failure(case, mismatch, snapshot, before=None, right=None, rule=None)
        return None

    return shrink(fault_in(CLUTTERED), fault_in, budget).case, tried[1:]


def test_all_that_the_fault_does_not_need_goes():
    case, _ = shrunk(lambda tensor, value: True)
    assert source_of(case).splitlines() == [
        "x = torch.tensor(7.5, dtype=torch.float32)  # input",
        "x.fill_(1.0)",
    ]


@pytest.mark.parametrize("least", [2, 5, 9, 17])
def test_a_size_that_the_fault_needs_is_kept_and_no_more(least):
    case, _ = shrunk(lambda tensor, value: math.prod(tensor.shape) >= least)
    assert case.inputs[0].shape == (least,)


def test_a_value_is_made_as_short_as_the_fault_allows():
    case, _ = shrunk(lambda tensor, value: value > 65504)
    assert case.steps[0].args[1] == 1e5


def test_strides_that_the_fault_needs_are_kept():
    case, _ = shrunk(lambda tensor, value: tensor.strides[-1:] == (2,))
    assert case.inputs[0].strides == (10, 2)


@pytest.mark.parametrize("budget", [0, 1, 7])
def test_the_budget_is_kept_and_nothing_is_tried_twice(budget):
    _, tried = shrunk(lambda tensor, value: tensor == CLUTTERED.inputs[0], budget)
    assert len(set(map(repr, tried))) == len(tried) == budget
