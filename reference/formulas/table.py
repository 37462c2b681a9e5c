"""The formulas of the operators, by name and by the kind of their operands."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import NamedTuple, TypeAlias

from zerodim.reference.formulas.arrays import Array
from zerodim.reference.formulas.intervals import Interval
from zerodim.reference.rules import Rule


class Over(Enum):
    """What a formula is given for each operand."""

    NUMBERS = "Python's numbers, of which it gives the exact result"
    ELEMENTS = "the machine, Python's numbers and their dtype, as the kernel of a model is"
    REALS = "intervals"
    COMPLEXES = "mpmath's complex numbers"
    ARRAYS = "arrays of intervals for tensors, and floats for numbers, all by name"
    COMPLEX_ARRAYS = "the same, where some tensor is complex"
    UPDATES = "one interval for each tensor and float, by name. It gives the new elements by name"

    __hash__ = object.__hash__  # Enum's own is Python code, and every element looks up a formula.


Result: TypeAlias = Array | Sequence[Interval] | tuple["Result", ...] | None
"""An `Array` also fixes the shape and the dtype, which a list of intervals leaves open."""


class Written(NamedTuple):
    """What the formula of an operator gives, if that also writes some of its operands."""

    outputs: Result
    operands: Mapping[str, Sequence[Interval]]


class Formula(NamedTuple):
    rule: Rule
    over: Over
    function: Callable[..., object]
    """It takes the operator's arguments, and gives None where it has no opinion."""


Formulas = Mapping[str, Callable[..., object]]
"""A key is the names of an operator and its aliases, with spaces between them."""

FORMULAS: dict[tuple[str, Over], Formula] = {}


def declare(rule: Rule, over: Over, formulas: Formulas) -> None:
    for names, function in formulas.items():
        for name in names.split():
            FORMULAS[name, over] = Formula(rule, over, function)


def has_formula(name: str) -> bool:
    return any((name, over) in FORMULAS for over in Over)
