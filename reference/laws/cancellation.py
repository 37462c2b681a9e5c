"""Operators whose formula subtracts nearly equal terms, and how large those terms can be."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from zerodim.reference.allowed import Element, one_of
from zerodim.reference.laws.witnesses import EPSILONS, Witnessed, margin, size_of
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.rules import Latitude, standard


def _gradient(result: float, grad: float, x: float) -> float:
    return grad * max(x, 1)


def _exponent(result: float, a: float, x: float) -> float:
    """The result is the exponential of a sum, so the sum's error is the result's relative error."""
    return result * max(a * abs(math.log(x or 1)), a * abs(math.log(a or 1)), x, 1)


_TERMS: dict[str, Callable[..., float]] = {
    "gelu": lambda _, x: x,
    **dict.fromkeys(("gelu_backward", "mish_backward", "silu_backward"), _gradient),
    "tanh_backward": lambda _, grad, y: grad * max(y * y, 1),
    **dict.fromkeys(("logaddexp", "logaddexp2"), lambda _, x, y: max(min(x, y), 1)),
    **dict.fromkeys(("igamma", "igammac", "special_gammainc", "special_gammaincc"), _exponent),
}
"""From the magnitudes of the result and of the operands, in the schema's order."""

CANCELS = Latitude(
    "law.cancellation",
    f"For {', '.join(_TERMS)}, the {EPSILONS} epsilons are of the largest term in the formula, "
    "and a zero has either sign.",
    standard("IEEE 754: each term is rounded, and their difference keeps the errors of both."),
)


def widened(
    machine: Machine, call: BoundCall, row: Sequence[Number], given: Witnessed, dtype: DType
) -> Element:
    terms = _TERMS.get(call.operator.name)
    if terms is None:
        return given
    machine.apply(CANCELS)
    sizes = list(map(size_of, call.numbers(row)))
    if terms is _gradient and math.isinf(sizes[0]):
        # The factor of an infinite gradient may have cancelled to either sign, or to zero.
        return one_of((given, math.inf, -math.inf, math.nan))
    radius = max(given.radius, margin(terms(size_of(given.centre), *sizes), dtype))
    wider = replace(given, radius=radius if given.radius else 0.0)
    return one_of((wider, -given.centre)) if given.centre == 0 else wider
