"""Views: other shapes over the same storage."""

import math
from collections.abc import Callable

from zerodim.reference.case import Symbol
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import FLOAT8, DType
from zerodim.reference.operations.copies import copy_elements, gathered
from zerodim.reference.operations.factories import make, strides_like
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Rule, documented
from zerodim.reference.semantics import layout, memory, support
from zerodim.reference.semantics.arguments import distinct_dims, integers, shape_of, wrap_dim
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.signature import Dim, Ints
from zerodim.reference.tensor import Tensor

RESHAPES = Rule(
    "view.reshape",
    "view, reshape and flatten keep the elements in order, and share storage if strides allow it. "
    "One element reshapes to () and back; flatten and view(-1) turn () into (1,).",
    documented("The documentation of Tensor.view, torch.reshape and torch.flatten."),
)
OTHER_DTYPE = Rule(
    "view.dtype",
    "view as a dtype shows the same bytes. If the elements differ in size, the last dimension "
    "makes up for it, so a zero-dim tensor is refused.",
    documented("The documentation of Tensor.view."),
)
AXES = Rule(
    "view.axes",
    "squeeze, transpose and permute leave a zero-dim tensor zero-dim. unsqueeze makes it (1,).",
    documented("The documentation of each, and pytorch/pytorch#10333."),
)
EXPANDS = Rule(
    "view.expand",
    "expand repeats dimensions of size 1 and adds leading ones, with stride 0. It removes none.",
    documented("The documentation of Tensor.expand."),
)
WINDOWS = Rule(
    "view.window",
    "select, narrow, diagonal and as_strided show part of the storage, and stay inside it. A "
    "zero-dim tensor has nothing to select or narrow.",
    documented("The documentation of each."),
)
COMPONENTS = Rule(
    "view.components",
    "conj, real, imag and view_as_real are views, and writes through them reach the tensor.",
    documented("The documentation of torch.conj, torch.real and torch.imag."),
)


def _resolved(tensor: Tensor, wanted: Shape) -> Shape:
    known = math.prod(size for size in wanted if size != -1)
    if wanted.count(-1) == 1 and known:
        wanted = tuple(tensor.numel // known if size == -1 else size for size in wanted)
    if math.prod(wanted) != tensor.numel or min(wanted, default=0) < 0:
        raise Refusal(RESHAPES, Cause.SHAPE, f"{tensor.shape} cannot become {wanted}")
    return wanted


def _reinterpreted(machine: Machine, tensor: Tensor, dtype: DType) -> Tensor:
    if tensor.quantization or dtype.is_quantized:
        raise NotModelled("a view of quantized elements as another dtype")
    machine.apply(OTHER_DTYPE)
    if tensor.is_lazy:
        raise Refusal(OTHER_DTYPE, Cause.UNSUPPORTED, "the bytes of the view are not its values")
    old, new = tensor.dtype.size, dtype.size
    if old != new:
        counts = [
            old * count for count in (tensor.offset, *tensor.strides[:-1], *tensor.shape[-1:])
        ]
        if tensor.strides[-1:] != (1,) or any(count % new for count in counts):
            raise Refusal(OTHER_DTYPE, Cause.ANY, "the last dimension is no row of such elements")
        offset, *strides, length = (count // new for count in counts)
        tensor = tensor.restride((*tensor.shape[:-1], length), (*strides, 1), offset)
    return tensor._replace(
        dtype=dtype, detached=machine.storages[tensor.storage].history is not None
    )


@handwritten("view", "view", RESHAPES, tags=Tag.VIEW)
def view(machine: Machine, tensor: Tensor, *shape: Ints | DType) -> Tensor:
    if len(shape) == 1 and type(shape[0]) is DType:
        return _reinterpreted(machine, tensor, shape[0])
    wanted = _resolved(tensor, integers(shape))
    strides = layout.reshaped_strides(tensor.shape, tensor.strides, wanted)
    if strides is None:
        raise Refusal(RESHAPES, Cause.SHAPE, "no strides give that shape")
    return tensor.restride(wanted, strides)


@handwritten("reshape", "view", RESHAPES, tags=Tag.VIEW | Tag.COPIES)
def reshape(machine: Machine, input: Tensor, *shape: Ints) -> Tensor:
    wanted = _resolved(input, integers(shape))
    strides = layout.reshaped_strides(input.shape, input.strides, wanted)
    if strides is None:
        support.require(machine, input.dtype, support.CASTABLE)
        return gathered(machine, input, wanted, input.offsets)
    return input.restride(wanted, strides)


@handwritten("flatten", "view", RESHAPES, tags=Tag.VIEW | Tag.COPIES)
def flatten(machine: Machine, input: Tensor, start_dim: Dim = 0, end_dim: Dim = -1) -> Tensor:
    shape = input.shape
    first, last = (wrap_dim(machine, dim, len(shape)) for dim in (start_dim, end_dim))
    if first > last:
        raise Refusal(RESHAPES, Cause.INDEX, "start_dim comes after end_dim")
    merged = math.prod(shape[first : last + 1])
    return reshape(machine, input, (*shape[:first], merged, *shape[last + 1 :]))


@handwritten("contiguous", "view", RESHAPES, tags=Tag.VIEW | Tag.COPIES)
def contiguous(machine: Machine, tensor: Tensor, *, memory_format: Symbol | None = None) -> Tensor:
    if memory_format == Symbol("preserve_format") and not tensor.is_contiguous:
        raise Refusal(RESHAPES, Cause.UNSUPPORTED, "preserve_format names no layout")
    strides = strides_like(machine, tensor, memory_format or Symbol("contiguous_format"))
    if strides is None or layout.same_strides(tensor.shape, tensor.strides, strides):
        return tensor
    machine.layout_promised = True
    support.require(machine, tensor.dtype, support.CASTABLE)

    def filler(machine: Machine, result: Tensor) -> None:
        copy_elements(machine, result, tensor)

    shape, dtype, on_cpu = tensor.shape, tensor.dtype, tensor.on_cpu
    return make(machine, filler, shape, dtype, on_cpu, False, strides, tensor.quantization)


def _keeping(tensor: Tensor, dims: list[int]) -> Tensor:
    shape, strides = (tuple(of[dim] for dim in dims) for of in (tensor.shape, tensor.strides))
    return tensor.restride(shape, strides)


@handwritten("squeeze", "view", AXES, tags=Tag.VIEW)
def squeeze(machine: Machine, input: Tensor, dim: Ints | None = None) -> Tensor:
    dims = range(len(input.shape))
    named = dims if dim is None else distinct_dims(machine, dim, len(dims))
    return _keeping(input, [at for at in dims if input.shape[at] != 1 or at not in named])


@handwritten("unsqueeze", "view", AXES, tags=Tag.VIEW)
def unsqueeze(machine: Machine, input: Tensor, dim: Dim) -> Tensor:
    dim = wrap_dim(machine, dim, len(input.shape) + 1)
    shape, strides = ((*of[:dim], 1, *of[dim:]) for of in (input.shape, input.strides))
    return input.restride(shape, strides)


@handwritten(
    "transpose", "view", AXES, operators=["transpose", "swapaxes", "swapdims"], tags=Tag.VIEW
)
def transpose(machine: Machine, input: Tensor, dim0: Dim, dim1: Dim) -> Tensor:
    first, second = (wrap_dim(machine, dim, len(input.shape)) for dim in (dim0, dim1))
    swap = {first: second, second: first}
    return _keeping(input, [swap.get(dim, dim) for dim in range(len(input.shape))])


@handwritten("t", "view", AXES, tags=Tag.VIEW)
def t(machine: Machine, input: Tensor) -> Tensor:
    if len(input.shape) > 2:
        raise Refusal(AXES, Cause.RANK, "there are more than two dimensions")
    return transpose(machine, input, 0, -1)


@handwritten("permute", "view", AXES, tags=Tag.VIEW)
def permute(machine: Machine, input: Tensor, *dims: Ints) -> Tensor:
    order = [wrap_dim(machine, dim, len(input.shape)) for dim in integers(dims)]
    if sorted(order) != list(range(len(input.shape))):
        raise Refusal(AXES, Cause.RANK, "each dimension must be named once")
    return _keeping(input, order)


@handwritten("expand", "view", EXPANDS, operators=["broadcast_to", "expand"], tags=Tag.VIEW)
def expand(machine: Machine, tensor: Tensor, *sizes: Ints) -> Tensor:
    wanted = integers(sizes)
    added = len(wanted) - len(tensor.shape)
    if added < 0:
        raise Refusal(EXPANDS, Cause.RANK, "there are fewer sizes than dimensions")
    shape = tuple(
        tensor.shape[dim - added] if size == -1 and dim >= added else size
        for dim, size in enumerate(wanted)
    )
    if min(shape, default=0) < 0 or layout.broadcast(tensor.shape, shape) != shape:
        raise Refusal(EXPANDS, Cause.SHAPE, f"{tensor.shape} does not expand to {wanted}")
    return tensor.broadcast_to(shape)


def _declare_as(name: str, owner: Rule, reshaping: Callable[..., Tensor], tags: Tag) -> None:
    @handwritten(name, "view", owner, operators=[f"{name}_as"], tags=tags)
    def like_another(machine: Machine, tensor: Tensor, other: Tensor) -> Tensor:
        return reshaping(machine, tensor, other.shape)


_declare_as("view", RESHAPES, view, Tag.VIEW)
_declare_as("reshape", RESHAPES, reshape, Tag.VIEW | Tag.COPIES)
_declare_as("expand", EXPANDS, expand, Tag.VIEW)


@handwritten("narrow", "view", WINDOWS, tags=Tag.VIEW)
def narrow(machine: Machine, input: Tensor, dim: Dim, start: int, length: int) -> Tensor:
    if not input.shape:
        raise Refusal(WINDOWS, Cause.RANK, "the tensor is zero-dim")
    dim = wrap_dim(machine, dim, len(input.shape))
    start += input.shape[dim] if start < 0 else 0
    if not 0 <= start <= start + length <= input.shape[dim]:
        raise Refusal(WINDOWS, Cause.INDEX, "the range leaves the tensor")
    shape = (*input.shape[:dim], length, *input.shape[dim + 1 :])
    return input.restride(shape, input.strides, input.offset + start * input.strides[dim])


@handwritten("select", "view", WINDOWS, tags=Tag.VIEW)
def select(machine: Machine, input: Tensor, dim: Dim, index: int) -> Tensor:
    return squeeze(machine, narrow(machine, input, dim, index, 1), dim)


@handwritten("diagonal", "view", WINDOWS, tags=Tag.VIEW)
def diagonal(
    machine: Machine, input: Tensor, offset: int = 0, dim1: Dim = 0, dim2: Dim = 1
) -> Tensor:
    rows, columns = (wrap_dim(machine, dim, len(input.shape)) for dim in (dim1, dim2))
    if rows == columns:
        raise Refusal(WINDOWS, Cause.INDEX, "a diagonal needs two dimensions")
    skipped = {rows: max(-offset, 0), columns: max(offset, 0)}
    length = max(min(input.shape[dim] - count for dim, count in skipped.items()), 0)
    start = sum(input.strides[dim] * count for dim, count in skipped.items()) if length else 0
    rest = _keeping(input, [dim for dim in range(len(input.shape)) if dim not in skipped])
    step = input.strides[rows] + input.strides[columns]
    return input.restride((*rest.shape, length), (*rest.strides, step), input.offset + start)


@handwritten("as_strided", "view", WINDOWS, tags=Tag.VIEW)
def as_strided(
    machine: Machine, input: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None
) -> Tensor:
    shape, strides = shape_of(size), shape_of(stride)
    start = input.offset if storage_offset is None else storage_offset
    if len(shape) != len(strides) or start < 0:
        raise Refusal(WINDOWS, Cause.SHAPE, "the sizes, strides and offset do not go together")
    held = memory.capacity(machine, input)
    if 0 not in shape and start + layout.extent(shape, strides) > held:
        raise Refusal(WINDOWS, Cause.INDEX, "the view leaves the storage")
    return input.restride(shape, strides, start)


@handwritten("conj", "view", COMPONENTS, tags=Tag.VIEW)
def conj(machine: Machine, input: Tensor) -> Tensor:
    return input._replace(conj=not input.conj) if input.dtype.is_complex else input


@handwritten("_neg_view", "view", COMPONENTS, tags=Tag.VIEW)
def neg_view(machine: Machine, input: Tensor) -> Tensor:
    if input.dtype.is_bool or not input.dtype.is_numeric or input.dtype in FLOAT8:
        raise NotModelled(f"a negative view of {input.dtype.name}")
    return input._replace(neg=not input.neg)


def _component(tensor: Tensor, lane: int) -> Tensor:
    strides = tuple(2 * step for step in tensor.strides)
    part = tensor.restride(tensor.shape, strides, 2 * tensor.offset + lane)
    negated = tensor.neg ^ (tensor.conj and lane == 1)
    return part._replace(dtype=tensor.dtype.real, conj=False, neg=negated)


@handwritten("real", "view", COMPONENTS, ".real", operators=["real"], tags=Tag.VIEW)
def real(machine: Machine, input: Tensor) -> Tensor:
    return _component(input, 0) if input.dtype.is_complex else input


@handwritten("real", "view", COMPONENTS, operators=["view_as_real"], tags=Tag.VIEW)
def view_as_real(machine: Machine, input: Tensor) -> Tensor:
    if not input.dtype.is_complex or input.conj:
        raise Refusal(COMPONENTS, Cause.UNSUPPORTED, "the tensor is real, or a conjugate view")
    part = _component(input, 0)
    return part.restride((*part.shape, 2), (*part.strides, 1))


@handwritten("imag", "view", COMPONENTS, ".imag", operators=["imag"], tags=Tag.VIEW)
def imag(machine: Machine, input: Tensor) -> Tensor:
    if not input.dtype.is_complex:
        raise Refusal(COMPONENTS, Cause.UNSUPPORTED, "a real tensor has no imaginary part")
    return _component(input, 1)


@handwritten("broadcast_tensors", "view", EXPANDS, "torch.broadcast_tensors", tags=Tag.VIEW)
def broadcast_tensors(machine: Machine, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    shape = layout.broadcast(first.shape, second.shape)
    if shape is None:
        raise Refusal(EXPANDS, Cause.SHAPE, "the tensors do not broadcast together")
    return first.broadcast_to(shape), second.broadcast_to(shape)
