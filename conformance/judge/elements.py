"""Compares bytes, element by element where they differ."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from zerodim.conformance.executor.protocol import SeenTensor
from zerodim.conformance.judge.mismatch import Aspect, Mismatch, Probe, WrongElements
from zerodim.reference.allowed import admits, identical, sample
from zerodim.reference.case import Contents
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DTYPES, DType, Number
from zerodim.reference.numeric.rounding import last_place
from zerodim.reference.semantics import buffers, memory
from zerodim.reference.tensor import Tensor
from zerodim.reports.results import Symptom

_REPORTED = 4096
_BLOCK = 256
"""Elements whose bytes are compared at once, since most of a large tensor is usually right."""


def whole_storage(machine: Machine, tensor: Tensor) -> Tensor:
    count = buffers.length(machine.storages[tensor.storage].data) // tensor.dtype.size
    return tensor.restride((count,), (1,), 0)


def compare_elements(
    machine: Machine, variable: int, view: Tensor, observed: Contents
) -> Mismatch | None:
    expected = memory.raw(machine, view)
    if expected == observed and not machine.storages[view.storage].loose:
        return None
    if buffers.length(expected) != buffers.length(observed):
        sizes = (buffers.length(expected), buffers.length(observed))
        return Mismatch(Symptom.WRONG_LAYOUT, variable, Probe(Aspect.STORAGE_SIZE), *sizes)
    positions = list(islice(_wrong_positions(machine, view, expected, observed), _REPORTED))
    if not positions:
        return None
    wrong = WrongElements(view, observed, positions)
    return Mismatch(_kind(machine, wrong), variable, elements=wrong)


def overruns(seen: SeenTensor) -> bool:
    """Whether a result holds fewer bytes than its shape needs, as an unchecked view can."""
    if seen.data is None or seen.dtype not in DTYPES:
        return False
    return buffers.length(seen.data) < math.prod(seen.shape) * DTYPES[seen.dtype].size


def element_at(view: Tensor, data: Contents, position: int) -> Number:
    unit = buffers.gather(data, view.dtype.size, (position,))
    assert isinstance(unit, bytes)
    return view.toggle(view.dtype.unpack(unit))


def _wrong_positions(
    machine: Machine, view: Tensor, expected: Contents, observed: Contents
) -> Iterator[int]:
    size = view.dtype.size
    if not (isinstance(expected, bytes) and isinstance(observed, bytes)):
        # Nothing changes between the starts of runs, so those decide.
        for start in sorted({*buffers.run_starts(expected), *buffers.run_starts(observed)}):
            if not admits(element_at(view, expected, start), element_at(view, observed, start)):
                yield start
        return
    loose = machine.storages[view.storage].loose
    count = len(expected) // size
    if not loose and expected == expected[:size] * count and observed == observed[:size] * count:
        if not admits(view.dtype.unpack(expected[:size]), view.dtype.unpack(observed[:size])):
            yield from range(count)
        return
    offsets = view.offsets
    stride = count if loose else _BLOCK
    for first in range(0, count, stride or 1):
        block = slice(first * size, (first + stride) * size)
        if loose or expected[block] != observed[block]:
            right = _admitted(machine, view, offsets[first : first + stride], observed[block])
            yield from (at for at, is_right in enumerate(right, first) if not is_right)


def _admitted(machine: Machine, view: Tensor, offsets: Sequence[int], data: bytes) -> list[bool]:
    units = buffers.units_of(data, view.dtype.size)
    seen = {unit: view.toggle(view.dtype.unpack(unit)) for unit in set(units)}
    allowed = memory.expected(machine, view, offsets)
    return machine.each(admits, allowed, [seen[unit] for unit in units])


def written_test(machine: Machine, view: Tensor) -> Callable[[int], bool]:
    """A function that tells whether the reference wrote the element at an offset of the view."""
    writes: list[tuple[int, Sequence[int] | set[int]]] = [
        (tensor.dtype.size, offsets if isinstance(offsets, range) else set(offsets))
        for tensor, offsets in machine.written
        if tensor.storage == view.storage and not machine.refusals
    ]
    size = view.dtype.size
    return lambda offset: any(
        byte // unit in offsets
        for unit, offsets in writes
        for byte in range(offset * size, (offset + 1) * size, unit)
    )


def were_left(before: Machine, wrong: WrongElements) -> bool:
    """Whether a write was skipped. That is gross, however near the old elements happen to be."""
    view, storages, positions = wrong.view, before.storages, wrong.positions[:8]
    offsets = [view.offsets[at] for at in positions]
    held = buffers.length(storages[view.storage].data) if view.storage < len(storages) else 0
    if max(offsets) * view.dtype.size >= held:
        return False
    seen = (element_at(view, wrong.observed, at) for at in positions)
    return all(map(identical, map(sample, memory.expected(before, view, offsets)), seen))


def _kind(machine: Machine, wrong: WrongElements) -> Symptom:
    view, offsets = wrong.view, wrong.view.offsets
    was_written = written_test(machine, view)
    positions = (
        wrong.positions
        if len(wrong.positions) <= 64
        else [*wrong.positions[:32], *wrong.positions[-32:]]
    )
    if not all(was_written(offsets[position]) for position in positions):
        return Symptom.STRAY_WRITE
    if view.dtype.is_inexact:
        right = memory.expected(machine, view, [offsets[position] for position in positions[:4]])
        seen = [element_at(view, wrong.observed, position) for position in positions[:4]]
        if all(
            is_adjacent(sample(one), other, view.dtype)
            for one, other in zip(right, seen, strict=True)
        ):
            return Symptom.ROUNDING
    return Symptom.WRONG_VALUE


def is_adjacent(right: Number, seen: Number, dtype: DType) -> bool:
    return all(
        admits(one, other)
        or 0 < abs(one - other) <= last_place(min(abs(one), dtype.form.largest), dtype.form)
        for one, other in ((right.real, seen.real), (right.imag, seen.imag))
    )
