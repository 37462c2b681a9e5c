"""Holds a target to one branch of each latitude, where a case makes one call at several sizes."""

from zerodim.conformance.judge.search import Segment, matches
from zerodim.reference.case import Argument, Case, Ref, Step, TensorInput
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.operators.catalogue import op_of
from zerodim.reference.semantics import layout

_SIZES = ("size", "steps")
_MOST_BYTES = 1 << 16


def differs_only_in_size(case: Case) -> bool:
    first, *others = case.steps
    if not others or any(step.call != first.call for step in others):
        return False
    places = [arg.number for step in case.steps for arg in _arguments(step) if type(arg) is Ref]
    is_on_inputs = len(set(places)) == len(places) and max(places, default=-1) < len(case.inputs)
    return is_on_inputs and len({_without_sizes(case, step) for step in case.steps}) == 1


def _arguments(step: Step) -> list[Argument]:
    return [*step.args, *dict(step.kwargs).values()]


def _without_sizes(case: Case, step: Step) -> str:
    model = op_of(step).handwritten
    names = [parameter.name for parameter in model.signature.positional] if model else []
    named = [
        *zip(names, step.args, strict=False),
        *step.kwargs,
        *enumerate(step.args[len(names) :]),
    ]
    return repr([(name, _summary(case, value)) for name, value in named if name not in _SIZES])


def _summary(case: Case, value: Argument) -> object:
    """Of a plain tensor, all but its shape."""
    given = case.inputs[value.number] if type(value) is Ref else value
    if type(given) is not TensorInput or not isinstance(given.data, bytes):
        return given
    size, data = DTYPES[given.dtype].size, given.data
    if len(data) > _MOST_BYTES or not layout.is_contiguous(given.shape, given.strides):
        return given
    units = sorted({data[at : at + size] for at in range(0, len(data), size)})
    return units, given._replace(data=b"", shape=(), strides=())


def branches_shown(segment: Segment) -> dict[str, bool]:
    """By latitude, the branch that every explanation of what was observed takes."""
    found = matches(segment)
    taken = [{name: name in match.chosen for name in match.offered} for match in found]
    first, *others = taken or [{}]
    return {
        name: branch
        for name, branch in first.items()
        if all(other.get(name) is branch for other in others)
    }
