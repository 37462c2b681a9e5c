"""Many operations call `item` and `fill_`, and so show the defects of those as their own."""

from zerodim.conformance.judge.elements import WrongElements, were_left
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.guards import makes_sense
from zerodim.reference.allowed import admits, sample
from zerodim.reference.case import Case, Ref, Step, TensorInput
from zerodim.reference.numeric.dtypes import NUMBERS
from zerodim.reference.semantics import layout, memory
from zerodim.reports.results import Outcome
from zerodim.strategies.tensors import background, dense, tensor_of


def inner_call(runner: Runner, failure: Failure) -> dict[str, str]:
    """The traits of a plain `item` or `fill_` whose own failure accounts for this one, if any."""
    found = _misread(runner, failure) or _misfilled(runner, failure)
    signature = runner.classify(found).signature if found else None
    return dict(signature.traits) if signature else {}


def _failure_of(runner: Runner, case: Case) -> Failure | None:
    verdict = runner.verdict(case)
    return verdict.failures[-1] if verdict.outcome == Outcome.NEW else None


def _misread(runner: Runner, failure: Failure) -> Failure | None:
    """An operand's `item` gives a wrong number, and the call is right for that number."""
    judge, case = runner.judge, failure.case
    if not judge.sees_steps:
        return None
    for at, given in enumerate(case.inputs):
        if type(given) is not TensorInput or given.shape or at in (failure.snapshot.changed or ()):
            continue
        reading = Case((given,), (Step(".item()", (Ref(0),)),))
        own = _failure_of(runner, reading)
        if own is None or not isinstance(number := own.snapshot.result, NUMBERS):
            continue
        as_read = case._replace(inputs=(*case.inputs[:at], number, *case.inputs[at + 1 :]))
        if not makes_sense(as_read, judge.edition, judge.device_type, judge.ask, judge.catalogue):
            continue
        if judge.judge(as_read, [failure.snapshot]).outcome in (Outcome.PASS, Outcome.KNOWN):
            return own
    return None


def _misfilled(runner: Runner, failure: Failure) -> Failure | None:
    """The due result is all one value, and a fill with it goes wrong just as the call did."""
    wrong = failure.mismatch.elements
    if not wrong or not wrong.view.dtype.is_numeric or wrong.view.numel > layout.MAX_ELEMENTS:
        return None
    view, due = wrong.view, memory.expected(failure.right, wrong.view)
    value = sample(due[0])
    if not all(admits(element, value) for element in due):
        return None
    stale = [element for element in background(view.dtype) if element != value]
    case = Case(
        (tensor_of(view.dtype, dense(*view.shape), stale),), (Step(".fill_()", (Ref(0), value)),)
    )
    own = _failure_of(runner, case)
    return own if own and _fails_alike(own, wrong) else None


def _fails_alike(fill: Failure, wrong: WrongElements) -> bool:
    own = fill.mismatch.elements
    if not own or own.positions != wrong.positions:
        return False
    # What a fill leaves of a new result is arbitrary, so only the places can tell.
    if were_left(fill.before, own) and len(own.positions) < own.view.numel:
        return True
    return all(admits(own.seen(at), wrong.seen(at)) for at in own.positions)
