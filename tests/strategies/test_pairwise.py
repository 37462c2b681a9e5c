"""What the feeds that follow from a signature reach."""

from itertools import combinations, product
from random import Random

import pytest

from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey, CellPlan
from zerodim.reference.case import key_of, tensors_of
from zerodim.reference.numeric.dtypes import FLOAT32, FLOAT64, INT8
from zerodim.strategies.feed import SMOKE_BUDGET, Context
from zerodim.strategies.matrix import matrix_cases
from zerodim.strategies.pairwise import Pairing, Sizes

AXES = [
    Sizes(2, 2, 2, 2),
    Sizes(4, 4, 5, 6),
    Sizes(3, 4, 4, 4),
    Sizes(3, 3, 6, 9),
    Sizes(1, 1, 1, 1),
]


def pairs_in(rows):
    return {pair for row in rows for pair in combinations(enumerate(row), 2)}


def test_the_first_pass_pairs_core_points_in_rows_that_nothing_hides():
    rows = list(Pairing(AXES, Random(0)).first_pass())
    plain = [row for row in rows if all(at < own.core for at, own in zip(row, AXES, strict=True))]
    assert pairs_in(plain) == pairs_in(product(*(range(own.core) for own in AXES)))
    assert len(plain) < 20
    for axis, own in enumerate(AXES):
        assert {row[axis] for row in rows} == set(range(own.every))


def test_the_later_pass_leaves_only_pairs_of_costly_points():
    pairing = Pairing(AXES, Random(0))
    met = pairs_in([*pairing.first_pass(), *pairing.later_pass()])
    unmet = pairs_in(product(*(range(own.every) for own in AXES))) - met
    assert unmet == {((1, 5), (3, at)) for at in (6, 7, 8)}


def in_smoke(op, *dtypes):
    return [case for dtype in dtypes for case in matrix_cases(op, Context(dtype), SMOKE_BUDGET)]


def test_smoke_crosses_the_options_of_a_loss():
    steps = [case.steps[0] for case in in_smoke("cross_entropy_loss", FLOAT32, FLOAT64)]
    calls = [[*step.args, *dict(step.kwargs).values()] for step in steps]
    met = {(args[2] is not None, args[3], args[-1]) for args in calls if len(args) > 4}
    assert {own[:2] for own in met} >= set(product((False, True), (0, 1, 2)))
    assert {own[1:] for own in met} >= set(product((0, 1, 2), (0.1, 0.3, 0.5)))


@pytest.mark.parametrize("number", [0, 1, 2, -1, True, -0.0, 2**53 + 1, float("nan"), 1.5 - 0.1j])
def test_smoke_gives_each_class_of_number_to_each_scalar(number):
    calls = [case.steps[0] for case in in_smoke("softplus_backward", FLOAT32, FLOAT64)]
    for place in (2, 3):
        assert repr(number) in {repr(step.args[place]) for step in calls}


@pytest.mark.parametrize("op", ["maximum", "atan2", "huber_loss"])
def test_each_operand_is_a_zero_dim_view_at_an_offset(op):
    operands = [tensors_of(case)[:2] for case in in_smoke(op, FLOAT32)]
    for place in (0, 1):
        assert any(
            len(pair) == 2
            and pair[place].offset
            and not pair[place].shape
            and pair[1 - place].shape
            for pair in operands
        )


def test_ci_gives_each_operand_each_dtype_with_and_without_dimensions():
    met = {
        (place, given.dtype, bool(given.shape))
        for case in matrix_cases("maximum", Context(INT8), 30 * SMOKE_BUDGET)
        for place, given in enumerate(tensors_of(case)[:2])
    }
    dtypes = "uint8", "float16", "float64", "complex64"
    assert {own[:2] for own in met} >= set(product((0, 1), dtypes))
    assert {own[1:] for own in met} >= set(product(dtypes, (False, True)))


def test_smoke_fuzzes_an_operator_with_a_formula(cpu):
    def cases(seed):
        cells = (CellKey("cpu", "softplus", dtype) for dtype in ("float32", "float64"))
        plans = (CellPlan(cell, cpu.target, Options(seed=seed)) for cell in cells)
        return {key_of(case) for plan in plans for case in plan.first_cases()}

    assert cases(0) == cases(0) != cases(1)
