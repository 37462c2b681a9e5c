"""Lets the reference go on from what was observed, wherever the rules left a choice."""

from zerodim.conformance.executor.protocol import SeenTensor, Snapshot
from zerodim.conformance.judge.comparison import Seen, as_stored
from zerodim.conformance.judge.elements import whole_storage
from zerodim.reference.allowed import AtLeast, Loose
from zerodim.reference.machine import Machine
from zerodim.reference.semantics import buffers, gradients, layout
from zerodim.reference.tensor import NOTHING, Tensor


def go_on_from(machine: Machine, snapshot: Snapshot, seen: Seen, inputs: int) -> None:
    expected, result = machine.variables[-1], snapshot.result
    if type(result) is SeenTensor and result.data is not None:
        seen[inputs + snapshot.step] = as_stored(machine.tensor(-1), result)
    if snapshot.changed is not None:
        _adopt_contents(machine, seen, inputs)
    if isinstance(expected, Loose) and not isinstance(result, tuple | list):
        machine.variables[-1] = result
        if isinstance(expected, AtLeast) and isinstance(result, int):
            storage = machine.storages[expected.storage]
            machine.storages[expected.storage] = storage._replace(version=result)
    elif type(result) is SeenTensor and result.alias == -1:
        _adopt_strides(machine, machine.tensor(-1), result)


def _adopt_contents(machine: Machine, seen: Seen, inputs: int) -> None:
    for variable, data in seen.items():
        tensor = machine.tensor(variable)
        storage = machine.storages[tensor.storage]
        if not storage.loose:
            continue
        view = whole_storage(machine, tensor) if variable < inputs else tensor
        size = view.dtype.size
        if view.is_dense and view.numel * size == buffers.length(storage.data):
            adopted = buffers.scatter(storage.data, size, data, view.offsets)
            machine.storages[tensor.storage] = storage._replace(data=adopted, loose=NOTHING)


def _adopt_strides(machine: Machine, tensor: Tensor, seen: SeenTensor) -> None:
    """Strides and an offset that were not promised still decide what a later view can do."""
    storage = machine.storages[tensor.storage]
    if seen.strides is None or seen.offset is None or storage.loose:
        return
    moved = tensor.restride(tensor.shape, seen.strides, seen.offset)
    if moved == tensor or moved.overlaps_itself:
        return
    size = tensor.dtype.size
    room = bytes((seen.offset + layout.extent(moved.shape, moved.strides)) * size)
    elements = buffers.gather(storage.data, size, tensor.offsets)
    tangents = [
        gradients.tangent_at(machine, tensor, at) for at in tensor.offsets if storage.history
    ]
    machine.storages[tensor.storage] = storage._replace(
        data=buffers.scatter(room, size, elements, moved.offsets)
    )
    if storage.history and not storage.history.leaf:
        gradients.record(machine, moved, moved.offsets, tangents, ())
    machine.variables[-1] = moved
