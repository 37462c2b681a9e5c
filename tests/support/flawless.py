"""What a build without any defect would show of a case."""

from zerodim.conformance.executor.protocol import Raised, SeenTensor, Snapshot
from zerodim.conformance.judge.machines import SearchMachine
from zerodim.reference import interpreter
from zerodim.reference.allowed import sample
from zerodim.reference.semantics import memory
from zerodim.reference.tensor import Tensor


def observation_of(case, judge, taking=()):
    """`taking` names the latitudes whose other branch it takes."""
    machine = interpreter.start(SearchMachine, case, judge.edition, judge.device_type, judge.ask)
    machine.chosen, snapshots = taking, []
    for number, step in enumerate(case.steps):
        interpreter.evaluate(machine, [step])
        if machine.refusals:
            return [*snapshots, Snapshot(number, Raised("RuntimeError", "no"), {})]
        *earlier, result = machine.variables
        changed = {
            at: _stored(machine, each) for at, each in enumerate(earlier) if type(each) is Tensor
        }
        snapshots.append(Snapshot(number, _seen(machine, result), changed))
    return snapshots


def _stored(machine, tensor):
    elements = (tensor.toggle(sample(each)) for each in memory.expected(machine, tensor))
    return b"".join(map(tensor.dtype.pack, elements))


def _seen(machine, value):
    if type(value) is list:
        return [_seen(machine, each) for each in value]
    if type(value) is not Tensor:
        return sample(value)
    device = "cpu" if value.on_cpu else machine.device
    looks = value.dtype.name, value.shape, None, None, device, value.conj, value.neg
    return SeenTensor(*looks, None, None, _stored(machine, value))
