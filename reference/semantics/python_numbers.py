"""Calls on Python's own numbers, which a compiler may hold as symbols."""

from collections.abc import Sequence

from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import NUMBERS, Number
from zerodim.reference.rules import rule, standard
from zerodim.reference.source.calls import ON_NUMBERS

PYTHON_NUMBER = "python_number"
"""The operation that any such call counts as, though `//` or `int` may also take a tensor."""


def on_numbers(call: str, operands: Sequence[object]) -> Number:
    if not all(isinstance(operand, NUMBERS) for operand in operands):
        raise NotModelled(f"{call} on other than numbers and tensors")
    try:
        return ON_NUMBERS[call](*operands)
    except (ArithmeticError, TypeError, ValueError) as error:
        raise NotModelled(f"a constant that Python refuses ({error})") from None


@rule(
    "program.python-number",
    "An operator or a function of Python, applied to sizes, arguments and items, gives the value "
    "and the type that it gives for any other numbers.",
    standard("Python's numeric types, its built-in functions and its math module."),
)
def python_number(machine: Machine, call: str, operands: Sequence[object]) -> Number:
    return on_numbers(call, operands)
