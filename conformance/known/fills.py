"""Defects in where a fill writes, and in which calls it takes."""

from collections.abc import Iterator

from zerodim.conformance.known.registry import (
    CPU_ONLY,
    HIGH,
    INTENDED,
    LOW,
    MEDIUM,
    SHARED_AS_INTERPRETED,
    SHARED_AS_RUN,
    Deviation,
    upstream,
)
from zerodim.reference.editions import Change
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import (
    COMPLEX64,
    FLOAT8,
    FLOAT16,
    INT64,
    UINT8,
    UINT64,
    Number,
)
from zerodim.reference.operations.assignment import assigned_element, assigned_number, single_mask
from zerodim.reference.operations.copies import copy_into
from zerodim.reference.operations.factories import infer, refuse_quantized
from zerodim.reference.operations.fills import (
    FILLABLE,
    diagonals,
    fill_element,
    fill_from_tensor,
    zero,
)
from zerodim.reference.semantics import layout, memory
from zerodim.reference.semantics.conversion import relaxed
from zerodim.reference.semantics.indexing import Selector
from zerodim.reference.signature import Scalar
from zerodim.reference.tensor import Tensor, Value

DIAGONAL_WRAP = Deviation(
    "diagonal-wrap-stray-write",
    "fill_diagonal_ with wrap leaves the view unless it is contiguous",
    "The wrapped diagonals are written as one long diagonal, which only steps from the last "
    "column to the first in a contiguous matrix. Elsewhere it writes to memory that the tensor "
    "does not own, or fails on the storage's bounds after a partial write.",
    "b = torch.zeros(7, 3)\nb[:, :2].fill_diagonal_(1, wrap=True)",
    searched=True,
    site=SHARED_AS_INTERPRETED,
    severity=HIGH,
)


def _wraps(_: Machine, tensor: Tensor, wrap: bool) -> bool:
    return wrap and len(tensor.shape) == 2 and tensor.shape[0] > tensor.shape[1] + 1


@DIAGONAL_WRAP.swaps(diagonals, _wraps)
def _one_long_diagonal(machine: Machine, tensor: Tensor, wrap: bool) -> Iterator[Tensor]:
    (main,) = diagonals.right(machine, tensor, False)
    yield main
    width = tensor.shape[1]
    count = -(-tensor.numel // (width + 1)) - width
    rest = main.restride((count,), main.strides, tensor.offset + tensor.strides[0] * (width + 1))
    held = memory.capacity(machine, tensor)
    if count and rest.offset + layout.extent(rest.shape, rest.strides) > held:
        raise Refusal(diagonals, Cause.INDEX, "the diagonal leaves the storage")
    yield rest


EXPANDED_TENSOR_VALUE = Deviation(
    "expanded-tensor-value",
    "fill_ refuses an expanded destination if the value is a tensor",
    "The same value as a number fills it: a fill writes one value, so overlap does no harm.",
    "torch.ones(1).expand(3).fill_(torch.tensor(2.0))",
    searched=True,
    site=SHARED_AS_RUN,
    severity=LOW,
)


def _assigns_through_tensor(
    machine: Machine, number: Number, view: Tensor, selectors: Value
) -> bool:
    wrapped = Change.ASSIGNMENT_CALLS_FILLS not in machine.edition
    return wrapped and view.is_expanded and not selectors and not machine.is_cuda(view.on_cpu)


def _copies_one_value(machine: Machine, tensor: Tensor, value: Tensor) -> bool:
    return tensor.is_expanded and not value.shape and machine.operation != "copy_"


def _fills_by_copying(machine: Machine, tensor: Tensor, value: Tensor) -> bool:
    # Between the CPU and CUDA, the value is read as a number.
    same_side = machine.is_cuda(tensor.on_cpu) == machine.is_cuda(value.on_cpu)
    return same_side and _copies_one_value(machine, tensor, value)


EXPANDED_TENSOR_VALUE.refuses(copy_into, Cause.OVERLAP, _copies_one_value)
EXPANDED_TENSOR_VALUE.refuses(fill_from_tensor, Cause.OVERLAP, _fills_by_copying)
EXPANDED_TENSOR_VALUE.refuses(assigned_element, Cause.OVERLAP, _assigns_through_tensor)


ASSIGN_UINT64 = Deviation(
    "setitem-uint64-top-half",
    "Assignment to uint64 refuses integers from 2**63 up",
    "They fit, and fill_ takes them.",
    "x = torch.zeros(2, dtype=torch.uint64)\nx[0] = 2**63",
    upstream(191458),
    fixed=(2, 14),
    site=SHARED_AS_RUN,
    severity=MEDIUM,
)
ASSIGN_TOP_HALF = Deviation(
    "setitem-top-half",
    "Assignment to a float, complex or bool tensor refuses integers from 2**63 up",
    "They fit, and fill_ takes them.",
    "x = torch.zeros(2)\nx[0] = 2**63",
    upstream(191458),
    site=SHARED_AS_RUN,
    severity=LOW,
)


def _in_top_half(value: Scalar) -> bool:
    return type(value) is int and value > INT64.highest


ASSIGN_TOP_HALF.refuses(
    assigned_number,
    Cause.OVERFLOW,
    lambda _, value, dtype: dtype is not UINT64 and _in_top_half(value),
)
ASSIGN_UINT64.refuses(
    assigned_number, Cause.OVERFLOW, lambda _, value, dtype: dtype is UINT64 and _in_top_half(value)
)


LAZY_EXPANDED = Deviation(
    "expanded-conjugate-view",
    "Fills refuse an expanded view if it is also conjugate or negative",
    "Either kind of view alone is filled. The fallback fills a copy, and cannot copy it back.",
    "torch.ones(1, dtype=torch.complex64).expand(3).conj().fill_(2)",
    searched=True,
    site=SHARED_AS_RUN,
    severity=LOW,
)


def _expanded_and_lazy(machine: Machine, *arguments: object) -> bool:
    view = next(argument for argument in arguments if type(argument) is Tensor)
    return view.is_expanded and view.is_lazy


for _rule in (fill_element, zero, assigned_element):
    LAZY_EXPANDED.refuses(_rule, Cause.OVERLAP, _expanded_and_lazy)


FULL_COMPLEX64 = Deviation(
    "full-infers-complex64",
    "full gives complex64 for a complex number while the default dtype is float16",
    "torch.tensor and promotion give complex32, as set_default_dtype documents.",
    "torch.set_default_dtype(torch.float16)\ntorch.full((2,), 1j)",
    searched=True,
    site=SHARED_AS_RUN,
    severity=LOW,
)


def _complex_under_half(machine: Machine, number: Number) -> bool:
    return (
        machine.operation == "full" and type(number) is complex and machine.default_dtype is FLOAT16
    )


FULL_COMPLEX64.gives(infer, COMPLEX64, _complex_under_half)


ZERO_BY_SIZE = Deviation(
    "zeros-depends-on-size",
    "Zeroing a dtype without a fill kernel fails from 32,768 elements, and for none",
    "One element fewer succeeds. Small tensors are cleared by memset, and large ones by fill_.",
    "torch.zeros(32768, dtype=torch.bits8)",
    searched=True,
    site=CPU_ONLY,
    severity=LOW,
)


def _by_memset(tensor: Tensor) -> bool:
    return tensor.is_dense and 0 < tensor.numel < 32768


ZERO_BY_SIZE.refuses(
    zero,
    Cause.UNSUPPORTED,
    lambda _, tensor: tensor.dtype not in FILLABLE and (not _by_memset(tensor)),
)


QUANTIZED_ASSERT = Deviation(
    "quantized-full-assert",
    "A factory with a quantized dtype trips an internal assertion",
    "The call is a user's mistake, and deserves an ordinary error.",
    "torch.full((2,), 3, dtype=torch.quint8)",
    upstream(94688),
    site=SHARED_AS_RUN,
    severity=LOW,
)


QUANTIZED_ASSERT.refuses(refuse_quantized, Cause.ASSERTION, lambda *_: True)


BYTE_MASK = Deviation(
    "byte-mask-assignment",
    "Assigning one value through a uint8 mask raises",
    "Reading through the mask works, and so does assigning several values. One value takes a "
    "shortcut through masked_fill_, which no longer takes uint8.",
    "x = torch.ones(3)\nx[torch.tensor([1, 0, 1], dtype=torch.uint8)] = 2",
    searched=True,
    site=SHARED_AS_RUN,
    severity=INTENDED,
)


@BYTE_MASK.swaps(
    single_mask, lambda _, selectors: [selector.tensor.dtype for selector in selectors] == [UINT8]
)
def _refuse_byte_mask(machine: Machine, selectors: list[Selector]) -> Tensor:
    machine.reject(single_mask, Cause.DTYPE, "masked_fill_ takes only bool masks")
    return selectors[0].tensor


FLOAT8_FILL = Deviation(
    "setitem-float8",
    "float8 tensors cannot be filled or assigned a number",
    "torch.tensor and copy_ convert the same numbers. The fill kernels lack the float8 dtypes.",
    "x = torch.zeros(2, dtype=torch.float8_e4m3fn)\nx[1] = 1.5",
    upstream(130968),
    fixed=(2, 8),
    site=CPU_ONLY,
    severity=MEDIUM,
)


FLOAT8_FILL.refuses(
    zero, Cause.UNSUPPORTED, lambda _, tensor: tensor.dtype in FLOAT8 and (not _by_memset(tensor))
)
FLOAT8_FILL.refuses(relaxed, Cause.UNSUPPORTED, lambda _, number, dtype: dtype in FLOAT8)
FLOAT8_FILL.refuses(
    fill_element, Cause.UNSUPPORTED, lambda _, number, tensor: tensor.dtype in FLOAT8
)
FLOAT8_FILL.refuses(
    assigned_element, Cause.UNSUPPORTED, lambda _, number, view, selectors: view.dtype in FLOAT8
)
