"""Wrong answers that no target gave, and which known defects would excuse them."""

from answers import forgeries

from zerodim.conformance.executor.protocol import Died, Raised, SeenTensor, Snapshot
from zerodim.conformance.judge.elements import whole_storage
from zerodim.conformance.judge.machines import Quick
from zerodim.conformance.runner.classification import classify
from zerodim.conformance.stored.baseline import Baseline
from zerodim.reference import interpreter
from zerodim.reference.allowed import sample
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.semantics import memory
from zerodim.reference.tensor import Tensor


def known_as(judge, case, observation):
    """The defects that excuse the last snapshot."""
    verdict = judge.judge(case, observation)
    if not verdict.faults or (judge.sees_steps and verdict.faults[-1].snapshot != observation[-1]):
        return set()
    return set(classify(verdict.faults[-1], judge, Baseline()).names)


def assert_no_forgery_is_known_as(name, judge, case, observation, pattern=None):
    *before, last = observation
    for forged in forgeries(last):
        # Where an error is due, every result is the same wrong outcome.
        is_due_to_raise = pattern and pattern.symptom == "missing-error"
        if not is_due_to_raise or type(forged.result) in (Raised, Died):
            assert name not in known_as(judge, case, [*before, forged]), (name, case, forged)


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
