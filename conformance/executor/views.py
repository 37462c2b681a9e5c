"""How a view is taken of a flat base on a device that hides its storage."""

from __future__ import annotations

import math
from collections.abc import Sequence

from zerodim.reference.case import TensorInput


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(filter(None, shape[dim + 1 :])) for dim in range(len(shape)))


def view_source(given: TensorInput, count: int) -> str:
    """What follows a base of `count` elements. The executor evaluates it, and repros quote it."""
    return as_people_do(given, count) or as_strided(given)


def as_strided(given: TensorInput) -> str:
    return f".as_strided({given.shape}, {given.strides}, {given.offset})"


def as_people_do(given: TensorInput, count: int) -> str:
    """By slicing, `permute` and `expand`. Nothing, unless those give the very same strides."""
    shape, strides = given.shape, given.strides
    if 0 in shape:
        return f"[{given.offset}:{given.offset}].view({shape})" * (row_major(shape) == strides)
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
    window = f"[{start}:{start + length}]" * (length < count)
    return f"{window}.view{tuple(block)}" + f"[{', '.join(keys)}]" * (set(keys) != {":"})


def _slice(first: int, size: int, step: int, room: int) -> str:
    end = first + (size - 1) * step + 1
    return f"{first or ''}:{end if end < room else ''}" + f":{step}" * (step > 1)
