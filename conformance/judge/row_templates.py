"""A fast version of the reference, for grids. Tests hold it to the plain one.

Where a call puts its value does not depend on the value, and how it converts the value depends
only on the rules that it consults. So the plain reference is asked once for each row, and once for
each value among the rows that consult the same rules.
"""

from collections.abc import Hashable
from typing import NamedTuple

from zerodim.conformance.judge.machines import Quick
from zerodim.reference import interpreter
from zerodim.reference.case import Argument, Contents, NumpyScalar, TensorInput
from zerodim.reference.editions import Edition
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import FLOAT32, NUMBERS, DType, Number
from zerodim.reference.semantics import memory
from zerodim.reference.tensor import Tensor
from zerodim.strategies.boundaries import nearest_element
from zerodim.strategies.grids import Row
from zerodim.strategies.tensors import zero_dim

Forecast = bytes | frozenset[Cause] | None
"""The bytes of the element that a value becomes, or the causes of its refusal, or neither."""


class RowTemplate(NamedTuple):
    """The bytes that `executor/rows.py` reports of a call (its image), with gaps for the value."""

    row: Row
    size: int
    pieces: list[bytes]
    """What lies before, between and after the elements that take the value."""
    untouched: bytes
    """The image of a call that raises."""
    result: object
    conversion: Hashable
    """Equal for rows that convert every value in the same way."""

    def element_in(self, image: bytes) -> bytes | None:
        start = len(self.pieces[0])
        element = image[start : start + self.size]
        return element if element.join(self.pieces) == image else None


def plain_value(dtype: DType) -> Number:
    return True if dtype.is_bool else 1


def template_of(row: Row, dtype: DType, edition: Edition) -> RowTemplate | None:
    """None unless the row simply writes its value to some elements of `dtype`."""
    one, other = plain_value(dtype), False if dtype.is_bool else 2
    carrier = dtype if dtype.is_numeric else FLOAT32
    probes = (one, other, zero_dim(carrier, nearest_element(carrier, one)))
    machines = [machine for probe in probes if (machine := _outcome(row, probe, edition))]
    if len(machines) < len(probes) or any(machine.refusals for machine in machines):
        return None
    first, second, third = (_image(machine, row) for machine in machines)
    if first != third or len(first) != len(second) or not machines[0].written:
        return None
    view, _ = machines[0].written[-1]
    if view.dtype is not dtype:
        return None
    pieces = _pieces(machines[0], row, first, second, dtype.size)
    result = _result(machines[0], row)
    if len(pieces) < 2 or any(_result(machine, row) != result for machine in machines):
        return None
    consulted = (frozenset(machine.consulted) for machine in machines)
    conversion = (view.conj, view.neg, view.quantization, row.case.default_dtype, *consulted)
    untouched = b"".join(_bytes(given.data) for _, given in _fixed_inputs(row))
    return RowTemplate(row, dtype.size, pieces, untouched, result, conversion)


def forecast(template: RowTemplate, value: Argument, edition: Edition) -> Forecast:
    is_scalar = type(value) in (*NUMBERS, NumpyScalar) or getattr(value, "shape", None) == ()
    machine = _outcome(template.row, value, edition) if is_scalar else None
    if machine is None:
        return None
    image = _image(machine, template.row)
    if machine.refusals:
        # An optional call that is refused is no pass, so the judge must see it.
        plain = image == template.untouched and not machine.optional
        return frozenset(refusal.cause for refusal in machine.refusals) if plain else None
    return template.element_in(image) if _result(machine, template.row) == template.result else None


def _outcome(row: Row, value: Argument, edition: Edition) -> Machine | None:
    """None if anything is unspecified, or an input is resized."""
    case = row.holding(value)
    machine = interpreter.start(Quick, case, edition)
    inputs = machine.variables.copy()
    try:
        interpreter.evaluate(machine, case.steps)
    except NotModelled:
        return None
    resized = any(new is not old for new, old in zip(machine.variables, inputs, strict=False))
    loose = machine.tainted or any(storage.loose for storage in machine.storages)
    return None if resized or loose else machine


def _fixed_inputs(row: Row) -> list[tuple[int, TensorInput]]:
    inputs = enumerate(row.case.inputs)
    return [(at, given) for at, given in inputs if at != row.hole and type(given) is TensorInput]


def _owner(machine: Machine, row: Row, result: Tensor) -> int | None:
    inputs = enumerate(machine.variables[: len(row.case.inputs)])
    owners = (
        at for at, tensor in inputs if type(tensor) is Tensor and tensor.storage == result.storage
    )
    return next(owners, None)


def _result(machine: Machine, row: Row) -> object:
    result = machine.variables[-1]
    if type(result) is not Tensor:
        return result
    return result._replace(storage=-1), _owner(machine, row, result)


def _parts(machine: Machine, row: Row) -> list[bytes]:
    parts = [machine.storages[machine.tensor(at).storage].data for at, _ in _fixed_inputs(row)]
    result = None if machine.refusals else machine.variables[-1]
    if type(result) is Tensor and _owner(machine, row, result) is None:
        parts.append(memory.raw(machine, result))
    return list(map(_bytes, parts))


def _image(machine: Machine, row: Row) -> bytes:
    return b"".join(_parts(machine, row))


def _bytes(data: Contents) -> bytes:
    assert type(data) is bytes, "grids have no huge layouts"
    return data


def _pieces(machine: Machine, row: Row, first: bytes, second: bytes, size: int) -> list[bytes]:
    """Cuts out of an image the elements in which another value's image differs."""
    pieces, kept, start = [], 0, 0
    for part in _parts(machine, row):
        end = start + len(part)
        if first[start:end] != second[start:end]:
            for at in range(start, end, size):
                if first[at : at + size] != second[at : at + size]:
                    pieces.append(first[kept:at])
                    kept = at + size
        start = end
    return [*pieces, first[kept:]]
