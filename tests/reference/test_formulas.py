"""The bound on a sum of products admits every order of evaluation, and little else."""

import math
from itertools import permutations

import pytest
from answers import evaluated
from hypothesis import given, settings
from hypothesis import strategies as st

from zerodim.reference.allowed import admits
from zerodim.reference.arithmetic.formulas import Term, formula
from zerodim.reference.arithmetic.quotients import floor_divide, python_floor
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import FLOAT16, FLOAT32, FLOAT64
from zerodim.reference.numeric.fast import round_to

MACHINE, _ = evaluated("torch.ones(1)")


def products(factors, divisor, form):
    """In every order, with the division at any place."""
    for order in permutations(factors):
        for place in range(len(order)):
            value = 1.0
            for at, factor in enumerate(order):
                value = round_to(value * factor, form)
                value = round_to(ieee.divide(value, divisor), form) if at == place else value
            yield value


@pytest.mark.parametrize("dtype", [FLOAT16, FLOAT32, FLOAT64], ids=repr)
@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(data=st.data())
def test_every_order_of_evaluation_is_admitted(dtype, data):
    form = dtype.form
    numbers = st.floats(width=form.bits) | st.integers(-9, 9).map(float)
    addend, other, *factors = data.draw(st.lists(numbers, min_size=4, max_size=5))
    divisor = data.draw(st.just(1) | numbers)
    terms = [Term((addend,)), Term(factors, divisor), Term((other,))]
    allowed = formula(MACHINE, terms, dtype, keeps_zero_sign=True)
    for product in products(factors, divisor, form):
        for first, second, third in permutations((addend, product, other)):
            assert admits(allowed, round_to(round_to(first + second, form) + third, form))


@pytest.mark.parametrize(
    ("terms", "right", "wrong"),
    [
        ([Term((1.0,)), Term((2.0, 3.0))], 7.0, 7 + 2**-21),
        ([Term((1.0,)), Term((1.0,), 3.0)], round_to(4 / 3, FLOAT32.form), 4 / 3 + 2**-20),
        ([Term((-0.0,)), Term((-1.0, 0.0))], -0.0, 0.0),
        ([Term((1.0,)), Term((0.0, math.inf))], math.nan, 1.0),
        ([Term((1.0,)), Term((2.0**100, 2.0**100))], math.inf, -math.inf),
    ],
)
def test_a_near_miss_is_not_admitted(terms, right, wrong):
    allowed = formula(MACHINE, terms, FLOAT32, keeps_zero_sign=True)
    assert (admits(allowed, right), admits(allowed, wrong)) == (True, False)


def test_the_allowed_quotients_are_listed_narrowest_first():
    """The first is the one that is shown, so their order must be the same in every process."""
    left, right = 302.0, round_to(0.3, FLOAT16.form)
    narrow, wide = (python_floor(left, right, dtype.form) for dtype in (FLOAT16, FLOAT32))
    assert narrow != round_to(wide, FLOAT16.form)
    assert floor_divide(MACHINE, left, right, FLOAT16).options[0] == narrow
