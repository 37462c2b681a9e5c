"""Exact Python source for the values and the steps of a case."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import groupby

from zerodim.reference.case import (
    TARGET,
    Argument,
    Lambda,
    ListOf,
    NumpyScalar,
    Ref,
    Slice,
    Step,
    Symbol,
    is_tuple,
)
from zerodim.reference.source import calls


def number(value: complex) -> str:
    if isinstance(value, complex):
        parts = (value.real, value.imag)
        if all(part and math.isfinite(part) for part in parts):
            return repr(value)
        return f"complex({number(value.real)}, {number(value.imag)})"
    if isinstance(value, float):
        return repr(value) if math.isfinite(value) else f'float("{value}")'
    return _integer(value)


def _integer(value: int) -> str:
    magnitude = abs(value)
    for power in (magnitude.bit_length() - 1, magnitude.bit_length()):
        if power >= 24 and abs(magnitude - (1 << power)) <= 1024:
            rest = value - (-(1 << power) if value < 0 else 1 << power)
            tail = f" {'+' if rest > 0 else '-'} {abs(rest)}" if rest else ""
            return f"{'-' if value < 0 else ''}2**{power}{tail}"
    return repr(value)


def argument(value: Argument, names: Sequence[str] = (), device: str = "cpu") -> str:
    if type(value) is Ref:
        return str(names[value.number])
    if type(value) is Symbol:
        return _string(device) if value == TARGET else f"torch.{value.name}"
    if type(value) is NumpyScalar:
        return f"np.{'bool_' if value.type == 'bool' else value.type}({number(value.value)})"
    if type(value) is ListOf:
        return f"[{', '.join(argument(item, names, device) for item in value.items)}]"
    if type(value) is Slice:
        bounds = ("" if part is None else argument(part, names) for part in value)
        return ":".join(bounds).removesuffix(":")
    if is_tuple(value):
        items = [argument(item, names, device) for item in value]
        return f"({', '.join(items)}{',' if len(items) == 1 else ''})"
    if type(value) is Lambda:
        return _lambda(value, names, device)
    if type(value) is str:
        return _string(value)
    if value is None or value is Ellipsis:
        return "None" if value is None else "..."
    assert isinstance(value, (int, float, complex))
    return number(value)


def _lambda(function: Lambda, names: Sequence[str], device: str) -> str:
    """Each step is written where its result is used."""
    parameters = [f"p{number}" for number in range(function.parameters)]
    known, text = [*names, *parameters], ""
    for step in function.inlined(len(names)):
        text = step_source(step, known, device)
        known.append(f"({text})" if step.call in calls.FUNCTIONS else text)
    return f"lambda {', '.join(parameters)}: {text}"


def _string(text: str) -> str:
    return f'"{text}"' if text.replace(":", "").replace("_", "").isalnum() else ascii(text)


def sequence(items: list[str]) -> str:
    """A list display, or a shorter product where the items repeat."""
    if len(items) <= 8:
        return f"[{', '.join(items)}]"
    for period in range(1, min(len(items) // 2, 12) + 1):
        if items[period:] == items[:-period]:
            times, rest = divmod(len(items), period)
            tail = f" + [{', '.join(items[:rest])}]" if rest else ""
            return f"[{', '.join(items[:period])}] * {times}{tail}"
    runs = [(item, len(list(group))) for item, group in groupby(items)]
    if len(runs) <= min(len(items) // 3, 8):
        return " + ".join(
            f"[{item}] * {count}" if count > 1 else f"[{item}]" for item, count in runs
        )
    return f"[{', '.join(items)}]"


def step_source(step: Step, names: Sequence[str], device: str) -> str:
    args = [argument(part, names, device) for part in step.args]
    if step.call in ("[]", "[]=") and type(step.args[1]) is tuple and step.args[1]:
        args[1] = args[1][1:-1]
    if step.call in (*calls.OPERATORS, *calls.COMPARISONS):
        args = [f"({text})" if _needs_parentheses(text) else text for text in args]
    kwargs = [
        (name, argument(part, names, device))
        for name, part in step.kwargs
        if not (device == "cpu" and name == "device" and part == TARGET)
    ]
    return calls.spell(step.call, args, kwargs)


def _needs_parentheses(text: str) -> bool:
    return text.startswith("-") or ("**" in text and not text.endswith(")"))
