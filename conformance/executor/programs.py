"""Whole cases as one Python function, for the targets that cannot be watched step by step."""

from __future__ import annotations

import importlib
import itertools
import linecache
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from zerodim.conformance.executor.calling import namespace
from zerodim.reference.case import Case, NumpyScalar, leaves_of, outputs_of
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
