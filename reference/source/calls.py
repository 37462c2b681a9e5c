"""How a step is written in Python. The printer and the executor share this, so they agree.

A step's `call` is one of:

    torch.full  F.pad  int     a function
    .fill_()                   a method of the first argument
    .real                      an attribute of the first argument
    +  <  +=                   a binary operator, or its in-place form
    -x  ~x                     a unary operator
    []  []=                    reading or assigning through an index
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence

OPERATORS = ("+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>")
COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
"""Each with the name of its function."""
_NAMES = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and_", "or_", "xor")
FUNCTIONS: dict[str, Callable[..., complex]] = {
    **{symbol: getattr(operator, name) for symbol, name in zip(OPERATORS, _NAMES)},
    "<<": operator.lshift,
    ">>": operator.rshift,
    **{symbol: getattr(operator, name) for symbol, name in COMPARISONS.items()},
    "-x": operator.neg,
    "~x": lambda number: ~int(number) if type(number) is bool else ~number,
}
"""What each operator does with Python's own numbers."""
ON_NUMBERS: dict[str, Callable[..., complex]] = {
    **FUNCTIONS,
    "abs": abs,
    "bool": bool,
    "float": float,
    "int": int,
    "max": max,
    "min": min,
    "round": round,
    **{f"math.{name}": getattr(math, name) for name in ("ceil", "floor", "sqrt", "trunc")},
}
"""With the functions that a program may apply to a size, an argument or an item."""
IN_PLACE = tuple(f"{symbol}=" for symbol in OPERATORS)
STATEMENTS = ("[]=", *IN_PLACE)
"""Calls that Python writes as statements, not as expressions."""


def spell(call: str, args: Sequence[str], kwargs: Sequence[tuple[str, str]] = ()) -> str:
    """Writes a call whose arguments are already source text."""
    if call == "[]":
        return f"{args[0]}[{args[1]}]"
    if call == "[]=":
        return f"{args[0]}[{args[1]}] = {args[2]}"
    if call in ("-x", "~x"):
        return call[0] + args[0]
    if call in OPERATORS or call in COMPARISONS or call in IN_PLACE:
        return f"{args[0]} {call} {args[1]}"
    keywords = [f"{name}={value}" for name, value in kwargs]
    if not call.startswith("."):
        return f"{call}({', '.join([*args, *keywords])})"
    if call.endswith("()"):
        return f"{args[0]}{call[:-2]}({', '.join([*args[1:], *keywords])})"
    return args[0] + call
