"""Kernels that are further from the true value than their formulas allow."""

import math
from collections.abc import Sequence

from zerodim.conformance.known.elements import also_gives, may_give
from zerodim.conformance.known.registry import (
    CPU_ONLY,
    LOW,
    MEDIUM,
    SHARED_AS_INTERPRETED,
    Deviation,
)
from zerodim.reference.allowed import NOT_FINITE, Element, Near, from_parts
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.formulas import values
from zerodim.reference.formulas.losses import MEAN
from zerodim.reference.formulas.table import FORMULAS, Over
from zerodim.reference.laws.pointwise import ElementRow, as_true
from zerodim.reference.laws.true_results import steps_in
from zerodim.reference.laws.witnesses import margin, size_of
from zerodim.reference.machine import Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import FLOAT64, INT32, DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import DOUBLE, SINGLE, FloatFormat
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.semantics import layout
from zerodim.reference.semantics.bounds import between


def by_formula(
    name: str, operands: Sequence[float | None], dtype: DType, steps: FloatFormat
) -> list[Element]:
    reals = [x if x is None else float(x) for x in operands]
    found = values.of_reals(FORMULAS[name, Over.REALS], reals, dtype, steps)
    return [] if found is None else [found]


HYPERBOLIC = Deviation(
    "sinh-overflows-early",
    "sinh and cosh give infinity for a result in the upper half of the range",
    "sinh(710) is 1.1e308 in float64. The vector loop takes exp(710) first, and halves it then.",
    "torch.sinh(torch.full((67,), 710.0, dtype=torch.float64))",
    site=CPU_ONLY,
    vectorized=True,
    severity=LOW,
)
BESSEL = Deviation(
    "bessel-overflows-early",
    "The modified Bessel functions I give infinity for a result that fits",
    "i0(89) is 1.9e37 in float32. The kernels multiply a scaled value by exp(89), which overflows.",
    "torch.i0(torch.tensor([89.0]))",
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)
_FIRST_KIND = ("i0", "special_i0", "special_i1", *(f"special_modified_bessel_i{n}" for n in "01"))


@may_give(HYPERBOLIC, ("sinh", "cosh"))
@may_give(BESSEL, _FIRST_KIND)
def _by_an_exponential(true: float, dtype: DType, x: float) -> list[float] | None:
    if not (dtype.is_float and abs(x) > math.log(working(dtype.form).largest)):
        return None
    return [math.copysign(math.inf, true)]


HARDSWISH = Deviation(
    "hardswish-overflows",
    "hardswish gives infinity for a number above a sixth of the greatest",
    "From 3 on it is the number itself. The kernels multiply by 6 before they divide by it.",
    "F.hardswish(torch.tensor([1e38]))",
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


@may_give(HARDSWISH, ("hardswish",))
def _times_six(true: float, dtype: DType, x: float) -> list[float] | None:
    return [math.inf] if math.isinf(round_to(6.0 * x, working(dtype.form))) and x > 0 else None


SIXTH = Deviation(
    "hardsigmoid-gradient-in-float32",
    "The float64 gradient of hardsigmoid is wrong from the eighth digit",
    "Its slope is a sixth. The kernels have that constant as a float32 in every dtype.",
    "x = torch.tensor([1.0], dtype=torch.float64)\ntorch.ops.aten.hardsigmoid_backward(x, x)",
    site=SHARED_AS_INTERPRETED,
    severity=MEDIUM,
)


@may_give(SIXTH, ("hardsigmoid_backward",))
def _by_a_single_sixth(true: float, dtype: DType, grad: float, x: float) -> list[Element] | None:
    slope = grad * round_to(1 / 6, SINGLE)
    is_inside = dtype is FLOAT64 and not abs(x) >= 3 and math.isfinite(slope)
    return [Near(slope, margin(slope, dtype))] if is_inside else None


FINITE_RELU = Deviation(
    "add-relu-clamps-infinity",
    "_add_relu turns an infinite sum into the greatest finite number",
    "relu keeps infinity. The kernel clamps to the range of the dtype.",
    'torch._add_relu(torch.tensor([float("inf")]), 1)',
    site=CPU_ONLY,
    severity=LOW,
)


@may_give(FINITE_RELU, ("_add_relu",))
def _greatest(true: float, dtype: DType, *operands: float) -> list[float] | None:
    return [dtype.form.largest] if true == math.inf else None


NEGATIVE_GCD = Deviation(
    "gcd-of-least-integer-is-negative",
    "The greatest common divisor of the least integer and another number can be negative",
    "gcd(-2**63, 5) is 1. The kernels start from absolute values, and that of the least integer "
    "stays negative.",
    "torch.gcd(torch.tensor([-2**63]), torch.tensor([-5]))",
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


@may_give(NEGATIVE_GCD, ("gcd",))
def _negated(true: int, dtype: DType, x: int, y: int) -> list[int] | None:
    is_least = dtype.is_integer and dtype.lowest < 0 and dtype.lowest in map(dtype.wrap, (x, y))
    return [dtype.wrap(-true)] if is_least else None


WRAPPED_EXPONENT = Deviation(
    "ldexp-wraps-its-exponent",
    "ldexp keeps only the low 32 bits of an integer exponent",
    "ldexp(1, 2**32) overflows, and ldexp(1, -2**63) is 0. The kernel gives 1 for both.",
    "torch.ldexp(torch.tensor([1.0]), torch.tensor([2**32]))",
    site=CPU_ONLY,
    since=(2, 11),
    severity=LOW,
)


@may_give(WRAPPED_EXPONENT, ("ldexp",))
def _by_the_low_bits(true: float, dtype: DType, x: float, exponent: float) -> list[Element] | None:
    if not (dtype.is_float and isinstance(exponent, int) and INT32.wrap(exponent) != exponent):
        return None
    return by_formula("ldexp", (x, INT32.wrap(exponent)), dtype, working(dtype.form))


SUBNORMAL_SINC = Deviation(
    "complex-sinc-of-subnormal",
    "sinc of a subnormal complex number is not finite",
    "It is 1. The complex division multiplies by a reciprocal, which overflows.",
    "torch.sinc(torch.tensor([1e-45 + 0j]))",
    site=CPU_ONLY,
    severity=LOW,
)


SUBNORMAL_LOG1P = Deviation(
    "complex-log1p-of-subnormal",
    "log1p of a subnormal complex number is NaN",
    "It is the number itself. The complex division multiplies by a reciprocal, which overflows.",
    "torch.log1p(torch.tensor([1e-40 + 1e-40j]))",
    tried_from=(2, 8),
    site=CPU_ONLY,
    severity=LOW,
)


@may_give(SUBNORMAL_LOG1P, ("log1p", "special_log1p"))
@may_give(SUBNORMAL_SINC, ("sinc", "special_sinc"))
def _by_a_reciprocal(true: complex, dtype: DType, z: complex) -> list[Element] | None:
    return (
        [NOT_FINITE] if dtype.is_complex and 0 < size_of(z) < dtype.form.smallest_normal else None
    )


ACOS = Deviation(
    "complex-acos-cancels",
    "The real part of a complex acos is lost where it is small",
    "acos(1 + 1e-40j) is 1e-20 - 1e-20j. The kernel subtracts asin from pi / 2, which gives 0.",
    "torch.acos(torch.tensor([1 + 1e-40j], dtype=torch.complex128))",
    site=CPU_ONLY,
    severity=LOW,
)


@may_give(ACOS, ("acos", "arccos"))
def _from_asin(true: complex, dtype: DType, z: complex) -> list[Element] | None:
    if not (dtype.is_complex and size_of(true) < 1):
        return None
    return [from_parts(Near(true.real, margin(1, dtype)), Near(true.imag, margin(true, dtype)))]


ZETA = Deviation(
    "zeta-underflows",
    "zeta and polygamma give 0 or lose their digits where a term of their sum underflows",
    "zeta(1.5, 1e308) is 2e-154. The kernel multiplies that term by the offset to get the rest.",
    "x = torch.tensor([1.5, 1e308], dtype=torch.float64)\ntorch.special.zeta(x[:1], x[1:])",
    site=CPU_ONLY,
    severity=LOW,
)


def of_lost_terms(true: float, x: float, q: float, form: FloatFormat) -> list[Element]:
    """A term of zeta(x, q) that is subnormal may be rounded to nothing, or to twice its size."""
    is_lost = q > 0 and x > 1 and ieee.power(float(q), -float(x)) < form.smallest_normal
    return [Near(true, abs(true))] if is_lost and math.isfinite(true) else []


@may_give(ZETA, ("special_zeta",))
def _summed_in_double(true: float, dtype: DType, x: float, q: float) -> list[Element]:
    return of_lost_terms(true, x, q, DOUBLE)


@may_give(ZETA, ("polygamma", "special_polygamma"))
def _by_zeta(true: float, dtype: DType, order: int, x: float) -> Sequence[Element] | None:
    """It multiplies by a factorial after it has rounded zeta to the dtype."""
    if not (order > 1 and dtype.is_float and math.isfinite(true)):
        return None
    factorial = math.factorial(min(order, 170))
    is_subnormal = abs(true) < factorial * dtype.form.smallest_normal
    return (
        [Near(true, factorial * dtype.form.smallest + margin(true, dtype))]
        if is_subnormal
        else None
    )


SMALL_ERF = Deviation(
    "erf-loses-small-16-bit-numbers",
    "A 16-bit erf of a small number is 0, or has none of its digits",
    "erf(1e-10) is 1.1e-10, which bfloat16 holds. The kernel subtracts an approximation from 1.",
    "torch.erf(torch.full((67,), 1e-10, dtype=torch.bfloat16))",
    site=CPU_ONLY,
    vectorized=True,
    severity=LOW,
)


@may_give(SMALL_ERF, ("erf", "special_erf"))
def _from_one(true: float, dtype: DType, x: float) -> list[Element] | None:
    is_small = dtype.is_float and dtype.size == 2 and abs(x) < 1e-3
    return [Near(true, 4 * SINGLE.epsilon + margin(true, dtype))] if is_small else None


CHEBYSHEV_END = Deviation(
    "chebyshev-w-beside-one",
    "Just below 1, a shifted Chebyshev polynomial of the fourth kind gives its value at 0",
    "It is nearly 2n + 1 there. The kernel takes a cosine that rounds to 1 for the other end.",
    "torch.special.shifted_chebyshev_polynomial_w(torch.tensor([1 - 2**-24]), 9)",
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


@also_gives(CHEBYSHEV_END, ("special_shifted_chebyshev_polynomial_w",))
def _at_the_other_end(call: BoundCall, row: ElementRow, true: float, dtype: DType) -> list[float]:
    x, degree = (number.real for number in call.numbers(row))
    is_beside_one = dtype.is_float and 0 < 1 - x <= 2 * dtype.form.epsilon
    return [-1.0 if int(degree) % 2 else 1.0] if is_beside_one and 4 < degree < math.inf else []


HALF_LOGIT = Deviation(
    "logit-eps-in-16-bits",
    "A 16-bit logit, and its gradient, round 1 - eps to the dtype",
    "With eps=1e-6 the logit of 1 is 13.8, and eps is there to keep it finite. The bound rounds to "
    "1, which gives infinity. CUDA keeps the bound in float32.",
    "torch.logit(torch.tensor([1.0], dtype=torch.float16), 1e-6)",
    site=CPU_ONLY,
    severity=MEDIUM,
)
HALF_STEPS = Deviation(
    "half-gradient-overflows-on-the-way",
    "The 16-bit gradient of sigmoid takes its steps in 16 bits",
    "The product of the gradient and 1 - y can then overflow, although the result fits.",
    "x = torch.tensor([65504.0, -0.5], dtype=torch.float16)\n"
    "torch.ops.aten.sigmoid_backward(x[:1], x[1:])",
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


def _declare_in_own_precision(deviation: Deviation, name: str) -> None:
    @may_give(deviation, (name,))
    def stepwise(true: float, dtype: DType, *operands: float | None) -> list[Element] | None:
        if not dtype.is_float or dtype.form is working(dtype.form):
            return None
        rounded = [x if x is None else round_to(x, dtype.form) for x in operands]
        return by_formula(name, rounded, dtype, dtype.form)


for _name in ("logit", "special_logit", "logit_backward"):
    _declare_in_own_precision(HALF_LOGIT, _name)
_declare_in_own_precision(HALF_STEPS, "sigmoid_backward")


MEAN_OF_INPUT = Deviation(
    "loss-gradient-counts-the-input",
    "The gradient of a mean loss is too large if the input is broadcast, as a zero-dim one is",
    "The loss is a mean over the broadcast shape. The backward operators of mse_loss, huber_loss, "
    "smooth_l1_loss and soft_margin_loss divide by the size of the input alone.",
    "x, y = torch.tensor(1.0), torch.zeros(3)\n"
    "torch.ops.aten.mse_loss_backward(torch.tensor(1.0), x, y, 1)",
    site=SHARED_AS_INTERPRETED,
    severity=MEDIUM,
)
_BROADCASTING = [f"{loss}_loss_backward" for loss in ("mse", "huber", "smooth_l1", "soft_margin")]


def _is_a_mean(machine: Machine, call: BoundCall, *others: object) -> bool:
    return call.operator.name in _BROADCASTING and call.arguments["reduction"] == MEAN


@MEAN_OF_INPUT.swaps(as_true, _is_a_mean)
def _by_the_input(
    machine: Machine, call: BoundCall, row: ElementRow, true: Element, dtype: DType
) -> Element:
    input, target = call.tensors["self"], call.tensors["target"]
    factor = math.prod(layout.broadcast(input.shape, target.shape) or ()) / input.numel
    if factor == 1 or not isinstance(true, Near):
        return true
    centre, radius = true.centre.real * factor, true.radius * factor
    return between(centre - radius, centre + radius, dtype.form)


SINGLE_SCALE = Deviation(
    "fake-quantize-scale-in-float32",
    "Fake quantization of a float64 tensor rounds its scale to float32",
    "With a scale of 0.3, the first step is 0.3. The kernels give 0.30000001192092896.",
    "x = torch.tensor([0.3], dtype=torch.float64)\n"
    "torch.fake_quantize_per_tensor_affine(x, 0.3, 0, 0, 4)",
    searched=True,
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)
SINGLE_SCALE.gives(
    steps_in,
    SINGLE,
    lambda _, call, formats: "fake_quantize" in call.operator.name and set(formats) == {DOUBLE},
)
