"""Whole cases as one Python function, for the targets that cannot be watched step by step."""

from __future__ import annotations

import importlib
import itertools
import linecache
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from zerodim.conformance.executor.calling import namespace, prepare
from zerodim.reference.case import Case, NumpyScalar, forward_of, leaves_of, outputs_of, references
from zerodim.reference.source.statements import program_lines, step_lines

_serial = itertools.count()


class GeneratedProgram:
    """Takes the inputs of every case in turn, and returns the outputs of each."""

    def __init__(self, cases: Sequence[Case], device: str) -> None:
        self.runs_in_python: list[None] = []
        """One entry for each time that the body ran as ordinary Python."""
        parameters: list[str] = []
        results: list[str] = []
        body = ["if not torch.compiler.is_dynamo_compiling(): runs.append(None)"]
        # Dynamo finds the globals of a function that another calls by the name of their module.
        module = ModuleType(f"zerodim_program_{next(_serial)}")
        scope = vars(sys.modules.setdefault(module.__name__, module))
        scope.update(namespace(), runs=self.runs_in_python)
        for position, case in enumerate(cases):
            count = len(case.inputs)
            names = [f"v{position}_{at}" for at in range(count + len(case.steps))]
            parameters += names[:count]
            results += [names[number] for number in outputs_of(case)]
            body += step_lines(case, names, device, outputs_of(case))
            if NumpyScalar in map(type, leaves_of(case.steps)):
                scope["np"] = importlib.import_module("numpy")
        lines = program_lines(parameters, body, results)
        # Tracers read source, and key their caches by where it lies.
        filename = self.filename = f"<{module.__name__}>"
        source = "\n".join(lines) + "\n"
        linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
        exec(compile(source, filename, "exec", dont_inherit=True), scope)
        self.function: Callable[..., Any] = scope["program"]


def finished(
    cases: Sequence[Case], inputs: Sequence[list[Any]], results: Sequence[Any], device: str
) -> list[list[Any]]:
    """The outputs of each case, from what the function of their forward parts has returned."""
    import torch

    remaining, states, roots = iter(results), [], []
    for case, given in zip(cases, inputs):
        forward = forward_of(case)
        variables = [*given, *[None] * len(forward.steps)]
        for number in outputs_of(forward):
            variables[number] = next(remaining)
        if later := case.steps[len(forward.steps) :]:
            roots += [variables[number] for number in references(later[0])]
            variables.append(None)
        states.append((case, variables, later[1:]))
    if roots:
        # Programs that share a graph have one backward graph too, and it can run only once.
        torch.autograd.backward(roots)
    for _, variables, steps in states:
        for step in steps:
            function, arguments = prepare(step, variables, device)
            variables.append(function(*arguments))
    return [[variables[number] for number in outputs_of(case)] for case, variables, _ in states]
