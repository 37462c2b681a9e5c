"""The calls that a user has declared for an operator, as the executor describes them."""

from collections.abc import Mapping
from typing import NamedTuple, TypedDict

from zerodim.reference.case import Argument, ListOf, Symbol, TensorInput
from zerodim.reference.semantics import layout


class Described(TypedDict):
    overload: str
    arguments: dict[str, object]
    has_reference: bool


class Sample(NamedTuple):
    overload: str
    arguments: Mapping[str, Argument]
    """By name. Each tensor is contiguous."""
    has_reference: bool


def sample_of(described: Described) -> Sample:
    arguments = {name: _decoded(value) for name, value in described["arguments"].items()}
    return Sample(described["overload"], arguments, described["has_reference"])


def _decoded(value: object) -> Argument:
    match value:
        case list():
            return ListOf(tuple(map(_decoded, value)))
        case {"complex": [float(real), float(imag)]}:
            return complex(real, imag)
        case {"symbol": str(name)}:
            return Symbol(name)
        case {"dtype": str(dtype), "shape": list(sizes), "data": str(data), "on_cpu": bool(on_cpu)}:
            shape = tuple(map(int, sizes))
            strides = layout.contiguous_strides(shape)
            return TensorInput(dtype, bytes.fromhex(data), shape, strides, on_cpu=on_cpu)
        case None | int() | float() | str():
            return value
    raise ValueError(f"{value!r} is no argument of a sample")
