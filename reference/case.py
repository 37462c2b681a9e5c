"""A case: some inputs and a short list of calls, as plain immutable data.

The executor loads this module under the user's Python, so it keeps to Python 3.9.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Union


class Ref(NamedTuple):
    """A variable. Inputs are numbered first, and then the result of each step."""

    number: int


class Symbol(NamedTuple):
    """A constant of the torch module, such as `float16` or `channels_last`."""

    name: str


TARGET = Symbol("<target>")
"""Stands for the device under test, wherever a call takes a device."""


class NumpyScalar(NamedTuple):
    type: str
    value: complex


class ListOf(NamedTuple):
    """A Python list, which indexing tells apart from a tuple."""

    items: tuple[Any, ...]


class Slice(NamedTuple):
    start: Any = None
    stop: Any = None
    step: Any = None


class Repeat(NamedTuple):
    """Storage too large to spell out: runs of one element's bytes."""

    runs: tuple[tuple[bytes, int], ...]


HUGE_BYTES = 1 << 28
"""Storage of this size or more is held, sent and compared as a `Repeat`."""

Contents = Union[bytes, Repeat]


class TensorInput(NamedTuple):
    """A view of a storage of its own. Strides and offset count elements."""

    dtype: str
    data: Contents
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    offset: int = 0
    on_cpu: bool = False
    """Stays on the CPU whatever the target is."""
    conj: bool = False
    neg: bool = False
    requires_grad: bool = False
    quantization: tuple[float, int] | None = None
    """Scale and zero point."""


class Step(NamedTuple):
    """One call. `source/calls.py` lists the ways in which `call` can be spelled."""

    call: str
    args: tuple[Any, ...] = ()
    kwargs: tuple[tuple[str, Any], ...] = ()


class Case(NamedTuple):
    """An input is a `TensorInput`, or a scalar, which a compiler receives as an argument.

    Python holds 1, 1.0 and True equal, and 0.0 and -0.0, so compare cases by `repr`.
    """

    inputs: tuple[Any, ...]
    steps: tuple[Step, ...]
    default_dtype: str = "float32"
    earlier: tuple[tuple[Any, ...], ...] = ()
    """The inputs of calls that the same program has had before. They must leave no trace."""


def references(argument: Any) -> list[int]:
    """The variables that an argument, or a whole step, mentions."""
    if type(argument) is Ref:
        return [argument.number]
    if isinstance(argument, tuple):
        return [number for part in argument for number in references(part)]
    return []


def rewrite(argument: Any, change: Any) -> Any:
    """Rebuilds an argument, or a whole step, with `change` applied to each leaf."""
    kind = type(argument)
    if kind is Step:
        keywords = tuple((name, rewrite(value, change)) for name, value in argument.kwargs)
        return Step(argument.call, rewrite(argument.args, change), keywords)
    if kind is tuple:
        return tuple(rewrite(part, change) for part in argument)
    if kind is ListOf:
        return ListOf(rewrite(argument.items, change))
    if kind is Slice:
        return Slice(*(rewrite(part, change) for part in argument))
    return change(argument)


def renumber(step: Step, numbers: dict[int, int]) -> Step:
    result: Step = rewrite(
        step, lambda leaf: Ref(numbers[leaf.number]) if type(leaf) is Ref else leaf
    )
    return result
