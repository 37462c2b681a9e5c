"""Per-tensor affine quantization."""

import math

from zerodim.reference.allowed import ANYTHING, Element, one_of
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import SINGLE
from zerodim.reference.rules import Evidence, Latitude, documented, observed, rule
from zerodim.reference.semantics.devices import follows_cuda
from zerodim.reference.tensor import Tensor

ORDER = Latitude(
    "convert.quantize-order",
    "Quantizing may multiply by the scale's reciprocal, and add the zero point before or after "
    "rounding. NaN gives any code.",
    documented("The affine formula leaves the order open, and has no code for NaN."),
)
CUDA_SCALE = Latitude(
    "cuda.quantized-scale",
    "On CUDA, quantizing and dequantizing may use the scale as a double.",
    observed("AffineQuantizer.cu does, where the CPU's kernels round it to float32."),
    Evidence.INTERPRETED,
)


@rule(
    "convert.quantize",
    "A quantized element is the float32 value over the scale, plus the zero point, rounded to "
    "nearest even and saturated.",
    documented("The affine formula in PyTorch's quantization documentation."),
)
def quantize(machine: Machine, number: Number, tensor: Tensor) -> Element:
    scale, zero_point = _parameters(tensor)
    unrounded, scale = scale, round_to(scale, SINGLE)
    value = round_to(number.real, SINGLE)
    machine.apply(ORDER)
    if math.isnan(value):
        return ANYTHING
    codes = []
    for quotient in (value / scale, value * round_to(1 / scale, SINGLE)):
        steps = _finite(round_to(quotient, SINGLE))
        codes += [round(steps) + zero_point, round(round_to(steps + zero_point, SINGLE))]
    if follows_cuda(machine, tensor.on_cpu):
        machine.apply(CUDA_SCALE)
        codes.append(round(_finite(value / unrounded)) + zero_point)
    dtype = tensor.dtype
    return one_of(max(dtype.lowest, min(dtype.highest, code)) for code in codes)


def _finite(steps: float) -> float:
    return max(-(2.0**40), min(2.0**40, steps))


def dequantize(machine: Machine, code: float, tensor: Tensor) -> float:
    scale, zero_point = _parameters(tensor)
    if follows_cuda(machine, tensor.on_cpu) and machine.takes(CUDA_SCALE):
        return round_to(round_to(round_to(code, SINGLE) - zero_point, SINGLE) * scale, SINGLE)
    return round_to(round_to(code - zero_point, SINGLE) * round_to(scale, SINGLE), SINGLE)


def _parameters(tensor: Tensor) -> tuple[float, int]:
    if tensor.quantization is None:
        raise NotModelled("a quantized tensor without a scale")
    return tensor.quantization
