"""Random fills. Only their scalars are judged: which are refused, and what they bound or fix."""

import math
from collections.abc import Container

from zerodim.reference.allowed import (
    ANYTHING,
    EITHER_ZERO,
    Element,
    Near,
    from_parts,
    one_of,
    sample,
)
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import FLOATS, REAL, STANDARD, DType
from zerodim.reference.operation import operation
from zerodim.reference.rules import Latitude, Rule, documented, observed
from zerodim.reference.semantics import gradients, memory, support
from zerodim.reference.semantics.arguments import guard_overlap
from zerodim.reference.semantics.bounds import between
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.tensor import Tensor

_INEXACT = frozenset(dtype for dtype in STANDARD if dtype.is_inexact)

PARAMETERS = Rule(
    "random.parameters",
    "A random fill refuses parameters that describe no distribution, and bounds beyond its dtype, "
    "at every size. It stays within its bounds, so parameters that leave one value give that.",
    documented("The documentation of each distribution."),
)
DRAWN = Latitude(
    "random.drawn",
    "A random element is any value that its parameters allow.",
    documented("PyTorch promises no sequence across devices or releases."),
)
ODD_PARAMETERS = Latitude(
    "random.odd-parameters",
    "uniform_ may refuse bounds whose distance is beyond its dtype. A fill of no elements need "
    "not check its bounds.",
    observed("PyTorch does the first, and some releases return early from an empty fill."),
)


def _require(condition: bool, what: str) -> None:
    if not condition:
        raise Refusal(PARAMETERS, Cause.ANY, what)


def _fill(machine: Machine, tensor: Tensor, required: Container[DType], element: Element) -> Tensor:
    support.require(machine, tensor.dtype, required)
    gradients.begin_write(machine, tensor)
    guard_overlap(machine, tensor, [])
    machine.apply(DRAWN)
    if tensor.dtype not in required:
        element = ANYTHING
    elif tensor.dtype.is_complex:
        element = ANYTHING if element is ANYTHING else from_parts(element, element)
    memory.spread(machine, tensor, tensor.footprint, element)
    gradients.record_copy(machine, tensor, tensor.footprint, None)
    return tensor


def _require_in_range(machine: Machine, tensor: Tensor, low: float, high: float) -> None:
    dtype = tensor.dtype
    highest = dtype.form.largest if dtype.is_inexact else dtype.highest
    is_inside = (-highest if dtype.is_inexact else dtype.lowest) <= low and high <= highest
    if not is_inside and (tensor.numel or not machine.takes(ODD_PARAMETERS)):
        raise Refusal(PARAMETERS, Cause.ANY, f"a bound is beyond {dtype.name}")


@operation("random", "random", PARAMETERS, operators=["uniform_"])
def uniform_(machine: Machine, tensor: Tensor, low: float = 0, high: float = 1) -> Tensor:
    support.require(machine, tensor.dtype, _INEXACT)
    is_idle = not (low <= high or tensor.numel) and machine.takes(ODD_PARAMETERS)
    if is_idle:
        return _fill(machine, tensor, _INEXACT, ANYTHING)
    _require(low <= high, "the bounds are not in order")
    if not tensor.dtype.is_inexact:
        return _fill(machine, tensor, _INEXACT, ANYTHING)
    _require_in_range(machine, tensor, low, high)
    if high - low > tensor.dtype.form.largest:
        machine.may_reject(ODD_PARAMETERS, Cause.ANY, "the bounds are too far apart")
    return _fill(machine, tensor, _INEXACT, between(low, high, tensor.dtype.form))


@operation("random", "random", PARAMETERS, operators=["normal_"])
def normal_(machine: Machine, tensor: Tensor, mean: float = 0, std: float = 1) -> Tensor:
    _require(std >= 0, "the deviation is negative or NaN")
    is_fixed = not std and tensor.dtype.is_inexact
    element = cast(machine, mean, tensor.dtype.real) or EITHER_ZERO if is_fixed else ANYTHING
    # The mean of a complex distribution is not documented.
    return _fill(machine, tensor, _INEXACT, ANYTHING if tensor.dtype.is_complex else element)


@operation("random", "random", PARAMETERS, operators=["bernoulli_"])
def bernoulli_(machine: Machine, tensor: Tensor, p: float = 0.5) -> Tensor:
    _require(0 <= p <= 1, "the probability is not from 0 to 1")
    outcomes = [cast(machine, each, tensor.dtype) for each in (0, 1) if p != 1 - each]
    return _fill(machine, tensor, REAL, one_of(outcomes))


@operation("random", "random", PARAMETERS, operators=["random_"])
def random_(machine: Machine, tensor: Tensor, first: int, second: int | None = None) -> Tensor:
    low, end = (0, first) if second is None else (first, second)
    dtype = tensor.dtype
    support.require(machine, dtype, REAL)
    _require(low < end and not dtype.is_complex, "the bounds are not in order, or have none")
    _require_in_range(machine, tensor, low, end - 1)
    if dtype.is_inexact and max(-low, end) * dtype.form.epsilon > 2:
        raise NotModelled("random_ among integers that the dtype rounds")
    middle = sample(cast(machine, (low + end) // 2, dtype))
    return _fill(machine, tensor, REAL, Near(middle, (end - low) // 2) if end - low > 1 else middle)


@operation("random", "random", PARAMETERS, operators=["exponential_"])
def exponential_(machine: Machine, tensor: Tensor, lambd: float = 1) -> Tensor:
    _require(lambd > 0, "the rate is not positive")
    _require(tensor.dtype.is_float or not tensor.numel, "the distribution is of real floats")
    return _fill(machine, tensor, FLOATS, _from(0, tensor.dtype))


@operation("random", "random", PARAMETERS, operators=["geometric_"])
def geometric_(machine: Machine, tensor: Tensor, p: float) -> Tensor:
    _require(0 < p < 1, "the probability is not between 0 and 1")
    return _fill(machine, tensor, FLOATS, _from(0, tensor.dtype))


@operation("random", "random", PARAMETERS, operators=["log_normal_"])
def log_normal_(machine: Machine, tensor: Tensor, mean: float = 1, std: float = 2) -> Tensor:
    _require(std > 0, "the deviation is not positive")
    return _fill(machine, tensor, FLOATS, ANYTHING)


@operation("random", "random", PARAMETERS, operators=["cauchy_"])
def cauchy_(machine: Machine, tensor: Tensor, median: float = 0, sigma: float = 1) -> Tensor:
    _require(sigma > 0, "the scale is not positive")
    _require(tensor.dtype.is_float or not tensor.numel, "the distribution is of real floats")
    return _fill(machine, tensor, FLOATS, ANYTHING)


def _from(low: float, dtype: DType) -> Element:
    return between(low, math.inf, dtype.form) if dtype.is_float else ANYTHING
