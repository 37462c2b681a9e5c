"""Per-tensor affine quantization."""

from __future__ import annotations

import math
from typing import Any

from zerodim.reference.errors import NotModelled
from zerodim.reference.latitude import ANYTHING, one_of
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import SINGLE
from zerodim.reference.rules import rule
from zerodim.reference.tensor import Tensor


@rule(
    "convert.quantize",
    "A quantized element is the float32 value over the scale (or times its reciprocal), plus the "
    "zero point, rounded to nearest even and saturated. The zero point may be added before or "
    "after rounding, and NaN gives any value.",
    "The affine formula in PyTorch's quantization documentation, which leaves the order open.",
)
def quantize(machine: Machine, number: Any, tensor: Tensor) -> Any:
    scale, zero_point = _parameters(tensor)
    value = round_to(number.real, SINGLE)
    if math.isnan(value):
        return ANYTHING
    codes = []
    for quotient in (value / scale, value * round_to(1 / scale, SINGLE)):
        steps = round_to(quotient, SINGLE)
        steps = max(-(2.0**40), min(2.0**40, steps))
        codes += [round(steps) + zero_point, round(round_to(steps + zero_point, SINGLE))]
    dtype = tensor.dtype
    return one_of(max(dtype.lowest, min(dtype.highest, code)) for code in codes)


def dequantize(code: int, tensor: Tensor) -> float:
    scale, zero_point = _parameters(tensor)
    return round_to(round_to(code - zero_point, SINGLE) * scale, SINGLE)


def _parameters(tensor: Tensor) -> tuple[float, int]:
    if tensor.quantization is None:
        raise NotModelled("a quantized tensor without a scale")
    scale, zero_point = tensor.quantization
    return round_to(scale, SINGLE), zero_point
