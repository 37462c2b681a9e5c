"""Holds one snapshot against one evaluation of the reference."""

import re

from zerodim.conformance.executor.protocol import (
    DEVICE_ASSERTION,
    Died,
    Ending,
    Raised,
    Result,
    SeenObject,
    SeenTensor,
    Shows,
    Snapshot,
    is_sequence,
)
from zerodim.conformance.judge.causes import causes_of, names_a_cause
from zerodim.conformance.judge.elements import symptom_of, whole_storage, wrong_elements
from zerodim.conformance.judge.machines import SearchMachine
from zerodim.conformance.judge.mismatch import Aspect, Mismatch, Probe
from zerodim.reference.allowed import ANYTHING, Loose, identical
from zerodim.reference.case import Contents
from zerodim.reference.machine import DEFECTIVE, Cause, Machine
from zerodim.reference.numeric.dtypes import NUMBERS, DType
from zerodim.reference.semantics import buffers, gradients, memory
from zerodim.reference.tensor import Size, Tensor, TorchDevice, Value, is_list_or_tuple
from zerodim.reports.results import Symptom

Seen = dict[int, Contents]
"""By variable, the latest contents: an input's whole storage, or another tensor's elements."""

_NEEDS_VALUES = frozenset({Cause.OVERFLOW, Cause.DOMAIN, Cause.ANY})
_DEATHS = {
    "SIGFPE": Cause.SIGFPE,
    "SIGSEGV": Cause.MEMORY_FAULT,
    "SIGBUS": Cause.MEMORY_FAULT,
    Ending.LOST_DEVICE: Cause.LOST_DEVICE,
}
_BROKEN_HEAP = re.compile(r"(free|malloc)\(\): |double free|corrupted (size|double-linked)")
_SYMPTOMS = {
    Aspect.DTYPE: Symptom.WRONG_DTYPE,
    Aspect.SHAPE: Symptom.WRONG_SHAPE,
    Aspect.DEVICE: Symptom.WRONG_DEVICE,
    **dict.fromkeys((Aspect.ALIASING, Aspect.STRIDE, Aspect.OFFSET), Symptom.WRONG_LAYOUT),
    **dict.fromkeys((Aspect.LAZY_BITS, Aspect.REQUIRES_GRAD), Symptom.WRONG_VALUE),
}


def compare(
    machine: Machine, snapshot: Snapshot, seen: Seen, inputs: int, shows: Shows
) -> Mismatch | None:
    """Without eager's wording, any ordinary error counts as the refusal."""
    result = snapshot.result
    predicted = {refusal.cause for refusal in machine.refusals} if machine.refusals else set()
    if type(result) is Died:
        if _cause_of(result) in predicted and not result.is_stray:
            return None
        return Mismatch(Symptom.HANG if result.is_hang else Symptom.CRASH)
    if type(result) is Raised:
        found = _compare_error(machine, result, predicted)
        if found and found.kind == Symptom.WRONG_ERROR and Shows.WORDING not in shows:
            found = found if predicted <= DEFECTIVE else None
    elif predicted:
        is_excused = machine.tainted and predicted <= _NEEDS_VALUES
        return None if is_excused else Mismatch(Symptom.MISSING_ERROR)
    else:
        found = _compare_results(machine, snapshot)
    if snapshot.changed is None or (found and not found.elements):
        return found
    in_memory = _compare_contents(machine, seen, inputs, raised=type(result) is Raised)
    return (
        in_memory if in_memory and (not found or in_memory.kind == Symptom.STRAY_WRITE) else found
    )


def _compare_results(machine: Machine, snapshot: Snapshot) -> Mismatch | None:
    """The step's own, after those of any invisible steps."""
    last = len(machine.variables) - 1
    if not snapshot.others:
        return compare_value(machine, last, machine.variables[last], snapshot.result)
    results = {**snapshot.others, last: snapshot.result}
    moved = set()
    for variable, observed in results.items():
        expected = machine.variables[variable]
        if type(expected) is Tensor and type(observed) is SeenTensor:
            if expected.storage in moved:
                # Its base has a layout that was not promised, and the reference could not adopt.
                observed = observed._replace(strides=None)
            elif observed.alias == -1 and (observed.strides, observed.offset) != (
                expected.strides,
                expected.offset,
            ):
                moved.add(expected.storage)
        if found := compare_value(machine, variable, expected, observed):
            return found
    return None


def _cause_of(death: Died) -> Cause | None:
    """glibc aborts once it notices that something has written past an allocation."""
    if death.cause == "SIGABRT" and _BROKEN_HEAP.search(death.output):
        return Cause.MEMORY_FAULT
    return _DEATHS.get(death.cause)


def _compare_error(machine: Machine, error: Raised, predicted: set[Cause]) -> Mismatch | None:
    if DEVICE_ASSERTION in error.message:
        # A kernel has no other way to refuse the data that it finds.
        in_data = any(refusal.in_data for refusal in machine.refusals)
        return None if in_data else Mismatch(Symptom.INTERNAL_ASSERTION)
    causes = causes_of(error)
    if causes & predicted:
        return None
    if Cause.ASSERTION in causes:
        return Mismatch(Symptom.INTERNAL_ASSERTION)
    if Cause.ANY in predicted:
        return None
    if not predicted:
        is_excused = machine.tainted and causes & _NEEDS_VALUES
        return None if is_excused else Mismatch(Symptom.SPURIOUS_ERROR)
    # A deviation predicts one particular error, so it gets no benefit of the doubt.
    deviating = isinstance(machine, SearchMachine) and machine.deviations
    return Mismatch(Symptom.WRONG_ERROR) if deviating or names_a_cause(error) else None


def _compare_contents(machine: Machine, seen: Seen, inputs: int, raised: bool) -> Mismatch | None:
    if raised and not machine.refusals:
        return None
    for variable, data in seen.items():
        tensor = machine.tensor(variable)
        storage = machine.storages[tensor.storage]
        if variable < inputs:
            if data == storage.data and not storage.loose:
                continue
            tensor = whole_storage(machine, tensor)
        if raised and isinstance(data, bytes):
            # `out=` may have been resized before the call raised.
            length = tensor.numel * tensor.dtype.size
            if len(data) != length and (variable >= inputs or machine.keeps_writes):
                continue
            data = data[:length]
        found = compare_elements(machine, variable, tensor, data)
        if found:
            return found
    return None


def compare_elements(
    machine: Machine, variable: int, view: Tensor, observed: Contents
) -> Mismatch | None:
    expected = memory.raw(machine, view)
    if expected == observed and not machine.storages[view.storage].loose:
        return None
    sizes = buffers.length(expected), buffers.length(observed)
    if sizes[0] != sizes[1]:
        return Mismatch(Symptom.WRONG_LAYOUT, variable, Probe(Aspect.STORAGE_SIZE), *sizes)
    wrong = wrong_elements(machine, view, expected, observed)
    return Mismatch(symptom_of(machine, wrong), variable, elements=wrong) if wrong else None


def compare_value(
    machine: Machine, variable: int, expected: Value, observed: Result
) -> Mismatch | None:
    kind = type(expected)
    if type(expected) is Tensor and type(observed) is SeenTensor:
        return _compare_tensor(machine, variable, expected, observed)
    is_alike = kind is type(observed)
    if (
        is_alike
        and is_sequence(observed)
        and is_list_or_tuple(expected)
        and len(expected) == len(observed)
    ):
        for at, (due, seen) in enumerate(zip(expected, observed, strict=True)):
            if found := compare_value(machine, variable, due, seen):
                return found._replace(probe=found.probe._replace(path=(at, *found.probe.path)))
        return None
    if isinstance(expected, Loose):
        right = expected is ANYTHING or (
            type(observed) is type(expected.sample) and expected.admits(observed)
        )
    elif isinstance(expected, float | complex):
        right = is_alike and isinstance(observed, NUMBERS) and identical(expected, observed)
    else:
        plain = _as_seen(expected)
        right = type(plain) is type(observed) and plain == observed
    if right:
        return None
    symptom = {
        Size: Symptom.WRONG_SHAPE,
        DType: Symptom.WRONG_DTYPE,
        TorchDevice: Symptom.WRONG_DEVICE,
    }.get(kind)
    if symptom is None:
        same_type = isinstance(expected, Loose) or is_alike
        symptom = Symptom.WRONG_VALUE if same_type else Symptom.WRONG_DTYPE
    return Mismatch(symptom, variable, expected=expected, observed=observed)


def _as_seen(value: Value) -> object:
    if type(value) is Size:
        return SeenObject("Size", tuple(value))
    if type(value) is DType:
        return SeenObject("dtype", value.name)
    return SeenObject("device", value.type) if type(value) is TorchDevice else value


def _compare_tensor(
    machine: Machine, variable: int, tensor: Tensor, seen: SeenTensor
) -> Mismatch | None:
    if wrong := _wrong_metadata(machine, variable, tensor, seen):
        probe, expected, observed = wrong
        return Mismatch(_SYMPTOMS[probe.aspect], variable, probe, expected, observed)
    if seen.data is None:
        return None
    found = compare_elements(machine, variable, tensor, as_stored(tensor, seen))
    if found and found.kind == Symptom.STRAY_WRITE and seen.alias == -1:
        # An earlier step made it, as backward makes a gradient, but this is its first sight.
        found = found._replace(kind=Symptom.WRONG_VALUE)
    return found


def as_stored(tensor: Tensor, seen: SeenTensor) -> Contents:
    """The observed elements, with the conjugate and negative bits of the reference's tensor."""
    dtype, data = tensor.dtype, seen.data
    assert data is not None
    if (seen.conj, seen.neg) == (tensor.conj, tensor.neg):
        return data
    assert isinstance(data, bytes), "a huge tensor is never a lazy view"
    both = tensor._replace(conj=tensor.conj ^ seen.conj, neg=tensor.neg ^ seen.neg)
    units = (data[at : at + dtype.size] for at in range(0, len(data), dtype.size))
    return b"".join(dtype.pack(both.toggle(dtype.unpack(unit))) for unit in units)


def _wrong_metadata(
    machine: Machine, variable: int, tensor: Tensor, seen: SeenTensor
) -> tuple[Probe, Value, Result] | None:
    """The first broken promise, with the expected and the observed value."""
    if seen.dtype != tensor.dtype.name:
        return Probe(Aspect.DTYPE), tensor.dtype, SeenObject("dtype", seen.dtype)
    if seen.shape != tensor.shape:
        return Probe(Aspect.SHAPE), tensor.shape, seen.shape
    if seen.device != (device := "cpu" if tensor.on_cpu else machine.device):
        return Probe(Aspect.DEVICE), device, seen.device
    owner = _owner(machine, variable, tensor)
    if seen.alias is not None and seen.alias != owner:
        should_share = owner > seen.alias
        return Probe(Aspect.ALIASING, other=max(owner, seen.alias)), should_share, not should_share
    if seen.strides is not None and 0 not in tensor.shape:
        if (owner >= 0 or machine.layout_promised) and tensor.strides != seen.strides:
            for dim, (due, stride) in enumerate(zip(tensor.strides, seen.strides, strict=True)):
                if tensor.shape[dim] > 1 and due != stride:
                    return Probe(Aspect.STRIDE, dim=dim), due, stride
        if owner >= 0 and seen.offset != tensor.offset:
            return Probe(Aspect.OFFSET), tensor.offset, seen.offset
        if owner >= 0 and (tensor.conj, tensor.neg) != (seen.conj, seen.neg):
            return Probe(Aspect.LAZY_BITS), (tensor.conj, tensor.neg), (seen.conj, seen.neg)
    if seen.requires_grad not in (None, tracked := gradients.requires_grad(machine, tensor)):
        return Probe(Aspect.REQUIRES_GRAD), tracked, seen.requires_grad
    return None


def _owner(machine: Machine, variable: int, tensor: Tensor) -> int:
    """The first visible variable with the same storage, or -1 if the storage is new."""
    for number in range(variable):
        other = machine.variables[number]
        is_alias = type(other) is Tensor and other.storage == tensor.storage
        if is_alias and number not in machine.hidden:
            return number
    return -1
