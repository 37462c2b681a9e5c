"""Holds one snapshot against one evaluation of the reference."""

from typing import Any

from zerodim.conformance.executor.protocol import (
    DEVICE_ASSERTION,
    Died,
    Raised,
    SeenObject,
    SeenTensor,
    Snapshot,
)
from zerodim.conformance.judge.causes import causes_of, names_a_cause
from zerodim.conformance.judge.elements import compare_elements, whole_storage
from zerodim.conformance.judge.machines import Trial
from zerodim.conformance.judge.mismatch import Mismatch
from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.reference.allowed import ANYTHING, Loose, identical
from zerodim.reference.case import Contents
from zerodim.reference.machine import DEFECTIVE, Cause, Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.semantics import gradients
from zerodim.reference.semantics.devices import Device
from zerodim.reference.tensor import Size, Tensor, Value
from zerodim.reports.results import Symptom

Seen = dict[int, Contents]
"""By variable, the latest contents: an input's whole storage, or another tensor's elements."""

_NEEDS_VALUES = frozenset({Cause.OVERFLOW, Cause.DOMAIN, Cause.ANY})
_DEATHS = {
    "SIGFPE": Cause.SIGFPE,
    "SIGSEGV": Cause.MEMORY_FAULT,
    "SIGBUS": Cause.MEMORY_FAULT,
    Cause.LOST_DEVICE.value: Cause.LOST_DEVICE,
}


def compare(
    machine: Machine, snapshot: Snapshot, seen: Seen, inputs: int, has_wording: bool = True
) -> Mismatch | None:
    """Without eager's wording, any ordinary error counts as the refusal."""
    result = snapshot.result
    predicted = {refusal.cause for refusal in machine.refusals}
    if type(result) is Died:
        if _DEATHS.get(result.how) in predicted:
            return None
        return Mismatch(Symptom.HANG if result.is_hang else Symptom.CRASH)
    if type(result) is Raised:
        found = _compare_error(machine, result, predicted)
        if found and found.kind == Symptom.WRONG_ERROR and not has_wording:
            found = found if predicted <= DEFECTIVE else None
    elif predicted:
        return (
            None
            if machine.tainted and predicted <= _NEEDS_VALUES
            else Mismatch(Symptom.MISSING_ERROR)
        )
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
    results = {**(snapshot.others or {}), len(machine.variables) - 1: snapshot.result}
    moved = set()
    for variable, observed in results.items():
        expected = machine.variables[variable]
        if snapshot.others and type(expected) is Tensor and type(observed) is SeenTensor:
            if expected.storage in moved:
                # Its base has a layout that was not promised, and the reference could not adopt.
                observed = observed._replace(strides=None)
            elif observed.alias == -1 and (observed.strides, observed.offset) != (
                expected.strides,
                expected.offset,
            ):
                moved.add(expected.storage)
        if found := compare_value(machine, variable, "{0}", expected, observed):
            return found
    return None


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
        return (
            None if machine.tainted and causes & _NEEDS_VALUES else Mismatch(Symptom.SPURIOUS_ERROR)
        )
    # A deviation predicts one particular error, so it gets no benefit of the doubt.
    deviating = isinstance(machine, Trial) and any(name in DEVIATIONS for name in machine.chosen)
    return Mismatch(Symptom.WRONG_ERROR) if deviating or names_a_cause(error) else None


def _compare_contents(machine: Machine, seen: Seen, inputs: int, raised: bool) -> Mismatch | None:
    if raised and not machine.refusals:
        return None
    for variable, data in seen.items():
        tensor = machine.variables[variable]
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


def compare_value(
    machine: Machine, variable: int, probe: str, expected: Any, observed: Any
) -> Mismatch | None:
    kind = type(expected)
    if kind is Tensor and type(observed) is SeenTensor:
        return _compare_tensor(machine, variable, probe, expected, observed)
    if kind in (list, tuple) and kind is type(observed) and len(expected) == len(observed):
        for at, pair in enumerate(zip(expected, observed, strict=True)):
            found = compare_value(machine, variable, f"{probe}[{at}]", *pair)
            if found:
                return found
        return None
    if isinstance(expected, Loose):
        right = expected is ANYTHING or (
            type(observed) is type(expected.sample) and expected.admits(observed)
        )
    elif kind in (float, complex):
        right = kind is type(observed) and identical(expected, observed)
    else:
        plain = _as_seen(expected)
        right = type(plain) is type(observed) and plain == observed
    if right:
        return None
    symptom = {
        Size: Symptom.WRONG_SHAPE,
        DType: Symptom.WRONG_DTYPE,
        Device: Symptom.WRONG_DEVICE,
    }.get(kind)
    if symptom is None:
        same_type = isinstance(expected, Loose) or kind is type(observed)
        symptom = Symptom.WRONG_VALUE if same_type else Symptom.WRONG_DTYPE
    return Mismatch(symptom, variable, probe, expected, observed)


def _as_seen(value: Any) -> Any:
    if type(value) is Size:
        return SeenObject("Size", tuple(value))
    if type(value) is DType:
        return SeenObject("dtype", value.name)
    return SeenObject("device", value.type) if type(value) is Device else value


def _compare_tensor(
    machine: Machine, variable: int, probe: str, tensor: Tensor, seen: SeenTensor
) -> Mismatch | None:
    if wrong := _wrong_metadata(machine, variable, tensor, seen):
        kind, asked, expected, observed = wrong
        return Mismatch(kind, variable, asked.replace("{0}", probe), expected, observed)
    if seen.data is None:
        return None
    found = compare_elements(machine, variable, tensor, as_stored(tensor, seen))
    if found and found.kind == Symptom.STRAY_WRITE and seen.alias == -1:
        # An earlier step made it, as backward makes a gradient, but this is its first sight.
        found = found._replace(kind=Symptom.WRONG_VALUE)
    return found and found._replace(probe=probe)


def as_stored(tensor: Tensor, seen: SeenTensor) -> Any:
    """The observed elements, with the conjugate and negative bits of the reference's tensor."""
    if (seen.conj, seen.neg) == (tensor.conj, tensor.neg):
        return seen.data
    both = tensor._replace(conj=tensor.conj ^ seen.conj, neg=tensor.neg ^ seen.neg)
    dtype, data = tensor.dtype, seen.data
    units = (data[at : at + dtype.size] for at in range(0, len(data), dtype.size))
    return b"".join(dtype.pack(both.toggle(dtype.unpack(unit))) for unit in units)


def _wrong_metadata(
    machine: Machine, variable: int, tensor: Tensor, seen: SeenTensor
) -> tuple[Symptom, str, Value, Value] | None:
    """The first broken promise: its symptom, source that asks for it, its value and that seen."""
    if seen.dtype != tensor.dtype.name:
        return Symptom.WRONG_DTYPE, "{0}.dtype", tensor.dtype, SeenObject("dtype", seen.dtype)
    if seen.shape != tensor.shape:
        return Symptom.WRONG_SHAPE, "tuple({0}.shape)", tensor.shape, seen.shape
    if seen.device != (device := "cpu" if tensor.on_cpu else machine.device):
        return Symptom.WRONG_DEVICE, "{0}.device.type", device, seen.device
    owner = -1
    for number in range(variable):
        other = machine.variables[number]
        if (
            type(other) is Tensor
            and other.storage == tensor.storage
            and number not in machine.hidden
        ):
            owner = number
            break
    if seen.alias is not None and seen.alias != owner:
        name = f"{{names[{max(owner, seen.alias)}]}}"
        shared = f"({{0}}.untyped_storage()._cdata == {name}.untyped_storage()._cdata)"
        return Symptom.WRONG_LAYOUT, shared, owner > seen.alias, owner < seen.alias
    if seen.strides is not None and 0 not in tensor.shape:
        if (owner >= 0 or machine.layout_promised) and tensor.strides != seen.strides:
            for dim, steps in enumerate(zip(tensor.strides, seen.strides, strict=True)):
                if tensor.shape[dim] > 1 and steps[0] != steps[1]:
                    return Symptom.WRONG_LAYOUT, f"{{0}}.stride({dim})", *steps
        if owner >= 0 and seen.offset != tensor.offset:
            return Symptom.WRONG_LAYOUT, "{0}.storage_offset()", tensor.offset, seen.offset
        if owner >= 0 and (flags := (tensor.conj, tensor.neg)) != (seen.conj, seen.neg):
            both = "({0}.is_conj(), {0}.is_neg())"
            return Symptom.WRONG_VALUE, both, flags, (seen.conj, seen.neg)
    if seen.requires_grad not in (None, tracked := gradients.requires_grad(machine, tensor)):
        return Symptom.WRONG_VALUE, "{0}.requires_grad", tracked, seen.requires_grad
    return None
