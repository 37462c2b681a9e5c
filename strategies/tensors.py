"""The shapes, strides and offsets at which kernels change their path."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import cycle, islice
from typing import NamedTuple

from zerodim.reference.case import TensorInput, window_of
from zerodim.reference.numeric.dtypes import DTYPES, STANDARD, DType, Number
from zerodim.reference.semantics import buffers, layout
from zerodim.reference.semantics.layout import Shape
from zerodim.strategies.boundaries import INF, NAN, held_by, nearest_element


class Layout(NamedTuple):
    """A view of a storage with `offset` elements before it and `spare` after it."""

    shape: Shape
    strides: Shape
    offset: int = 0
    spare: int = 0
    conj: bool = False
    neg: bool = False

    @property
    def storage_length(self) -> int:
        return self.offset + layout.extent(self.shape, self.strides) + self.spare


def dense(*shape: int) -> Layout:
    return Layout(shape, layout.contiguous_strides(shape))


def guarded(*shape: int) -> Layout:
    return dense(*shape)._replace(offset=1, spare=2)


def vector_and_tail(dtype: DType) -> Layout:
    """One turn of the widest vector loop, and a tail that is long enough for a whole group."""
    return dense(95 if dtype.size < 4 else 63)


SMALL = (
    dense(1),
    guarded(3),
    dense(),
    dense(19),
    *(dense(2), guarded(), guarded(1), dense(1, 1), Layout((1,), (3,), 2, 3)),
    *(dense(0), guarded(0), dense(2, 0, 3), dense(2, 3)),
    # Whole vectors and ragged tails, for every register width and element size.
    *(guarded(count) for count in (4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 129)),
    *(dense(count) for count in (5, 64, 67, 256, 257)),
    Layout((3,), (2,), 0, 1),
    Layout((18,), (3,), 1, 1),
    Layout((3, 2), (1, 3)),
    Layout((2, 3), (1, 2), 3, 1),
    Layout((3, 2), (3, 1), 1),
    Layout((2, 17), (20, 1), 2, 1),
    Layout((2, 2, 2), (9, 1, 3), 1, 1),
    Layout((3,), (0,)),
    Layout((2, 3), (0, 1), 1, 1),
    Layout((3, 1), (0, 0), 1, 1),
    Layout((3, 2), (1, 1), 0, 1),
    Layout((2, 3, 2, 2), layout.channels_last_strides((2, 3, 2, 2))),
    Layout((1, 2, 1, 2, 2), layout.channels_last_strides((1, 2, 1, 2, 2)), 1, 1),
    Layout((2, 1, 2, 1, 2), (9, 9, 4, 4, 1), 1, 1),
)
_FLAGGED = (dense(1), dense(), guarded(3), Layout((9,), (2,)))

GRAIN = 32768
LARGE = (
    *(dense(GRAIN - 1), dense(GRAIN), guarded(GRAIN + 1), guarded(1025), dense(4099)),
    *(guarded(2 * GRAIN + 3), Layout((GRAIN + 1,), (2,), 1), Layout((257, 129), (1, 257))),
)


def huge(dtype: DType) -> Layout:
    """Past 2**31 elements and 4 GiB, where 32-bit indices and sizes give out."""
    return guarded(max(2**31, 2**32 // dtype.size) + 5)


def takes_neg(dtype: DType) -> bool:
    return dtype in STANDARD and not dtype.is_bool


def lazy_layouts(dtype: DType) -> tuple[Layout, ...]:
    """The conjugate and negative views that the dtype has."""
    conjugates = [view._replace(conj=True) for view in _FLAGGED if dtype.is_complex]
    negatives = [view._replace(neg=True) for view in _FLAGGED if takes_neg(dtype)]
    both = [view._replace(neg=True) for view in conjugates[:3:2] if takes_neg(dtype)]
    return (*conjugates, *negatives, *both)


def small_layouts(dtype: DType) -> tuple[Layout, ...]:
    return (*SMALL, *lazy_layouts(dtype))


def tensor_of(
    dtype: DType, view: Layout, stored: Sequence[Number], on_cpu: bool = False
) -> TensorInput:
    """A tensor whose storage repeats the elements of `stored`."""
    units = [dtype.pack(element) for element in stored]
    count = view.storage_length
    if count > 8 * GRAIN:
        data = buffers.repeated(units[0], count)
    else:
        data = b"".join(units) * (count // len(units)) + b"".join(units[: count % len(units)])
    tensor = TensorInput(dtype.name, data, *window_of(view), on_cpu, view.conj, view.neg)
    if dtype.is_quantized:
        return tensor._replace(quantization=(0.25, 3) if view.offset else (0.1, 0))
    return tensor


def laid_out(dtype: DType, view: Layout, elements: Sequence[Number]) -> TensorInput:
    """A tensor whose own elements repeat these. The rest of its storage holds others."""
    stored = list(islice(cycle(background(dtype)), view.storage_length))
    for at, element in zip(layout.offsets(*window_of(view)), cycle(elements)):
        stored[at] = element
    return tensor_of(dtype, view, stored or [0])


def rotated(elements: Sequence[Number], shift: int) -> list[Number]:
    start = shift % len(elements)
    return [*elements[start:], *elements[:start]]


def background(dtype: DType) -> list[Number]:
    """Tame elements: not zero, not one and not all alike."""
    if dtype.is_bool:
        return [False, True, True, False, False]
    if not dtype.is_numeric:
        return [85, 106, 39]
    numbers = (8 + 4j, 16 - 8j, 32 + 2j) if dtype.is_complex else (8, 16, 32)
    return [nearest_element(dtype, number) for number in numbers]


def hostile(dtype: DType) -> list[Number]:
    """Elements that survive a write which is done by arithmetic, or skipped if they are equal."""
    usual = background(dtype)
    if dtype.is_bool or not dtype.is_numeric:
        return usual
    if dtype.is_inexact:
        numbers = (NAN, -0.0, INF, -dtype.form.largest, -INF, dtype.form.smallest)
    else:
        numbers = (dtype.lowest, 0, dtype.highest, -1, dtype.highest - 1, dtype.lowest + 1)
    pairs = zip(numbers, numbers[2:] + numbers[:2], strict=True)
    held = [held_by(dtype, complex(*pair) if dtype.is_complex else pair[0]) for pair in pairs]
    # Nine, so that each meets every lane of a vector and every place of a mask.
    mixed = (held[0], usual[0], *held[1:3], usual[1], *held[3:], usual[2])
    return [usual[0] if element is None else element for element in mixed]


@lru_cache(maxsize=512)
def tame(dtype: DType, view: Layout) -> TensorInput:
    return tensor_of(dtype, view, background(dtype))


@lru_cache(maxsize=512)
def destination(dtype: DType, view: Layout) -> TensorInput:
    """Layouts start at different elements, so that the small ones meet them all too."""
    return tensor_of(dtype, view, rotated(hostile(dtype), sum(view.shape) + view.spare + 8))


def listed(
    dtype: DType, shape: Shape, values: Sequence[Number], on_cpu: bool = False
) -> TensorInput:
    return tensor_of(dtype, dense(*shape), values or [0], on_cpu)


def zero_dim(dtype: DType, element: Number, on_cpu: bool = False) -> TensorInput:
    return TensorInput(dtype.name, dtype.pack(element), on_cpu=on_cpu)


def wrapping(dtype: DType, number: Number) -> TensorInput:
    """The zero-dim tensor of the element that is nearest to a number which the dtype can hold."""
    return zero_dim(dtype, nearest_element(dtype, number))


def retiled(given: TensorInput, shape: Shape | None = None) -> TensorInput:
    """A plain tensor that is its whole storage, and repeats the elements that `given` stores."""
    shape, size = given.shape if shape is None else shape, DTYPES[given.dtype].size
    if type(given.data) is not bytes:
        return given
    count = math.prod(shape)
    offsets = layout.offsets(given.shape, given.strides, given.offset)[:count]
    unit = b"".join(given.data[at * size : (at + 1) * size] for at in offsets) or bytes(size)
    data = (unit * math.ceil(count * size / len(unit)))[: count * size]
    strides = layout.contiguous_strides(shape)
    return given._replace(data=data, shape=shape, strides=strides, offset=0, conj=False, neg=False)
