"""Holds a long random fill, as a whole, to its distribution."""

from zerodim.conformance.executor.protocol import SeenTensor, Snapshot
from zerodim.conformance.judge.comparison import Seen, as_stored
from zerodim.conformance.judge.elements import element_at
from zerodim.conformance.judge.mismatch import Aspect, Mismatch, Probe
from zerodim.conformance.judge.resuming import go_on_from
from zerodim.reference.allowed import admits
from zerodim.reference.machine import Machine
from zerodim.reference.semantics import memory
from zerodim.reports.results import Symptom


def misdrawn(machine: Machine, snapshot: Snapshot, seen: Seen, inputs: int) -> Mismatch | None:
    if not machine.ranked or machine.refusals or type(result := snapshot.result) is not SeenTensor:
        return None
    tensor = machine.tensor(-1)
    if result.data is None:
        go_on_from(after := machine.fork(Machine), snapshot, seen, inputs)
        if snapshot.changed is None or after.storages[tensor.storage].loose:
            return None
    data = memory.raw(after, tensor) if result.data is None else as_stored(tensor, result)
    ordered = sorted(element_at(tensor, data, at).real for at in range(tensor.numel))
    for rank, allowed in machine.ranked.items():
        if not admits(allowed, drawn := ordered[rank]):
            probe = Probe(Aspect.QUARTILE, rank=rank)
            return Mismatch(Symptom.WRONG_VALUE, len(machine.variables) - 1, probe, allowed, drawn)
    return None
