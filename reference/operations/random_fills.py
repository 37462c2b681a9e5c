"""Random fills: which parameters are refused, what they bound, and where the quartiles lie."""

import math
from collections.abc import Callable, Container
from statistics import NormalDist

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
from zerodim.reference.numeric.dtypes import FLOATS, INEXACT, REAL, DType
from zerodim.reference.numeric.formats import DOUBLE
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.rules import Latitude, Rule, documented, observed
from zerodim.reference.semantics import gradients, memory, support
from zerodim.reference.semantics.arguments import guard_overlap
from zerodim.reference.semantics.bounds import between
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.tensor import Tensor

_LONG = 1024
_NORMAL = NormalDist().inv_cdf
_FARTHEST = 11
"""In standard deviations. A normal draw goes farther with a chance below 1e-27."""

Quantile = Callable[[float], float]
"""From a probability to the least number that a draw stays at or below with that probability."""

PARAMETERS = Rule(
    "random.parameters",
    "A random fill refuses parameters that describe no distribution, and bounds beyond its dtype, "
    "at every size. It stays within its bounds, so parameters that leave one value give that.",
    documented("The documentation of each distribution."),
)
QUARTILES = Rule(
    "random.quartiles",
    f"In a real fill of n ≥ {_LONG:,} elements, each quartile of the elements is a quantile of the "
    "distribution at a level within √(15/n) + 1/64 of its own, up to rounding. Independent draws "
    "miss that with a chance below 2e-13, by the inequality of Dvoretzky, Kiefer and Wolfowitz. "
    "The 1/64 is for uniform numbers as coarse as bfloat16.",
    documented("The documentation of each distribution."),
)
DRAWN = Latitude(
    "random.drawn",
    "A random element is any value that its parameters allow. A normal one lies within "
    f"{_FARTHEST} standard deviations of the mean.",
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


def _fill(
    machine: Machine,
    tensor: Tensor,
    required: Container[DType],
    element: Element,
    quantile: Quantile | None = None,
) -> Tensor:
    support.require(machine, tensor.dtype, required)
    gradients.begin_write(machine, tensor)
    guard_overlap(machine, tensor, [])
    machine.apply(DRAWN)
    if tensor.dtype not in required:
        element = ANYTHING
    elif tensor.dtype.is_complex:
        element = ANYTHING if element is ANYTHING else from_parts(element, element)
    elif quantile and tensor.numel >= _LONG and not machine.tainted:
        machine.apply(QUARTILES)
        machine.ranked = _quartiles(quantile, tensor.numel, tensor.dtype)
    memory.spread(machine, tensor, tensor.footprint, element)
    gradients.record_copy(machine, tensor, tensor.footprint, None)
    return tensor


def _quartiles(quantile: Quantile, count: int, dtype: DType) -> dict[int, Element]:
    slack = math.sqrt(15 / count) + 1 / 64
    return {
        int(level * count): _about(quantile(level - slack), quantile(level + slack), dtype)
        for level in (0.25, 0.5, 0.75)
    }


def _about(low: float, high: float, dtype: DType) -> Element:
    """A generator may compute in the dtype, round several times and flush to zero."""
    if not dtype.is_numeric or not math.isfinite(high - low):
        return ANYTHING
    form = dtype.form if dtype.is_inexact else DOUBLE
    error = 4 * form.epsilon * max(-low, high) + form.smallest / form.epsilon
    if max(-low, high) + error > form.largest / 2:
        return ANYTHING
    return Near((low + high) / 2, (high - low) / 2 + error)


def _require_in_range(machine: Machine, tensor: Tensor, low: float, high: float) -> None:
    dtype = tensor.dtype
    highest = dtype.form.largest if dtype.is_inexact else dtype.highest
    is_inside = (-highest if dtype.is_inexact else dtype.lowest) <= low and high <= highest
    if not is_inside and (tensor.numel or not machine.takes(ODD_PARAMETERS)):
        raise Refusal(PARAMETERS, Cause.ANY, f"a bound is beyond {dtype.name}")


@handwritten("random", "random", PARAMETERS, operators=["uniform_"])
def uniform_(machine: Machine, tensor: Tensor, low: float = 0, high: float = 1) -> Tensor:
    support.require(machine, tensor.dtype, INEXACT)
    is_idle = not (low <= high or tensor.numel) and machine.takes(ODD_PARAMETERS)
    if is_idle:
        return _fill(machine, tensor, INEXACT, ANYTHING)
    _require(low <= high, "the bounds are not in order")
    if not tensor.dtype.is_inexact:
        return _fill(machine, tensor, INEXACT, ANYTHING)
    _require_in_range(machine, tensor, low, high)
    if high - low > tensor.dtype.form.largest:
        machine.may_reject(ODD_PARAMETERS, Cause.ANY, "the bounds are too far apart")
    element = between(low, high, tensor.dtype.form)
    return _fill(machine, tensor, INEXACT, element, lambda level: low + level * (high - low))


@handwritten("random", "random", PARAMETERS, operators=["normal_"])
def normal_(machine: Machine, tensor: Tensor, mean: float = 0, std: float = 1) -> Tensor:
    _require(std >= 0, "the deviation is negative or NaN")
    # Which parts of a complex element have the mean is not documented.
    low, high = sorted((mean, 0 if tensor.dtype.is_complex else mean))
    element = _about(low - _FARTHEST * std, high + _FARTHEST * std, tensor.dtype)
    if not std and tensor.dtype.is_float:
        element = cast(machine, mean, tensor.dtype) or EITHER_ZERO
    return _fill(machine, tensor, INEXACT, element, lambda level: mean + std * _NORMAL(level))


@handwritten("random", "random", PARAMETERS, operators=["bernoulli_"])
def bernoulli_(machine: Machine, tensor: Tensor, p: float = 0.5) -> Tensor:
    _require(0 <= p <= 1, "the probability is not from 0 to 1")
    outcomes = [cast(machine, outcome, tensor.dtype) for outcome in (0, 1) if p != 1 - outcome]
    return _fill(machine, tensor, REAL, one_of(outcomes), lambda level: level > 1 - p)


@handwritten("random", "random", PARAMETERS, operators=["random_"])
def random_(machine: Machine, tensor: Tensor, first: int, second: int | None = None) -> Tensor:
    low, end = (0, first) if second is None else (first, second)
    dtype = tensor.dtype
    support.require(machine, dtype, REAL)
    _require(low < end and not dtype.is_complex, "the bounds are not in order, or have none")
    _require_in_range(machine, tensor, low, end - 1)
    if dtype.is_inexact and max(-low, end) * dtype.form.epsilon > 2:
        raise NotModelled("random_ among integers that the dtype rounds")
    middle = sample(cast(machine, (low + end) // 2, dtype))
    element = Near(middle, (end - low) // 2) if end - low > 1 else middle
    return _fill(machine, tensor, REAL, element, lambda level: low + int(level * (end - low)))


@handwritten("random", "random", PARAMETERS, operators=["exponential_"])
def exponential_(machine: Machine, tensor: Tensor, lambd: float = 1) -> Tensor:
    _require(lambd > 0, "the rate is not positive")
    _require(tensor.dtype.is_float or not tensor.numel, "the distribution is of real floats")
    element = _from(0, tensor.dtype)
    return _fill(machine, tensor, FLOATS, element, lambda level: -math.log1p(-level) / lambd)


@handwritten("random", "random", PARAMETERS, operators=["geometric_"])
def geometric_(machine: Machine, tensor: Tensor, p: float) -> Tensor:
    _require(0 < p < 1, "the probability is not between 0 and 1")

    def quantile(level: float) -> float:
        return math.log1p(-level) / math.log1p(-p) // 1 + 1

    return _fill(machine, tensor, FLOATS, _from(0, tensor.dtype), quantile)


@handwritten("random", "random", PARAMETERS, operators=["log_normal_"])
def log_normal_(machine: Machine, tensor: Tensor, mean: float = 1, std: float = 2) -> Tensor:
    _require(std > 0, "the deviation is not positive")

    def quantile(level: float) -> float:
        exponent = mean + std * _NORMAL(level)
        return math.exp(exponent) if exponent < math.log(DOUBLE.largest) else math.inf

    element = _from(0, tensor.dtype, mean, std)
    return _fill(machine, tensor, FLOATS, element, quantile)


@handwritten("random", "random", PARAMETERS, operators=["cauchy_"])
def cauchy_(machine: Machine, tensor: Tensor, median: float = 0, sigma: float = 1) -> Tensor:
    _require(sigma > 0, "the scale is not positive")
    _require(tensor.dtype.is_float or not tensor.numel, "the distribution is of real floats")

    def quantile(level: float) -> float:
        return median + sigma * math.tan(math.pi * (level - 0.5))

    element = _from(-math.inf, tensor.dtype, median, sigma)
    return _fill(machine, tensor, FLOATS, element, quantile)


def _from(low: float, dtype: DType, *parameters: float) -> Element:
    """Up to infinity, which the logarithm of a uniform draw can be."""
    is_held = dtype.is_float and all(abs(number) <= dtype.form.largest for number in parameters)
    return between(low, math.inf, dtype.form) if is_held else ANYTHING
