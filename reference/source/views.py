"""How an input is taken as a view of its whole storage. The executor loads this too."""

from __future__ import annotations

import math
from collections.abc import Sequence

from zerodim.reference.case import TensorInput
from zerodim.reference.semantics.layout import contiguous_strides


def is_whole(given: TensorInput, count: int) -> bool:
    """Whether the input is its whole storage of `count` elements, in row-major order."""
    is_row_major = given.strides == contiguous_strides(given.shape)
    return is_row_major and given.offset == 0 and math.prod(given.shape) == count


def base_of(given: TensorInput, count: int) -> TensorInput:
    """The whole storage as a plain tensor, in the input's shape if the input is whole."""
    plain = given._replace(conj=False, neg=False, requires_grad=False, wrapping=None)
    if is_whole(given, count):
        return plain
    return plain._replace(shape=(count,), strides=(1,), offset=0)


def flags_source(conj: bool, neg: bool, requires_grad: bool = False) -> str:
    calls = {".conj()": conj, "._neg_view()": neg, ".requires_grad_()": requires_grad}
    return "".join(call for call, is_set in calls.items() if is_set)


def view_source(given: TensorInput, count: int) -> str:
    """What follows a base of `count` elements. The executor evaluates it, and repros quote it."""
    if is_whole(given, count):
        return ""
    return by_slicing(given, count) or as_strided(given)


def as_strided(given: TensorInput) -> str:
    return f".as_strided({given.shape}, {given.strides}, {given.offset})"


def by_slicing(given: TensorInput, count: int) -> str:
    """By slicing, `permute` and `expand`. Nothing, unless those give the very same strides."""
    shape, strides = given.shape, given.strides
    if 0 in shape:
        is_row_major = contiguous_strides(shape) == strides
        return f"[{given.offset}:{given.offset}].view({shape})" if is_row_major else ""
    if (1, 0) in zip(shape, strides):
        return ""
    moving = [dim for dim, stride in enumerate(strides) if stride]
    order = sorted(moving, key=lambda dim: -strides[dim])
    text = _sliced([(shape[dim], strides[dim]) for dim in order], given.offset, count)
    if text and order != moving:
        text += f".permute{tuple(map(order.index, moving))}"
    if text and 0 in strides:
        keys = ", ".join(":" if stride else "None" for stride in strides)
        text += f"[{keys}].expand({', '.join(map(str, shape))})"
    return text


def _sliced(dims: Sequence[tuple[int, int]], offset: int, count: int) -> str:
    """Takes each size with its stride, the longest stride first."""
    if not dims:
        return f"[{offset}]"
    *outer, (size, step) = dims
    if not outer:
        return f"[{_slice(offset, size, step, count)}]"
    strides = [*(stride for _, stride in outer), 1]
    length = outer[0][0] * strides[0]
    start = min(offset, count - length)
    if start < 0 or any(longer % shorter for longer, shorter in zip(strides, strides[1:])):
        return ""
    block = [longer // shorter for longer, shorter in zip([length, *strides], strides)]
    rest, keys = offset - start, []
    for (taken, _), stride, room, by in zip(dims, strides, block, [*[1] * len(outer), step]):
        first, rest = divmod(rest, stride)
        if first + (taken - 1) * by >= room:
            return ""
        keys.append(_slice(first, taken, by, room))
    window = f"[{start}:{start + length}]" if length < count else ""
    index = "" if set(keys) == {":"} else f"[{', '.join(keys)}]"
    return f"{window}.view{tuple(block)}{index}"


def _slice(first: int, size: int, step: int, room: int) -> str:
    end = first + (size - 1) * step + 1
    bounds = f"{first or ''}:{end if end < room else ''}"
    return f"{bounds}:{step}" if step > 1 else bounds
