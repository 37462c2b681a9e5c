"""What counts as a scalar argument, and which number it stands for."""

from zerodim.reference.allowed import Element
from zerodim.reference.case import NumpyScalar
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import DTYPES, INT64, UINT64
from zerodim.reference.rules import Latitude, rule
from zerodim.reference.semantics import gradients, memory, quantization
from zerodim.reference.signature import NUMBERS, Number
from zerodim.reference.tensor import Tensor, Value

NUMPY_BOOL = Latitude(
    "scalar.numpy-bool",
    "A NumPy bool may count as a Python bool or as a float.",
    "It is no Python bool and has no __index__, and nothing documents what it becomes.",
)
FOREIGN_NUMPY = Latitude(
    "scalar.foreign-numpy",
    "Assignment, and torch.tensor with an integer or bool dtype, may refuse a NumPy scalar that is "
    "no integer and no Python float or complex.",
    "Only float64 and complex128 subclass Python's numbers, and nothing promises the others.",
)


def may_refuse_foreign(machine: Machine, value: Value) -> None:
    foreign = ("bool", "float16", "float32", "complex64")
    if type(value) is NumpyScalar and value.type in foreign and machine.takes(FOREIGN_NUMPY):
        raise Refusal(FOREIGN_NUMPY, Cause.ARGUMENT, f"a NumPy {value.type} is no Python number")


@rule(
    "scalar.number",
    "A scalar is a bool, an integer from -2**63 up to 2**64, a float, a complex number, a NumPy "
    "scalar or a zero-dim tensor that does not require grad. Anything else raises.",
    "c10::Scalar holds these, and the Python argument parser admits no others.",
)
def as_scalar(machine: Machine, value: Value) -> Element:
    kind = type(value)
    if kind in NUMBERS:
        if kind is int and not INT64.lowest <= value <= UINT64.highest:
            machine.reject(as_scalar, Cause.OVERFLOW, "the integer needs more than 64 bits")
            return 0
        return value
    if kind is NumpyScalar:
        return numpy_number(machine, value)
    if kind is not Tensor:
        raise Refusal(as_scalar, Cause.ARGUMENT, f"{value!r} is not a number")
    if value.shape:
        raise Refusal(as_scalar, Cause.RANK, "a tensor with dimensions is not a scalar")
    if gradients.requires_grad(machine, value):
        machine.reject(as_scalar, Cause.AUTOGRAD, "a scalar would drop the tensor's gradient")
    return snapshot(machine, value)


@rule(
    "scalar.numpy",
    "A NumPy scalar stands for the Python number of the same value.",
    "The two compare equal, so the two calls must agree.",
)
def numpy_number(machine: Machine, scalar: NumpyScalar) -> Number:
    if DTYPES[scalar.type].is_bool and not machine.takes(NUMPY_BOOL):
        return float(scalar.value.real)
    return scalar.value


@rule(
    "scalar.snapshot",
    "A zero-dim tensor used as a scalar gives its exact value at the time of the call. Changing "
    "the tensor afterwards changes nothing that was made from it.",
    "pytorch/pytorch#10917: a Scalar holds a number, never a tensor.",
)
def snapshot(machine: Machine, tensor: Tensor) -> Element:
    if tensor.dtype.is_opaque:
        raise Refusal(snapshot, Cause.UNSUPPORTED, f"{tensor.dtype.name} has no numeric value")
    element = memory.item(machine, tensor)
    return quantization.dequantize(machine, element, tensor) if tensor.quantization else element
