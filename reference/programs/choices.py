"""Carries a choice that the rules leave open in one step through the steps after it."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from zerodim.reference.allowed import Element, Loose, Near, OneOf, Parts, one_of
from zerodim.reference.case import Step, references, window_of
from zerodim.reference.errors import NotModelled
from zerodim.reference.interpreter import evaluate, stepping
from zerodim.reference.laws.witnesses import Witnessed
from zerodim.reference.machine import Machine, SomeMachine
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operators.tags import Tag
from zerodim.reference.programs import spans
from zerodim.reference.rules import Rule, agreement
from zerodim.reference.semantics import buffers, memory
from zerodim.reference.tensor import Tensor, Value, tensors_among

_MOST_VALUES, _MOST_WAYS, _MOST_ELEMENTS = 20, 64, 1024

PASSES_ON = Rule(
    "program.passes-on",
    "Where a step of a program may give several values, the outputs are those that one of them "
    f"leads to. Past {_MOST_WAYS} paths, or {_MOST_VALUES} values of one element, a step that only "
    "rises or falls with its real, finite operands lies between what their extremes lead to. Any "
    "other step is then unspecified.",
    agreement("The compiled function must agree with some right eager run."),
)


class _Open(NamedTuple):
    """An element with latitude, and the values to try in its place."""

    element: Tensor
    values: Sequence[Number]


def branch(machine: SomeMachine) -> SomeMachine:
    """A copy with a state of its own. The rules that it consults count for the original too."""
    other = copy.copy(machine)
    other.variables, other.storages = machine.variables.copy(), machine.storages.copy()
    other.refusals, other.written = machine.refusals.copy(), machine.written.copy()
    return other


def through_choices(machine: Machine, steps: Sequence[Step]) -> None:
    """Evaluates the steps. An element's allowed set is what all the choices before it lead to."""
    start = branch(machine)
    taints = [machine.tainted for _ in stepping(machine, steps)]
    if not any(taints) or machine.refusals:
        return
    try:
        ends = list(_ends(start, steps, _MOST_WAYS))
    except NotModelled:
        return
    if all(_is_alike(machine, end) for end in ends):
        machine.apply(PASSES_ON)
        machine.tainted = any(end.tainted for end in ends)
        machine.variables, machine.storages = ends[0].variables, ends[0].storages
        for end in ends[1:]:
            _admit_also(machine, end)


def _ends(machine: Machine, steps: Sequence[Step], room: int) -> Iterator[Machine]:
    if not steps or machine.refusals:
        yield machine
        return
    ways = _settled(machine, steps, room)
    for way in ways:
        after = evaluate(branch(way), steps[:1])
        if after.tainted and not after.refusals:
            after = _spanned(way, steps[0]) or after
        yield from _ends(after, steps[1:], room // len(ways))


def _operands(machine: Machine, step: Step) -> list[Tensor]:
    return tensors_among(machine.variables[number] for number in references(step))


def _open_elements(
    machine: Machine, step: Step, values_of: Callable[[Element, DType], Sequence[Number]]
) -> list[_Open]:
    return [
        _Open(Tensor(dtype, storage, (), (), key // dtype.size), values)
        for storage in sorted({tensor.storage for tensor in _operands(machine, step)})
        for key, (dtype, allowed) in machine.storages[storage].loose.items()
        if (values := values_of(allowed, dtype))
    ]


def _settled(machine: Machine, steps: Sequence[Step], room: int) -> list[Machine]:
    """The machine with each value in turn for the open elements that the next step can read."""
    places = _open_elements(machine, steps[0], _values_in)
    storages = [place.element.storage for place in places]
    is_aligned = all(Tag.POINTWISE in machine.forms[step.call].op.tags for step in steps)
    # If no output mixes two elements of one storage, those can all choose alike.
    is_aligned = is_aligned and _are_seen_one_way(machine.variables, storages)
    return _ways(machine, places, storages if is_aligned else range(len(places)), room) or [machine]


def _ways(
    machine: Machine, places: Sequence[_Open], axes: Sequence[int], room: int
) -> list[Machine]:
    """The places on one axis take their values in step. None, if there is no room for all."""
    sizes = dict.fromkeys(axes, 0)
    for place, axis in zip(places, axes, strict=True):
        sizes[axis] = max(sizes[axis], len(place.values))
    if not 0 < len(places) <= _MOST_ELEMENTS or math.prod(sizes.values()) > room:
        return []
    ways = []
    for turns in product(*map(range, sizes.values())):
        ways.append(way := branch(machine))
        turn_of = dict(zip(sizes, turns, strict=True))
        for (element, values), axis in zip(places, axes, strict=True):
            _replace(way, element, [values[turn_of[axis] % len(values)]])
    return ways


def _spanned(machine: Machine, step: Step) -> Machine | None:
    """After a monotone step, with all that lies between what the extremes lead to."""
    op = machine.forms[step.call].op
    if Tag.MONOTONE not in op.tags or (op.name == "addcmul" and step.args[0] in step.args[1:]):
        return None
    places = _open_elements(machine, step, spans.corners)
    storages = [place.element.storage for place in places]
    if not _are_seen_one_way(_operands(machine, step), storages):
        return None
    ends = [evaluate(way, [step]) for way in _ways(machine, places, storages, _MOST_WAYS)]
    if not ends or any(end.tainted or not _is_alike(ends[0], end) for end in ends):
        return None
    for whole in _that_differ(ends):
        columns = zip(*(memory.expected(end, whole) for end in ends), strict=True)
        _replace(ends[0], whole, [spans.hull(column, whole.dtype) for column in columns])
    return ends[0]


def _that_differ(machines: Sequence[Machine]) -> Iterator[Tensor]:
    """Each storage whose contents are not the same in all, as one tensor."""
    versions = zip(*(machine.storages for machine in machines), strict=True)
    for number, (first, *others) in enumerate(versions):
        if any(first[:3] != other[:3] for other in others):
            count = buffers.length(first.data) // first.dtype.size
            yield Tensor(first.dtype, number, (count,), (1,))


def _are_seen_one_way(values: Sequence[Value], storages: Sequence[int]) -> bool:
    tensors = (value for value in values if type(value) is Tensor and value.storage in storages)
    views = {(tensor.storage, tensor.dtype, window_of(tensor)) for tensor in tensors}
    return len(views) == len(set(storages))


def _values_in(allowed: Element, dtype: DType) -> list[Number]:
    """All of them, or none if they are too many."""
    if not isinstance(allowed, Loose):
        return [allowed]
    found: list[Number] = []
    if isinstance(allowed, OneOf):
        options = [_values_in(option, dtype) for option in allowed.options]
        found = [value for option in options for value in option] if all(options) else []
    elif isinstance(allowed, Parts):
        parts = (_values_in(part, dtype.real) for part in (allowed.real, allowed.imag))
        found = [complex(*pair) for pair in product(*parts)]
    elif dtype.is_float and isinstance(allowed, Near | Witnessed):
        found = _floats_in(allowed, dtype)
    return found if len(found) <= _MOST_VALUES else []


def _floats_in(allowed: Loose, dtype: DType) -> list[Number]:
    bits = int.from_bytes(dtype.pack(round_to(allowed.sample.real, dtype.form)), "little")
    sign = 1 << (8 * dtype.size - 1)
    rank = -(bits - sign) - 1 if bits >= sign else bits
    near = range(max(rank - _MOST_VALUES, -sign), min(rank + _MOST_VALUES + 1, sign))
    units = (
        (sign - place - 1 if place < 0 else place).to_bytes(dtype.size, "little") for place in near
    )
    found = {repr(value): value for value in map(dtype.unpack, units) if allowed.admits(value)}
    return list(found.values())


def _replace(machine: Machine, tensor: Tensor, elements: Sequence[Element]) -> None:
    """Stores the elements without counting that as a write by the program."""
    tainted, written, machine.tainted = machine.tainted, machine.written.copy(), False
    memory.store(machine, tensor, tensor.offsets, elements)
    machine.tainted, machine.written = tainted, written


def _is_alike(one: Machine, other: Machine) -> bool:
    """Whether they differ only in values."""

    def outline(machine: Machine) -> list[object]:
        tensors = [variable if type(variable) is Tensor else None for variable in machine.variables]
        return [*tensors, *(buffers.length(storage.data) for storage in machine.storages)]

    return not other.refusals and outline(one) == outline(other)


def _admit_also(machine: Machine, other: Machine) -> None:
    for number, (own, theirs) in enumerate(zip(machine.variables, other.variables, strict=True)):
        if isinstance(own, Element) and isinstance(theirs, Element):
            machine.variables[number] = one_of([own, theirs])
    for whole in _that_differ([machine, other]):
        admit_also(machine, whole, memory.expected(other, whole))


def admit_also(machine: Machine, tensor: Tensor, elements: Sequence[Element]) -> None:
    pairs = zip(memory.expected(machine, tensor), elements, strict=True)
    _replace(machine, tensor, [one_of(pair) for pair in pairs])
