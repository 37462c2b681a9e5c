"""Hands the operands of a call that mutates them to its formula, element by element."""

import math
from collections.abc import Iterator, Mapping

from zerodim.reference.allowed import Element
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.formulas import values
from zerodim.reference.formulas.arrays import NoFormula
from zerodim.reference.formulas.intervals import Interval
from zerodim.reference.formulas.table import Formula
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.rules import documented, rule
from zerodim.reference.semantics import memory
from zerodim.reference.signature import Takes
from zerodim.reference.tensor import Tensor, Value, expect_tensor, is_list_or_tuple

Member = Mapping[str, Value]
"""The arguments, with one member in place of each list. An empty list is left out."""
Writes = dict[Tensor, dict[int, Element]]
"""By tensor and offset, the new elements."""


def true_updates(machine: Machine, call: BoundCall, formula: Formula) -> list[Writes]:
    """Those of each member of the lists. Raises NoFormula."""
    writes = [updated(machine, formula, member) for member in _members(call)]
    machine.apply(formula.rule)
    return writes


def _members(call: BoundCall) -> Iterator[Member]:
    given = {
        name: float(value)
        if type(value) is int and Takes.FLOAT in call.overload.by_name[name].takes
        else value
        for name, value in call.arguments.items()
        if value not in ([], ())
    }
    given["input"] = given.pop("self", None)
    lists = {name: value for name, value in given.items() if is_list_or_tuple(value)}
    if given["input"] is None or len(set(map(len, lists.values()))) > 1:
        raise NoFormula
    for row in zip(*lists.values(), strict=True) if lists else [()]:
        member = dict(zip(lists, map(expect_tensor, row), strict=True))
        alike = {(own.shape, own.dtype) for name, own in member.items() if name != "state_steps"}
        if len(alike) > 1:
            raise NoFormula
        yield {**given, **member}


@rule(
    "formula.update",
    "A formula that updates operands gets the same element of each member of its lists, and the "
    "one element of each other tensor. It may take a number as it is given, or in the precision "
    "that it computes in. What it does not update stays as it was.",
    documented("The rules that begin with `formula.` give each formula's source."),
)
def updated(machine: Machine, formula: Formula, member: Member) -> Writes:
    first = expect_tensor(member["input"])
    tensors = {name: value for name, value in member.items() if type(value) is Tensor}
    if not first.dtype.is_float or any(
        tensor.dtype.is_complex or tensor.numel not in (1, first.numel)
        for tensor in tensors.values()
    ):
        raise NoFormula
    form = working(first.dtype.form)
    options = {name: _operand(value, form) for name, value in member.items() if name not in tensors}
    columns = [memory.read(machine, tensor) for tensor in tensors.values()]
    offsets = {name: tensor.offsets for name, tensor in tensors.items()}
    known: dict[tuple[int, ...], dict[str, Element]] = {}
    writes: Writes = {}
    for at in range(first.numel):
        row = [column[at % len(column)] for column in columns]
        if (key := tuple(map(id, row))) not in known:
            elements = {name: _operand(x, form) for name, x in zip(tensors, row, strict=True)}
            found = formula.function(**options, **elements)
            assert isinstance(found, dict)
            known[key] = {name: _element(found[name], tensors[name]) for name in found}
        for name, element in known[key].items():
            writes.setdefault(tensors[name], {})[offsets[name][at % len(offsets[name])]] = element
    return writes


def _operand(value: Value, form: FloatFormat) -> object:
    if type(value) is not float:
        return value
    is_held = math.isnan(value) or round_to(value, form) == value
    return Interval.exactly(value, form) if is_held else Interval.rounded(value, form)


def _element(new: Interval | int, tensor: Tensor) -> Element:
    if isinstance(new, Interval) != tensor.dtype.is_float:
        raise NoFormula
    return values.of_interval(new, tensor.dtype.form) if isinstance(new, Interval) else new
