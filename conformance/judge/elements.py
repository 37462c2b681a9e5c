"""Compares bytes, element by element where they differ."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from zerodim.conformance.executor.protocol import SeenTensor
from zerodim.reference.allowed import Element, admits, identical, sample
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


class WrongElements(NamedTuple):
    view: Tensor
    """What was compared: a result, or an input's whole storage as one dimension."""
    observed: Contents
    positions: list[int]
    """The first few that are wrong, in row-major order."""

    def seen(self, position: int) -> Number:
        return element_at(self.view, self.observed, position)

    def allowed(self, machine: Machine, position: int) -> Element:
        return memory.expected(machine, self.view, [self.view.offsets[position]])[0]


def whole_storage(machine: Machine, tensor: Tensor) -> Tensor:
    count = buffers.length(machine.storages[tensor.storage].data) // tensor.dtype.size
    return tensor.restride((count,), (1,), 0)


def wrong_elements(
    machine: Machine, view: Tensor, expected: Contents, observed: Contents
) -> WrongElements | None:
    positions = list(islice(_wrong_positions(machine, view, expected, observed), _REPORTED))
    return WrongElements(view, observed, positions) if positions else None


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
    seen = buffers.numbers_in(data, view.dtype)
    seen = machine.each(view.toggle, seen) if view.is_lazy else seen
    return machine.each(admits, memory.expected(machine, view, offsets), seen)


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


def old_element(before: Machine, view: Tensor, offset: int) -> Element | None:
    """What the element held before the steps, if it was there."""
    storages = before.storages
    held = buffers.length(storages[view.storage].data) if view.storage < len(storages) else 0
    return memory.expected(before, view, [offset])[0] if offset * view.dtype.size < held else None


def were_left(before: Machine, wrong: WrongElements) -> bool:
    """Whether a write was skipped. That is gross, however near the old elements happen to be."""
    for at in wrong.positions[:8]:
        old = old_element(before, wrong.view, wrong.view.offsets[at])
        if old is None or not identical(sample(old), wrong.seen(at)):
            return False
    return True


def symptom_of(machine: Machine, wrong: WrongElements) -> Symptom:
    view, offsets, positions = wrong.view, wrong.view.offsets, wrong.positions
    was_written = written_test(machine, view)
    if not all(was_written(offsets[at]) for at in {*positions[:32], *positions[-32:]}):
        return Symptom.STRAY_WRITE
    is_near = view.dtype.is_inexact and all(
        is_adjacent(sample(wrong.allowed(machine, at)), wrong.seen(at), view.dtype)
        for at in positions[:4]
    )
    return Symptom.ROUNDING if is_near else Symptom.WRONG_VALUE


def is_adjacent(right: Number, seen: Number, dtype: DType) -> bool:
    return all(
        admits(one, other)
        or 0 < abs(one - other) <= last_place(min(abs(one), dtype.form.largest), dtype.form)
        for one, other in ((right.real, seen.real), (right.imag, seen.imag))
    )
