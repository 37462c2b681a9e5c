"""Whole cases as one Python function, for the targets that cannot be watched step by step."""

from __future__ import annotations

import importlib
import itertools
import linecache
from collections.abc import Callable, Sequence
from typing import Any

from zerodim.conformance.executor.calling import NAMESPACE
from zerodim.conformance.executor.eager import Scene
from zerodim.conformance.executor.protocol import SeenTensor, Snapshot
from zerodim.reference.case import TARGET, Case, NumpyScalar, Step, rewrite
from zerodim.reference.source import calls, literals

_serial = itertools.count()


class Program:
    """Takes the inputs of every case in turn, and returns the result of every step."""

    def __init__(self, cases: Sequence[Case], device: str) -> None:
        self.runs_in_python: list[None] = []
        """One entry for each time that the body ran as ordinary Python."""
        parameters, results, body = [], [], []
        scope: dict[str, Any] = {**NAMESPACE, "runs": self.runs_in_python}
        for position, case in enumerate(cases):
            count = len(case.inputs)
            names = [f"v{position}_{at}" for at in range(count + len(case.steps))]
            parameters += names[:count]
            results += names[count:]
            for name, step in zip(names[count:], case.steps):
                body.append(_statement(name, step, names, device))
                rewrite(step, lambda leaf: _import_numpy(leaf, scope))
        lines = [
            f"def program({', '.join(parameters)}):",
            "    if not torch.compiler.is_dynamo_compiling(): runs.append(None)",
            *(f"    {line}" for line in body),
            f"    return ({', '.join(results)},)",
        ]
        # Tracers read source, and key their caches by where it lies.
        filename = f"<zerodim program {next(_serial)}>"
        source = "\n".join(lines) + "\n"
        linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
        scope["__name__"] = "__main__"
        exec(compile(source, filename, "exec", dont_inherit=True), scope)
        self.function: Callable[..., Any] = scope["program"]


def _import_numpy(leaf: Any, scope: dict[str, Any]) -> None:
    if type(leaf) is NumpyScalar:
        scope["np"] = importlib.import_module("numpy")


def _statement(name: str, step: Step, names: Sequence[str], device: str) -> str:
    args = [literals.argument(part, names, device) for part in step.args]
    if step.call in ("[]", "[]="):
        args[1] = args[1][1:-1] if type(step.args[1]) is tuple and step.args[1] else args[1]
    elif step.call in (*calls.OPERATORS, *calls.COMPARISONS):
        args = [f"({text})" for text in args]
    kwargs = [
        (key, literals.argument(part, names, device))
        for key, part in step.kwargs
        if not (device == "cpu" and key == "device" and part == TARGET)
    ]
    text = calls.spell(step.call, args, kwargs)
    if step.call in calls.STATEMENTS:
        return f"{text}; {name} = {'None' if step.call == '[]=' else args[0]}"
    return f"{name} = {text}"


def final_snapshot(scene: Scene, results: Sequence[Any]) -> Snapshot:
    changed = scene.changes()
    first = len(scene.variables)
    *others, last = [scene.add(value) for value in results]
    tensors = {at: seen for at, seen in enumerate(others, first) if type(seen) is SeenTensor}
    return Snapshot(len(others), last, changed, tensors)
