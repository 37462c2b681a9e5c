"""Activations, and their backward operators."""

import itertools
import math

from zerodim.reference.formulas.arrays import Array, NoFormula, each, total
from zerodim.reference.formulas.elementary import COMPOSED
from zerodim.reference.formulas.functions import INF, erf, exp, log1p, tanh
from zerodim.reference.formulas.intervals import Decision, Interval, clamp, hull, product, where
from zerodim.reference.formulas.table import Over, declare
from zerodim.reference.rules import Rule, documented
from zerodim.reference.semantics import layout

GRADIENT = Rule(
    "formula.gradient",
    "The backward operator of an activation gives the gradient times the derivative of its "
    "formula, with the same bounds. At a kink the derivative is that of the flat or the negative "
    "side, or for the hard sigmoid and swish that of either. "
    "A derivative of 0 may be a choice or a product.",
    documented("The notes on autograd mechanics, on functions that are not differentiable."),
)

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805
_CUBIC, _TANH_SLOPE = 0.044715, math.sqrt(2 / math.pi)


def sigmoid(x: Interval) -> Interval:
    return 1 / (1 + exp(-x))


def log_sigmoid(x: Interval) -> Interval:
    return clamp(x, -INF, 0) - log1p(exp(-abs(x)))


def softplus(x: Interval, beta: Interval, threshold: Interval) -> Interval:
    return where(x * beta > threshold, x, log1p(exp(x * beta)) / beta)


def _is_positive(x: Interval) -> Decision:
    """Both branches give 0 at 0, unless a number is not finite."""
    return None if x.value == 0 else x > 0


def elu(x: Interval, alpha: Interval, scale: Interval, input_scale: Interval) -> Interval:
    return where(_is_positive(x), x * scale, product(alpha, scale, exp(x * input_scale) - 1))


def celu(x: Interval, alpha: Interval) -> Interval:
    return where(_is_positive(x), x, alpha * (exp(x / alpha) - 1))


def _normal_share(x: Interval, approximate: str) -> Interval:
    if approximate == "tanh":
        return 0.5 * (1 + tanh(_TANH_SLOPE * (x + _CUBIC * x * x * x)))
    return 0.5 * (1 + erf(x * math.sqrt(0.5)))


def hardsigmoid(x: Interval) -> Interval:
    return clamp(x / 6 + 0.5, 0, 1)


def _add_relu(x: Interval, other: Interval, alpha: Interval) -> Interval:
    return clamp(x + alpha * other, 0, INF)


def _none(grad: Interval) -> Interval:
    return (grad * 0).or_also(0)


def _inside(x: Interval, low: Interval | float, high: Interval | float) -> Decision:
    above, below = x > low, x < high
    return False if False in (above, below) else above and below


def _inside_or_at_an_end(x: Interval, low: float, high: float) -> Decision:
    return None if x.value in (low, high) else _inside(x, low, high)


def _elu_backward(
    grad: Interval,
    alpha: Interval,
    scale: Interval,
    input_scale: Interval,
    is_result: bool,
    x: Interval,
) -> Interval:
    if is_result:
        below = product(grad, input_scale, x + alpha * scale)
    else:
        below = product(grad, input_scale, alpha, scale, exp(x * input_scale))
    return where(x > 0, grad * scale, below)


def _gelu_backward(grad: Interval, x: Interval, approximate: str) -> Interval:
    if approximate == "tanh":
        inner = tanh(_TANH_SLOPE * (x + _CUBIC * x * x * x))
        density = 0.5 * (1 - inner * inner) * (_TANH_SLOPE * (1 + 3 * _CUBIC * (x * x)))
    else:
        density = exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
    return grad * (_normal_share(x, approximate) + x * density)


def _hardswish_backward(grad: Interval, x: Interval) -> Interval:
    outside = where(x > 0, grad, _none(grad))
    return where(_inside_or_at_an_end(x, -3, 3), grad * (x / 3 + 0.5), outside)


def _shrink_backward(grad: Interval, x: Interval, bound: Interval) -> Interval:
    return where(x > bound, grad, where(x < -bound, grad, _none(grad)))


def _logit_backward(grad: Interval, x: Interval, eps: Interval | None = None) -> Interval | None:
    if x.value == 0 and math.copysign(1, x.value) < 0:
        # -0.0 may stand for the end of the domain, or for what lies before it.
        return None
    slope = grad / (x * (1 - x))
    if eps is None:
        return where(x < 0, x.of(math.nan), where(x > 1, x.of(math.nan), slope))
    if not 0 <= eps.value <= 0.5:
        return None
    return where(x < eps, _none(grad), where(x > 1 - eps, _none(grad), slope))


def _log_sigmoid_backward(grad: Interval, x: Interval, buffer: Interval) -> Interval:
    """Only the CPU reads exp(-|x|) from the buffer that its forward operator filled."""
    share = buffer / (1 + buffer)
    return hull((grad * sigmoid(-x), grad * where(x < 0, 1 - share, share)))


def _mish_backward(grad: Interval, x: Interval) -> Interval:
    gate = tanh(log1p(exp(x)))
    return grad * (gate + x * sigmoid(x) * (1 - gate * gate))


def _silu_backward(grad: Interval, x: Interval) -> Interval:
    gate = sigmoid(x)
    return product(grad, gate, 1 + x * (1 - gate))


def _softplus_backward(
    grad: Interval, x: Interval, beta: Interval, threshold: Interval
) -> Interval:
    power = exp(x * beta)
    return where(x * beta > threshold, grad, product(grad, power, 1 / (power + 1)))


def _addmm_activation(
    input: Array,
    mat1: Array,
    mat2: Array,
    beta: float = 1,
    alpha: float = 1,
    use_gelu: bool = False,
) -> Array:
    def activated(x: Interval, dot: Interval) -> Interval:
        x = total([beta * x, alpha * dot])
        if not use_gelu:
            return clamp(x, 0, INF)
        # cuBLAS has only the approximate one.
        return hull(x * _normal_share(x, approximate) for approximate in ("none", "tanh"))

    pairs = itertools.product(mat1.slices(1), mat2.slices(0))
    dots = [total(list(map(Interval.__mul__, row, column))) for row, column in pairs]
    return each(activated, input, Array((mat1.shape[0], mat2.shape[1]), dots))


def _rrelu_backward(
    grad_output: Array,
    input: Array,
    noise: Array,
    lower: float,
    upper: float,
    training: bool,
    self_is_result: bool,
) -> Array:
    if training:
        return each(Interval.__mul__, grad_output, noise)
    return each(
        lambda grad, x: where(x > 0, grad, grad * ((x.of(lower) + upper) / 2)), grad_output, input
    )


def _prelu(input: Array, weight: Array) -> Array:
    """It has one weight, or one for each channel."""
    shape = (len(weight.items), *[1] * len(input.shape[2:])) if weight.items[1:] else ()
    return each(lambda x, slope: where(x > 0, x, x * slope), input, Array(shape, weight.items))


def _masked_scale(input: Array, mask: Array, scale: float) -> Array:
    return each(lambda x, kept: x * kept * scale, input, mask)


def _prelu_backward(grad_output: Array, input: Array, weight: Array) -> tuple[Array, Array]:
    operands = grad_output, input, weight
    return (
        each(lambda grad, x, own: where(x > 0, grad, grad * own), *operands),
        each(lambda grad, x, _: where(x > 0, _none(grad), grad * x), *operands),
    )


def _halves(input: Array, dim: int) -> tuple[Array, Array]:
    if not (input.shape and input.items):
        raise NoFormula
    half, strides = list(input.shape), layout.contiguous_strides(input.shape)
    half[dim] //= 2
    first, second = (
        Array(tuple(half), [input.items[at] for at in layout.offsets(tuple(half), strides, start)])
        for start in (0, half[dim] * strides[dim])
    )
    return first, second


def _glu(input: Array, dim: int = -1) -> Array:
    return each(lambda x, gate: x * sigmoid(gate), *_halves(input, dim))


def _glu_backward(grad_output: Array, input: Array, dim: int) -> Array:
    def of_gate(grad: Interval, x: Interval, gate: Interval) -> Interval:
        return product(grad, x, sigmoid(gate), 1 - sigmoid(gate))

    operands = grad_output, *_halves(input, dim)
    first = each(lambda grad, _, gate: grad * sigmoid(gate), *operands)
    if first.shape != operands[1].shape:
        raise NoFormula
    joined = map(list.__add__, first.slices(dim), each(of_gate, *operands).slices(dim))
    return input.along(dim, lambda _: next(joined))


declare(
    COMPOSED,
    Over.ARRAYS,
    {
        "_addmm_activation": _addmm_activation,
        "glu": _glu,
        "log_sigmoid_forward": lambda input: (each(log_sigmoid, input), None),
        "prelu": _prelu,
    },
)
declare(
    GRADIENT,
    Over.ARRAYS,
    {
        "_masked_scale": _masked_scale,
        "_prelu_kernel_backward": _prelu_backward,
        "glu_backward": _glu_backward,
        "rrelu_with_noise_backward": _rrelu_backward,
    },
)
declare(
    COMPOSED,
    Over.REALS,
    {
        "_add_relu": _add_relu,
        "_prelu_kernel": lambda x, weight: where(x > 0, x, x * weight),
        "celu": celu,
        "elu": elu,
        "gelu": lambda x, approximate: x * _normal_share(x, approximate),
        "hardsigmoid": hardsigmoid,
        "hardswish": lambda x: x * hardsigmoid(x),
        "log_sigmoid": log_sigmoid,
        "mish": lambda x: x * tanh(log1p(exp(x))),
        "selu": lambda x: elu(x, x.of(SELU_ALPHA), x.of(SELU_SCALE), x.of(1)),
        "sigmoid special_expit": sigmoid,
        "silu": lambda x: x * sigmoid(x),
        "softplus": softplus,
    },
)
declare(
    GRADIENT,
    Over.REALS,
    {
        "elu_backward": _elu_backward,
        "gelu_backward": _gelu_backward,
        "hardshrink_backward softshrink_backward": _shrink_backward,
        "hardsigmoid_backward": lambda grad, x: where(
            _inside_or_at_an_end(x, -3, 3), grad / 6, _none(grad)
        ),
        "hardswish_backward": _hardswish_backward,
        "hardtanh_backward": lambda grad, x, low, high: where(
            _inside(x, low, high), grad, _none(grad)
        ),
        "leaky_relu_backward": lambda grad, x, slope, _: where(x > 0, grad, grad * slope),
        "log_sigmoid_backward": _log_sigmoid_backward,
        "logit_backward": _logit_backward,
        "mish_backward": _mish_backward,
        "native_dropout_backward": product,
        "sigmoid_backward": lambda grad, y: product(grad, y, 1 - y),
        "silu_backward": _silu_backward,
        "softplus_backward": _softplus_backward,
        "tanh_backward": lambda grad, y: grad * (1 - y * y),
    },
)
