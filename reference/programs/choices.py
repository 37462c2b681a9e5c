"""Carries a choice that the rules leave open in one step through the steps after it."""

import copy
import math
from collections.abc import Iterator, Sequence
from itertools import product

from zerodim.reference.allowed import Element, Loose, Near, OneOf, Parts, one_of, sample
from zerodim.reference.case import Step, references
from zerodim.reference.errors import NotModelled
from zerodim.reference.interpreter import evaluate, stepping
from zerodim.reference.laws.catalogue import Kind
from zerodim.reference.laws.registry import LAWFUL
from zerodim.reference.laws.witnesses import Witnessed
from zerodim.reference.machine import Machine, SomeMachine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operation import CALLS
from zerodim.reference.rules import Rule, agreement
from zerodim.reference.semantics import buffers, memory
from zerodim.reference.signature import NUMBERS
from zerodim.reference.tensor import Tensor

_MOST_VALUES, _MOST_WAYS, _MOST_ELEMENTS = 20, 64, 1024

PASSES_ON = Rule(
    "program.passes-on",
    "Where a step of a program may give several values, the outputs are those that one of them "
    f"leads to. They are unspecified if there are more than {_MOST_WAYS} ways, or if a step reads "
    f"an element that may have more than {_MOST_VALUES} values.",
    agreement("The compiled function must agree with some right eager run."),
)

_BY_ELEMENT = ("activation", "bitwise", "copy", "factory", "fill", "selection")
_ALSO_BY_ELEMENT = [
    "add",
    "addcdiv",
    "addcmul",
    "classify",
    "copysign",
    "div",
    "eq",
    "float_power",
    "floor_divide",
    "fmod",
    "ge",
    "gt",
    "le",
    "lerp",
    "lt",
    "masked_fill",
    "masked_fill_",
    "mul",
    "ne",
    "neg",
    "pow",
    "remainder",
    "rsub",
    "sub",
]


def acts_by_element(name: str, family: str) -> bool:
    """Whether each element of the result comes from the same element of each operand."""
    is_pointwise = name in LAWFUL and LAWFUL[name].kind is Kind.POINTWISE
    return is_pointwise or family in _BY_ELEMENT or name in _ALSO_BY_ELEMENT


def branch(machine: SomeMachine) -> SomeMachine:
    """It goes on apart, and adds what it consults to the same list."""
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
    if ends[1:] and all(_is_alike(machine, end) for end in ends):
        machine.apply(PASSES_ON)
        machine.tainted = any(end.tainted for end in ends)
        machine.variables, machine.storages = ends[0].variables, ends[0].storages
        for end in ends[1:]:
            _admit_also(machine, end)


def _ends(machine: Machine, steps: Sequence[Step], room: int) -> Iterator[Machine]:
    if not steps or machine.refusals:
        yield machine
        return
    ways = list(_settled(machine, steps, room))
    for way in ways:
        yield from _ends(evaluate(way, steps[:1]), steps[1:], room // len(ways))


def _settled(machine: Machine, steps: Sequence[Step], room: int) -> Iterator[Machine]:
    """The machine with each value in turn for the open elements that the next step can read."""
    read = (machine.variables[number] for number in references(steps[0]))
    places = [
        (storage, key, dtype, values)
        for storage in sorted({each.storage for each in read if type(each) is Tensor})
        for key, (dtype, allowed) in machine.storages[storage].loose.items()
        if (values := _values_in(allowed, dtype))
    ]
    counts = [len(values) for *_, values in places]
    operations = (CALLS[step.call].operation for step in steps)
    is_aligned = all(acts_by_element(each.name, each.family) for each in operations)
    if is_aligned and _are_seen_one_way(machine, {storage for storage, *_ in places}):
        # No output mixes two elements of one storage, so those can all choose alike.
        axes = {storage: at for at, storage in enumerate({each[0] for each in places})}
        sizes = [max(len(each[3]) for each in places if each[0] == storage) for storage in axes]
        axis_of = [axes[storage] for storage, *_ in places]
    else:
        sizes, axis_of = counts, list(range(len(places)))
    if not places or len(places) > _MOST_ELEMENTS or math.prod(sizes) > room:
        yield machine
        return
    for turns in product(*map(range, sizes)):
        way = branch(machine)
        for (storage, key, dtype, values), axis in zip(places, axis_of, strict=True):
            element = Tensor(dtype, storage, (), (), key // dtype.size)
            _replace(way, element, [values[turns[axis] % len(values)]])
        yield way


def _are_seen_one_way(machine: Machine, storages: set[int]) -> bool:
    views = {
        each[:5] for each in machine.variables if type(each) is Tensor and each.storage in storages
    }
    return len(views) == len(storages)


def _values_in(allowed: Element, dtype: DType) -> list[Element]:
    """All of them, or none if they are too many."""
    if not isinstance(allowed, Loose):
        return [allowed]
    found: list[Element] = []
    if isinstance(allowed, OneOf):
        options = [_values_in(each, dtype) for each in allowed.options]
        found = [value for each in options for value in each] if all(options) else []
    elif isinstance(allowed, Parts):
        parts = (_values_in(part, dtype.real) for part in (allowed.real, allowed.imag))
        found = [complex(*pair) for pair in product(*parts)]
    elif dtype.is_float and isinstance(allowed, Near | Witnessed):
        found = _floats_in(allowed, dtype)
    return found if len(found) <= _MOST_VALUES else []


def _floats_in(allowed: Loose, dtype: DType) -> list[Element]:
    bits = int.from_bytes(dtype.pack(round_to(allowed.sample, dtype.form)), "little")
    sign = 1 << (8 * dtype.size - 1)
    rank = -(bits - sign) - 1 if bits >= sign else bits
    near = range(max(rank - _MOST_VALUES, -sign), min(rank + _MOST_VALUES + 1, sign))
    units = (
        (sign - each - 1 if each < 0 else each).to_bytes(dtype.size, "little") for each in near
    )
    found = {repr(value): value for value in map(dtype.unpack, units) if allowed.admits(value)}
    return list(found.values())


def _replace(machine: Machine, tensor: Tensor, elements: Sequence[Element]) -> None:
    """It is no write of the program's."""
    tainted, written, machine.tainted = machine.tainted, machine.written.copy(), False
    memory.store(machine, tensor, tensor.offsets, elements)
    machine.tainted, machine.written = tainted, written


def _is_alike(one: Machine, other: Machine) -> bool:
    """Whether they differ only in values."""

    def outline(machine: Machine) -> list[object]:
        tensors = [each if type(each) is Tensor else None for each in machine.variables]
        return [*tensors, *(buffers.length(each.data) for each in machine.storages)]

    return not other.refusals and outline(one) == outline(other)


def _admit_also(machine: Machine, other: Machine) -> None:
    for number, (own, theirs) in enumerate(zip(machine.variables, other.variables, strict=True)):
        if type(sample(own)) in NUMBERS:
            machine.variables[number] = one_of([own, theirs])
    for number, (mine, other_one) in enumerate(zip(machine.storages, other.storages, strict=True)):
        if mine[:3] != other_one[:3]:
            count = buffers.length(mine.data) // mine.dtype.size
            whole = Tensor(mine.dtype, number, (count,), (1,))
            admit_also(machine, whole, memory.expected(other, whole))


def admit_also(machine: Machine, tensor: Tensor, elements: Sequence[Element]) -> None:
    pairs = zip(memory.expected(machine, tensor), elements, strict=True)
    _replace(machine, tensor, [one_of(pair) for pair in pairs])
