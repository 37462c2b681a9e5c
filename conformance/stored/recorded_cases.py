"""Holds a recorded case to the registry. Its names end up in repro scripts, which people run."""

import keyword
from collections.abc import Iterable
from functools import cache
from typing import Any

from zerodim.conformance.executor.protocol import NotRun, Raised, Snapshot
from zerodim.conformance.snippets import constants
from zerodim.conformance.targets.catalogue import kinds
from zerodim.reference.case import (
    TARGET,
    Argument,
    Case,
    Lambda,
    NumpyScalar,
    Ref,
    Step,
    Symbol,
    TensorInput,
    Wrapping,
    leaves_of,
)
from zerodim.reference.errors import NotModelled
from zerodim.reference.numeric.dtypes import DTYPES, NUMBERS
from zerodim.reference.operators.binding import bind
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.semantics import buffers, layout
from zerodim.reference.source import views

_LITERALS = (*NUMBERS, str, type(None), type(...))
_MOST_PARTS = 2000


def require_sound(case: Any, observation: Any) -> None:
    """Raises ValueError, with the cause."""
    _require(type(case) is Case and type(case.steps) is tuple and case.steps, "a case with steps")
    _require(case.default_dtype in DTYPES, "a known default dtype")
    _require(type(case.dynamic) is bool, "a case that is dynamic or not")
    parts = len(case.steps) + (1 + len(case.earlier)) * max(len(case.inputs), 1)
    _require(parts <= _MOST_PARTS, f"no more than the limit of {_MOST_PARTS} inputs and steps")
    for inputs in (case.inputs, *case.earlier):
        _require(len(inputs) == len(case.inputs), "as many inputs in each call")
        for given in inputs:
            if type(given) is TensorInput:
                _tensor(given)
            else:
                _leaf(given, 0)
    for defined, step in enumerate(case.steps, len(case.inputs)):
        _step(step, defined)
    if type(observation) is NotRun:
        _require(type(observation.reason) is str, "a reason")
        if observation.failed_call is not None:
            turn, error = observation.failed_call
            _require(turn in range(len(case.earlier)) and type(error) is Raised, "an earlier call")
        return
    _require(type(observation) is list and observation, "an observation")
    _require(all(type(snapshot) is Snapshot for snapshot in observation), "snapshots")
    if observation[0].other_rank is not None:
        require_sound(case, observation[0].other_rank)
    steps = [snapshot.step for snapshot in observation]
    _require(_counts(steps) and steps == sorted(set(steps)), "snapshots in order")
    _require(steps[-1] < len(case.steps), "snapshots of the case's own steps")


def _step(step: Any, defined: int) -> None:
    _require(type(step) is Step and (type(step.args), type(step.hidden)) == (tuple, bool), "a step")
    _call(step.call, len(step.args), tuple(name for name, _ in step.kwargs))
    for part in (*step.args, *(value for _, value in step.kwargs)):
        if type(part) is Lambda:
            _lambda(part, defined)
        else:
            for leaf in leaves_of(part):
                _leaf(leaf, defined)


def _lambda(function: Lambda, defined: int) -> None:
    _require(function.parameters in range(_MOST_PARTS), "a lambda with few parameters")
    is_listed = type(function.steps) is tuple and {*map(type, function.steps)} == {Step}
    _require(is_listed and len(function.steps) <= _MOST_PARTS, "a lambda with steps")
    for number, step in enumerate(function.inlined(defined), defined + function.parameters):
        _step(step, number)


def _require(condition: object, expected: str) -> None:
    if not condition:
        raise ValueError(f"expected {expected}")


def _counts(numbers: Iterable[object]) -> bool:
    return all(type(number) is int and number >= 0 for number in numbers)


@cache
def _call(call: str, count: int, keywords: tuple[str, ...]) -> None:
    if not SNAPSHOT.knows(call):
        raise ValueError(f"unknown call {call!r}")
    _require(all(name.isidentifier() and not keyword.iskeyword(name) for name in keywords), "names")
    try:
        if (form := SNAPSHOT.forms[call]).model:
            bind(form, [None] * count, dict.fromkeys(keywords))
    except NotModelled as error:
        raise ValueError(f"{call} {error}") from None


def _leaf(leaf: Argument, defined: int) -> None:
    if type(leaf) is Ref:
        _require(_counts(leaf) and leaf.number < defined, "a variable that is defined")
    elif type(leaf) is Symbol:
        known = leaf == TARGET or type(constants.named(f"torch.{leaf.name}")) is Symbol
        _require(known, "a known constant of torch")
    elif type(leaf) is NumpyScalar:
        _require(leaf.type in DTYPES and type(leaf.value) in NUMBERS, "a NumPy scalar")
    else:
        _require(type(leaf) in _LITERALS, "a literal argument")


def _tensor(given: TensorInput) -> None:
    _require(given.dtype in DTYPES, "a known dtype")
    _require(type(given.shape) is tuple and type(given.strides) is tuple, "a shape and strides")
    _require(_counts((*given.shape, *given.strides, given.offset)), "sizes that are counts")
    _require(len(given.shape) == len(given.strides), "a stride for each size")
    _require(all(type(part) in (int, float) for part in given.quantization or ()), "a scale")
    runs = [(given.data, 1)] if isinstance(given.data, bytes) else given.data.runs
    _require(all(type(unit) is bytes and _counts([count]) for unit, count in runs), "a storage")
    stored = buffers.length(given.data) // DTYPES[given.dtype].size
    inside = 0 in given.shape or given.offset + layout.extent(given.shape, given.strides) <= stored
    _require(inside, "a view that lies inside its storage")
    if given.wrapping is not None:
        is_known = (
            type(given.wrapping) is Wrapping
            and not given.wrapping.terms
            and any(kind.can_wrap(given, given.wrapping) for kind in kinds())
        )
        _require(is_known and views.is_whole(given, stored), "a wrapping that fits its tensor")
