"""Makes the call that a step spells."""

from __future__ import annotations

import copy
import importlib
import itertools
import math
import operator
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from zerodim.reference.case import TARGET, Lambda, ListOf, NumpyScalar, Ref, Slice, Step, Symbol
from zerodim.reference.source import calls, training_loop
from zerodim.reference.training import TRAIN, training_of

_COMPOSITE = frozenset({Ref, Symbol, NumpyScalar, tuple, ListOf, Slice, Lambda})


def namespace() -> dict[str, Any]:
    """The names that source may use. torch comes late, since the judge loads this module too."""
    import torch

    from zerodim.conformance.executor.declared import reference_of

    return {
        "torch": torch,
        "F": torch.nn.functional,
        "math": math,
        "operator": operator,
        "reference_of": reference_of,
    }


def prepare(step: Step, variables: list[Any], device: str) -> tuple[Callable[..., Any], list[Any]]:
    """A function and its arguments, so that the caller can tell its errors from torch's."""
    if step.call == TRAIN:
        return _training(step, len(variables)), variables
    values = [
        resolve(part, variables, device) if type(part) in _COMPOSITE else part for part in step.args
    ]
    keywords = []
    for name, part in step.kwargs:
        if not (name == "device" and device == "cpu" and part == TARGET):
            keywords.append(name)
            values.append(resolve(part, variables, device))
    return _function(step.call, len(step.args), tuple(keywords)), values


def resolve(argument: Any, variables: list[Any], device: str) -> Any:
    kind = type(argument)
    if kind is Ref:
        return variables[argument.number]
    if kind is Symbol:
        return device if argument == TARGET else getattr(sys.modules["torch"], argument.name)
    if kind is tuple:
        return tuple([resolve(part, variables, device) for part in argument])
    if kind is ListOf:
        return [resolve(part, variables, device) for part in argument.items]
    if kind is Slice:
        return slice(*[resolve(part, variables, device) for part in argument])
    if kind is Lambda:
        return partial(_applied, argument, variables, device)
    if kind is NumpyScalar:
        return importlib.import_module("numpy").dtype(argument.type).type(argument.value)
    return argument


def _applied(function: Lambda, variables: list[Any], device: str, *arguments: Any) -> Any:
    known = [*variables, *arguments]
    for step in function.inlined(len(variables)):
        call, values = prepare(step, known, device)
        known.append(call(*values))
    return known[-1]


@cache
def _function(call: str, count: int, keywords: tuple[str, ...]) -> Callable[..., Any]:
    names = [f"a{position}" for position in range(count + len(keywords))]
    text = calls.spell(call, names[:count], list(zip(keywords, names[count:])))
    if call in calls.STATEMENTS:
        body = f"{text}; return {'None' if call == '[]=' else 'a0'}"
    else:
        body = f"return {text}"
    scope = namespace()
    exec(f"def call({', '.join(names)}): {body}", scope)
    function: Callable[..., Any] = scope["call"]
    return function


def _training(step: Step, count: int) -> Callable[..., Any]:
    """A function of the variables so far."""
    names = [f"a{position}" for position in range(count)]
    body = training_loop.loop_lines(training_of(step), names, "result")
    scope = {**namespace(), "copy": copy, "itertools": itertools}
    exec("\n".join(training_loop.function_lines("call", names, body)), scope)
    function: Callable[..., Any] = scope["call"]
    return function
