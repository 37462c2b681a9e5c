"""Pointwise kernels whose vector loop and whose loop for single elements disagree."""

import math
from functools import partial

from zerodim.conformance.known.elements import also_gives, may_give
from zerodim.conformance.known.registry import (
    CPU_ONLY,
    HIGH,
    LOW,
    MEDIUM,
    SHARED_AS_INTERPRETED,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import ANYTHING, NOT_FINITE, Element, Near, one_of
from zerodim.reference.arithmetic.formulas import Term, formula
from zerodim.reference.laws.pointwise import ElementRow, as_alone
from zerodim.reference.laws.witnesses import Witnessed, margin, size_of
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import BFLOAT16, FLOAT16, FLOAT32, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operations.blends import interpolated
from zerodim.reference.operations.thresholds import shrunk
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.tensor import flattened, tensors_among

_lanes = partial(Deviation, vectorized=True, site=CPU_ONLY)


def _at_two_sizes(call: str, element: str, dtype: str = "float32") -> str:
    """A witness. Which of the two meets the other loop than shape (1,) depends on the release."""
    tensors = (f"torch.full({shape}, {element}, dtype=torch.{dtype})" for shape in ("(67,)", "()"))
    return "\n".join(map(call.format, tensors))


_NAN = 'float("nan")'

GRADIENT_AT_NAN = _lanes(
    "gradient-at-nan-depends-on-size",
    "At a NaN, the gradients of elu, hardtanh, hardswish, logit and the shrinks vary by place",
    "The vector loop and the loop for its tail test the input against its bounds with opposite "
    "comparisons. If either is NaN, one passes the gradient on, and the other gives 0 or NaN.",
    _at_two_sizes("torch.ops.aten.hardshrink_backward(torch.ones(()), {}, 0.5)", _NAN),
    upstream(195075),
    severity=LOW,
)


def _passed(grad: float, dtype: DType) -> list[float]:
    return [round_to(grad, dtype.form)] if dtype.is_float else []


@may_give(GRADIENT_AT_NAN, ("hardshrink_backward", "softshrink_backward", "hardtanh_backward"))
def _stopped(alone: float, dtype: DType, grad: float, *compared: Number) -> list[float] | None:
    return [0.0, *_passed(grad, dtype)] if any(number != number for number in compared) else None


def _unclamped(dtype: DType, grad: float, x: float) -> Element:
    slope = round_to(grad / (x * (1 - x)) if x * (1 - x) else grad * math.inf, dtype.form)
    return Near(slope, margin(slope, dtype)) if math.isfinite(slope) else slope


def _has_nan_eps(
    machine: Machine, call: BoundCall, row: ElementRow, given: Witnessed, dtype: DType
) -> bool:
    eps = call.arguments.get("eps")
    return call.operator.name == "logit_backward" and eps != eps and dtype.is_float


@GRADIENT_AT_NAN.swaps(as_alone, _has_nan_eps)
def _clamped_or_not(
    machine: Machine, call: BoundCall, row: ElementRow, given: Witnessed, dtype: DType
) -> Element:
    return one_of((0.0, _unclamped(dtype, *(number.real for number in row))))


@may_give(GRADIENT_AT_NAN, ("elu_backward",))
def _by_either_branch(
    alone: float, dtype: DType, grad: float, alpha: Number, scale: Number, *others: Number
) -> list[Element] | None:
    x, passed = others[-1], (grad * scale).real
    if x == x or not dtype.is_float:
        return None
    passed = round_to(passed, dtype.form)
    return [math.nan, Near(passed, margin(passed, dtype)) if math.isfinite(passed) else passed]


@may_give(GRADIENT_AT_NAN, ("logit_backward",))
def _clamped_at_nan(alone: float, dtype: DType, grad: float, x: float, *_: Number) -> list[float]:
    return [0.0, math.nan] if x != x and dtype.is_float else []


@may_give(GRADIENT_AT_NAN, ("hardswish_backward",))
def _spoilt(alone: float, dtype: DType, grad: float, x: float) -> list[float] | None:
    return [math.nan, *_passed(grad, dtype)] if x != x else None


LOGIT_AT_ZERO = _lanes(
    "logit-gradient-at-negative-zero",
    "At -0.0, the gradient of logit is infinity of either sign, by the element's place",
    "The vector loop divides by the signed zero, and the loop for its tail multiplies by infinity.",
    _at_two_sizes("torch.ops.aten.logit_backward(torch.ones(()), {})", "-0.0"),
    searched=True,
    severity=LOW,
)


@may_give(LOGIT_AT_ZERO, ("logit_backward",))
def _divided(alone: float, dtype: DType, grad: float, x: float, *_: Number) -> list[float] | None:
    return [-alone] if x == 0 and math.copysign(1, x) < 0 else None


SOFTSHRINK_ZERO = _lanes(
    "softshrink-zero-depends-on-size",
    "softshrink of a small negative element is 0.0 or -0.0, by the element's place",
    "The loop for the tail multiplies the element by zero, and the vector loop writes 0.0.",
    _at_two_sizes("F.softshrink({}, 0.5)", "-0.25"),
    searched=True,
    since=(2, 8),
    severity=LOW,
)


@SOFTSHRINK_ZERO.swaps(shrunk, lambda _, x, bound, dtype: dtype.is_float and abs(x) <= bound)
def _times_zero(machine: Machine, x: float, bound: float, dtype: DType) -> Element:
    return one_of([0.0, x * 0])


GELU_OVERFLOWS = _lanes(
    "gelu-overflows-above-one-element",
    "gelu of more than one element turns the largest floats into infinity, and infinity into NaN",
    "gelu(x) is x there, as a tensor of one element gives. Larger tensors go to oneDNN, whose "
    "AVX-512 kernel overflows in an intermediate step.",
    'F.gelu(torch.full((67,), float("inf")))',
    upstream(185770),
    by_chance=True,
    severity=MEDIUM,
)


@may_give(GELU_OVERFLOWS, ("gelu",))
def _doubled_first(alone: float, dtype: DType, x: float, *_: Number) -> list[float] | None:
    if dtype not in (FLOAT32, BFLOAT16, FLOAT16) or not x > FLOAT32.form.largest / 2:
        return None
    return [math.nan if x == math.inf else math.inf]


SGN_OF_SUBNORMAL = _lanes(
    "sgn-of-subnormal-depends-on-size",
    "sgn of a subnormal complex number is not finite, except in the vector loop",
    "Its sign has magnitude 1. The loop for single elements multiplies by a reciprocal, which "
    "overflows. The vector loop divides by a magnitude that has few digits.",
    _at_two_sizes("torch.sgn({})", "1e-45", "complex64"),
    searched=True,
    since=(2, 8),
    severity=LOW,
)


@may_give(SGN_OF_SUBNORMAL, ("sgn",))
def _on_the_circle(alone: complex, dtype: DType, z: complex) -> list[Element] | None:
    if not dtype.is_complex or not 0 < size_of(z) < dtype.form.smallest_normal:
        return None
    rounded = round(size_of(z) / dtype.form.smallest) * dtype.form.smallest
    sign = complex(z.real / rounded, z.imag / rounded)
    return [NOT_FINITE, Near(sign, margin(sign, dtype))]


ADD_RELU_LANES = _lanes(
    "add-relu-clamps-by-place",
    "_add_relu zeroes NaN and -0.0 outside its vector loop, and clamps to its input's range",
    "relu keeps NaN at every size. An operand that promotes the result must promote its limit too.",
    _at_two_sizes("torch._add_relu({}, 1)", _NAN),
    searched=True,
    severity=LOW,
)


@also_gives(ADD_RELU_LANES, ("_add_relu",))
def _clamped_by_place(call: BoundCall, row: ElementRow, right: float, dtype: DType) -> list[float]:
    own = call.tensors["self"].dtype
    if dtype.is_float and (right == 0 or math.isnan(right)):
        held = (round_to(number.real, dtype.form) for number in call.numbers(row))
        return [0.0, -0.0] if all(map(math.isfinite, held)) else [0.0, -0.0, math.nan]
    highest = own.highest if own.is_integer else own.form.largest if own.is_float else math.inf
    if dtype.is_float and own is not dtype and right > highest:
        return [round_to(highest, dtype.form)]
    return []


POLYNOMIAL_OF_NAN = Deviation(
    "polynomial-of-nan-is-uninitialised",
    "A Chebyshev, Laguerre or Legendre polynomial of NaN is whatever a register held",
    "It is NaN. The recurrence stops at a NaN before it has set the result, so two calls differ.",
    'x = torch.tensor([0.5, float("nan"), 2.0, float("nan")], dtype=torch.float64)\n'
    "torch.special.chebyshev_polynomial_u(x[1:], 3)\n"
    "torch.special.shifted_chebyshev_polynomial_w(x[::3], 3)\n"
    "torch.special.shifted_chebyshev_polynomial_u(x, 3)",
    upstream(187761),
    fixed=(2, 14),
    vectorized=True,
    site=SHARED_AS_INTERPRETED,
    by_chance=True,
    undefined=True,
    severity=HIGH,
)
_RECURRENCES = [
    *("special_laguerre_polynomial_l", "special_legendre_polynomial_p"),
    *(f"special_chebyshev_polynomial_{kind}" for kind in "tuvw"),
    *(f"special_shifted_chebyshev_polynomial_{kind}" for kind in "tuvw"),
]


@may_give(POLYNOMIAL_OF_NAN, _RECURRENCES)
def _uninitialised(alone: float, dtype: DType, x: float, n: float) -> list[Element] | None:
    return [ANYTHING] if x != x and n >= 2 else None


LERP_BY_NEIGHBOUR = _lanes(
    "complex-lerp-follows-another-weight",
    "A complex lerp picks its formula by another element's weight",
    "It counts from the start for a small weight and from the end for a large one, so that both "
    "ends are exact. The vector loop mixes up the lanes of that choice, and a weight of 0 can "
    "lose the start.",
    "x = torch.ones(64, dtype=torch.complex64)\n"
    "y = torch.full((64,), 1e10, dtype=torch.complex64)\n"
    "torch.lerp(x, y, torch.tensor([1, 0] * 32, dtype=torch.complex64))",
    searched=True,
    severity=MEDIUM,
)


def _has_many_weights(machine: Machine, *operands: Number, dtype: DType) -> bool:
    weights = tensors_among(flattened(machine.operands[2:3]))
    return dtype.is_complex and any(weight.numel > 1 for weight in weights)


@LERP_BY_NEIGHBOUR.swaps(interpolated, _has_many_weights)
def _from_either_end(
    machine: Machine, start: complex, end: complex, weight: complex, dtype: DType
) -> Element:
    rest = 1 - weight
    terms = [Term((end,)), Term((-rest, end)), Term((rest, start)), Term((start,)), Term((-start,))]
    right = interpolated.right(machine, start, end, weight, dtype)
    return one_of((right, formula(machine, terms, dtype, dtype.form)))
