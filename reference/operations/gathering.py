"""Reading elements by index, and joining tensors."""

from collections.abc import Sequence

from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import BOOL, INT32, INT64, STANDARD
from zerodim.reference.operations.copies import copy_elements, gathered
from zerodim.reference.operations.scattering import along
from zerodim.reference.operations.selective import selection
from zerodim.reference.operations.views import narrow, unsqueeze
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Rule, documented
from zerodim.reference.semantics import layout, memory, support
from zerodim.reference.semantics.arguments import distinct_dims, integers, wrap_dim
from zerodim.reference.semantics.devices import require_same_device
from zerodim.reference.semantics.indexing import bounded, position_of, select, split
from zerodim.reference.semantics.promotion import result_type
from zerodim.reference.semantics.results import into
from zerodim.reference.signature import Dim, Ints
from zerodim.reference.tensor import Size, Tensor, Value, is_sequence

FOLLOWS_INDEX = Rule(
    "gather.follows-index",
    "gather and take give the shape of the index, () included. index_select keeps the rank of the "
    "tensor, so a zero-dim tensor takes exactly one index.",
    documented("The documentation of each, and pytorch/pytorch#10333."),
)
LISTS = Rule(
    "gather.lists",
    "masked_select is always 1-d. nonzero has a row for each nonzero element and a column for "
    "each dimension, so (1, 0) or (0, 0) for a zero-dim tensor.",
    documented("The documentation of torch.masked_select and torch.nonzero."),
)
REORDERS = Rule(
    "gather.flip",
    "flip copies the tensor with the named dimensions reversed. Zero-dim stays zero-dim.",
    documented("The documentation of torch.flip."),
)
JOINS = Rule(
    "join.rank",
    "cat refuses a zero-dim tensor, which has no dimension to join along. stack adds one, and "
    "needs equal shapes. Both promote their dtypes.",
    documented("The documentation of torch.cat and torch.stack."),
)


def _copied(
    machine: Machine, source: Tensor, shape: layout.Shape, origins: Sequence[int]
) -> Tensor:
    support.require(machine, source.dtype, STANDARD)
    return gathered(machine, source, shape, origins)


@handwritten("getitem", "indexing", split, "[]", tags=Tag.COPIES | Tag.CUDA_COMPLEX32)
def getitem(machine: Machine, container: Value, index: Value) -> Value:
    if type(container) is Tensor:
        view, selectors = split(machine, container, index)
        return _copied(machine, view, *select(machine, view, selectors)) if selectors else view
    if is_sequence(container) and type(index) is int:
        return container[position_of(split, index, len(container))]
    if type(container) is Size and type(index) is slice and index.step is None:
        return Size(container[index])
    raise NotModelled("indexing other than a tensor, or a sequence with other than an integer")


@handwritten("gather", "indexing", FOLLOWS_INDEX, tags=Tag.COPIES)
def gather(
    machine: Machine, input: Tensor, dim: Dim, index: Tensor, *, out: Tensor | None = None
) -> Tensor:
    require_same_device(machine, input, index)
    support.require(machine, input.dtype, STANDARD)
    dim = wrap_dim(machine, dim, len(input.shape))
    origins = along(machine, FOLLOWS_INDEX, input, dim, index) if index.numel else []
    return into(machine, out, _copied(machine, input, index.shape, origins))


@handwritten("take", "indexing", FOLLOWS_INDEX, tags=Tag.COPIES)
def take(machine: Machine, input: Tensor, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    require_same_device(machine, input, index)
    support.require(machine, input.dtype, STANDARD)
    if index.dtype is not INT64:
        raise Refusal(FOLLOWS_INDEX, Cause.DTYPE, f"an index of {index.dtype.name}")
    positions = bounded(FOLLOWS_INDEX, memory.indices(machine, index), input.numel)
    origins = [input.offsets[at] for at in positions]
    return into(machine, out, _copied(machine, input, index.shape, origins))


@handwritten("index_select", "indexing", FOLLOWS_INDEX, tags=Tag.COPIES | Tag.CUDA_COMPLEX32)
def index_select(
    machine: Machine, input: Tensor, dim: Dim, index: Tensor, *, out: Tensor | None = None
) -> Tensor:
    require_same_device(machine, input, index)
    support.require(machine, input.dtype, STANDARD)
    dim = wrap_dim(machine, dim, len(input.shape))
    if len(index.shape) > 1 or (not input.shape and index.numel != 1):
        raise Refusal(FOLLOWS_INDEX, Cause.RANK, "the index does not suit the tensor's rank")
    if index.dtype not in (INT64, INT32):
        raise Refusal(FOLLOWS_INDEX, Cause.DTYPE, f"an index of {index.dtype.name}")
    size = input.shape[dim] if input.shape else 1
    indices = bounded(FOLLOWS_INDEX, memory.indices(machine, index), size, negative=False)
    if not input.shape:
        return into(machine, out, _copied(machine, input, (), input.offsets))
    chosen = select(machine, *split(machine, input, (*[slice(None)] * dim, indices)))
    return into(machine, out, _copied(machine, input, *chosen))


@handwritten("masked_select", "indexing", LISTS, tags=Tag.COPIES)
def masked_select(
    machine: Machine, input: Tensor, mask: Tensor, *, out: Tensor | None = None
) -> Tensor:
    require_same_device(machine, input, mask)
    shape = layout.broadcast(input.shape, mask.shape)
    if mask.dtype is not BOOL:
        raise Refusal(LISTS, Cause.DTYPE, f"a mask of {mask.dtype.name}")
    if shape is None:
        raise Refusal(LISTS, Cause.SHAPE, "the mask does not broadcast with the tensor")
    origins = selection(machine, input.broadcast_to(shape), mask)
    memory.known(machine, mask)
    return into(machine, out, _copied(machine, input, (len(origins),), origins))


@handwritten("nonzero", "indexing", LISTS, tags=Tag.COPIES | Tag.CUDA_COMPLEX32)
def nonzero(machine: Machine, input: Tensor, *, out: Tensor | None = None) -> Tensor:
    support.require(machine, input.dtype, STANDARD)
    values = memory.known(machine, input)
    rows = [layout.unravel(at, input.shape) for at, value in enumerate(values) if value]
    indices = [index for row in rows for index in row]
    shape = len(rows), len(input.shape)
    return into(machine, out, memory.create(machine, INT64, shape, input.on_cpu, indices))


@handwritten("flip", "indexing", REORDERS, tags=Tag.COPIES)
def flip(machine: Machine, input: Tensor, *dims: Ints) -> Tensor:
    flipped = distinct_dims(machine, integers(dims), len(input.shape))
    strides = tuple(-step if dim in flipped else step for dim, step in enumerate(input.strides))
    last = sum((input.shape[dim] - 1) * input.strides[dim] for dim in flipped if input.shape)
    return _copied(
        machine, input, input.shape, layout.offsets(input.shape, strides, input.offset + last)
    )


@handwritten(
    "cat", "joining", JOINS, operators=["cat", "concat", "concatenate"], tags=Tag.CUDA_COMPLEX32
)
def cat(
    machine: Machine, tensors: list[Tensor], dim: Dim = 0, *, out: Tensor | None = None
) -> Tensor:
    if not tensors or not all(tensor.shape for tensor in tensors):
        raise Refusal(JOINS, Cause.RANK, "there is no dimension to join along")
    first = tensors[0]
    for tensor in tensors:
        require_same_device(machine, first, tensor)
        support.require(machine, tensor.dtype, STANDARD)
    dtype = result_type(machine, tensors)
    # As documented, an empty tensor of shape (0,) joins tensors of any shape.
    tensors = [tensor for tensor in tensors if tensor.shape != (0,)] or tensors
    first = tensors[0]
    dim = wrap_dim(machine, dim, len(first.shape))
    shapes = [tensor.shape for tensor in tensors]
    if len({(len(shape), shape[:dim], shape[dim + 1 :]) for shape in shapes}) > 1:
        raise Refusal(JOINS, Cause.SHAPE, "the other dimensions differ")
    total = sum(tensor.shape[dim] for tensor in tensors)
    shape = (*first.shape[:dim], total, *first.shape[dim + 1 :])
    result = memory.allocate(machine, dtype, shape, first.on_cpu)
    start = 0
    for tensor in tensors:
        copy_elements(machine, narrow(machine, result, dim, start, tensor.shape[dim]), tensor)
        start += tensor.shape[dim]
    return into(machine, out, result)


@handwritten("stack", "joining", JOINS, tags=Tag.CUDA_COMPLEX32)
def stack(
    machine: Machine, tensors: list[Tensor], dim: Dim = 0, *, out: Tensor | None = None
) -> Tensor:
    if len({tensor.shape for tensor in tensors}) != 1:
        raise Refusal(JOINS, Cause.SHAPE, "the shapes differ")
    return cat(machine, [unsqueeze(machine, tensor, dim) for tensor in tensors], dim, out=out)
