"""Making, reading and writing tensors, with no opinion on what may be written."""

import math
from collections.abc import Mapping, Sequence
from operator import itemgetter

from zerodim.reference.allowed import ANYTHING, Element, Loose, parts_of, sample, transform
from zerodim.reference.case import Contents, Repeat
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.rules import Latitude, rule, standard
from zerodim.reference.semantics import buffers, layout
from zerodim.reference.semantics.layout import MAX_ELEMENTS, Shape
from zerodim.reference.tensor import NOTHING, Storage, Tensor

ODD_BITS = Latitude(
    "view.odd-bits",
    "The bits of a NaN that is written, seen through another dtype, are unspecified. So is what "
    "an operation makes of a bool whose byte is neither 0 nor 1.",
    standard("IEEE 754 leaves the payload of a NaN open, and C++ such a bool."),
)


def allocate(
    machine: Machine, dtype: DType, shape: Shape, on_cpu: bool, strides: Shape | None = None
) -> Tensor:
    """A dense tensor, which the caller must write in full."""
    strides = layout.contiguous_strides(shape) if strides is None else strides
    return Tensor(dtype, machine.new_storage(dtype, math.prod(shape)), shape, strides, 0, on_cpu)


def allocate_like(machine: Machine, model: Tensor, dtype: DType | None = None) -> Tensor:
    strides = model.strides if model.is_dense else None
    tensor = allocate(machine, dtype or model.dtype, model.shape, model.on_cpu, strides)
    return tensor._replace(quantization=model.quantization) if model.quantization else tensor


def create(
    machine: Machine, dtype: DType, shape: Shape, on_cpu: bool, elements: Sequence[Element]
) -> Tensor:
    tensor = allocate(machine, dtype, shape, on_cpu)
    store(machine, tensor, tensor.offsets, elements)
    return tensor


def capacity(machine: Machine, tensor: Tensor) -> int:
    """How many elements of the tensor's dtype its storage has room for."""
    return buffers.length(machine.storages[tensor.storage].data) // tensor.dtype.size


def raw(machine: Machine, tensor: Tensor, offsets: Sequence[int] | None = None) -> Contents:
    data = machine.storages[tensor.storage].data
    return buffers.gather(data, tensor.dtype.size, tensor.offsets if offsets is None else offsets)


def read(machine: Machine, tensor: Tensor, offsets: Sequence[int] | None = None) -> list[Number]:
    """The values that the tensor shows."""
    offsets = tensor.offsets if offsets is None else offsets
    values = _stored(machine, tensor, offsets)
    storage = machine.storages[tensor.storage]
    if storage.loose and _loose_keys(storage, tensor.dtype.size, offsets):
        machine.tainted = True
    if tensor.dtype.is_bool and not {*values} <= {False, True}:
        machine.apply(ODD_BITS)
        machine.tainted = True
    if not (tensor.conj or tensor.neg):
        return values
    shown = _through_view(machine, tensor, values)
    machine.tainted |= any(isinstance(element, Loose) for element in shown)
    return list(map(sample, shown))


def read_reals(
    machine: Machine, tensor: Tensor, offsets: Sequence[int] | None = None
) -> list[float]:
    """Like `read`, for a tensor that is not complex."""
    return [value.real for value in read(machine, tensor, offsets)]


def _stored(machine: Machine, tensor: Tensor, offsets: Sequence[int]) -> list[Number]:
    if len(offsets) > MAX_ELEMENTS:
        raise NotModelled(f"reading more than {MAX_ELEMENTS} elements")
    dtype = tensor.dtype
    data = buffers.gather(machine.storages[tensor.storage].data, dtype.size, offsets)
    if isinstance(data, Repeat):
        raise NotModelled("reading a storage this large")
    return buffers.numbers_in(data, dtype)


def _through_view(machine: Machine, tensor: Tensor, stored: list[Number]) -> list[Element]:
    # `_stored` gives one object for all elements with the same bytes.
    distinct = {id(value): value for value in stored}
    shown = {key: out_of_view(machine, value, tensor) for key, value in distinct.items()}
    return [shown[id(value)] for value in stored]


@rule(
    "view.lazy-read",
    "A conjugate or negative view shows the stored value with its signs flipped, zeros included.",
    standard("IEEE 754: negation flips the sign bit and nothing else."),
)
def out_of_view(machine: Machine, element: Number, tensor: Tensor) -> Element:
    return tensor.toggle(element)


def known(machine: Machine, tensor: Tensor) -> list[Number]:
    """Like `read`, for values that decide a shape or a position, and so cannot be unspecified."""
    tainted, machine.tainted = machine.tainted, False
    values = read(machine, tensor)
    if machine.tainted:
        raise NotModelled("an index or a shape that depends on unspecified values")
    machine.tainted = tainted
    return values


def indices(machine: Machine, index: Tensor) -> list[int]:
    """The known values of a tensor of integers or bools."""
    return [int(value.real) for value in known(machine, index)]


def item(machine: Machine, tensor: Tensor) -> Number:
    return read(machine, tensor, (tensor.offset,))[0]


def expected(
    machine: Machine, tensor: Tensor, offsets: Sequence[int] | None = None
) -> list[Element]:
    """Like `read`, but an element with latitude is given as its set of allowed values."""
    offsets = tensor.offsets if offsets is None else offsets
    dtype, flagged = tensor.dtype, tensor.conj or tensor.neg
    stored = _stored(machine, tensor, offsets)
    values: list[Element] = _through_view(machine, tensor, stored) if flagged else [*stored]
    storage = machine.storages[tensor.storage]
    if storage.loose:
        aligned = all(written_as is dtype for written_as, _ in storage.loose.values())
        for position, offset in enumerate(offsets):
            if aligned:
                allowed: Element | None = storage.loose.get(offset * dtype.size, (None, None))[1]
            else:
                allowed = _allowed_at(storage, dtype, offset)
            if allowed is not None:
                values[position] = transform(allowed, tensor.toggle) if flagged else allowed
    return values


def spread(machine: Machine, tensor: Tensor, offsets: Sequence[int], element: Element) -> None:
    """Writes one element at each offset."""
    unit, loose = _stored_form(machine, tensor, element)
    data = buffers.spread(machine.storages[tensor.storage].data, unit, offsets)
    if loose and isinstance(data, Repeat):
        raise NotModelled("unspecified values in a storage this large")
    _commit(machine, tensor, offsets, data, dict.fromkeys(offsets, loose) if loose else {})


def store(
    machine: Machine, tensor: Tensor, offsets: Sequence[int], elements: Sequence[Element]
) -> None:
    """Writes each element at its offset."""
    stored = machine.each(lambda element: _stored_form(machine, tensor, element), elements)
    units, allowed = b"".join(map(itemgetter(0), stored)), list(map(itemgetter(1), stored))
    data = buffers.scatter(machine.storages[tensor.storage].data, tensor.dtype.size, units, offsets)
    places = zip(offsets, allowed, strict=True) if any(allowed) else ()
    loose = {offset: element for offset, element in places if element}
    _commit(machine, tensor, offsets, data, loose)


@rule(
    "view.lazy-write",
    "A write through a conjugate or negative view stores the value with its signs flipped, those "
    "of zeros included, so that the view shows exactly what was written.",
    standard("IEEE 754: negation flips the sign bit and nothing else."),
)
def into_view(machine: Machine, element: Element, tensor: Tensor) -> Element:
    return transform(element, tensor.toggle)


def _stored_form(machine: Machine, tensor: Tensor, element: Element) -> tuple[bytes, Loose | None]:
    if machine.tainted:
        element = ANYTHING
    if tensor.conj or tensor.neg:
        element = into_view(machine, element, tensor)
    if isinstance(element, Loose):
        return tensor.dtype.pack(element.sample), element
    if element != element and tensor.dtype.real is not machine.storages[tensor.storage].dtype.real:
        machine.apply(ODD_BITS)
        return tensor.dtype.pack(element), ANYTHING
    return tensor.dtype.pack(element), None


def _commit(
    machine: Machine,
    tensor: Tensor,
    offsets: Sequence[int],
    data: Contents,
    loose: dict[int, Loose],
) -> None:
    storage = machine.storages[tensor.storage]
    entries: Mapping[int, tuple[DType, Loose]] = NOTHING
    if storage.loose and _covers(offsets, tensor.dtype.size, data):
        storage = storage._replace(loose=NOTHING)
    if storage.loose or loose:
        size = tensor.dtype.size
        entries = kept = dict(storage.loose)
        for key in _loose_keys(storage, size, offsets):
            dtype, _ = kept.pop(key)
            if dtype.size > size:
                # Half of a complex element is written: the other half stays as free as it was.
                covered = {offset * size for offset in offsets}
                free = set(range(key, key + dtype.size, size)) - covered
                kept.update(dict.fromkeys(free, (tensor.dtype, ANYTHING)))
        kept.update({offset * size: (tensor.dtype, allowed) for offset, allowed in loose.items()})
    machine.storages[tensor.storage] = Storage(
        storage.dtype, data, entries, storage.version, storage.history
    )
    machine.written.append((tensor, offsets))


def _covers(offsets: Sequence[int], size: int, data: Contents) -> bool:
    return offsets == range(-(-buffers.length(data) // size))


def _loose_keys(storage: Storage, size: int, offsets: Sequence[int]) -> list[int]:
    """The loose entries that share a byte with any of these elements."""
    wanted = offsets if isinstance(offsets, range) else set(offsets)
    return [
        key
        for key, (dtype, _) in storage.loose.items()
        if key // size in wanted
        or (
            dtype.size > size
            and any(byte // size in wanted for byte in range(key, key + dtype.size, size))
        )
    ]


def _allowed_at(storage: Storage, dtype: DType, offset: int) -> Element | None:
    start = offset * dtype.size
    for key in range(max(start - 15, 0), start + dtype.size):
        entry = storage.loose.get(key)
        if entry and key + entry[0].size > start:
            if entry[0] is dtype:
                return entry[1]
            return parts_of(entry[1])[key != start] if entry[0].real is dtype else ANYTHING
    return None
