"""Wrong answers that no target gave, and which known defects would excuse them."""

from answers import forgeries

from zerodim.conformance.conditions.missed_errors import UNDEFINED
from zerodim.conformance.executor.protocol import Raised, SeenTensor, Snapshot
from zerodim.conformance.judge.elements import whole_storage
from zerodim.conformance.judge.machines import Quick
from zerodim.conformance.runner.classification import classify
from zerodim.conformance.stored.baseline import Baseline
from zerodim.reference import interpreter
from zerodim.reference.allowed import sample
from zerodim.reference.case import TensorInput
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.semantics import memory
from zerodim.reference.tensor import Tensor


def known_as(judge, case, observation):
    """The defects that excuse the last snapshot."""
    verdict = judge.judge(case, observation)
    if not verdict.failures or (
        judge.sees_steps and verdict.failures[-1].snapshot != observation[-1]
    ):
        return set()
    return set(classify(verdict.failures[-1], judge, Baseline()).names)


def assert_no_forgery_is_known_as(name, judge, case, observation, pattern=None):
    *before, last = observation
    for forged in (*forgeries(last), *_stray_writes(case, last)):
        is_undefined = pattern and UNDEFINED in pattern.gives and only_elements_differ(forged, last)
        if forged != last and not is_undefined:
            assert name not in known_as(judge, case, [*before, forged]), (name, case, forged)


def _stray_writes(case, snapshot):
    for at, given in enumerate(case.inputs) if snapshot.changed is not None else ():
        if type(given) is TensorInput and given.data and at not in snapshot.changed:
            yield snapshot._replace(changed={**snapshot.changed, at: b"\x35" * len(given.data)})


def only_elements_differ(one, other):
    if not type(one.result) is type(other.result) is SeenTensor:
        return False
    return one._replace(result=one.result._replace(data=other.result.data)) == other


def right_end(judge, case):
    """What a flawless compiler would show. Of a single call, that is what any target would."""
    machine = interpreter.start(Quick, case, judge.edition, judge.device_type, judge.ask)
    interpreter.evaluate(machine, case.steps)
    last = len(case.steps) - 1
    if machine.refusals:
        return Snapshot(last, Raised("RuntimeError", "no"), {})
    inputs = enumerate(machine.variables[: len(case.inputs)])
    changed = {
        at: memory.raw(machine, whole_storage(machine, given))
        for at, given in inputs
        if type(given) is Tensor
        and any(view.storage == given.storage for view, _ in machine.written)
    }
    result = machine.variables[-1]
    if type(result) is Tensor:
        looks = result.dtype.name, result.shape, None, None, judge.device_type
        result = SeenTensor(
            *looks, result.conj, result.neg, None, None, memory.raw(machine, result)
        )
    return Snapshot(last, sample(result), changed)


def holding(snapshot, *elements):
    """With other elements in its result, repeated as often as there is room for."""
    dtype, size = DTYPES[snapshot.result.dtype], len(snapshot.result.data)
    data = b"".join(map(dtype.pack, elements)) * size
    return snapshot._replace(result=snapshot.result._replace(data=data[:size]))
