"""Defects of the layers that implement an operation again, without its eager kernel's checks."""

from collections.abc import Sequence

from zerodim.conformance.known.conversion import checked_as_complex64
from zerodim.conformance.known.registry import LOW, MEDIUM, Deviation, upstream
from zerodim.reference.allowed import ANYTHING, Element, identical
from zerodim.reference.arithmetic.binary import Binary, Call, read_as
from zerodim.reference.case import NumpyScalar
from zerodim.reference.laws.lawful import lawful
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import COMPLEX32, COMPLEX64, FLOAT32, DType, Number
from zerodim.reference.operations.fills import fill_element, fill_from_tensor, write
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.conversion import cast, checked, fits, is_narrow_float
from zerodim.reference.semantics.promotion import can_cast
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor, Value, is_list_or_tuple

_WHY = "Eager raises for the same call. Here the value wraps, or becomes infinite, in silence."
_UNCHECKED_DECOMPOSITIONS = (
    *("masked_fill", "index_fill", "setitem", "pad", "constant_pad_nd"),
    *("where", "clamp", "add", "sub", "rsub"),
)

TENSOR_VALUE_UNCHECKED = Deviation(
    "compiled-value-unchecked",
    "Compiled code casts a value that eager checks for range",
    _WHY,
    "x = torch.zeros(2, dtype=torch.uint8)\nm = torch.tensor([True, False])\n"
    "v = torch.tensor(300)\nx.masked_fill(m, v)",
    targets=("inductor",),
    searched=True,
    severity=MEDIUM,
)
FLOAT_BOUND_UNCHECKED = Deviation(
    "clamp-bound-overflows",
    "A bound of clamp that overflows a float dtype becomes infinite",
    _WHY,
    "x = torch.tensor(1.0)  # input\nx.clamp(min=1e39)",
    targets=("inductor",),
    severity=LOW,
)
NUMPY_VALUE_UNCHECKED = Deviation(
    "traced-value-unchecked",
    "Tracing turns a checked scalar into a tensor, which is cast",
    _WHY,
    "x = torch.zeros(2, dtype=torch.int16)\nx.fill_(np.int32(32768))",
    targets=("aot_eager",),
    searched=True,
    severity=MEDIUM,
)
DECOMPOSED_UNCHECKED = Deviation(
    "decomposed-value-unchecked",
    "A decomposition casts a value that the kernel checks for range",
    _WHY,
    "torch.zeros(2, dtype=torch.float16).masked_fill(torch.tensor([True, False]), 1e5)",
    targets=("decomp", "export"),
    searched=True,
    severity=MEDIUM,
)
EXPORTED_UNCHECKED = Deviation(
    "exported-value-unchecked",
    "An ONNX model casts every value that eager checks for range",
    _WHY,
    "x = torch.zeros(2, dtype=torch.int8)  # input\nx.fill_(300)",
    targets=("onnx",),
    severity=MEDIUM,
)
LAZY_UNCHECKED = Deviation(
    "lazy-narrow-float-unchecked",
    "A lazy fill lets a narrow float overflow",
    "Eager raises for the same call. The value goes through scalar_tensor, which does not check.",
    "torch.full((2,), 1e5, dtype=torch.float16)",
    since=(2, 8),
    targets=("lazy",),
    searched=True,
    severity=MEDIUM,
)


def _misfits(machine: Machine, number: Number, dtype: DType) -> bool:
    imaginary = fits(machine, number.imag, dtype) if dtype.is_complex else number.imag == 0
    return not (dtype.is_bool or (imaginary and fits(machine, number.real, dtype)))


def _overflows_narrow(machine: Machine, number: Number, dtype: DType) -> bool:
    return is_narrow_float(dtype) and number.imag == 0 and _misfits(machine, number, dtype)


def _misfits_in_a_tensor(machine: Machine, number: Number, dtype: DType) -> bool:
    """Tracing turns a NumPy scalar into a zero-dim tensor."""
    held = (
        operand.value if isinstance(operand, NumpyScalar) else memory.item(machine, operand)
        for operand in machine.operands
        if type(operand) is NumpyScalar or (type(operand) is Tensor and operand.numel == 1)
    )
    return _misfits(machine, number, dtype) and any(identical(element, number) for element in held)


def _misfits_in_numpy(machine: Machine, number: Number, dtype: DType) -> bool:
    has_numpy = NumpyScalar in map(type, machine.operands)
    return has_numpy and _misfits_in_a_tensor(machine, number, dtype)


def _misfits_in_a_decomposition(machine: Machine, number: Number, dtype: DType) -> bool:
    is_unchecked = machine.operation.rstrip("_") in _UNCHECKED_DECOMPOSITIONS
    return is_unchecked and _misfits(machine, number, dtype)


def _overflows_as_a_bound(machine: Machine, number: Number, dtype: DType) -> bool:
    is_bound = machine.operation.startswith(("clamp", "clip")) and number.imag == 0
    return is_bound and dtype.is_float and _misfits(machine, number, dtype)


@FLOAT_BOUND_UNCHECKED.swaps(checked, _overflows_as_a_bound)
@TENSOR_VALUE_UNCHECKED.swaps(checked, _misfits_in_a_tensor)
@NUMPY_VALUE_UNCHECKED.swaps(checked, _misfits_in_numpy)
@DECOMPOSED_UNCHECKED.swaps(checked, _misfits_in_a_decomposition)
@EXPORTED_UNCHECKED.swaps(checked, _misfits)
@LAZY_UNCHECKED.swaps(checked, _overflows_narrow)
def _cast_instead(machine: Machine, number: Number, dtype: DType) -> Element:
    return cast(machine, number, dtype)


SCALAR_STAYS_WIDE = Deviation(
    "scalar-stays-float32",
    "Half-precision arithmetic reads a scalar in single precision, where eager rounds it first",
    "The results differ from eager's: comparisons flip, and a remainder can be a whole period off.",
    "x = torch.tensor([1.703125], dtype=torch.bfloat16)\ntorch.fmod(x, 1.7)",
    upstream(186875),
    targets=("decomp", "inductor"),
    severity=MEDIUM,
)

ZERO_DIM_STAYS_WIDE = Deviation(
    "onnx-half-operand-stays-wide",
    "A zero-dim tensor beside a float16 tensor is read in single precision",
    "Eager rounds it to float16 first, so the results differ, most of all where that overflows.",
    "x = torch.tensor([-65504.0], dtype=torch.float16)  # input\n"
    "y = torch.tensor(100000)  # input\nx + y",
    targets=("onnx",),
    severity=LOW,
)


def _needs_a_cast(_: Machine, kernel: Binary, call: Call, position: int) -> bool:
    value = (call.left, call.right)[position]
    is_narrow = is_narrow_float(call.dtype) or call.dtype is COMPLEX32
    return is_narrow and (type(value) is not Tensor or value.dtype is not call.dtype)


def _is_a_tensor_to_cast(machine: Machine, kernel: Binary, call: Call, position: int) -> bool:
    is_tensor = type((call.left, call.right)[position]) is Tensor
    return is_tensor and _needs_a_cast(machine, kernel, call, position)


@SCALAR_STAYS_WIDE.swaps(read_as, _needs_a_cast)
@ZERO_DIM_STAYS_WIDE.swaps(read_as, _is_a_tensor_to_cast)
def _as_float32(machine: Machine, kernel: Binary, call: Call, position: int) -> DType:
    return COMPLEX64 if call.dtype.is_complex else FLOAT32


BATCHED_COMPLEX32 = Deviation(
    "batched-complex32-unchecked",
    "Under vmap, a one-element complex32 fill is checked against float32",
    "Eager raises. The batch has several elements, and so takes the path that lacks the check.",
    "x = torch.zeros(1, dtype=torch.complex32)\nx.fill_(1e5)",
    fixed=(2, 16),
    targets=("vmap",),
    searched=True,
    severity=LOW,
)


BATCHED_COMPLEX32.swaps(
    fill_element, lambda _, number, tensor: tensor.dtype is COMPLEX32 and tensor.numel == 1
)(checked_as_complex64)


META_VALUE_RANK = Deviation(
    "meta-value-rank",
    "fill_ on a meta or fake tensor takes a value with dimensions",
    "Every real device raises, and the check needs no values.",
    "x = torch.empty(4)\nv = torch.empty(4)\nx.fill_(v)",
    upstream(179363, "pull"),
    fixed=(2, 13),
    targets=("meta", "fake-cuda"),
    severity=MEDIUM,
)


@META_VALUE_RANK.swaps(fill_from_tensor, lambda _, tensor, value: bool(value.shape))
def _accept_any_rank(machine: Machine, tensor: Tensor, value: Tensor) -> None:
    # These targets show no elements, so all that this predicts is the missing error.
    write(machine, tensor, tensor.footprint, ANYTHING)


META_IN_PLACE_CAST = Deviation(
    "meta-in-place-cast",
    "In place, meta arithmetic takes a result that the tensor's dtype cannot hold",
    "Every real device raises, and the check needs no values. mul_ takes any result, and add_ "
    "and sub_ a complex one.",
    "x = torch.empty(3, dtype=torch.int64)\nx.mul_(0.5)",
    upstream(135864, "pull"),
    targets=("meta", "fake-cuda"),
    severity=MEDIUM,
)


def _goes_unchecked(machine: Machine, source: DType, destination: DType) -> bool:
    lax = machine.operation == "mul" or (machine.operation in ("add", "sub") and source.is_complex)
    return lax and source.kind > destination.kind


META_IN_PLACE_CAST.gives(can_cast, True, _goes_unchecked)


UNREQUESTED_GRADIENT = Deviation(
    "batch-norm-gradient-ignores-its-mask",
    "A traced batch norm gives its input's gradient, though `output_mask` leaves it out",
    "The kernel gives None there. The decomposition heeds the mask only for the weight and bias.",
    "x, w = torch.ones(3, 2), torch.ones(2)\n"
    "torch.ops.aten.native_batch_norm_backward(\n"
    "    x, x, w, w, w, None, None, False, 0.3, [False, True, False]\n"
    ")",
    targets=("meta", "fake-cuda", "decomp"),
    severity=LOW,
)


def _mask_without_input(machine: Machine, call: BoundCall, output: Output) -> Sequence[Value]:
    mask = call.arguments.get("output_mask") if "batch_norm" in call.operator.name else None
    return mask if is_list_or_tuple(mask) and mask and not mask[0] else ()


@UNREQUESTED_GRADIENT.swaps(lawful, _mask_without_input)
def _with_the_input(machine: Machine, call: BoundCall, output: Output) -> Value:
    _, *others = _mask_without_input(machine, call, output)
    return lawful.right(machine, call.with_arguments(output_mask=[True, *others]), output)


BROADCAST_INPUT = Deviation(
    "entropy-gradient-broadcasts-its-input",
    "A traced gradient of binary_cross_entropy broadcasts a zero-dim input with its target",
    "The kernel gives a gradient of the input's own shape.",
    "x = torch.tensor([0.25, 0.75])\n"
    "torch.ops.aten.binary_cross_entropy_backward(x, torch.tensor(0.5), x, None, 0)",
    targets=("meta", "fake-cuda", "decomp"),
    severity=LOW,
)


def _has_a_zero_dim_input(machine: Machine, call: BoundCall, output: Output) -> bool:
    if call.operator.name != "binary_cross_entropy_backward" or call.arguments.get("reduction"):
        return False
    return not call.tensors["self"].shape and bool(call.tensors["target"].shape)


@BROADCAST_INPUT.swaps(lawful, _has_a_zero_dim_input)
def _like_the_target(machine: Machine, call: BoundCall, output: Output) -> Value:
    input = call.tensors["self"].broadcast_to(call.tensors["target"].shape)
    return lawful.right(machine, call.with_arguments(self=input), output)
