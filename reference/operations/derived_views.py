"""The views that are made of plainer ones: windows, pieces and other orders of dimensions."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import FLOAT16, FLOAT32, FLOAT64
from zerodim.reference.operations.views import (
    AXES,
    COMPONENTS,
    RESHAPES,
    conj,
    contiguous,
    narrow,
    permute,
    select,
    transpose,
    view,
)
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Latitude, Rule, documented
from zerodim.reference.semantics import support
from zerodim.reference.semantics.arguments import distinct_dims, integers, wrap_dim
from zerodim.reference.semantics.promotion import complex_of
from zerodim.reference.signature import Dim, Ints
from zerodim.reference.tensor import Tensor

_MOST_PIECES = 1 << 16

UNFOLDS = Rule(
    "view.unfold",
    "unfold shows the windows of a size along a dimension, a step apart. A zero-dim tensor has "
    "one window, of one element or none.",
    documented("The documentation of Tensor.unfold."),
)
PIECES = Rule(
    "view.pieces",
    "unbind, split, chunk and tensor_split cut a dimension into views, so they refuse a zero-dim "
    "tensor. unbind of a vector gives zero-dim views.",
    documented("The documentation of each."),
)
NO_MATRIX = Latitude(
    "view.no-matrix",
    "T, mT, H, mH and adjoint may refuse a zero-dim tensor, and T one of more than two dimensions.",
    documented("PyTorch warns that these uses are deprecated."),
)


@handwritten("unfold", "view", UNFOLDS, tags=Tag.VIEW)
def unfold(machine: Machine, tensor: Tensor, dimension: Dim, size: int, step: int) -> Tensor:
    dim = wrap_dim(machine, dimension, len(tensor.shape))
    shape, strides = list(tensor.shape or (1,)), list(tensor.strides or (1,))
    if not 0 <= size <= shape[dim] or step < 1:
        raise Refusal(UNFOLDS, Cause.SHAPE, "the size or the step gives no window")
    if not tensor.shape:
        return tensor.restride((size,), (1,))
    inner = strides[dim]
    shape[dim], strides[dim] = (shape[dim] - size) // step + 1, inner * step
    return tensor.restride((*shape, size), (*strides, inner))


def _length(machine: Machine, tensor: Tensor, dim: int) -> int:
    if not tensor.shape:
        raise Refusal(PIECES, Cause.RANK, "there is no dimension to cut")
    return tensor.shape[wrap_dim(machine, dim, len(tensor.shape))]


def _cut(machine: Machine, tensor: Tensor, dim: int, sizes: Sequence[int]) -> tuple[Tensor, ...]:
    if min(sizes, default=0) < 0 or sum(sizes) != _length(machine, tensor, dim):
        raise Refusal(PIECES, Cause.SHAPE, "the sizes do not add up to that of the dimension")
    starts = accumulate(sizes, initial=0)
    return tuple(narrow(machine, tensor, dim, *piece) for piece in zip(starts, sizes, strict=False))


def _count(number: int) -> int:
    if number < 1:
        raise Refusal(PIECES, Cause.ANY, "the number or the size of the pieces is not positive")
    if number > _MOST_PIECES:
        raise NotModelled(f"more than the limit of {_MOST_PIECES} pieces")
    return number


@handwritten("split", "view", PIECES, "torch.unbind", ".unbind()", tags=Tag.VIEW)
def unbind(machine: Machine, input: Tensor, dim: Dim = 0) -> tuple[Tensor, ...]:
    return tuple(select(machine, input, dim, at) for at in range(_length(machine, input, dim)))


@handwritten("split", "view", PIECES, "torch.split", ".split()", tags=Tag.VIEW)
def split(machine: Machine, tensor: Tensor, size: Ints, /, dim: Dim = 0) -> tuple[Tensor, ...]:
    length = _length(machine, tensor, dim)
    if type(size) is not int:
        return _cut(machine, tensor, dim, integers(size))
    if size < bool(length):
        raise Refusal(PIECES, Cause.SHAPE, "the size of the pieces is not positive")
    starts = range(0, length, size or 1)
    return _cut(machine, tensor, dim, [min(size, length - at) for at in starts] or [0])


@handwritten("split", "view", PIECES, "torch.chunk", ".chunk()", tags=Tag.VIEW)
def chunk(machine: Machine, input: Tensor, chunks: int, dim: Dim = 0) -> tuple[Tensor, ...]:
    length, count = _length(machine, input, dim), _count(chunks)
    if not length:
        return _cut(machine, input, dim, [0] * count)
    return split(machine, input, -(-length // count), dim)


@handwritten("split", "view", PIECES, "torch.tensor_split", ".tensor_split()", tags=Tag.VIEW)
def tensor_split(
    machine: Machine, input: Tensor, cuts: Ints, /, dim: Dim = 0
) -> tuple[Tensor, ...]:
    length = _length(machine, input, dim)
    if type(cuts) is int:
        size, longer = divmod(length, _count(cuts))
        return _cut(machine, input, dim, [size + (at < longer) for at in range(cuts)])
    pieces = (range(length)[start:end] for start, end in pairwise((0, *integers(cuts), length)))
    return tuple(narrow(machine, input, dim, piece.start, len(piece)) for piece in pieces)


@handwritten("permute", "view", AXES, operators=["movedim", "moveaxis"], tags=Tag.VIEW)
def movedim(machine: Machine, input: Tensor, source: Ints, destination: Ints) -> Tensor:
    rank = len(input.shape)
    moved, places = (distinct_dims(machine, dims, rank) for dims in (source, destination))
    if len(moved) != len(places):
        raise Refusal(AXES, Cause.SHAPE, "the two lists of dimensions differ in length")
    order = [dim for dim in range(rank) if dim not in moved]
    for place, dim in sorted(zip(places, moved, strict=True)):
        order.insert(place, dim)
    return permute(machine, input, order[:rank])


def _may_want_matrix(machine: Machine) -> None:
    if machine.takes(NO_MATRIX):
        machine.reject(NO_MATRIX, Cause.RANK, "the tensor is no matrix")


@handwritten("t", "view", AXES, ".T", tags=Tag.VIEW)
def reversed_dims(machine: Machine, input: Tensor) -> Tensor:
    if len(input.shape) != 2:
        _may_want_matrix(machine)
    return permute(machine, input, tuple(reversed(range(len(input.shape)))))


@handwritten("t", "view", AXES, ".mT", tags=Tag.VIEW)
def of_each_matrix(machine: Machine, input: Tensor) -> Tensor:
    if not input.shape:
        _may_want_matrix(machine)
        return input
    return transpose(machine, input, -2, -1)


@handwritten("t", "view", AXES, ".mH", operators=["adjoint"], tags=Tag.VIEW)
def adjoint(machine: Machine, input: Tensor) -> Tensor:
    return conj(machine, of_each_matrix(machine, input))


@handwritten("t", "view", AXES, ".H", tags=Tag.VIEW)
def hermitian(machine: Machine, input: Tensor) -> Tensor:
    if len(input.shape) > 2:
        raise Refusal(AXES, Cause.RANK, "there are more than two dimensions")
    return adjoint(machine, input)


@handwritten("flatten", "view", RESHAPES, operators=["ravel"], tags=Tag.VIEW | Tag.COPIES)
def ravel(machine: Machine, input: Tensor) -> Tensor:
    return view(machine, contiguous(machine, input), -1)


@handwritten(
    "flatten",
    "view",
    RESHAPES,
    ".unflatten()",
    operators=["unflatten"],
    tags=Tag.VIEW | Tag.COPIES,
)
def unflatten(machine: Machine, input: Tensor, dim: Dim, sizes: Ints) -> Tensor:
    if not input.shape or not integers(sizes):
        raise Refusal(RESHAPES, Cause.RANK, "there is no dimension to divide, or no size")
    dim = wrap_dim(machine, dim, len(input.shape))
    parts = view(machine, input.restride((input.shape[dim],), (input.strides[dim],)), sizes)
    return input.restride(
        (*input.shape[:dim], *parts.shape, *input.shape[dim + 1 :]),
        (*input.strides[:dim], *parts.strides, *input.strides[dim + 1 :]),
    )


@handwritten("real", "view", COMPONENTS, operators=["view_as_complex"], tags=Tag.VIEW)
def view_as_complex(machine: Machine, input: Tensor) -> Tensor:
    support.require(machine, input.dtype, (FLOAT16, FLOAT32, FLOAT64))
    if not input.dtype.is_float or complex_of(machine, input.dtype).real is not input.dtype:
        raise Refusal(COMPONENTS, Cause.UNSUPPORTED, "no complex dtype has such components")
    counts = input.offset, *input.strides[:-1]
    if (input.shape[-1:], input.strides[-1:]) != ((2,), (1,)) or any(count % 2 for count in counts):
        raise Refusal(COMPONENTS, Cause.ANY, "the last dimension is no aligned pair")
    offset, *strides = (count // 2 for count in counts)
    pairs = input.restride(input.shape[:-1], tuple(strides), offset)
    return pairs._replace(dtype=complex_of(machine, input.dtype))
