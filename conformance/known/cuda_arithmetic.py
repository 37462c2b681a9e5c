"""Defects of CUDA's elementwise operations."""

import math
from collections.abc import Sequence

from zerodim.conformance.known.arithmetic import in_the_common_dtype
from zerodim.conformance.known.complexes import is_extreme, times_reciprocal
from zerodim.conformance.known.registry import (
    CUDA_AS_INTERPRETED,
    CUDA_AS_RUN,
    HIGH,
    INTENDED,
    LOW,
    MEDIUM,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import Element, one_of, sample
from zerodim.reference.arithmetic import basic
from zerodim.reference.arithmetic.binary import Binary, Call, read_as
from zerodim.reference.arithmetic.cuda_quotients import by_host_scalar, from_reciprocal, reciprocal
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import BOOL, COMPLEX32, INTEGERS, REAL, DType, Number
from zerodim.reference.operations.activations import as_leaky_relu
from zerodim.reference.operations.arithmetic import scale_of, suits
from zerodim.reference.operations.choosing import where_number
from zerodim.reference.operations.powers import exponents_of
from zerodim.reference.operators.calling import operator_form
from zerodim.reference.operators.op import Apply
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.coefficients import widened
from zerodim.reference.semantics.conversion import checked
from zerodim.reference.semantics.devices import common_device
from zerodim.reference.semantics.elementwise import common_dtype
from zerodim.reference.semantics.promotion import can_cast
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor, Value, expect_tensor

EXTREME_DIVISOR = Deviation(
    "cuda-reciprocal-out-of-range",
    "On CUDA, dividing by a tiny or huge CPU scalar multiplies by a reciprocal that does not fit",
    "The reciprocal overflows, so that zero gives NaN and the divisor itself infinity, or it loses "
    "its digits as a subnormal. A divisor on the device gives the quotient.",
    "torch.tensor([0.0, 1e-40]) / 1e-40",
    searched=True,
    site=CUDA_AS_INTERPRETED,
    severity=MEDIUM,
)
OFF_BY_ONE = Deviation(
    "cuda-quotient-off-by-one",
    "On CUDA, a rounded quotient by a CPU scalar can be off by one",
    "The product with the reciprocal falls just short of a whole number, and truncating makes a "
    "unit of that last place. Floor division does the same once the quotient is large.",
    "torch.div(torch.tensor([41.0]), 41, rounding_mode='trunc')",
    upstream(191495),
    site=CUDA_AS_INTERPRETED,
    severity=HIGH,
)


def _inverted(machine: Machine, kernel: Binary, right: Number, unrounded: Number) -> float:
    in_double = kernel.element is basic.divide and machine.edition.release >= (2, 10)
    return float(unrounded.real) if in_double else right.real


def _is_extreme(
    machine: Machine, kernel: Binary, dtype: DType, left: Number, right: Number, unrounded: Number
) -> bool:
    if not dtype.is_float or not 0 < abs(unrounded) < math.inf:
        return is_extreme(left, right, dtype)
    normal = working(dtype.form).smallest_normal
    inverse = reciprocal(_inverted(machine, kernel, right, unrounded), dtype)
    return not all(normal <= abs(number) < math.inf for number in (right, inverse))


def _is_rounded(machine: Machine, kernel: Binary, dtype: DType, *operands: Number) -> bool:
    return kernel.element is not basic.divide and not _is_extreme(machine, kernel, dtype, *operands)


@EXTREME_DIVISOR.swaps(by_host_scalar, _is_extreme)
@OFF_BY_ONE.swaps(by_host_scalar, _is_rounded)
def _by_reciprocal(
    machine: Machine, kernel: Binary, dtype: DType, left: Number, right: Number, unrounded: Number
) -> Element:
    if dtype.is_complex:
        return times_reciprocal(machine, left, right, dtype)
    inverted = _inverted(machine, kernel, right, unrounded)
    return one_of(from_reciprocal(kernel, dtype, left.real, right.real, inverted))


COMPLEX32_RECIPROCAL = Deviation(
    "cuda-complex32-reciprocal",
    "On CUDA, a complex32 tensor cannot divide a number with `/`, or be raised to -1",
    "torch.div takes the same operands, and pow any other exponent. Both go through reciprocal, "
    "which lacks the dtype.",
    "2 / torch.tensor([1j], dtype=torch.complex32)",
    searched=True,
    site=CUDA_AS_RUN,
    severity=LOW,
)


def _divides_a_number(_: Machine, symbol: str, apply: Apply, *pair: Value) -> bool:
    is_reflected = symbol == "/" and type(pair[0]) is not Tensor
    return is_reflected and expect_tensor(pair[1]).dtype is COMPLEX32


COMPLEX32_RECIPROCAL.refuses(
    exponents_of,
    Cause.UNSUPPORTED,
    lambda _, number, dtype: dtype is COMPLEX32 and type(number) is not complex and number == -1,
)
COMPLEX32_RECIPROCAL.refuses(operator_form, Cause.UNSUPPORTED, _divides_a_number)


DEVICE_SCALAR = Deviation(
    "cuda-device-scalar-rounded",
    "On CUDA, a float16 or bfloat16 product or quotient rounds a zero-dim device tensor first",
    "The number that it holds, and the same tensor on the CPU, are read as float32. Rounded, it "
    "can overflow although the result fits.",
    "torch.tensor([1e-3], dtype=torch.float16) * torch.tensor(1e5)",
    upstream(98691),
    site=CUDA_AS_INTERPRETED,
    severity=INTENDED,
)


def _scalar_on_device(_: Machine, kernel: Binary, call: Call, position: int) -> bool:
    value = call.right if position else call.left
    if type(value) is not Tensor or value.on_cpu or value.shape:
        return False
    return position in kernel.wide and value.dtype is not call.dtype


DEVICE_SCALAR.swaps(read_as, _scalar_on_device)(in_the_common_dtype)


ALPHA_BY_OUTPUT = Deviation(
    "cuda-alpha-follows-output",
    "On CUDA, the category of alpha is checked against `out`, and not against the operands",
    "The CPU refuses a float alpha for integers. CUDA takes it if `out` is a float tensor, and "
    "truncates it, so 0.1 adds nothing. A bool alpha for bools is refused likewise.",
    "torch.add(torch.tensor([1]), 2, alpha=0.1, out=torch.tensor([0.0]))",
    searched=True,
    site=CUDA_AS_RUN,
    severity=MEDIUM,
)


def _has_other_output(_: Machine, alpha: Number, sign: int, call: Call) -> bool:
    return call.output.tensor is not None and call.output.tensor.dtype.kind > call.dtype.kind


@ALPHA_BY_OUTPUT.swaps(scale_of, _has_other_output)
def _checked_by_output(machine: Machine, alpha: Number, sign: int, call: Call) -> Element:
    assert call.output.tensor is not None
    number = as_scalar(machine, alpha)
    if not suits(number, call.output.tensor.dtype):
        raise Refusal(scale_of, Cause.DTYPE, "alpha does not suit the output")
    return checked(machine, sign * number, widened(call.dtype))


_BY_OUTPUT = "The CPU computes in the common dtype and then casts."
BITWISE_IN_OUTPUT = Deviation(
    "cuda-bitwise-in-output-dtype",
    "On CUDA, bitwise operations and shifts compute in the dtype of their output",
    f"{_BY_OUTPUT} Here a float `out` raises, and another integer dtype changes what is shifted.",
    "torch.bitwise_and(torch.tensor([1]), 3, out=torch.tensor([0.0]))",
    searched=True,
    site=CUDA_AS_RUN,
    severity=MEDIUM,
)
EXTREME_IN_OUTPUT = Deviation(
    "cuda-maximum-in-output-dtype",
    "On CUDA, maximum, minimum and clamp by one tensor compute in the dtype of their output",
    f"{_BY_OUTPUT} Here a complex `out` raises, and an operand wraps before it is compared.",
    "torch.maximum(torch.tensor([1]), torch.tensor([2]), out=torch.tensor([0j]))",
    upstream(173110),
    fixed=(2, 13),
    site=CUDA_AS_RUN,
    severity=MEDIUM,
)


FORMULA_IN_OUTPUT = Deviation(
    "cuda-addr-threshold-in-output-dtype",
    "On CUDA, addr and threshold compute in the dtype of their output",
    "The CPU refuses an output of another dtype. Here integers no longer wrap or truncate, and a "
    "scalar is checked against the output's range.",
    "torch.threshold(torch.tensor([255], dtype=torch.uint8), 0, 1990, out=torch.tensor([0.0]))",
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


def _output_differs(machine: Machine, values: Sequence[Tensor | Number], output: Output) -> bool:
    if output.tensor is None:
        return False
    common = common_dtype.right(machine, values, output)
    return common is not output.tensor.dtype and can_cast(machine, common, output.tensor.dtype)


def _is_bitwise(machine: Machine, values: Sequence[Tensor | Number], output: Output) -> bool:
    return machine.operation.startswith("bitwise_") and _output_differs(machine, values, output)


def _is_extreme_of_two(machine: Machine, values: Sequence[Tensor | Number], output: Output) -> bool:
    of_two = [type(value) for value in values] == [Tensor, Tensor]
    named = machine.operation in ("maximum", "minimum", "clamp")
    return named and of_two and _output_differs(machine, values, output)


def _is_formula(machine: Machine, values: Sequence[Tensor | Number], output: Output) -> bool:
    named = machine.operation in ("addr", "threshold", "threshold_backward")
    return named and _output_differs(machine, values, output)


@FORMULA_IN_OUTPUT.swaps(common_dtype, _is_formula)
@BITWISE_IN_OUTPUT.swaps(common_dtype, _is_bitwise)
@EXTREME_IN_OUTPUT.swaps(common_dtype, _is_extreme_of_two)
def _output_dtype(machine: Machine, values: Sequence[Tensor | Number], output: Output) -> DType:
    assert output.tensor is not None
    has_kernel = (*INTEGERS, BOOL) if machine.operation.startswith("bitwise_") else REAL
    if machine.operation != "addr" and output.tensor.dtype not in has_kernel:
        raise Refusal(common_dtype, Cause.UNSUPPORTED, "there is no kernel for the output's dtype")
    return output.tensor.dtype


CLAMP_HOST_BOUND = Deviation(
    "cuda-clamp-refuses-cpu-bound",
    "On CUDA, clamp refuses a zero-dim CPU tensor among its operands",
    "maximum and minimum take it, and so does clamp if the other bound is a number.",
    'torch.tensor([1.0], device="cuda").clamp(min=torch.tensor(0.0, device="cpu"))',
    upstream(94174),
    site=CUDA_AS_RUN,
    severity=MEDIUM,
)


def _clamps_across_devices(
    machine: Machine, inputs: Sequence[Tensor], output: Tensor | None
) -> bool:
    return machine.operation == "clamp" and len({tensor.on_cpu for tensor in inputs}) > 1


CLAMP_HOST_BOUND.refuses(common_device, Cause.DEVICE, _clamps_across_devices)


WHERE_UNCHECKED = Deviation(
    "cuda-where-unchecked",
    "On CUDA, where lets a number overflow a narrow float if the other value is on the CPU",
    "With that value on the device it raises. The number is made beside the other value.",
    'mask = torch.tensor([False], device="cuda")\n'
    'torch.where(mask, torch.tensor(1.0, dtype=torch.float16, device="cpu"), 1e5)\n'
    'torch.where(mask, torch.tensor(1.0, dtype=torch.float16, device="cuda"), 1e5)',
    upstream(187429),
    site=CUDA_AS_RUN,
    severity=LOW,
)


def _follows_an_overflow(machine: Machine, number: Number, dtype: DType, on_cpu: bool) -> bool:
    values = (
        operand
        for operand in machine.operands
        if type(operand) is Tensor and operand.dtype is not BOOL
    )
    return any(machine.choices.values()) and not any(value.on_cpu for value in values)


@WHERE_UNCHECKED.swaps(where_number, _follows_an_overflow)
def _made_on_the_device(machine: Machine, number: Number, dtype: DType, on_cpu: bool) -> Element:
    return sample(checked(machine, number, dtype))


EMPTY_RRELU = Deviation(
    "cuda-rrelu-empty-unchecked",
    "On CUDA, rrelu takes any dtype and any slope if the tensor is empty",
    "One element raises, and so does an empty tensor on the CPU or in leaky_relu.",
    "F.rrelu(torch.tensor([], dtype=torch.int64))",
    searched=True,
    site=CUDA_AS_RUN,
    severity=INTENDED,
)


@EMPTY_RRELU.swaps(as_leaky_relu, lambda _, input, slope, inplace: not input.numel)
def _returns_early(machine: Machine, input: Tensor, slope: Number, inplace: bool) -> Tensor:
    return input if inplace else memory.allocate_like(machine, input)
