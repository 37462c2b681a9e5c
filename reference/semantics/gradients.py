"""How elements depend on the leaves that require grad.

Derivatives are carried forward with the values and kept by storage position, so views need no
rules of their own. A lane is a real element, or one component of a complex one.
"""

import cmath
from collections.abc import Iterable, Sequence

from zerodim.reference.allowed import Both, Element, Loose, Near, OneOf, sample
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.rules import documented, rule
from zerodim.reference.tensor import (
    NOTHING,
    Differentiated,
    History,
    Lane,
    Slope,
    Storage,
    Tangent,
    Tensor,
    tensors_among,
)

UNSPECIFIED = Slope(0, cmath.inf)
_NO_HISTORY = History(frozenset())


def requires_grad(machine: Machine, tensor: object) -> bool:
    return (
        type(tensor) is Tensor
        and machine.storages[tensor.storage].history is not None
        and not tensor.detached
    )


def history_of(machine: Machine, tensor: Tensor) -> History:
    return machine.storages[tensor.storage].history or _NO_HISTORY


def set_history(machine: Machine, storage: int, history: History | None) -> None:
    machine.storages[storage] = machine.storages[storage]._replace(history=history)


@rule(
    "gradient.leaf",
    "Only a float or complex tensor can require grad.",
    documented("The autograd documentation."),
)
def make_leaf(machine: Machine, tensor: Tensor) -> Tensor:
    if not tensor.dtype.is_inexact:
        machine.reject(make_leaf, Cause.AUTOGRAD, f"{tensor.dtype.name} cannot require grad")
        return tensor
    starts = [start for offset in tensor.offsets for start, _ in lanes_of(tensor, offset)]
    lanes = {start: {(tensor.storage, start): Slope(1)} for start in starts}
    set_history(machine, tensor.storage, History(frozenset([tensor.storage]), lanes, leaf=tensor))
    return tensor


@rule(
    "gradient.in-place",
    "Writing in place raises `_version`, and is refused on a leaf that "
    "requires grad and on any view of one.",
    documented("The autograd notes on in-place operations and their correctness checks."),
)
def begin_write(machine: Machine, tensor: Tensor) -> None:
    dtype, data, loose, version, history = machine.storages[tensor.storage]
    if history is not None:
        refuse_leaf(machine, tensor)
    machine.storages[tensor.storage] = Storage(dtype, data, loose, version + 1, history)


def refuse_leaf(machine: Machine, written: Tensor) -> None:
    if history_of(machine, written).leaf is not None and not written.detached:
        machine.reject(begin_write, Cause.AUTOGRAD, "a leaf that requires grad is written")


def lanes_of(tensor: Tensor, offset: int) -> list[tuple[int, complex]]:
    """Each lane's byte offset, with what a unit there adds to the element that the view shows."""
    start = offset * tensor.dtype.size
    if tensor.dtype.is_complex:
        return [(start, tensor.toggle(1 + 0j)), (start + tensor.dtype.size // 2, tensor.toggle(1j))]
    return [(start, tensor.toggle(1.0))]


def tangent_at(machine: Machine, tensor: object, offset: int) -> Tangent:
    if not isinstance(tensor, Tensor) or not requires_grad(machine, tensor):
        return NOTHING
    lanes = history_of(machine, tensor).lanes
    terms = ((unit, lanes.get(start, NOTHING)) for start, unit in lanes_of(tensor, offset))
    return combine(terms, tensor.dtype)


def combine(terms: Iterable[tuple[complex | Slope, Tangent]], dtype: DType) -> Tangent:
    """The sum of each factor times its tangent, as computed in `dtype`."""
    products: dict[Lane, list[Slope]] = {}
    for factor, tangent in terms:
        value, error = factor if isinstance(factor, Slope) else (factor, 0)
        for lane, slope in tangent.items():
            own_error = error * (_size(slope.value) + slope.error) if error else 0
            scaled = Slope(value * slope.value, _size(value) * slope.error + own_error)
            products.setdefault(lane, []).append(scaled)
    return {lane: _total(slopes, dtype) for lane, slopes in products.items()}


def _total(slopes: list[Slope], dtype: DType) -> Slope:
    values = [slope.value for slope in slopes]
    magnitude = sum(map(_size, values))
    if not cmath.isfinite(magnitude) or magnitude > dtype.form.largest:
        return UNSPECIFIED
    error = sum(slope.error for slope in slopes)
    # Small multiples of a quarter add up exactly, in any order.
    quarters = all((4 * part) % 1 == 0 for value in values for part in (value.real, value.imag))
    if not quarters or 4 * magnitude * dtype.form.epsilon > 2:
        error += (len(values) + 3) * (magnitude * dtype.form.epsilon + dtype.form.smallest)
    return Slope(sum(values), error)


def slope_of(element: Element | Slope) -> Slope:
    """The range of what a real element may be."""
    if isinstance(element, Slope):
        return element
    low, high = _ends(element)
    return (
        Slope(low / 2 + high / 2, high / 2 - low / 2) if cmath.isfinite(high - low) else UNSPECIFIED
    )


def _ends(element: Element) -> tuple[float, float]:
    if isinstance(element, Both):
        # The second is a range or a witness, which only narrows the first.
        return _ends(element.first)
    if isinstance(element, OneOf):
        lows, highs = zip(*map(_ends, element.options), strict=True)
        return min(lows), max(highs)
    if isinstance(element, Loose) and not isinstance(element, Near):
        return -cmath.inf, cmath.inf
    centre, radius = sample(element).real, element.radius if isinstance(element, Near) else 0
    return (centre - radius, centre + radius) if centre == centre else (-cmath.inf, cmath.inf)


def _size(number: complex) -> float:
    return abs(number.real) + abs(number.imag)


def record(
    machine: Machine,
    tensor: Tensor,
    offsets: Sequence[int],
    tangents: Iterable[Tangent],
    sources: Sequence[object],
    saved: Sequence[object] = (),
) -> None:
    """Notes that the elements at `offsets` now come from `sources`, with these tangents."""
    if not tensor.dtype.is_inexact or tensor.detached:
        return
    tracked = [source for source in tensors_among(sources) if requires_grad(machine, source)]
    if not (tracked or requires_grad(machine, tensor)):
        return
    own = history_of(machine, tensor)
    histories = [history_of(machine, source) for source in tracked]
    lanes, open = dict(own.lanes), set(own.open).union(*(history.open for history in histories))
    for offset, tangent in zip(offsets, list(tangents), strict=True):
        open.update(lane for lane, slope in tangent.items() if slope.error == cmath.inf)
        for start, unit in lanes_of(tensor, offset):
            lanes[start] = {
                lane: Slope((slope.value * unit.conjugate()).real, slope.error)
                for lane, slope in tangent.items()
            }
    versions = frozenset(
        (source.storage, machine.storages[source.storage].version)
        for source in tensors_among(saved)
    )
    leaves = own.leaves.union(*(history.leaves for history in histories))
    versions = versions.union(own.saved, *(history.saved for history in histories))
    kinds = tuple(map(type, machine.operands))
    calls = (Differentiated(machine.operation, one.dtype, tensor.dtype, kinds) for one in tracked)
    trail = own.trail.union(calls, *(history.trail for history in histories))
    history = own._replace(
        leaves=leaves, lanes=lanes, saved=versions, trail=trail, open=frozenset(open)
    )
    set_history(machine, tensor.storage, history)


def record_copy(
    machine: Machine,
    tensor: Tensor,
    offsets: Sequence[int],
    source: object,
    source_offsets: Sequence[int] | None = None,
) -> None:
    """Each element is a copy of one of `source`: of its only one, unless offsets are given."""
    if requires_grad(machine, source) or requires_grad(machine, tensor):
        origins = source_offsets or [getattr(source, "offset", 0)] * len(offsets)
        tangents = (tangent_at(machine, source, origin) for origin in origins)
        record(machine, tensor, offsets, tangents, [source])
