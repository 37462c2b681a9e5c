"""Arithmetic on shapes and strides.

The executor loads this under Python 3.9, for `contiguous_strides` alone.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

from zerodim.reference.errors import NotModelled

Shape = tuple[int, ...]

MAX_ELEMENTS = 1 << 24
"""The most elements that the reference visits one by one."""


def strides_in_order(shape: Shape, innermost_first: Sequence[int]) -> Shape:
    strides = [0] * len(shape)
    step = 1
    for dim in innermost_first:
        strides[dim] = step
        step *= max(shape[dim], 1)
    return tuple(strides)


@lru_cache(maxsize=4096)
def contiguous_strides(shape: Shape) -> Shape:
    return strides_in_order(shape, range(len(shape) - 1, -1, -1))


def channels_last_strides(shape: Shape) -> Shape:
    return strides_in_order(shape, [1, *range(len(shape) - 1, 1, -1), 0])


def same_strides(shape: Shape, left: Shape, right: Shape) -> bool:
    """Ignores strides that address nothing: those of size 1, and all of an empty tensor."""
    return (
        left == right
        or 0 in shape
        or all(
            size == 1 or one == other for size, one, other in zip(shape, left, right, strict=True)
        )
    )


def is_contiguous(shape: Shape, strides: Shape) -> bool:
    return same_strides(shape, strides, contiguous_strides(shape))


@lru_cache(maxsize=4096)
def is_dense(shape: Shape, strides: Shape) -> bool:
    """Whether the elements fill one block of storage, in any order, without overlap."""
    order = sorted(range(len(shape)), key=lambda dim: strides[dim])
    return same_strides(shape, strides, strides_in_order(shape, order))


@lru_cache(maxsize=4096)
def is_expanded(shape: Shape, strides: Shape) -> bool:
    pairs = zip(shape, strides, strict=True)
    return 0 in strides and 0 not in shape and any(size > 1 and not step for size, step in pairs)


def extent(shape: Shape, strides: Shape) -> int:
    """How many elements of storage lie from the first element to the last."""
    if 0 in shape:
        return 0
    return 1 + sum((size - 1) * step for size, step in zip(shape, strides, strict=True))


@lru_cache(maxsize=256)
def offsets(shape: Shape, strides: Shape, start: int) -> Sequence[int]:
    """Where each element is stored, in row-major order."""
    if is_contiguous(shape, strides):
        return range(start, start + math.prod(shape))
    if len(shape) == 1 and strides[0]:
        return range(start, start + shape[0] * strides[0], strides[0])
    if math.prod(shape) > MAX_ELEMENTS:
        raise NotModelled(f"a view of more than {MAX_ELEMENTS} scattered elements")
    found = [start]
    for size, step in zip(shape, strides, strict=True):
        found = [offset + index * step for offset in found for index in range(size)]
    return tuple(found)


@lru_cache(maxsize=4096)
def broadcast(*shapes: Shape) -> Shape | None:
    rank = max(map(len, shapes))
    result = [1] * rank
    for shape in shapes:
        for dim, size in enumerate(shape, rank - len(shape)):
            if size != 1:
                if result[dim] not in (1, size):
                    return None
                result[dim] = size
    return tuple(result)


def broadcast_strides(shape: Shape, strides: Shape, wanted: Shape) -> Shape:
    kept = (0 if size == 1 else step for size, step in zip(shape, strides, strict=True))
    return (*[0] * (len(wanted) - len(shape)), *kept)


def reshaped_strides(shape: Shape, strides: Shape, wanted: Shape) -> Shape | None:
    """The strides that give the same elements in the same order, if any do."""
    if is_contiguous(shape, strides):
        return contiguous_strides(wanted)
    stored = offsets(shape, strides, 0)
    steps = zip(wanted, contiguous_strides(wanted), strict=True)
    guess = tuple(stored[step] if size > 1 else 1 for size, step in steps)
    return guess if list(offsets(wanted, guess, 0)) == list(stored) else None


def unravel(position: int, shape: Shape) -> Shape:
    steps = zip(shape, contiguous_strides(shape), strict=True)
    return tuple(position // step % size for size, step in steps)
