"""Runs cases through a compiler, many to a graph where each graph has a high fixed cost."""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from zerodim.conformance.backend import Unsupported
from zerodim.conformance.executor.calling import namespace
from zerodim.conformance.executor.programs import GeneratedProgram, finished
from zerodim.conformance.executor.protocol import (
    IN_EAGER,
    CannotRun,
    Facts,
    NotRun,
    Observation,
    Obstacle,
    Progress,
    Raised,
    Shows,
    Snapshot,
    Underway,
)
from zerodim.conformance.executor.scene import Scene, final_snapshot, raised
from zerodim.conformance.executor.series import Series, graphs_of, series_of
from zerodim.conformance.targets.budgets import Cost
from zerodim.conformance.targets.device import Device
from zerodim.conformance.targets.target import FELL_BACK, ReproStyle, Target
from zerodim.reference.case import Case, Ref, Step, TensorInput, forward_of
from zerodim.reference.errors import CannotFinish

_GIVES_UP = ("Unsupported", "UserError", "GuardOnDataDependentSymNode")
_NO_TOOLCHAIN = ("InvalidCxxCompiler", "TritonMissing", "GPUTooOldForTriton")
_WRAPPERS = ("TorchExportError", "ConversionError", "GraphConstructionError")
_COUNTERS = {
    "dynamo": ("torch._dynamo.convert_frame", "FRAME_COUNTER"),
    "aot_eager": ("torch._functorch.aot_autograd", "AOT_COUNTER"),
}
_CONFIGS = ("torch._dynamo.config", "torch.fx.experimental._config")
PLAINEST = Case((TensorInput("float32", bytes(4), (1,), (1,)),), (Step(".clone()", (Ref(0),)),))


class Stopped(Exception):
    """Ends a compilation that has come as far as was asked."""


class Compiler(Target):
    """A user's function that compiles, in front of a device."""

    cost = Cost.COMPILATION
    timeout = 300.0
    compiles = shares_graphs = True
    shrinks_new, shrinks_known, probes = 20, 0, 24
    listed_repros = 24
    source = "torch.compile({})"
    """How a built-in compiler is called, by the executor and by repros alike."""
    stages: Sequence[str] = ("dynamo", "aot_eager")
    """The targets that end at an earlier stage of the same way, the earliest first."""
    is_pytorchs = False
    """Whether it is part of PyTorch. Only such a compiler answers for those stages' defects."""

    def __init__(self, facts: Facts, place: Device) -> None:
        super().__init__(facts)
        self.place = place
        self.shows = place.shows & ~(Shows.STEPS | Shows.WORDING)
        self.notes, self.caveat = place.notes, place.caveat
        self.asserts_on_bad_index, self.keeps_state = place.asserts_on_bad_index, place.keeps_state
        self.compile: Callable[..., Any] | None = None

    def repro_style(self) -> ReproStyle:
        style = self.place.repro_style()
        return style._replace(compile=style.compile or self.source)

    def open(self) -> None:
        importlib.import_module("torch._dynamo")
        self._compiler = self.compile or eval(
            f"lambda program: {self.source.format('program')}", namespace()
        )

    def run(self, cases: list[Case], progress: Progress) -> list[Observation]:
        found: dict[int, Observation] = {}
        groups: dict[Hashable, list[Series]] = {}
        programs = series_of(cases)
        for number, series in enumerate(programs):
            progress.at(min(series.judged.values()), IN_EAGER)
            key = self._sharing_key(series) if programs[1:] else None
            groups.setdefault(number if key is None else key, []).append(series)
        pending = [graph for group in groups.values() for graph in graphs_of(group)]
        latest: dict[int, Observation] = {}
        while pending and not self.place.spent:
            progress.tell(Underway(latest, [*map(_positions, pending)]))
            graph = pending.pop()
            progress.at(min(graph[0].judged.values()), len(graph[0].case.steps) - 1)
            try:
                found.update(latest := self._together(graph))
            except Exception:
                if not graph[1:]:
                    raise
                self.place.check_device()
                pending += self._parts(graph)
        self.spent = self.place.spent
        # After the loss of a device, the client asks again for what is missing.
        done = next((at for at in range(len(cases)) if at not in found), len(cases))
        return [found[at] for at in range(done)]

    def _program(self, cases: Sequence[Case]) -> GeneratedProgram:
        return GeneratedProgram([forward_of(case) for case in cases], self.facts.device)

    def _parts(self, graph: list[Series]) -> list[list[Series]]:
        """What to try in place of a graph that has failed."""
        count = min(len(graph), 4)
        return [
            graph[at * len(graph) // count : (at + 1) * len(graph) // count] for at in range(count)
        ]

    def _sharing_key(self, series: Series) -> Hashable:
        """Programs with the same key can share a graph. None for one that would fail the others."""
        import torch

        case = series.case
        torch.set_default_dtype(getattr(torch, case.default_dtype))
        try:
            self._program([case]).function(*self.place.scene_of(case).variables)
        except Exception:
            # What eager refuses mostly raises here too, and would take the others along.
            self.place.check_device()
            return None
        if series.changes or len(series.judged) == len(case.earlier) == 1:
            # A guard that fails for one would recompile all, and hide the reuse of a stale graph.
            history = self._history(series)
        else:
            history = () if self._has_whole_graph(case) else None
        if history is None:
            return None
        return case.default_dtype, case.dynamic, forward_of(case) is case, history

    def _history(self, series: Series) -> tuple[str, ...] | None:
        """What PyTorch's front end does with the program alone, call by call. None if it fails.

        The third call is the first that can reuse a graph with symbols. To tell programs apart by
        later ones would leave few to each graph.
        """
        import torch

        graphs: list[str] = []

        def noting(graph: Any, inputs: Any) -> Any:
            # AOTAutograd is what decides to specialise on a float, and has Dynamo start again.
            code, compiled = graph.code, torch._dynamo.lookup_backend("aot_eager")(graph, inputs)
            graphs.append(code)
            return compiled

        torch._dynamo.reset_code_caches()
        program = self._program([series.case])
        function, history = torch.compile(program.function, backend=noting, fullgraph=True), []
        for inputs in series.calls[:3]:
            count = len(graphs)
            try:
                with configured([series.case]):
                    function(*self.place.scene_of(series.case._replace(inputs=inputs)).variables)
            except Exception:
                self.place.check_device()
                return None
            if not graphs[count:]:
                history.append("reuses a graph")
            else:
                # A cache may answer for a graph that it has had before.
                history.append("repeats a graph" if graphs[-1] in graphs[:count] else "makes one")
        return tuple(history)

    def _has_whole_graph(self, case: Case) -> bool:
        import torch

        torch._dynamo.reset_code_caches()
        function = self._program([case]).function
        try:
            with configured([case]):
                torch.compile(function, backend=_stop, fullgraph=True)(
                    *self.place.scene_of(case).variables
                )
        except Exception as error:
            return isinstance(getattr(error, "inner_exception", None), Stopped)
        return True

    def compiled(self, program: GeneratedProgram, cases: Sequence[Case]) -> Callable[..., Any]:
        function: Callable[..., Any] = self._compiler(program.function)
        return function

    def _together(self, graph: Sequence[Series]) -> dict[int, Observation]:
        """Raises if several programs fail as one. A single program's error is its observation."""
        import torch

        cases = [series.case for series in graph]
        torch.set_default_dtype(getattr(torch, cases[0].default_dtype))
        torch._dynamo.reset()
        leave_cached_graphs()
        program, stages_since = self._program(cases), self._watch_stages()
        function = cache(lambda: self.compiled(program, cases))
        fallback_since = self._watch_fallbacks(program)
        found: dict[int, Observation] = {}
        for turn in range(max(len(series.calls) for series in graph)):
            calls = [
                series.case._replace(inputs=series.calls[min(turn, len(series.calls) - 1)])
                for series in graph
            ]
            try:
                with configured(cases):
                    observed = self.place.watch(partial(self._called, function, program, calls))
            except CannotRun as stop:
                if graph[1:]:
                    raise
                return {**dict.fromkeys(graph[0].judged.values(), stop.observation), **found}
            fell_back = fallback_since()
            if fell_back and graph[1:]:
                raise CannotRun(fell_back)
            for series, (snapshot,) in zip(graph, observed):
                if turn in series.judged:
                    seen = snapshot._replace(stages=stages_since(), fell_back=fell_back)
                    found[series.judged[turn]] = [seen]
            is_earlier, error = turn not in graph[0].judged, observed[0][0].result
            if type(error) is Raised and (is_earlier or not turn or graph[0].changes):
                failed = NotRun(f"an earlier call failed: {error.summary}")
                if is_earlier:
                    failed = NotRun(failed.reason, Obstacle.TARGETS_FAULT, (turn, error))
                return {**dict.fromkeys(graph[0].judged.values(), failed), **found}
        return found

    def _called(
        self,
        function: Callable[[], Callable[..., Any]],
        program: GeneratedProgram,
        cases: Sequence[Case],
    ) -> list[list[Snapshot]]:
        for _ in range(2):
            scenes = [self.place.scene_of(case) for case in cases]
            program.runs_in_python.clear()
            try:
                inputs = [scene.variables for scene in scenes]
                results = function()(*[value for given in inputs for value in given])
                outputs = finished(cases, inputs, results, self.facts.device)
                self.place.memory.synchronize()
            except Exception as error:
                if cases[1:] or isinstance(error, CannotRun):
                    raise
                if program.runs_in_python and not self._is_tracer():
                    break
                return [[self._refusal(cases[0], scenes[0], error)]]
            # A tracer runs the body once. Only a fall-back to eager runs it every time.
            if not program.runs_in_python:
                return [[final_snapshot(*own)] for own in zip(scenes, cases, outputs)]
        # What Dynamo cannot trace is no compiler's loss.
        is_traceable = len(cases) == 1 and self._has_whole_graph(cases[0])
        obstacle = Obstacle.TARGETS_FAULT if is_traceable else Obstacle.FELL_BACK
        raise CannotRun("the function ran eagerly", obstacle)

    def _is_tracer(self) -> bool:
        """Whether the compiler works by running the function once, as torch.jit.trace does."""
        program = self._program([PLAINEST])
        try:
            function, runs = self.compiled(program, [PLAINEST]), []
            for _ in range(2):
                function(*self.place.scene_of(PLAINEST).variables)
                runs.append(len(program.runs_in_python))
        except Exception:
            return False
        return runs[0] == runs[1] > 0

    def _watch_stages(self) -> Callable[[], tuple[str, ...]]:
        """The function tells which stages have run since, by their own counters."""

        def counts() -> dict[str, str]:
            return {
                stage: repr(getattr(sys.modules.get(module), counter, 0))
                for stage, (module, counter) in _COUNTERS.items()
            }

        importlib.import_module("torch._functorch.aot_autograd")
        before = counts()
        return lambda: tuple(
            stage
            for stage in self.stages
            if stage not in before or counts()[stage] != before[stage]
        )

    def _watch_fallbacks(self, program: GeneratedProgram) -> Callable[[], str]:
        """The function tells how some of the program has since come to run elsewhere, if it has."""
        from torch._dynamo.utils import graph_break_reasons

        known, counts = len(graph_break_reasons), self.fallback_counts()

        def fallback() -> str:
            for found in graph_break_reasons[known:]:
                # A break in a function that the backend has put around the program does no harm.
                if any(frame.filename == program.filename for frame in found.user_stack):
                    return f"a graph break: {found.reason.strip().splitlines()[0][:160]}"
            return FELL_BACK if self.fallback_counts() != counts else ""

        return fallback

    def is_declined(self, error: BaseException) -> bool:
        return isinstance(error, Unsupported)

    def _refusal(self, case: Case, scene: Scene, error: Exception) -> Snapshot:
        if declined := next(filter(self.is_declined, _chain(error)), None):
            raise CannotRun(raised(declined).summary.partition(": ")[2], Obstacle.DECLINED)
        cause = cause_of(error)
        if lacks_toolchain(error):
            raise CannotFinish(f"{self.facts.target} cannot compile here: {cause.summary}")
        if gives_up(error):
            raise CannotRun(f"no whole graph: {cause.summary}")
        snapshot = self.place.refusal(scene, len(case.steps) - 1, error)
        if type(snapshot.result) is Raised:
            snapshot = snapshot._replace(result=cause)
        # Whether the steps before the failing one have written is the compiler's choice.
        return snapshot if len(case.steps) == 1 else snapshot._replace(changed=None)


def _positions(graph: Sequence[Series]) -> list[int]:
    return sorted(at for series in graph for at in series.judged.values())


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and those that a compiler has wrapped in it."""
    while error is not None:
        yield error
        error = getattr(error, "inner_exception", None) or error.__cause__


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


def gives_up(error: Exception) -> bool:
    """Whether PyTorch found no whole graph. A backend's errors may have the same names."""
    kinds = {cause_of(error).type, *(type(link).__name__ for link in _chain(error))}
    for link in _chain(error):
        if type(link).__module__.partition(".")[0] not in ("torch", "zerodim"):
            kinds.discard(type(link).__name__)
    return not kinds.isdisjoint(_GIVES_UP)


def lacks_toolchain(error: Exception) -> bool:
    return any(type(link).__name__ in _NO_TOOLCHAIN for link in _chain(error))


def _stop(graph: Any, inputs: Any) -> Any:
    raise Stopped


@contextmanager
def configured(cases: Sequence[Case]) -> Iterator[None]:
    """With Dynamo's settings for the graph of these cases."""
    if not cases[0].dynamic:
        yield
        return
    dynamo, shapes = map(importlib.import_module, _CONFIGS)
    # Equal sizes would be one symbol, on which one program could specialise for all.
    apart = {"use_duck_shape": False} if cases[1:] else {}
    with dynamo.patch(assume_static_by_default=False), shapes.patch(apart):
        yield


def cause_of(error: BaseException) -> Raised:
    """Without the compiler's wrapping, which quotes the whole call."""
    inner = getattr(error, "inner_exception", None) or error
    while type(inner).__name__ in _WRAPPERS and inner.__cause__:
        inner = inner.__cause__
    quoted = re.search(r"\): got (\w+)\(['\"]?(.*)", str(inner))
    return (
        Raised(quoted[1], quoted[2][:600], raised(inner).whole or str(inner))
        if quoted
        else raised(inner)
    )
