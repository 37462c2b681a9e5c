"""Runs cases through a compiler, many to a graph where each graph has a high fixed cost."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable, Sequence
from typing import Any

from zerodim.conformance.executor.calling import namespace
from zerodim.conformance.executor.programs import Program
from zerodim.conformance.executor.protocol import (
    CannotRun,
    Facts,
    NotRun,
    Observation,
    Progress,
    Raised,
    Shows,
    Snapshot,
)
from zerodim.conformance.executor.scene import Scene, final_snapshot, raised
from zerodim.conformance.targets.budgets import Cost
from zerodim.conformance.targets.device import Device
from zerodim.conformance.targets.target import Spelling, Target
from zerodim.reference.case import Case, TensorInput

_GRAPH = 40
"""Cases in one graph."""
_GIVES_UP = ("Unsupported", "UserError", "GuardOnDataDependentSymNode", "InvalidCxxCompiler")


class _Traced(Exception):
    """Stops a compilation once Dynamo has its graph."""


class Compiler(Target):
    """A user's function that compiles, in front of a device."""

    cost = Cost.COMPILATION
    patience = 300.0
    compiles = True
    shrinks_new, shrinks_known, probes = 20, 0, 24
    source = "torch.compile({})"
    """How a built-in compiler is called, by the executor and by repros alike."""

    def __init__(self, facts: Facts, place: Device) -> None:
        super().__init__(facts)
        self.place = place
        self.shows = place.shows & ~(Shows.STEPS | Shows.WORDING)
        self.notes = (
            "A compiler gets a sample of the cells, with every operation and every dtype.",
            *place.notes,
        )
        self.asserts_on_bad_index, self.keeps_state = place.asserts_on_bad_index, place.keeps_state
        self.compile: Callable[..., Any] | None = None
        self._traces = False
        """Whether the compiler works by running the function, as torch.jit.trace does."""

    def spelling(self) -> Spelling:
        spelling = self.place.spelling()
        return spelling._replace(compile=spelling.compile or self.source)

    def open(self) -> None:
        importlib.import_module("torch._dynamo")
        self._compiler = self.compile or eval(
            f"lambda program: {self.source.format('program')}", namespace()
        )

    def run(self, cases: list[Case], progress: Progress) -> list[Observation]:
        found: dict[int, Observation] = {}
        groups: dict[Any, list[int]] = {}
        for position, case in enumerate(cases):
            progress.at(position, len(case.steps) - 1)
            key = self._company(case) if self.shares_graphs and len(cases) > 1 else None
            groups.setdefault(position if key is None else key, []).append(position)
        pending = [
            group[start : start + _GRAPH]
            for group in groups.values()
            for start in range(0, len(group), _GRAPH)
        ]
        while pending and not self.place.spent:
            group = pending.pop()
            progress.at(group[0], len(cases[group[0]].steps) - 1)
            try:
                found.update(zip(group, self._together([cases[at] for at in group])))
            except Exception as error:
                if len(group) > 1:
                    self.place.check_device()
                    pending += [group[: len(group) // 2], group[len(group) // 2 :]]
                elif isinstance(error, CannotRun):
                    found[group[0]] = NotRun(*error.args)
                else:
                    raise
        self.spent = self.place.spent
        # After the loss of a device, the client asks again for what is missing.
        done = next((at for at in range(len(cases)) if at not in found), len(cases))
        return [found[at] for at in range(done)]

    def _company(self, case: Case) -> Any:
        """Cases with the same answer can share a graph. None for one that would sink it."""
        import torch

        torch.set_default_dtype(getattr(torch, case.default_dtype))
        if not self._has_whole_graph(case):
            return None
        function = Program([case], self.facts.device).function
        # What an eager kernel refuses often fails to lower too, so those cases go together.
        try:
            function(*self.place.scene_of(case).variables)
            refused = False
        except Exception:
            refused = True
            self.place.check_device()
        # A guard that fails for one case would recompile all, and hide the reuse of a stale graph.
        same_scalars = all(_scalars(inputs) == _scalars(case.inputs) for inputs in case.earlier)
        if case.earlier and len(case.inputs) == 1 and not _scalars(case.inputs):
            return None
        kinds = (bool(case.earlier and _scalars(case.inputs)), same_scalars)
        return case.default_dtype, refused, len(case.earlier), kinds

    def _has_whole_graph(self, case: Case) -> bool:
        import torch

        torch._dynamo.reset_code_caches()
        function = Program([case], self.facts.device).function
        try:
            torch.compile(function, backend=_stop, fullgraph=True)(
                *self.place.scene_of(case).variables
            )
        except Exception as error:
            return isinstance(getattr(error, "inner_exception", None), _Traced)
        return True

    def _fell_back(self, cases: Sequence[Case]) -> CannotRun:
        """What Dynamo cannot trace is no compiler's loss."""
        return CannotRun(
            "the function ran eagerly", not cases[1:] and self._has_whole_graph(cases[0])
        )

    def _together(self, cases: Sequence[Case]) -> list[Observation]:
        """Raises if several cases fail as one. A single case's error is its observation."""
        import torch

        torch.set_default_dtype(getattr(torch, cases[0].default_dtype))
        torch._dynamo.reset()
        leave_cached_graphs()
        program = Program(cases, self.facts.device)
        compiled = self._compiler(program.function)

        def call(scenes: Sequence[Scene]) -> Any:
            program.runs_in_python.clear()
            results = compiled(*[value for scene in scenes for value in scene.variables])
            self.place.memory.synchronize()
            return results

        for turn in range(len(cases[0].earlier)):
            scenes = [
                self.place.scene_of(case._replace(inputs=case.earlier[turn])) for case in cases
            ]
            try:
                call(scenes)
            except Exception as error:
                self.place.check_device()
                cause, lost = _cause(error), not _gives_up(error)
                reason = f"an earlier call failed: {cause.summary}"
                raise CannotRun(reason, lost, (turn, cause)) from None
        scenes = [self.place.scene_of(case) for case in cases]
        try:
            results = call(scenes)
            if program.runs_in_python:
                # A tracer runs the body once. Only a fall-back to eager runs it every time.
                scenes = [self.place.scene_of(case) for case in cases]
                results = call(scenes)
                self._traces |= not program.runs_in_python
        except Exception as error:
            if len(cases) > 1:
                raise
            if program.runs_in_python and not self._traces:
                raise self._fell_back(cases) from None
            return [[self._refusal(cases[0], scenes[0], error)]]
        if program.runs_in_python:
            raise self._fell_back(cases)
        remaining = iter(results)
        return [
            [final_snapshot(scene, [next(remaining) for _ in case.steps])]
            for case, scene in zip(cases, scenes)
        ]

    def _refusal(self, case: Case, scene: Scene, error: Exception) -> Snapshot:
        cause = _cause(error)
        if _gives_up(error):
            raise CannotRun(f"no whole graph: {cause.summary}")
        snapshot = self.place.refusal(scene, len(case.steps) - 1, error)
        if type(snapshot.result) is Raised:
            snapshot = snapshot._replace(result=cause)
        # Whether the steps before the failing one have written is the compiler's choice.
        return snapshot if len(case.steps) == 1 else snapshot._replace(changed=None)


def leave_cached_graphs() -> None:
    """A graph on disk can hold a value of the program that made it, which must reach no other.

    The cache stays on, since that defect shows between two calls of one program too.
    """
    import contextlib
    import importlib
    import uuid

    with contextlib.suppress(ImportError, AttributeError):  # Before 2.7 there is no tag.
        config: Any = importlib.import_module("torch.compiler.config")
        config.cache_key_tag = uuid.uuid4().hex


def _gives_up(error: Exception) -> bool:
    return type(error).__name__ in _GIVES_UP or _cause(error).type in _GIVES_UP


def _stop(graph: Any, inputs: Any) -> Any:
    raise _Traced


def _scalars(inputs: Sequence[Any]) -> list[Any]:
    return [given for given in inputs if type(given) is not TensorInput]


def _cause(error: BaseException) -> Raised:
    """Without the compiler's wrapping, which quotes the whole call."""
    inner = getattr(error, "inner_exception", None) or error
    quoted = re.search(r"\): got (\w+)\(['\"]?(.*)", str(inner))
    return (
        Raised(quoted[1], quoted[2][:600], raised(inner).whole or str(inner))
        if quoted
        else raised(inner)
    )
