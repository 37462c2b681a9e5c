"""Functions whose CUDA kernels lose digits or range that the CPU's keep."""

import cmath
import math
from collections.abc import Sequence

from zerodim.conformance.known.elements import may_give
from zerodim.conformance.known.functions import of_lost_terms
from zerodim.conformance.known.registry import CUDA_AS_INTERPRETED, LOW, MEDIUM, Deviation
from zerodim.reference.allowed import (
    ANYTHING,
    NOT_FINITE,
    Element,
    Near,
    Parts,
    from_parts,
    one_of,
)
from zerodim.reference.arithmetic.complexes import ZERO
from zerodim.reference.arithmetic.powers import power
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.laws.whole import as_plainly
from zerodim.reference.laws.witnesses import Witnessed, margin, place_of, size_of
from zerodim.reference.machine import Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import COMPLEX128, FLOAT16, FLOAT32, FLOAT64, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.semantics import memory

SIXTH = Deviation(
    "cuda-sixth-in-float32",
    "On CUDA, float64 hardsigmoid and hardswish are wrong from the eighth digit",
    "hardsigmoid(0) is 0.5, and hardswish(100) is 100. The kernels multiply by one sixth as a "
    "float32 in every dtype.",
    "F.hardsigmoid(torch.tensor([0.0], dtype=torch.float64))",
    searched=True,
    site=CUDA_AS_INTERPRETED,
    severity=MEDIUM,
)


@may_give(SIXTH, ("hardsigmoid", "hardswish"))
def _by_a_single_sixth(right: float, dtype: DType, x: float) -> list[Element] | None:
    if dtype is not FLOAT64 or not (right and math.isfinite(right)):
        return None
    scaled = right * (6 * round_to(1 / 6, FLOAT32.form))
    return [Near(scaled, margin(scaled, dtype)) if math.isfinite(scaled) else scaled]


ATANH = Deviation(
    "cuda-complex-atanh-by-quotient",
    "On CUDA, complex atanh and atan lose a small argument, and overflow for a huge one",
    "atanh(1e-8 + 0j) is 1e-8 and not 0, and atanh of the largest number is finite. The kernel "
    "takes log((1 + z) / (1 - z)) / 2, where the CPU keeps every digit.",
    "torch.atanh(torch.tensor([1e-8 + 0j]))",
    site=CUDA_AS_INTERPRETED,
    severity=MEDIUM,
)


@may_give(ATANH, ("atanh", "arctanh"))
def _by_quotient(right: complex, dtype: DType, z: complex) -> list[Element] | None:
    if not (dtype.is_complex and cmath.isfinite(z) and cmath.isfinite(right)):
        return None
    form = working(dtype.form)
    gap = min(size_of(1 - z), size_of(1 + z))
    if size_of(z) > form.largest / 2 or gap < 4 / form.largest:
        return [NOT_FINITE]
    # The quotient is near 1 in size, so its rounding is an absolute error of the logarithm.
    error = margin(right, dtype)
    return [from_parts(Near(right.real, error + 4 * form.epsilon), Near(right.imag, error))]


@may_give(ATANH, ("atan", "arctan"))
def _by_turned_quotient(right: complex, dtype: DType, z: complex) -> list[Element] | None:
    if not dtype.is_complex:
        return None
    turned = _by_quotient(complex(right.imag, right.real), dtype, complex(z.imag, z.real))
    return [Parts(part.imag, part.real) if type(part) is Parts else part for part in turned or ()]


ZETA = Deviation(
    "cuda-zeta-underflows",
    "On CUDA, zeta gives NaN or loses its digits where the terms of its sum underflow",
    "zeta(100, 100) is 0 in float32, and polygamma(2, 3e18) is -1e-37. The kernel sums in the "
    "dtype, and then multiplies a term of 0 by a factor that has overflowed.",
    "torch.special.zeta(torch.tensor([100.0]), torch.tensor([100.0]))",
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


@may_give(ZETA, ("special_zeta",))
def _summed_in_the_dtype(right: float, dtype: DType, x: float, q: float) -> list[Element]:
    lost = of_lost_terms(right, x, q, working(dtype.form))
    return lost and [math.nan, *lost]


@may_give(ZETA, ("polygamma", "special_polygamma"))
def _by_zeta(right: float, dtype: DType, order: int, x: float) -> Sequence[Element] | None:
    return _summed_in_the_dtype(right, dtype, order + 1, x) if order > 1 else None


GAMMA_GRADIENT = Deviation(
    "cuda-gamma-gradient-in-float32",
    "On CUDA, a float32 gamma or Dirichlet sample's gradient is NaN or imprecise at the extremes",
    "The CPU computes in float64. In float32 the powers overflow or underflow, and terms of "
    "1 / shape cancel.",
    "torch._standard_gamma_grad(torch.tensor([3e38]), torch.tensor([1.0]))",
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)
_HUGE = FLOAT32.form.largest ** (1 / 4)


@may_give(GAMMA_GRADIENT, ("_standard_gamma_grad",))
def _in_single(right: float, dtype: DType, shape: float, x: float) -> list[Element] | None:
    form, options = FLOAT32.form, list[Element]()
    if dtype is FLOAT64 or not min(shape, x) > 0:
        return None
    if max(shape, x, 1 / shape) > _HUGE:
        options.append(math.nan)
    if not math.isfinite(right):
        return options
    if x > _HUGE:
        options.append(Near(right, abs(right) * form.epsilon * math.log(x) ** 2 * 4))
    if shape > 1 and ieee.power(float(x), float(shape)) < form.smallest_normal:
        # It divides two subnormal powers.
        options += [math.nan, Near(right, 4 * abs(right))]
    if shape < 0.01:
        options.append(Near(right, abs(right) * (1 + abs(math.log(x))) * 16 * form.epsilon / shape))
    return options


@may_give(GAMMA_GRADIENT, ("_dirichlet_grad",))
def _of_huge_total(right: float, dtype: DType, *operands: float) -> list[float] | None:
    return [math.nan] if dtype is not FLOAT64 and max(operands) > _HUGE else None


HALF_STEPS = Deviation(
    "cuda-half-overflows-on-the-way",
    "On CUDA, float16 round with decimals and the gradient of tanh overflow although the result "
    "fits",
    "700 rounded to two decimals is 700, and not infinity. These kernels take each step in "
    "16 bits, where the CPU and CUDA's other kernels compute in float32. A scaled number can so "
    "also become a tie, and round to the wrong side.",
    "torch.round(torch.tensor([700.0], dtype=torch.float16), decimals=2)",
    site=CUDA_AS_INTERPRETED,
    severity=MEDIUM,
)


def _overflows_half(number: float, dtype: DType) -> bool:
    return dtype is FLOAT16 and math.isinf(round_to(number, dtype.form))


@may_give(HALF_STEPS, ("round", "special_round"))
def _scaled_in_half(right: float, dtype: DType, x: float, decimals: int = 0) -> list[float] | None:
    if not (dtype.is_float and dtype.size == 2 and 0 < abs(decimals) < 5):
        return None
    scale = round_to(10 ** abs(decimals), dtype.form)
    scaled = round_to(x * scale if decimals > 0 else x / scale, dtype.form)
    whole = math.copysign(round(scaled), scaled) if math.isfinite(scaled) else scaled
    return [round_to(whole / scale if decimals > 0 else whole * scale, dtype.form)]


@may_give(HALF_STEPS, ("tanh_backward",))
def _squared_in_half(right: float, dtype: DType, grad: float, y: float) -> list[float] | None:
    return [grad * -math.inf] if dtype is FLOAT16 and _overflows_half(y * y, dtype) else None


SUBNORMAL_BASE = Deviation(
    "cuda-complex-power-of-subnormal",
    "On CUDA, a power of a subnormal complex number has only the digits of its base",
    "The CPU scales the base first. CUDA rounds its magnitude to a subnormal, and takes the "
    "logarithm of that.",
    "z = torch.tensor([8.5e-318 + 2.8e-319j], dtype=torch.complex128)\n"
    "z ** torch.tensor([0.3], dtype=torch.complex128)",
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


def _is_subnormal(_: Machine, base: Number, exponent: Number, dtype: DType) -> bool:
    return dtype.is_complex and 0 < size_of(base) < dtype.form.smallest_normal


@SUBNORMAL_BASE.swaps(power, _is_subnormal)
def _of_rounded_magnitude(
    machine: Machine, base: complex, exponent: complex, dtype: DType
) -> Element:
    allowed = power.right(machine, base, exponent, dtype)
    if type(allowed) is not Near:
        return allowed
    error = size_of(exponent) * (dtype.form.smallest / size_of(base))
    return one_of([allowed, Near(allowed.centre, allowed.radius + error * size_of(allowed.centre))])


LARGEST_BASE = Deviation(
    "cuda-complex-power-of-largest",
    "On CUDA, a power of a complex128 with the largest double in it acts as one of an infinity",
    "Its logarithm is finite. The power by 0 is NaN, and that by -1 is 0 and not a subnormal.",
    "z = torch.tensor([-1.7976931348623157e308 - 2j], dtype=torch.complex128)\n"
    "z ** torch.tensor([0.0], dtype=torch.complex128)",
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


def _has_the_largest(_: Machine, base: Number, exponent: Number, dtype: DType) -> bool:
    small, large = sorted((abs(base.real), abs(base.imag)))
    return dtype is COMPLEX128 and small > 0 and large == dtype.form.largest


@LARGEST_BASE.swaps(power, _has_the_largest)
def _of_an_infinity(machine: Machine, base: complex, exponent: complex, dtype: DType) -> Element:
    return ZERO if exponent.real < 0 else NOT_FINITE


TOTAL_WEIGHT = Deviation(
    "cuda-total-weight-unwritten",
    "On CUDA, nll_loss2d_forward leaves its total weight unwritten if it does not reduce",
    "The CPU gives 0 there, as nll_loss_forward does on both. Two calls must not differ.",
    "x, labels = torch.ones(1, 2, 1, 1), torch.zeros(1, 1, 1, dtype=torch.int64)\n"
    "torch.ops.aten.nll_loss2d_forward(x, labels, None, 0, -100)",
    site=CUDA_AS_INTERPRETED,
    by_chance=True,
    undefined=True,
    severity=LOW,
)


def _is_total_weight(machine: Machine, call: BoundCall, given: Witnessed, dtype: DType) -> bool:
    is_unreduced = call.operator.name == "nll_loss2d_forward" and call.arguments["reduction"] == 0
    return is_unreduced and given.place.startswith(place_of((1,)))


TOTAL_WEIGHT.gives(as_plainly, ANYTHING, _is_total_weight)


RMS_OF_INFINITY = Deviation(
    "cuda-rms-norm-of-infinity",
    "On CUDA, one infinity makes NaN of its whole row in rms_norm",
    "The finite elements are divided by infinity, which gives 0, as on the CPU.",
    'torch.rms_norm(torch.tensor([[float("inf"), 1.0, 2.0]]), [3])',
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


def _is_beside_infinity(machine: Machine, call: BoundCall, given: Witnessed, dtype: DType) -> bool:
    if call.operator.name not in ("rms_norm", "_fused_rms_norm") or given.centre != 0:
        return False
    return any(map(cmath.isinf, memory.read(machine, call.tensors["input"])))


@RMS_OF_INFINITY.swaps(as_plainly, _is_beside_infinity)
def _or_nan(machine: Machine, call: BoundCall, given: Witnessed, dtype: DType) -> Element:
    return one_of((given, math.nan))
