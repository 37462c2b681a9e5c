"""leaky_relu and rrelu."""

import math

from zerodim.reference.allowed import Element, sample
from zerodim.reference.arithmetic.binary import admit
from zerodim.reference.arithmetic.precision import computed
from zerodim.reference.errors import NotModelled
from zerodim.reference.formulas.intervals import Interval, hull
from zerodim.reference.formulas.values import of_interval
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import FLOAT32, FLOAT64, FLOATS, Number
from zerodim.reference.operations.random_fills import DRAWN, require_quartiles
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Latitude, Rule, agreement, documented, observed, rule
from zerodim.reference.semantics import gradients, memory, support
from zerodim.reference.semantics.conversion import checked
from zerodim.reference.semantics.elementwise import unary
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Output, Scalar
from zerodim.reference.tensor import Tensor

LEAKS = Rule(
    "activation.leaky-relu",
    "leaky_relu keeps a positive element and multiplies any other by the slope, which is checked "
    "against float32, or float64 for a float64 tensor.",
    documented("The documentation of torch.nn.LeakyReLU."),
)
KEEPS_ZEROS = Latitude(
    "activation.leaky-zero",
    "leaky_relu may keep a zero as it is. That shows only if the slope is negative or not finite.",
    documented(
        "The formula of torch.nn.LeakyReLU keeps every x >= 0, though PyTorch's kernels test x > 0."
    ),
)
BAD_BOUNDS = Latitude(
    "activation.bad-bounds",
    "rrelu may refuse bounds that are not finite and in order.",
    observed(
        "They describe no uniform distribution, though evaluation mode only needs their mean."
    ),
)
_TRAITS = Tag.POINTWISE | Tag.ROUNDS


@handwritten("leaky_relu", "activation", LEAKS, number_first=False, tags=_TRAITS)
def leaked(
    machine: Machine, input: Tensor, negative_slope: Scalar = 0.01, *, out: Output
) -> Tensor:
    dtype = input.dtype
    number = as_scalar(machine, negative_slope)
    slope = sample(checked(machine, number, FLOAT64 if dtype is FLOAT64 else FLOAT32)).real
    admit(machine, dtype, FLOATS, [] if dtype.is_float else [dtype.kind])
    is_plain = 0 < slope < math.inf
    keeps_zeros = not is_plain and machine.takes(KEEPS_ZEROS)

    def leak(element: float) -> Element:
        is_kept = element > 0 or (keeps_zeros and element == 0)
        return element if is_kept else computed(machine, element * slope, dtype.form)

    return unary(machine, leak, input, out)


@handwritten("leaky_relu", "activation", LEAKS, "F.leaky_relu", tags=_TRAITS)
def leaky_relu(
    machine: Machine, input: Tensor, negative_slope: Scalar = 0.01, inplace: bool = False
) -> Tensor:
    return leaked(machine, input, negative_slope, out=Output(input if inplace else None, inplace))


@rule(
    "activation.rrelu",
    "In evaluation mode rrelu is leaky_relu at the mean of its bounds, taken in double precision.",
    documented("The documentation of torch.nn.RReLU, and pytorch/pytorch#50114."),
)
def mean_slope(machine: Machine, lower: float, upper: float) -> float:
    return (float(lower) + float(upper)) / 2


@rule(
    "activation.rrelu-refusals",
    "rrelu refuses the dtypes and slopes that leaky_relu refuses, for an empty tensor too.",
    agreement("The two calls must agree."),
)
def as_leaky_relu(machine: Machine, input: Tensor, slope: Number, inplace: bool) -> Tensor:
    return leaky_relu(machine, input, slope, inplace)


DRAWN_SLOPE = Rule(
    "activation.rrelu-training",
    "In training rrelu keeps a positive element, and multiplies any other by a slope that is drawn "
    "evenly between its bounds. The quartiles hold for an input of equal elements.",
    documented("The documentation of torch.nn.RReLU."),
)


def _with_drawn_slopes(
    machine: Machine, input: Tensor, lower: float, upper: float, inplace: bool
) -> Tensor:
    dtype = input.dtype
    if dtype not in FLOATS or not -dtype.form.largest < lower <= upper < dtype.form.largest:
        raise NotModelled("rrelu in training, of other than floats or with unusable bounds")
    if gradients.requires_grad(machine, input):
        raise NotModelled("the gradient of rrelu in training")
    support.require(machine, dtype, (FLOAT32, FLOAT64))
    machine.apply(DRAWN_SLOPE)
    machine.apply(DRAWN)

    def element(x: float) -> Element:
        if x > 0:
            return x
        exact = Interval.exactly(x, dtype.form)
        slope = hull([Interval.rounded(bound, dtype.form) for bound in (lower, upper)])
        return of_interval(exact * slope, dtype.form)

    first, *others = set(memory.read_reals(machine, input)) or {0.0}
    if not others and -math.inf < first < 0:
        require_quartiles(
            machine, input.numel, dtype, lambda level: first * (upper - level * (upper - lower))
        )
    return unary(machine, element, input, Output(input if inplace else None, inplace))


@handwritten("rrelu", "activation", mean_slope, "F.rrelu", operators=["rrelu"], tags=_TRAITS)
def rrelu(
    machine: Machine,
    input: Tensor,
    lower: Scalar = 1 / 8,
    upper: Scalar = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    low, high = as_scalar(machine, lower), as_scalar(machine, upper)
    if isinstance(low, complex) or isinstance(high, complex):
        raise NotModelled("rrelu with complex bounds")
    if training:
        return _with_drawn_slopes(machine, input, float(low), float(high), inplace)
    in_order = float(low) <= float(high) and math.isfinite(low) and math.isfinite(high)
    if not in_order and not machine.takes(BAD_BOUNDS):
        machine.reject(BAD_BOUNDS, Cause.ARGUMENT, "the bounds are not finite and in order")
    return as_leaky_relu(machine, input, mean_slope(machine, low, high), inplace)


@handwritten("rrelu", "activation", mean_slope, operators=["rrelu_with_noise"], tags=_TRAITS)
def rrelu_with_noise(
    machine: Machine,
    input: Tensor,
    noise: Tensor,
    lower: Scalar = 1 / 8,
    upper: Scalar = 1 / 3,
    training: bool = False,
) -> Tensor:
    if training or noise.shape != input.shape:
        raise NotModelled("noise that is drawn, or of another shape than the input")
    return rrelu(machine, input, lower, upper, training)
