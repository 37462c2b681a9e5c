"""What becomes of a scalar on its way into an ONNX model."""

import math
from collections.abc import Iterator

from zerodim.conformance.known.arithmetic import in_the_common_dtype
from zerodim.conformance.known.programs import amends, name_of
from zerodim.conformance.known.registry import HIGH, MEDIUM, Deviation
from zerodim.reference.allowed import Element, one_of, sample
from zerodim.reference.arithmetic import basic
from zerodim.reference.arithmetic.binary import Binary, Call, read_as
from zerodim.reference.case import Step
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import FLOAT32, FLOAT64, DType, Number
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.bounds import near
from zerodim.reference.semantics.conversion import cast, is_narrow_float
from zerodim.reference.tensor import Tensor, Value, expect_tensor, unwrapped

NUMBER_AS_FLOAT32 = Deviation(
    "onnx-number-becomes-float32",
    "A Python float becomes a float32 constant",
    "It is rounded before it meets a float64 or an integer tensor, which would hold it better. "
    "So a float64 0.1 is not equal to 0.1.",
    "x = torch.tensor([5.0], dtype=torch.float64)  # input\nx * 0.1",
    targets=("onnx",),
    searched=True,
    severity=HIGH,
)


def _numbers(machine: Machine) -> Iterator[Value]:
    return (unwrapped(operand) for operand in machine.operands)


def is_a_given_float(machine: Machine, number: Number, dtype: DType) -> bool:
    return any(type(operand) is float and operand == number for operand in _numbers(machine))


@NUMBER_AS_FLOAT32.swaps(cast, is_a_given_float)
def through_float32(machine: Machine, number: Number, dtype: DType) -> Element:
    return cast.right(machine, sample(cast.right(machine, number, FLOAT32)), dtype)


@amends(NUMBER_AS_FLOAT32, "normalize")
def _with_a_rounded_root(machine: Machine, steps: list[Step]) -> None:
    """The root's exponent is rounded, and the norm's logarithm magnifies that."""
    result = machine.variables[-1]
    if (
        name_of(steps[-1]) != "normalize"
        or type(result) is not Tensor
        or result.dtype is not FLOAT64
    ):
        return
    sizes = [abs(x) for x in memory.read_reals(machine, expect_tensor(machine.operands[0])) if x]
    if sizes and all(map(math.isfinite, sizes)):
        logarithm = max(abs(math.log(size)) for size in sizes) + math.log(len(sizes))
        error = (1 + logarithm) * FLOAT32.form.epsilon
        rights = [sample(element).real for element in memory.expected(machine, result)]
        elements = [near(right, error * abs(right), FLOAT64) for right in rights]
        memory.store(machine, result, result.offsets, elements)


FACTOR_ROUNDED = Deviation(
    "onnx-factor-rounded-first",
    "A scalar that multiplies or divides a float16 tensor is converted to float16 first",
    "Eager reads it as a float32, so a factor such as 1e-9 does not become zero.",
    "x = torch.tensor([60000.0], dtype=torch.float16)  # input\nx * 1e-9",
    targets=("onnx",),
    severity=MEDIUM,
)


def _scales_a_narrow_float(machine: Machine, kernel: Binary, call: Call, position: int) -> bool:
    return machine.operation in ("mul", "div") and is_narrow_float(call.dtype)


FACTOR_ROUNDED.swaps(read_as, _scales_a_narrow_float)(in_the_common_dtype)


NEARLY_NEUTRAL = Deviation(
    "onnx-nearly-neutral-step-dropped",
    "A step is dropped whose constant is only close to 0 or to 1",
    "The optimiser removes an addition of up to 1e-8, such as an epsilon that guards a division, "
    "and a factor within 1e-5 of 1. Even -0.0 + 0 is not -0.0.",
    "x = torch.tensor([0.0])  # input\nx + 1e-9",
    targets=("onnx",),
    searched=True,
    severity=HIGH,
)


def _is_near(number: object, neutral: int) -> bool:
    return isinstance(number, (int, float)) and math.isclose(
        number, neutral, rel_tol=1e-5, abs_tol=1e-8
    )


def _has_constant_near(machine: Machine, neutral: int, dtype: DType) -> bool:
    held = (
        memory.item(machine, operand) if type(operand) is Tensor and operand.numel == 1 else operand
        for operand in [*_numbers(machine)][:2]
    )
    return dtype.is_float and any(_is_near(element, neutral) for element in held)


def _adds_nearly_zero(
    machine: Machine, left: Number, right: Number, dtype: DType, alpha: Number = 1
) -> bool:
    if not _has_constant_near(machine, 0, dtype):
        return False
    return (alpha in (1, -1) and _is_near(right, 0)) or (alpha == 1 and _is_near(left, 0))


def _times_nearly_one(machine: Machine, left: Number, right: Number, dtype: DType) -> bool:
    return _has_constant_near(machine, 1, dtype) and (_is_near(left, 1) or _is_near(right, 1))


def _by_nearly_one(machine: Machine, left: Number, right: Number, dtype: DType) -> bool:
    return _has_constant_near(machine, 1, dtype) and _is_near(right, 1)


def _other_operand(left: Number, right: Number, neutral: int) -> Element:
    pairs = (left, right), (right, left)
    return one_of(kept for kept, dropped in pairs if _is_near(dropped, neutral))


@NEARLY_NEUTRAL.swaps(basic.add, _adds_nearly_zero)
def _not_added(
    machine: Machine, left: Number, right: Number, dtype: DType, alpha: Number = 1
) -> Element:
    return _other_operand(left, right, 0)


@NEARLY_NEUTRAL.swaps(basic.multiply, _times_nearly_one)
@NEARLY_NEUTRAL.swaps(basic.divide, _by_nearly_one)
def _not_scaled(machine: Machine, left: Number, right: Number, dtype: DType) -> Element:
    return _other_operand(left, right, 1)
