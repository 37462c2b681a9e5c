"""What counts as a scalar argument, and which number it stands for."""

from zerodim.reference.case import NumpyScalar
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import INT64, NUMBERS, UINT64, DType, Number
from zerodim.reference.numeric.formats import DOUBLE
from zerodim.reference.rules import Latitude, agreement, observed, rule
from zerodim.reference.semantics import gradients, memory, quantization
from zerodim.reference.tensor import Tensor, Value, tensors_among

HUGE_INTEGER = Latitude(
    "scalar.huge-integer",
    "Beside a float or complex dtype, an integer of more than 64 bits may count as a float.",
    observed("PyTorch refuses it, except in torch.tensor. Python's floats take it."),
)


@rule(
    "scalar.number",
    "A scalar is a bool, an integer from -2**63 up to 2**64, a float, a complex number, a NumPy "
    "scalar or a zero-dim tensor that does not require grad. Anything else raises.",
    observed("c10::Scalar holds these, and the Python argument parser admits no others."),
)
def as_scalar(machine: Machine, value: Value) -> Number:
    if isinstance(value, NUMBERS):
        if type(value) is int and not INT64.lowest <= value <= UINT64.highest:
            if _has_a_float(machine, value) and machine.takes(HUGE_INTEGER):
                return float(value)
            machine.reject(as_scalar, Cause.OVERFLOW, "the integer needs more than 64 bits")
            return 0
        return value
    if type(value) is NumpyScalar:
        return numpy_number(machine, value)
    if type(value) is not Tensor:
        raise Refusal(as_scalar, Cause.ARGUMENT, f"{value!r} is not a number")
    if value.shape:
        raise Refusal(as_scalar, Cause.RANK, "a tensor with dimensions is not a scalar")
    if gradients.requires_grad(machine, value):
        machine.reject(as_scalar, Cause.AUTOGRAD, "a scalar would drop the tensor's gradient")
    return snapshot(machine, value)


def as_number(machine: Machine, value: Value) -> Number:
    """Like `as_scalar`, for a call that also takes a tensor which requires grad."""
    return as_scalar(machine, value._replace(detached=True) if type(value) is Tensor else value)


def _has_a_float(machine: Machine, integer: int) -> bool:
    named = [operand for operand in machine.operands if type(operand) is DType]
    dtypes = named or [tensor.dtype for tensor in tensors_among(machine.operands)]
    return any(dtype.is_inexact for dtype in dtypes) and abs(integer) <= DOUBLE.largest


@rule(
    "scalar.numpy",
    "A NumPy scalar stands for the Python number of the same value.",
    agreement("The two compare equal, so the two calls must agree."),
)
def numpy_number(machine: Machine, scalar: NumpyScalar) -> Number:
    return scalar.value


@rule(
    "scalar.snapshot",
    "A zero-dim tensor used as a scalar gives its exact value at the time of the call. Changing "
    "the tensor afterwards changes nothing that was made from it.",
    observed("pytorch/pytorch#10917: a Scalar holds a number, never a tensor."),
)
def snapshot(machine: Machine, tensor: Tensor) -> Number:
    if tensor.dtype.is_opaque:
        raise Refusal(snapshot, Cause.UNSUPPORTED, f"{tensor.dtype.name} has no numeric value")
    element = memory.item(machine, tensor)
    if tensor.quantization:
        return quantization.dequantize(machine, element.real, tensor)
    return element
