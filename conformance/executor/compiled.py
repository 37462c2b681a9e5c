"""Runs cases through a compiler, many to a graph, since each graph has a high fixed cost."""

from __future__ import annotations

import contextlib
import importlib
import re
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch._dynamo

from zerodim.conformance.executor.eager import EagerRunner, Scene, raised
from zerodim.conformance.executor.programs import Program, final_snapshot
from zerodim.conformance.executor.protocol import (
    CannotRun,
    NotRun,
    Observation,
    Raised,
    Snapshot,
)
from zerodim.conformance.executor.worker import Progress
from zerodim.reference.case import Case, TensorInput

_GRAPH = 40
"""Cases in one graph."""
_GIVES_UP = ("Unsupported", "UserError", "GuardOnDataDependentSymNode", "InvalidCxxCompiler")


class _Traced(Exception):
    """Stops a compilation once Dynamo has its graph."""


class CompiledRunner:
    def __init__(self, eager: EagerRunner, compiler: Callable[..., Any], batches: bool) -> None:
        self._eager = eager
        self._compiler = compiler
        self._batches = batches
        self._traces = False
        """Whether the compiler works by running the function, as torch.jit.trace does."""

    @property
    def spent(self) -> bool:
        return self._eager.spent

    def run(self, cases: list[Case], progress: Progress) -> list[Observation]:
        found: dict[int, Observation] = {}
        groups: dict[Any, list[int]] = {}
        for position, case in enumerate(cases):
            progress.at(position, len(case.steps) - 1)
            key = self._company(case) if self._batches and len(cases) > 1 else None
            groups.setdefault(position if key is None else key, []).append(position)
        pending = [
            group[start : start + _GRAPH]
            for group in groups.values()
            for start in range(0, len(group), _GRAPH)
        ]
        while pending and not self.spent:
            group = pending.pop()
            progress.at(group[0], len(cases[group[0]].steps) - 1)
            try:
                found.update(zip(group, self._together([cases[at] for at in group])))
            except Exception as error:
                if len(group) > 1:
                    self._eager.check_device()
                    pending += [group[: len(group) // 2], group[len(group) // 2 :]]
                elif isinstance(error, CannotRun):
                    found[group[0]] = NotRun(str(error))
                else:
                    raise
        # After the loss of a device, the client asks again for what is missing.
        done = next((at for at in range(len(cases)) if at not in found), len(cases))
        return [found[at] for at in range(done)]

    def _company(self, case: Case) -> Any:
        """Cases with the same answer can share a graph. None for one that would sink it."""
        torch.set_default_dtype(getattr(torch, case.default_dtype))
        torch._dynamo.reset_code_caches()
        function = Program([case], self._eager.device).function
        try:
            torch.compile(function, backend=_stop, fullgraph=True)(*self._scene(case).variables)
        except Exception as error:
            if not isinstance(getattr(error, "inner_exception", None), _Traced):
                return None
        # What an eager kernel refuses often fails to lower too, so those cases go together.
        try:
            function(*self._scene(case).variables)
            refused = False
        except Exception:
            refused = True
            self._eager.check_device()
        # A guard that fails for one case would recompile all, and hide the reuse of a stale graph.
        same_scalars = all(_scalars(inputs) == _scalars(case.inputs) for inputs in case.earlier)
        if case.earlier and len(case.inputs) == 1 and not _scalars(case.inputs):
            return None
        kinds = (bool(case.earlier and _scalars(case.inputs)), same_scalars)
        return case.default_dtype, refused, len(case.earlier), kinds

    def _scene(self, case: Case) -> Scene:
        return self._eager.scene_of(case)

    def _together(self, cases: Sequence[Case]) -> list[Observation]:
        """Raises if several cases fail as one. A single case's error is its observation."""
        torch.set_default_dtype(getattr(torch, cases[0].default_dtype))
        torch._dynamo.reset()
        _leave_cached_graphs()
        program = Program(cases, self._eager.device)
        compiled = self._compiler(program.function)

        def call(scenes: Sequence[Scene]) -> Any:
            program.runs_in_python.clear()
            results = compiled(*[value for scene in scenes for value in scene.variables])
            self._eager.transport.synchronize()
            return results

        for turn in range(len(cases[0].earlier)):
            scenes = [self._scene(case._replace(inputs=case.earlier[turn])) for case in cases]
            try:
                call(scenes)
            except Exception as error:
                self._eager.check_device()
                raise CannotRun(f"an earlier call failed: {_cause(error).summary}") from None
        scenes = [self._scene(case) for case in cases]
        try:
            results = call(scenes)
            if program.runs_in_python:
                # A tracer runs the body once. Only a fall-back to eager runs it every time.
                scenes = [self._scene(case) for case in cases]
                results = call(scenes)
                self._traces |= not program.runs_in_python
        except Exception as error:
            if len(cases) > 1:
                raise
            if program.runs_in_python and not self._traces:
                raise CannotRun("the function ran eagerly") from None
            return [[self._refusal(cases[0], scenes[0], error)]]
        if program.runs_in_python:
            raise CannotRun("the function ran eagerly")
        remaining = iter(results)
        return [
            [final_snapshot(scene, [next(remaining) for _ in case.steps])]
            for case, scene in zip(cases, scenes)
        ]

    def _refusal(self, case: Case, scene: Scene, error: Exception) -> Snapshot:
        cause = _cause(error)
        if type(error).__name__ in _GIVES_UP or cause.type in _GIVES_UP:
            raise CannotRun(f"no whole graph: {cause.summary}")
        snapshot = self._eager.refusal(scene, len(case.steps) - 1, error)
        if type(snapshot.result) is Raised:
            snapshot = snapshot._replace(result=cause)
        # Whether the steps before the failing one have written is the compiler's choice.
        return snapshot if len(case.steps) == 1 else snapshot._replace(changed=None)


def _leave_cached_graphs() -> None:
    """A graph on disk can hold a value of the program that made it, which must reach no other.

    The cache stays on, since that defect shows between two calls of one program too.
    """
    with contextlib.suppress(ImportError, AttributeError):  # Before 2.7 there is no tag.
        config: Any = importlib.import_module("torch.compiler.config")
        config.cache_key_tag = uuid.uuid4().hex


def _stop(graph: Any, inputs: Any) -> Any:
    raise _Traced


def _scalars(inputs: Sequence[Any]) -> list[Any]:
    return [given for given in inputs if type(given) is not TensorInput]


def _cause(error: BaseException) -> Raised:
    """Without the compiler's wrapping, which quotes the whole call."""
    inner = getattr(error, "inner_exception", None) or error
    quoted = re.search(r"\): got (\w+)\(['\"]?(.*)", str(inner))
    return Raised(quoted[1], quoted[2][:600]) if quoted else raised(inner)
