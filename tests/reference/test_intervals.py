"""An interval holds the exact result of its steps, and what a float32 machine makes of them."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zerodim.reference.allowed import admits, transform
from zerodim.reference.formulas import values
from zerodim.reference.formulas.intervals import Interval
from zerodim.reference.formulas.table import FORMULAS, Over
from zerodim.reference.numeric.dtypes import COMPLEX128, FLOAT64
from zerodim.reference.numeric.formats import DOUBLE, SINGLE
from zerodim.reference.semantics.bounds import between

STEPS = st.sampled_from([operator.add, operator.sub, operator.mul, operator.truediv])


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.floats(width=32), st.lists(st.tuples(STEPS, st.floats(width=32)), min_size=1, max_size=4))
def test_an_interval_holds_the_rounded_and_the_exact_result(start, steps):
    interval, rounded = Interval.exactly(start, SINGLE), np.float32(start)
    exact = Fraction(start) if math.isfinite(start) else None
    for step, number in steps:
        interval = step(interval, Interval.exactly(number, SINGLE))
        with np.errstate(all="ignore"):
            rounded = step(rounded, np.float32(number))
        is_defined = math.isfinite(number) and (number or step is not operator.truediv)
        exact = step(exact, Fraction(number)) if exact is not None and is_defined else None
    assert interval.has_nan if np.isnan(rounded) else float(rounded) in interval
    assert exact is None or interval.low <= exact <= interval.high


@pytest.mark.parametrize(
    ("name", "arguments", "true"),
    [
        ("sinh", [710.0], 1.1169973830808557e308),
        ("erfinv", [0.5], 0.4769362762044699),
        ("lgamma", [0.5], math.log(math.pi) / 2),
        ("digamma", [1.0], -0.5772156649015329),
        ("special_zeta", [2.0, 1.0], math.pi**2 / 6),
        ("special_ndtri", [0.975], 1.959963984540054),
        ("special_ndtri", [1e-10], -6.361340902404056),
        ("special_erfcx", [1.0], math.e * math.erfc(1)),
        ("special_log_ndtr", [-1.0], math.log(math.erfc(math.sqrt(0.5)) / 2)),
        ("special_legendre_polynomial_p", [0.5, 3.0], -0.4375),
        ("special_hermite_polynomial_he", [2.0, 4.0], -5.0),
        ("special_shifted_chebyshev_polynomial_t", [0.75, 3.0], -1.0),
        ("softplus", [1.0, 0.1, 20.0], 10 * math.log1p(math.exp(0.1))),
        # At the threshold itself the function is not yet linear.
        ("softplus", [2.0, 1.0, 2.0], math.log1p(math.exp(2))),
        ("hardsigmoid_backward", [1.0, 0.0], 1 / 6),
        ("logit", [1.0, 0.25], math.log(3)),
    ],
)
def test_a_formula_admits_the_true_value_and_not_its_float32(name, arguments, true):
    allowed = values.of_reals(FORMULAS[name, Over.REALS], arguments, FLOAT64, DOUBLE)
    assert admits(allowed, true)
    assert not admits(allowed, true * (1 + 2**-30))


def test_a_step_that_may_overflow_leaves_the_lower_bound_standing():
    allowed = values.of_reals(FORMULAS["softplus", Over.REALS], [800.0, 1.0, 1e3], FLOAT64, DOUBLE)
    assert [admits(allowed, x) for x in (42.0, 800.0, math.inf)] == [False, True, True]


@pytest.mark.parametrize(("name", "x"), [("sin", -0.0), ("sqrt", -0.0), ("expm1", 0.0)])
def test_an_elementary_function_keeps_the_sign_of_a_zero(name, x):
    allowed = values.of_reals(FORMULAS[name, Over.REALS], [x], FLOAT64, DOUBLE)
    assert admits(allowed, x) and not admits(allowed, -x)


@pytest.mark.parametrize(
    ("name", "true"), [("sqrt", 1j), ("log", math.pi * 1j), ("acosh", math.pi * 1j)]
)
def test_the_sign_of_a_zero_picks_the_side_of_a_cut(name, true):
    for side in (1, -1):
        z = complex(-1, math.copysign(0, side))
        allowed = values.of_complex(FORMULAS[name, Over.COMPLEXES], [z], COMPLEX128)
        assert admits(allowed, side * true) and not admits(allowed, -side * true)


@pytest.mark.parametrize("form", [SINGLE, DOUBLE], ids=["single", "double"])
@pytest.mark.parametrize(("low", "high"), [(1.0, 2.0**100), (0.0, math.inf), (-1.0, 2.0**60)])
def test_a_very_wide_range_keeps_its_smaller_end(form, low, high):
    span, below = between(low, high, form), math.nextafter(low, -math.inf)
    assert admits(span, low) and admits(span, high) and not admits(span, below)
    for mirrored in (between(-high, -low, form), transform(span, operator.neg)):
        assert admits(mirrored, -low) and not admits(mirrored, -below)
