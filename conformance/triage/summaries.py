"""The start of a new finding's title: the call, and what is wrong with it."""

from collections.abc import Iterator

from zerodim.conformance.conditions.analysis import is_about_gradients, principal_step, suspects
from zerodim.conformance.executor.protocol import Died, Raised, Shows
from zerodim.conformance.judge.mismatch import Aspect
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.targets.target import Target
from zerodim.reference.allowed import Loose
from zerodim.reference.numeric.dtypes import NUMBERS
from zerodim.reference.operations.forward_mode import JVP
from zerodim.reference.operators.catalogue import op_of
from zerodim.reference.source import literals, printer
from zerodim.reference.training import TRAIN
from zerodim.reports.results import DISAGREEMENTS, Symptom
from zerodim.reports.titles import LONGEST, WRONG, tag_of

_LONGEST = 62
"""That leaves room for a condition."""


def summary_of(failure: Failure, target: Target, is_disagreement: bool) -> str:
    """The most exact wording that is short enough."""
    is_of_backward = is_about_gradients(failure.step) and failure.step.call != JVP
    subject = "The gradient of " if is_of_backward else ""
    calls = list(_calls(failure, target))
    wrongs = ["disagrees with an equal call"] if is_disagreement else list(_wrongs(failure))
    if failure.rule.id in DISAGREEMENTS:
        wrongs = [f"differs on cpu and {target.facts.target}, and either may be wrong"]
    room = LONGEST - len(tag_of(target.facts.target))
    # What is wrong tells more than the arguments do, and more than the condition.
    wordings = [
        (f"{subject}`{call}` {wrong}", longest)
        for wrong in wrongs
        for longest in (_LONGEST, room)
        for call in calls
    ]
    return next((text for text, longest in wordings if len(text) <= longest), wordings[-1][0])


def _calls(failure: Failure, target: Target) -> Iterator[str]:
    """With its arguments, and then without."""
    case, sees_steps = failure.case_so_far, Shows.STEPS in target.shows
    if failure.step.call == JVP:
        # Its function is what tells one such call from another.
        without_tensors = failure.step._replace(args=failure.step.args[:1])
        yield literals.step_source(without_tensors, printer.names_of(case), "cpu")
        return
    latest_first = range(failure.snapshot.step, -1, -1) if sees_steps else suspects(failure)
    step = case.steps[principal_step(case, latest_first, sees_steps)]
    if step.call == TRAIN:
        yield "optimizer.step()"
        return
    source = literals.step_source(step, printer.names_of(case), "cpu")
    yield source.removeprefix("torch.ops.")
    name = step.call.removeprefix("torch.ops.").removesuffix("()").lstrip(".")
    yield name if name.replace(".", "_").isidentifier() else op_of(step).name


def _wrongs(failure: Failure) -> Iterator[str]:
    mismatch, result = failure.mismatch, failure.snapshot.result
    right, seen = mismatch.expected, mismatch.observed
    if wrong := mismatch.elements:
        first = wrong.positions[0]
        right, seen = wrong.allowed(failure.right, first), wrong.seen(first)
    is_value = mismatch.kind in (Symptom.WRONG_VALUE, Symptom.ROUNDING)
    if is_value and mismatch.probe.aspect is Aspect.VALUE and isinstance(seen, NUMBERS):
        if isinstance(right, NUMBERS):
            yield f"gives {seen!r} instead of {right!r}"
        elif isinstance(right, Loose):
            yield f"wrongly gives {seen!r}"
    elif mismatch.probe.aspect in (Aspect.DTYPE, Aspect.SHAPE) and mismatch.variable >= 0:
        names = (_name_of(side) for side in (seen, right))
        yield f"gives {mismatch.probe.aspect.name.lower()} {' instead of '.join(names)}"
    elif mismatch.probe.aspect is Aspect.ALIASING and mismatch.probe.other is not None:
        yield "makes a copy where a view is due" if right else "wrongly shares storage"
    elif mismatch.probe.aspect is Aspect.STRIDE:
        yield "gives the wrong strides"
    elif mismatch.kind == Symptom.WRONG_DTYPE and right is None:
        yield "gives a result where None is due"
    elif mismatch.kind == Symptom.WRONG_DTYPE and seen is None:
        yield "gives None where a result is due"
    elif mismatch.kind == Symptom.SPURIOUS_ERROR and type(result) is Raised:
        yield f"raises {result.type} on valid input"
    elif mismatch.kind == Symptom.CRASH and type(result) is Died and result.how.startswith("SIG"):
        yield f"kills the process with {result.cause}"
    yield WRONG[mismatch.kind]


def _name_of(side: object) -> str:
    return str(getattr(side, "value", side)).removeprefix("torch.")
