"""Reading and writing whole elements of a storage's bytes."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from operator import itemgetter
from struct import iter_unpack

from zerodim.reference.case import HUGE_BYTES, Contents, Repeat
from zerodim.reference.errors import NotModelled
from zerodim.reference.numeric.dtypes import DType, Number

_MOST_REMEMBERED = 4096
"""Bytes of a tensor whose elements are kept once they are unpacked."""


def repeated(unit: bytes, count: int) -> Contents:
    return unit * count if len(unit) * count < HUGE_BYTES else Repeat(((unit, count),))


def length(data: Contents) -> int:
    if isinstance(data, bytes):
        return len(data)
    return sum(len(unit) * count for unit, count in data.runs)


def units_of(data: bytes, size: int) -> list[bytes]:
    return list(map(itemgetter(0), iter_unpack(f"{size}s", data)))


def numbers_in(data: bytes, dtype: DType) -> list[Number]:
    """Elements with the same bytes are the same object."""
    if len(data) == dtype.size:
        return [dtype.unpack(data)]
    return _unpacked(data, dtype) if len(data) > _MOST_REMEMBERED else _recalled(data, dtype).copy()


def _unpacked(data: bytes, dtype: DType) -> list[Number]:
    units = units_of(data, dtype.size)
    numbers = {unit: dtype.unpack(unit) for unit in set(units)}
    return list(map(numbers.__getitem__, units))


# The cases of a cell share their operands.
_recalled = lru_cache(maxsize=1024)(_unpacked)


def gather(data: Contents, size: int, offsets: Sequence[int]) -> Contents:
    whole_run = isinstance(offsets, range) and offsets.step == 1
    if isinstance(data, bytes):
        if whole_run and offsets:
            return data[offsets[0] * size : (offsets[-1] + 1) * size]
        return b"".join([data[offset * size : (offset + 1) * size] for offset in offsets])
    if whole_run and len(offsets) * size >= HUGE_BYTES:
        return Repeat(tuple(_runs_between(data, offsets[0], offsets[-1] + 1)))
    return b"".join(_runs_between(data, offset, offset + 1)[0][0] for offset in offsets)


def spread(data: Contents, unit: bytes, offsets: Sequence[int]) -> Contents:
    """A copy with `unit` at each offset."""
    if not offsets:
        return data
    size = len(unit)
    first, last = offsets[0], offsets[-1]
    whole_run = len(offsets) == 1 or (isinstance(offsets, range) and offsets.step == 1)
    if isinstance(data, Repeat):
        if not whole_run:
            raise NotModelled("a scattered write to a storage this large")
        before = _runs_between(data, 0, first)
        after = _runs_between(data, last + 1, length(data) // size)
        return _joined([*before, (unit, len(offsets)), *after])
    if whole_run:
        return data[: first * size] + unit * len(offsets) + data[(last + 1) * size :]
    changed = bytearray(data)
    if isinstance(offsets, range):
        for byte in range(size):
            lane = slice(first * size + byte, (last + 1) * size, offsets.step * size)
            changed[lane] = unit[byte : byte + 1] * len(offsets)
    else:
        for offset in offsets:
            changed[offset * size : (offset + 1) * size] = unit
    return bytes(changed)


def scatter(data: Contents, size: int, units: Contents, offsets: Sequence[int]) -> Contents:
    """A copy with one element of `units` at each offset."""
    if isinstance(offsets, range) and offsets == range(length(data) // size):
        return units
    if isinstance(data, Repeat) or isinstance(units, Repeat):
        raise NotModelled("a scattered write to a storage this large")
    if isinstance(offsets, range) and offsets.step == 1:
        return data[: offsets.start * size] + units + data[offsets.start * size + len(units) :]
    changed = bytearray(data)
    for start, offset in zip(range(0, len(units), size), offsets, strict=True):
        changed[offset * size : (offset + 1) * size] = units[start : start + size]
    return bytes(changed)


def _runs_between(data: Repeat, start: int, stop: int) -> list[tuple[bytes, int]]:
    found = []
    position = 0
    for unit, count in data.runs:
        shared = min(stop, position + count) - max(start, position)
        if shared > 0:
            found.append((unit, shared))
        position += count
    return found


def _joined(runs: list[tuple[bytes, int]]) -> Repeat:
    merged: list[tuple[bytes, int]] = []
    for unit, count in runs:
        same = merged and merged[-1][0] == unit
        merged.append((unit, count + merged.pop()[1] if same else count))
    return Repeat(tuple(merged))


def run_starts(data: Contents) -> list[int]:
    counts = [count for _, count in data.runs] if isinstance(data, Repeat) else []
    return list(accumulate(counts, initial=0))[: max(len(counts), 1)]
