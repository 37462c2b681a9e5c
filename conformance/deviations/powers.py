"""Defects in pow's shortcuts for particular exponents."""

from __future__ import annotations

import math
from typing import Any

from zerodim.conformance.deviations.registry import (
    SHARED_AS_READ,
    Deviation,
    upstream,
)
from zerodim.reference.arithmetic.basic import working
from zerodim.reference.arithmetic.powers import power
from zerodim.reference.elementwise import as_before
from zerodim.reference.latitude import one_of
from zerodim.reference.machine import Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operations.powers import power_by_number

NUMBER_DISAGREES = Deviation(
    "pow-number-disagrees",
    "pow gives other last bits for a number than for the zero-dim tensor that wraps it",
    "The two calls must agree. A number takes shortcuts and loops of its own.",
    "x = torch.tensor(0.3, dtype=torch.float64)\n"
    "x ** 3.0\nx ** torch.tensor(3.0, dtype=torch.float64)",
    vectorized=True,
    searched=True,
    site=SHARED_AS_READ,
)


@NUMBER_DISAGREES.swaps(as_before, lambda _, identity, *rest: identity is power)
def _each_within_its_bound(
    machine: Machine, identity: Any, origin: str, result: Any, elements: list[Any]
) -> list[Any]:
    return elements


SHORTCUTS = Deviation(
    "pow-shortcuts",
    "pow by 0.5, -0.5, -2 or 3 is a square root or a product, with their special cases",
    "The square root of -0.0 is -0.0 and that of -inf is NaN, where pow gives 0.0 and inf, and a "
    "product can overflow or underflow on the way. A tensor exponent gives the right answers.",
    "torch.tensor(float('-inf')) ** 0.5",
    upstream(127163),
    site=SHARED_AS_READ,
)


@SHORTCUTS.swaps(
    power_by_number,
    lambda _, base, exponent, dtype: dtype.is_float and exponent in (0.5, -0.5, -2, 3),
)
def _shortcut(machine: Machine, base: float, exponent: float, dtype: DType) -> Any:
    options = [power_by_number.right(machine, base, exponent, dtype)]
    for form in (dtype.form, working(dtype.form)):
        if abs(exponent) == 0.5:
            first = round_to(math.sqrt(base) if base >= 0 else math.nan, form)
        else:
            first = round_to(base * base, form)
        result = ieee.divide(1, first) if exponent < 0 else first * base if exponent == 3 else first
        options.append(round_to(result, dtype.form))
    return one_of(options)
