"""Defects in how the Python bindings read a scalar."""

import math

from zerodim.conformance.executor.protocol import SeenObject
from zerodim.conformance.known.registry import (
    CPU_ONLY,
    HIGH,
    INTENDED,
    LOW,
    MEDIUM,
    SHARED_AS_INTERPRETED,
    SHARED_AS_READ,
    SHARED_AS_RUN,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import Element, Loose
from zerodim.reference.case import NumpyScalar
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import DTYPES, INT64, UINT64, DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import DOUBLE
from zerodim.reference.operations.assignment import assigned_number
from zerodim.reference.operations.blends import lerp_dtype
from zerodim.reference.operations.constructors import element_of
from zerodim.reference.operations.padding import pad_value
from zerodim.reference.operators.calling import augmented_form, operator_form
from zerodim.reference.operators.op import Apply
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.conversion import checked
from zerodim.reference.semantics.gradients import requires_grad
from zerodim.reference.semantics.scalars import as_scalar, numpy_number
from zerodim.reference.signature import Scalar
from zerodim.reference.tensor import Tensor, Value

PAD_THROUGH_DOUBLE = Deviation(
    "pad-through-double",
    "F.pad turns its value into a double",
    "An integer above 2**53 changes, and one that constant_pad_nd takes may be refused.",
    "F.pad(torch.tensor([1]), (1, 0), value=2**53 + 1)",
    upstream(170798),
    site=SHARED_AS_INTERPRETED,
    severity=MEDIUM,
)


def _is_numpy_complex(value: Scalar | None) -> bool:
    return type(value) is NumpyScalar and type(value.value) is complex


@PAD_THROUGH_DOUBLE.swaps(pad_value, lambda _, value, tensor: not _is_numpy_complex(value))
def _pad_with_double(machine: Machine, value: Value, tensor: Tensor) -> Element:
    if type(value) is int and math.isfinite(round_to(value, DOUBLE)):
        return float(value)
    number = pad_value.right(machine, value, tensor)
    return float(number.real) if number.imag == 0 else number


NUMPY_COMPLEX = Deviation(
    "numpy-complex64-loses-imag",
    "A NumPy complex scalar loses its imaginary part",
    "It is read through float(): np.complex64 wherever a scalar is taken, and np.complex128 too "
    "by F.pad and by torch.tensor with a real dtype. Python's complex is kept, or refused.",
    "torch.zeros(2, dtype=torch.complex64).fill_(np.complex64(1 + 2j))",
    upstream(43579),
    site=SHARED_AS_INTERPRETED,
    severity=HIGH,
)


@NUMPY_COMPLEX.swaps(numpy_number, lambda _, scalar: scalar.type == "complex64")
@NUMPY_COMPLEX.swaps(pad_value, lambda _, value, tensor: _is_numpy_complex(value))
def _real_part(machine: Machine, scalar: NumpyScalar, *rest: object) -> float:
    return scalar.value.real


@NUMPY_COMPLEX.swaps(
    element_of, lambda _, value, dtype: dtype.is_float and _is_numpy_complex(value)
)
def _element_of_real_part(machine: Machine, value: NumpyScalar, dtype: DType) -> Element:
    return element_of(machine, value.value.real, dtype)


NUMPY_TOP_HALF = Deviation(
    "numpy-uint64-top-half",
    "A NumPy uint64 from 2**63 up is refused",
    "The Python integer of the same value is taken, and it fits uint64.",
    "torch.zeros(2, dtype=torch.uint64).fill_(np.uint64(2**63))",
    searched=True,
    site=SHARED_AS_RUN,
    severity=LOW,
)


def _in_top_half(value: Value) -> bool:
    return (
        type(value) is NumpyScalar and value.type == "uint64" and value.value.real > INT64.highest
    )


@NUMPY_TOP_HALF.swaps(numpy_number, lambda _, scalar: _in_top_half(scalar))
@NUMPY_TOP_HALF.swaps(
    element_of, lambda _, value, dtype: not dtype.is_inexact and _in_top_half(value)
)
def _no_integer(machine: Machine, *arguments: object) -> Element:
    machine.reject(numpy_number, Cause.OVERFLOW, "the scalar is read as an int64")
    raise Refusal(numpy_number, Cause.ARGUMENT, "and then as a Python integer, which it is not")


NUMPY_ANSWERS = Deviation(
    "numpy-uint64-answers",
    "An operator leaves a NumPy uint64 from 2**63 up to NumPy, and returns no tensor",
    "The tensor declines the operand, so Python asks NumPy. The result is an array or a NumPy "
    "scalar, `x += y` leaves the tensor as it was, and `==` compares identities. NumPy cannot "
    "view a CUDA tensor, so there the call raises.",
    "torch.tensor([2.0]) + np.uint64(2**63)",
    searched=True,
    site=CPU_ONLY,
    ends_the_case=True,
    severity=MEDIUM,
)


class _NumpyObject(Loose):
    """The one set of allowed results that are not numbers."""

    @property
    def sample(self) -> SeenObject:  # type: ignore[override]
        return SeenObject("ndarray", "")

    def admits(self, observed: SeenObject) -> bool:  # type: ignore[override]
        return observed.type == "ndarray" or observed.type in DTYPES


def _declined(_: Machine, symbol: str, apply: Apply, *operands: Value) -> bool:
    return _in_top_half(operands[-1])


@NUMPY_ANSWERS.swaps(operator_form, _declined)
@NUMPY_ANSWERS.swaps(augmented_form, _declined)
def _by_numpy(
    machine: Machine, symbol: str, apply: Apply, left: Tensor, right: NumpyScalar
) -> Element:
    if symbol in ("==", "!="):
        return symbol == "!="
    if left.is_lazy or requires_grad(machine, left):
        raise Refusal(numpy_number, Cause.ARGUMENT, "NumPy cannot view the tensor")
    return _NumpyObject()


TENSOR_UINT64 = Deviation(
    "tensor-uint64-strict",
    "torch.tensor refuses floats, negative integers and NumPy scalars for uint64 alone",
    "It takes them for every other unsigned dtype, and so does full for uint64.",
    "torch.tensor(2.0, dtype=torch.uint64)",
    upstream(190092, "pull"),
    site=SHARED_AS_RUN,
    severity=LOW,
)


ASSIGN_UINT64 = Deviation(
    "setitem-uint64-strict",
    "Assignment refuses negative and NumPy integers for uint64 alone",
    "It takes them for every other unsigned dtype, and so does fill_ for uint64.",
    "x = torch.zeros(2, dtype=torch.uint64)\nx[0] = -1",
    since=(2, 14),
    searched=True,
    site=SHARED_AS_RUN,
    severity=LOW,
)


def _no_natural_number(_: Machine, value: Scalar, dtype: DType) -> bool:
    refused = type(value) in (float, NumpyScalar) or (type(value) is int and value < 0)
    return dtype is UINT64 and refused


def _no_natural_integer(machine: Machine, value: Scalar, dtype: DType) -> bool:
    return type(getattr(value, "value", value)) is int and _no_natural_number(machine, value, dtype)


@ASSIGN_UINT64.swaps(assigned_number, _no_natural_integer)
@TENSOR_UINT64.swaps(element_of, _no_natural_number)
def _refuse_for_uint64(machine: Machine, value: Scalar, dtype: DType) -> Element:
    cause = Cause.OVERFLOW if type(value) is int else Cause.ARGUMENT
    raise Refusal(element_of, cause, "the value is read as an unsigned Python integer")


BOXED_TOP_HALF = Deviation(
    "boxed-uint64-scalar",
    "A scalar from 2**63 up is refused by calls that pass through a boxed fallback",
    "The same scalar works in the same operation on a plain tensor, or on the other side. A boxed "
    "argument can only hold an int64.",
    "torch.remainder(2**63, torch.tensor(5.0))",
    upstream(159168),
    fixed=(2, 9),
    site=SHARED_AS_READ,
    severity=LOW,
)

_BOXED = ("remainder", "bitwise_", "full")


def _boxed_top_half(machine: Machine, value: Value) -> bool:
    lazy = any(type(operand) is Tensor and operand.is_lazy for operand in machine.operands)
    if not (lazy or machine.operation.startswith(_BOXED)):
        return False
    if type(value) is Tensor and value.dtype is UINT64 and not value.shape:
        value = memory.item(machine, value)
    return type(value) is int and value > INT64.highest


BOXED_TOP_HALF.refuses(as_scalar, Cause.OVERFLOW, _boxed_top_half)


LISTED_TENSOR = Deviation(
    "listed-tensor-needs-index",
    "torch.tensor refuses a listed float tensor for an integer or bool dtype, and any for uint64",
    "It takes the number that the tensor holds, and the tensor itself outside a list.",
    "torch.tensor([torch.tensor(2.0)], dtype=torch.int64)",
    searched=True,
    site=SHARED_AS_RUN,
    severity=INTENDED,
)


def _has_no_index(_: Machine, value: Value, dtype: DType) -> bool:
    return (
        type(value) is Tensor
        and not dtype.is_inexact
        and (value.dtype.is_inexact or dtype is UINT64)
    )


LISTED_TENSOR.refuses(element_of, Cause.ARGUMENT, _has_no_index)


NUMPY_BOOL = Deviation(
    "numpy-bool-is-float",
    "A NumPy bool counts as a float",
    "It makes an integer tensor's sum a float, where True does not. It is read through float().",
    "torch.tensor([1]) + np.bool_(True)",
    searched=True,
    site=SHARED_AS_RUN,
    severity=MEDIUM,
)


@NUMPY_BOOL.swaps(numpy_number, lambda _, scalar: scalar.type == "bool")
def _as_float(machine: Machine, scalar: NumpyScalar) -> float:
    return float(scalar.value.real)


FOREIGN_NUMPY = Deviation(
    "numpy-scalar-refused",
    "Assignment, and torch.tensor with an integer or bool dtype, refuse some NumPy scalars",
    "fill_ takes them. Only NumPy's integers, float64 and complex128 pass the test for a number.",
    "x = torch.zeros(2)\nx[0] = np.float32(1)",
    searched=True,
    site=SHARED_AS_RUN,
    severity=MEDIUM,
)


def _is_foreign(_: Machine, value: Value, dtype: DType) -> bool:
    return type(value) is NumpyScalar and value.type in ("bool", "float16", "float32", "complex64")


FOREIGN_NUMPY.refuses(assigned_number, Cause.ARGUMENT, _is_foreign)
FOREIGN_NUMPY.refuses(
    element_of,
    Cause.ARGUMENT,
    lambda machine, value, dtype: not dtype.is_inexact and _is_foreign(machine, value, dtype),
)


TOP_HALF = Deviation(
    "top-half-read-as-int64",
    "torch.ops, scatter with `reduce`, and ranges refuse an integer from 2**63 up",
    "A scalar holds it, and the other forms and operations take it. So do linspace and logspace, "
    "unless they have an output.",
    "torch.ops.aten.hardshrink(torch.ones(2), 2**63)",
    searched=True,
    fixed=(2, 9),
    site=CPU_ONLY,
    severity=LOW,
)


def _is_top_half(value: Value) -> bool:
    return type(value) is int and INT64.highest < value < 2**64


TOP_HALF.refuses(
    as_scalar,
    Cause.ARGUMENT,
    lambda machine, value: _is_top_half(value) and machine.spelling.startswith("torch.ops."),
)


def _has_output(machine: Machine) -> bool:
    """The first two arguments are the ends."""
    return Tensor in map(type, machine.operands[2:])


@TOP_HALF.swaps(
    as_scalar,
    lambda machine, value: (
        machine.operation == "arange"
        or (machine.operation in ("linspace", "logspace") and _has_output(machine))
        or any(operand in ("add", "multiply") for operand in machine.operands)
    ),
)
def _as_int64(machine: Machine, value: Value) -> Element:
    number = as_scalar.right(machine, value)
    return checked(machine, number, INT64) if _is_top_half(number) else number


LERP_WEIGHT = Deviation(
    "lerp-zero-dim-weight",
    "lerp refuses a zero-dim weight of another dtype",
    "It takes the number that the tensor holds.",
    "x = torch.zeros(2, dtype=torch.float64)\ntorch.lerp(x, x, torch.tensor(0.5))",
    upstream(141117, "pull"),
    fixed=(2, 8),
    site=SHARED_AS_READ,
    severity=MEDIUM,
)
LERP_WEIGHT.refuses(
    lerp_dtype,
    Cause.DTYPE,
    lambda _, start, end, weight, out: type(weight) is Tensor and weight.dtype is not start.dtype,
)
