"""Asks the reference about a snippet, and gives its answer as plain Python."""

from zerodim.conformance.executor.protocol import Died, Raised, SeenTensor
from zerodim.conformance.judge.machines import SearchMachine
from zerodim.conformance.snippets.parser import parse
from zerodim.reference import interpreter
from zerodim.reference.editions import edition_of
from zerodim.reference.interpreter import evaluate
from zerodim.reference.semantics import memory
from zerodim.reference.tensor import Tensor


def evaluated(source, version="2.13", device="cpu", taking=()):
    """The machine after the last step, and the value of the last line."""
    snippet = parse(source)
    machine = interpreter.start(SearchMachine, snippet.case, edition_of(version), device)
    machine.chosen = taking
    evaluate(machine, snippet.case.steps)
    if machine.refusals:
        return machine, None
    return machine, machine.variables[snippet.shown.number if snippet.shown else -1]


def answer(source, version="2.13", device="cpu", taking=()):
    """The cause of the refusal, or the value. A tensor is given as `tolist` would give it."""
    machine, value = evaluated(source, version, device, taking)
    if machine.refusals:
        return machine.refusals[0].cause
    if type(value) is not Tensor:
        return value
    return _nested(memory.expected(machine, value), value.shape)


def _nested(elements, shape):
    if not shape:
        return elements[0]
    step = len(elements) // max(shape[0], 1)
    return [_nested(elements[row * step : (row + 1) * step], shape[1:]) for row in range(shape[0])]


def judged(runner, source):
    """The verdict on a snippet, and the deviations credited."""
    verdict = runner.verdict(parse(source).case)
    return verdict.outcome, credited(verdict)


def credited(verdict):
    return {name for failure in verdict.failures for name in failure.deviations}


def forgeries(snapshot):
    """Wrong answers of other kinds than any deviation predicts."""
    result = snapshot.result
    yield snapshot._replace(result=Died("SIGILL"), changed=None)
    yield snapshot._replace(result=Raised("RuntimeError", "the frobnicator is tired"))
    yield snapshot._replace(result="a string")
    if type(result) is SeenTensor:
        yield snapshot._replace(result=result._replace(shape=(*result.shape, 1, 1)))
        if result.data:
            yield snapshot._replace(result=result._replace(data=b"\x35" * len(result.data)))
    for variable, data in (snapshot.changed or {}).items():
        yield snapshot._replace(changed={**snapshot.changed, variable: b"\x35" * len(data)})
