"""Random fills: which parameters are refused, what they bound, and where the quartiles lie."""

import math
from collections.abc import Callable, Container, Sequence
from functools import partial
from statistics import NormalDist

from zerodim.reference.allowed import (
    ANYTHING,
    EITHER_ZERO,
    Element,
    Within,
    from_parts,
    one_of,
    sample,
)
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import FLOATS, INEXACT, INT64, REAL, DType
from zerodim.reference.numeric.formats import DOUBLE
from zerodim.reference.operations.factories import from_model, from_size
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.rules import Latitude, Rule, documented, observed, rule
from zerodim.reference.semantics import gradients, layout, memory, support
from zerodim.reference.semantics.arguments import guard_overlap, integers
from zerodim.reference.semantics.bounds import between
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.elementwise import destination
from zerodim.reference.semantics.results import deliver
from zerodim.reference.signature import Ints, Output, tensor_options
from zerodim.reference.tensor import Tensor, Value

_LONG = 1024
_NORMAL = NormalDist().inv_cdf
_FARTHEST = 11
"""In standard deviations. A normal draw goes farther with a chance below 1e-27."""

_RAREST = 64
_FEW = 8
_WIDEST = 1e17
"""The tangent of no double is greater."""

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
    f"In a fill of n ≥ {_LONG:,} elements, each quartile of their real parts is a quantile of the "
    "distribution at a level within √(15/n) + 1/64 of its own, up to rounding. Independent draws "
    "miss that with a chance below 2e-13, by the inequality of Dvoretzky, Kiefer and Wolfowitz. "
    "The 1/64 is for uniform numbers as coarse as bfloat16.",
    documented("The documentation of each distribution."),
)
DRAWN = Latitude(
    "random.drawn",
    "A random element is any value that its parameters allow. At every size, a normal one or "
    f"the logarithm of a log-normal one lies within {_FARTHEST} standard deviations of the mean. "
    f"An exponential or a geometric one is in no tail whose chance is below exp(-{_RAREST}), and a "
    f"Cauchy one within {_WIDEST:g} scales of the median, unless it is infinite.",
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
    elif quantile:
        require_quartiles(machine, tensor.numel, tensor.dtype, quantile)
    memory.spread(machine, tensor, tensor.footprint, element)
    gradients.record_copy(machine, tensor, tensor.footprint, None)
    return tensor


def require_quartiles(machine: Machine, count: int, dtype: DType, quantile: Quantile) -> None:
    """Of the step's result, if that is long enough."""
    if count < _LONG or machine.tainted:
        return
    machine.apply(QUARTILES)
    slack = math.sqrt(15 / count) + 1 / 64
    machine.ranked = {
        int(level * count): _about(quantile(level - slack), quantile(level + slack), dtype)
        for level in (0.25, 0.5, 0.75)
    }


def _about(low: float, high: float, dtype: DType, size: float = 0) -> Element:
    """A generator may compute in the dtype, round several times and flush to zero.

    `size` is that of its parameters, which it may round to the dtype too.
    """
    form = dtype.form if dtype.is_inexact else DOUBLE
    if not dtype.is_numeric or math.isnan(high - low) or not size <= form.largest:
        return ANYTHING
    low, high = (
        end
        + side * (4 * form.epsilon * min(max(abs(end), size), form.largest) + form.smallest_normal)
        for side, end in ((-1, low), (1, high))
    )
    return between(low, high, form)


def _normal(machine: Machine, mean: float, std: float, dtype: DType) -> Element:
    """Of a real element, or of one part of a complex one."""
    if not std and dtype.is_float:
        return cast(machine, mean, dtype) or EITHER_ZERO
    reach = _FARTHEST * std
    if dtype.is_inexact and reach > dtype.form.largest:
        # The product with the deviation may overflow before the mean is added.
        reach = math.inf
    return _about(mean - reach, mean + reach, dtype, max(abs(mean), std))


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
    element = from_parts(element, element) if tensor.dtype.is_complex else element
    return _fill(machine, tensor, INEXACT, element, lambda level: low + level * (high - low))


@handwritten("random", "random", PARAMETERS, operators=["normal_"])
def normal_(machine: Machine, tensor: Tensor, mean: float = 0, std: float = 1) -> Tensor:
    _require(std >= 0, "std is negative or NaN")
    dtype = tensor.dtype
    element = _normal(machine, mean, std, dtype)
    if dtype.is_complex and element is not ANYTHING:
        # Whether the imaginary part has the mean too is not documented.
        element = from_parts(element, one_of([element, _normal(machine, 0, std, dtype)]))
    # Each part of a complex element has half of the variance.
    spread = std * math.sqrt(0.5) if dtype.is_complex else std
    quantile = None if element is ANYTHING else lambda level: mean + spread * _NORMAL(level)
    return _fill(machine, tensor, INEXACT, element, quantile)


@handwritten("random", "random", PARAMETERS, operators=["normal"])
def normal(
    machine: Machine,
    mean: Tensor | float,
    std: Tensor | float = 1,
    size: Ints | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    tensors = [given for given in (mean, std) if type(given) is Tensor]
    dtype = next((own.dtype for own in (*tensors, out) if own), machine.default_dtype)
    if tensors:
        shape = layout.broadcast(*(tensor.shape for tensor in tensors))
    else:
        shape = tuple(size) if isinstance(size, Sequence) and min(size, default=0) >= 0 else None
    if shape is None or dtype not in FLOATS or any(own.dtype is not dtype for own in tensors):
        raise NotModelled("normal without one shape and one float dtype")
    _require(isinstance(std, Tensor) or std >= 0, "std is negative or NaN")
    means, spreads = (
        memory.read_reals(machine, given.broadcast_to(shape))
        if isinstance(given, Tensor)
        else [given] * math.prod(shape)
        for given in (mean, std)
    )
    if not all(spread >= 0 for spread in spreads):
        raise NotModelled("normal with a tensor std that is negative or NaN")
    machine.apply(DRAWN)
    elements = machine.each(
        lambda own, spread: _normal(machine, own, spread, dtype), means, spreads
    )
    if len(set(means)) == len(set(spreads)) == 1 and elements[0] is not ANYTHING:
        require_quartiles(
            machine, len(means), dtype, lambda level: means[0] + spreads[0] * _NORMAL(level)
        )
    output = _fitting(out, shape, dtype)
    if tensors:
        return deliver(machine, output, tensors, shape, dtype, elements)
    result = destination(machine, output, [], shape, dtype, out is None or out.on_cpu, False)
    memory.store(machine, result, result.offsets, elements)
    return result


def _fitting(out: Tensor | None, shape: layout.Shape, dtype: DType) -> Output:
    if out and (out.shape, out.dtype) != (shape, dtype):
        raise NotModelled("a draw into an output of another shape or dtype")
    return Output(out)


@handwritten("random", "random", PARAMETERS, operators=["bernoulli"])
def bernoulli(
    machine: Machine, input: Tensor, p: float | None = None, *, out: Tensor | None = None
) -> Tensor:
    chances = memory.read_reals(machine, input) if p is None else [p] * input.numel
    is_valid = all(0 <= chance <= 1 for chance in chances)
    if input.dtype not in FLOATS or gradients.requires_grad(machine, input):
        raise NotModelled("bernoulli of other than floats that need no gradient")
    _require(p is None or 0 <= p <= 1, "the probability is not from 0 to 1")
    if not is_valid:
        raise NotModelled("bernoulli of elements that are no probabilities")
    machine.apply(DRAWN)
    if len(set(chances)) == 1:
        require_quartiles(machine, input.numel, input.dtype, lambda level: level > 1 - chances[0])
    elements = machine.each(lambda chance: _coin(machine, chance, input.dtype), chances)
    output = _fitting(out, input.shape, input.dtype)
    return deliver(machine, output, [input], input.shape, input.dtype, elements)


def _coin(machine: Machine, p: float, dtype: DType) -> Element:
    return one_of(cast(machine, outcome, dtype) for outcome in (0, 1) if p != 1 - outcome)


@handwritten("random", "random", PARAMETERS, operators=["bernoulli_"])
def bernoulli_(machine: Machine, tensor: Tensor, p: float | Tensor = 0.5) -> Tensor:
    if isinstance(p, Tensor):
        return _by_chances(machine, tensor, p)
    _require(0 <= p <= 1, "the probability is not from 0 to 1")
    return _fill(
        machine, tensor, REAL, _coin(machine, p, tensor.dtype), lambda level: level > 1 - p
    )


def _by_chances(machine: Machine, tensor: Tensor, p: Tensor) -> Tensor:
    fits = p.dtype in FLOATS and layout.broadcast(p.shape, tensor.shape) == tensor.shape
    chances = memory.read_reals(machine, p) if fits and p.on_cpu == tensor.on_cpu else [math.nan]
    if machine.tainted or not (chances and all(0 <= chance <= 1 for chance in chances)):
        raise NotModelled("bernoulli_ with a tensor that holds no probabilities for it")
    if len(set(chances)) == 1:
        return bernoulli_(machine, tensor, chances[0])
    chances = memory.read_reals(machine, p.broadcast_to(tensor.shape))
    elements = machine.each(lambda chance: _coin(machine, chance, tensor.dtype), chances)
    _fill(machine, tensor, REAL, ANYTHING)
    memory.store(machine, tensor, tensor.offsets, elements)
    return tensor


@handwritten("random", "random", PARAMETERS, operators=["random_"])
def random_(machine: Machine, tensor: Tensor, first: int, second: int | None = None) -> Tensor:
    low, end = (0, first) if second is None else (first, second)
    dtype = tensor.dtype
    support.require(machine, dtype, REAL)
    _require(low < end and not dtype.is_complex, "the bounds are not in order, or have none")
    _require_in_range(machine, tensor, low, end - 1)
    if dtype.is_inexact and max(-low, end) * dtype.form.epsilon > 2:
        raise NotModelled("random_ among integers that the dtype rounds")
    element: Element = Within(
        sample(cast(machine, (low + end) // 2, dtype)), end - low, low, end - 1
    )
    if end - low <= _FEW:
        element = one_of(cast(machine, number, dtype) for number in range(low, end))
    return _fill(machine, tensor, REAL, element, lambda level: low + int(level * (end - low)))


@handwritten("random", "random", PARAMETERS, "torch.randint")
def randint(
    machine: Machine, first: int, second: Ints, size: Ints | None = None, **options: Value
) -> Tensor:
    """Without a size after it, `second` is the size."""
    end = None if size is None else integers((second,))[0]
    filler = partial(random_, first=first, second=end)
    shape = second if size is None else size
    return from_size(machine, filler, shape, INT64, tensor_options(options))


@handwritten("random", "random", PARAMETERS, "torch.randint_like")
def randint_like(
    machine: Machine,
    input: Tensor,
    first: int | Tensor,
    second: int | None = None,
    **options: Value,
) -> Tensor:
    if isinstance(first, Tensor):
        if first.shape or not (first.on_cpu and first.dtype.is_integer) or second is not None:
            raise NotModelled("randint_like with a bound that is not one integer on the CPU")
        first = int(memory.item(machine, first).real)
    return from_model(machine, partial(random_, first=first, second=second), input, None, options)


@handwritten("random", "random", PARAMETERS, operators=["exponential_"])
def exponential_(machine: Machine, tensor: Tensor, lambd: float = 1) -> Tensor:
    _require(lambd > 0, "the rate is not positive")
    _require(tensor.dtype.is_float or not tensor.numel, "the distribution is of real floats")
    element = _or_infinite(0, _RAREST / lambd, tensor.dtype)
    return _fill(machine, tensor, FLOATS, element, lambda level: -math.log1p(-level) / lambd)


@handwritten("random", "random", PARAMETERS, operators=["geometric_"])
def geometric_(machine: Machine, tensor: Tensor, p: float) -> Tensor:
    _require(0 < p < 1, "the probability is not between 0 and 1")
    return count_trials(machine, tensor, p)


@rule(
    "random.geometric",
    "geometric_ counts the trials up to the first success, however small its chance is.",
    documented("The documentation of Tensor.geometric_."),
)
def count_trials(machine: Machine, tensor: Tensor, p: float) -> Tensor:
    def quantile(level: float) -> float:
        return math.log1p(-level) / math.log1p(-p) // 1 + 1

    # CUDA's uniform draw can be 1, which gives 0 trials.
    dtype, least, most = tensor.dtype, int(tensor.on_cpu), 1 - _RAREST / math.log1p(-p)
    if dtype.is_integer and most <= dtype.highest:
        support.optional(machine)
        return _fill(machine, tensor, REAL, Within(1, most, least, int(most)), quantile)
    return _fill(machine, tensor, FLOATS, _or_infinite(least, most, dtype), quantile)


@handwritten("random", "random", PARAMETERS, operators=["log_normal_"])
def log_normal_(machine: Machine, tensor: Tensor, mean: float = 1, std: float = 2) -> Tensor:
    _require(std > 0, "std is not positive")

    dtype = tensor.dtype
    if not dtype.is_float or not max(abs(mean), std) <= dtype.form.largest:
        return _fill(machine, tensor, FLOATS, ANYTHING)

    def at(deviations: float) -> float:
        # The exponential makes a relative error of the exponent's absolute one.
        error = 4 * dtype.form.epsilon * (abs(mean) + std * abs(deviations))
        exponent = mean + std * deviations + math.copysign(error, deviations)
        return math.exp(exponent) if exponent < math.log(DOUBLE.largest) else math.inf

    element = _or_infinite(at(-_FARTHEST), at(_FARTHEST), dtype)
    return _fill(machine, tensor, FLOATS, element, lambda level: at(_NORMAL(level)))


@handwritten("random", "random", PARAMETERS, operators=["cauchy_"])
def cauchy_(machine: Machine, tensor: Tensor, median: float = 0, sigma: float = 1) -> Tensor:
    _require(sigma > 0, "the scale is not positive")
    _require(tensor.dtype.is_float or not tensor.numel, "the distribution is of real floats")

    def quantile(level: float) -> float:
        return median + sigma * math.tan(math.pi * (level - 0.5))

    if not (tensor.dtype.is_float and max(abs(median), sigma) <= tensor.dtype.form.largest):
        return _fill(machine, tensor, FLOATS, ANYTHING)
    reach = _WIDEST * sigma
    element = one_of([_about(median - reach, median + reach, tensor.dtype), math.inf, -math.inf])
    return _fill(machine, tensor, FLOATS, element, quantile)


def _or_infinite(low: float, high: float, dtype: DType) -> Element:
    """Of what is not negative. The logarithm of a uniform draw can be infinite."""
    if not dtype.is_float:
        return ANYTHING
    share, least = 4 * dtype.form.epsilon, dtype.form.smallest_normal
    span = between(max(low * (1 - share) - least, 0), high * (1 + share) + least, dtype.form)
    return one_of([span, math.inf])
