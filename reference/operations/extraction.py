"""From a tensor to Python objects."""

import math
from collections.abc import Sequence

from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import DOUBLE
from zerodim.reference.operations.views import select
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Rule, agreement, documented, observed, rule, standard
from zerodim.reference.semantics import memory, support
from zerodim.reference.semantics.arguments import wrap_dim
from zerodim.reference.semantics.devices import RUN_TIME_FACT
from zerodim.reference.semantics.python_numbers import PYTHON_NUMBER, python_number
from zerodim.reference.semantics.scalars import snapshot
from zerodim.reference.signature import Dim
from zerodim.reference.tensor import Size, Tensor, TorchDevice, Value

LISTS = Rule(
    "extract.tolist",
    "tolist gives nested lists of what item gives, and for a zero-dim tensor the bare number.",
    documented("The documentation of Tensor.tolist."),
)
PYTHON_NUMBERS = Rule(
    "extract.python-number",
    "int, float and complex of a one-element tensor equal those of its item. The first two need "
    "a zero imaginary part, and operator.index an integer or bool dtype.",
    standard("Python's data model; the two routes to the same number must agree."),
)
METADATA = Rule(
    "extract.metadata",
    "A zero-dim tensor has shape (), no dimensions and one element. It has no length, no size "
    "along a dimension, and cannot be iterated.",
    observed("A zero-dim tensor is no tensor of shape (1,) (pytorch/pytorch#10333)."),
)


@rule(
    "extract.item",
    "item takes a tensor of one element and any rank, and gives its exact value as a Python bool, "
    "int, float or complex, according to the dtype's category.",
    documented("The documentation of Tensor.item."),
)
def single(machine: Machine, tensor: Tensor) -> Number:
    if tensor.numel != 1:
        raise Refusal(single, Cause.SHAPE, f"the tensor has {tensor.numel} elements")
    support.require(machine, tensor.dtype, support.CASTABLE)
    return snapshot(machine, tensor)


@handwritten("item", "extraction", single)
def item(machine: Machine, tensor: Tensor) -> Value:
    return single(machine, tensor)


@handwritten("tolist", "extraction", LISTS, ".tolist()")
def tolist(machine: Machine, tensor: Tensor) -> Value:
    if tensor.numel:
        support.require(machine, tensor.dtype, support.CASTABLE)
    if tensor.dtype not in support.CASTABLE:
        support.optional(machine)
    nested: Sequence[Value] = memory.expected(machine, tensor)
    for dim in range(len(tensor.shape) - 1, -1, -1):
        size = tensor.shape[dim]
        nested = [
            nested[row * size : (row + 1) * size] for row in range(math.prod(tensor.shape[:dim]))
        ]
    return nested[0]


@rule(
    "extract.truth",
    "A one-element tensor is true if its element is nonzero, NaN included.",
    agreement("bool(x) and bool(x.item()) must agree."),
)
def truth(machine: Machine, tensor: Tensor) -> bool:
    return bool(single(machine, tensor))


@handwritten("bool", "extraction", truth, "bool", operators=["is_nonzero"])
def to_bool(machine: Machine, tensor: Tensor) -> bool:
    return truth(machine, tensor)


def _real(machine: Machine, tensor: Tensor) -> float:
    number = single(machine, tensor)
    if number.imag != 0:
        raise Refusal(PYTHON_NUMBERS, Cause.OVERFLOW, "the imaginary part would be lost")
    return number.real


@rule(
    "extract.int",
    "int of a tensor truncates exactly, whatever the magnitude, and refuses NaN and infinity.",
    agreement("int(x) and int(x.item()) must agree."),
)
def integer(machine: Machine, tensor: Tensor) -> int:
    number = _real(machine, tensor)
    if not math.isfinite(number):
        raise Refusal(integer, Cause.OVERFLOW, f"{number} is no integer")
    return int(number)


@handwritten("int", "extraction", PYTHON_NUMBERS, "int")
def to_int(machine: Machine, tensor: Tensor) -> int:
    return integer(machine, tensor)


@handwritten("float", "extraction", PYTHON_NUMBERS, "float")
def to_float(machine: Machine, tensor: Tensor) -> float:
    return round_to(_real(machine, tensor), DOUBLE)


@handwritten("complex", "extraction", PYTHON_NUMBERS, "complex")
def to_complex(machine: Machine, tensor: Tensor) -> complex:
    return complex(single(machine, tensor))


@handwritten("index", "extraction", PYTHON_NUMBERS, "operator.index")
def to_index(machine: Machine, tensor: Tensor) -> int:
    if not (tensor.dtype.is_integer or tensor.dtype.is_bool) or tensor.numel != 1:
        raise Refusal(PYTHON_NUMBERS, Cause.DTYPE, "an index is one integer")
    return integer(machine, tensor)


@handwritten(
    PYTHON_NUMBER,
    "extraction",
    python_number,
    *("abs", "max", "min", "round", "math.ceil", "math.floor", "math.sqrt", "math.trunc"),
)
def of_numbers(machine: Machine, *operands: Value) -> Value:
    """A call that has no tensor never comes here."""
    raise NotModelled(f"{machine.spelling} of a tensor; use its item(), or the function of torch")


@handwritten("size", "metadata", METADATA, ".shape", ".size()", tags=Tag.METADATA)
def size(machine: Machine, tensor: Tensor, dim: Dim | None = None) -> Size | int:
    if dim is None:
        return Size(tensor.shape)
    if not tensor.shape:
        raise Refusal(METADATA, Cause.RANK, "the tensor has no dimensions")
    return tensor.shape[wrap_dim(machine, dim, len(tensor.shape))]


@handwritten("len", "metadata", METADATA, "len", tags=Tag.METADATA)
def length(machine: Machine, tensor: Tensor) -> Size | int:
    return size(machine, tensor, 0)


@handwritten("iter", "metadata", METADATA, "list", tags=Tag.METADATA)
def rows(machine: Machine, tensor: Tensor) -> list[Tensor]:
    size(machine, tensor, 0)
    return [select(machine, tensor, 0, row) for row in range(tensor.shape[0])]


@handwritten("dim", "metadata", METADATA, ".ndim", ".dim()", ".ndimension()", tags=Tag.METADATA)
def rank(machine: Machine, tensor: Tensor) -> int:
    return len(tensor.shape)


@handwritten(
    "numel", "metadata", METADATA, ".numel()", ".nelement()", "torch.numel", tags=Tag.METADATA
)
def numel(machine: Machine, input: Tensor) -> int:
    return input.numel


@handwritten("dtype", "metadata", METADATA, ".dtype", tags=Tag.METADATA)
def dtype_of(machine: Machine, tensor: Tensor) -> DType:
    return tensor.dtype


@handwritten("device", "metadata", RUN_TIME_FACT, ".device", tags=Tag.METADATA)
def device_of(machine: Machine, tensor: Tensor) -> TorchDevice:
    return TorchDevice("cpu" if tensor.on_cpu else machine.device)


@handwritten("device", "metadata", RUN_TIME_FACT, ".is_cpu", tags=Tag.METADATA)
def on_cpu(machine: Machine, tensor: Tensor) -> bool:
    return tensor.on_cpu


@handwritten("device", "metadata", RUN_TIME_FACT, ".is_cuda", tags=Tag.METADATA)
def on_cuda(machine: Machine, tensor: Tensor) -> bool:
    return device_of(machine, tensor).type == "cuda"
