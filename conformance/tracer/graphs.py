"""Records each graph of torch.compile as a program, which names a backend's defect exactly."""

from __future__ import annotations

import math
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch

from zerodim.conformance.executor.protocol import SeenTensor, Snapshot
from zerodim.conformance.executor.scene import dtype_name
from zerodim.conformance.targets.compiler import Compiler, cause_of, gives_up, lacks_toolchain
from zerodim.conformance.targets.stages import DEFAULT_BACKEND, STAGE_BY_BACKEND
from zerodim.conformance.tracer.log import COMPILE, Begun, Recorded, Treatment
from zerodim.conformance.tracer.modes import is_autocast
from zerodim.conformance.tracer.operands import SAMPLE, InStorage
from zerodim.conformance.tracer.recorder import (
    CallRecorder,
    Occasion,
    Pending,
    begun_of,
    case_of,
    device_of,
    distinct,
    operands_for,
)
from zerodim.conformance.tracer.repeats import Repeats
from zerodim.conformance.tracer.sites import is_the_users
from zerodim.conformance.tracer.spelling import (
    Untraceable,
    is_in_place,
    spelling_of,
    step_of,
)
from zerodim.reference.case import (
    Case,
    Ref,
    Step,
    outputs_of,
    references,
    rewrite_step,
    rewrite_steps,
    with_input,
)

_MOST_STEPS = 200
_LINE = re.compile(r'File "(.+?)", line (\d+)')


class Graph:
    """Dynamo's graph, with the inputs numbered as its placeholders are."""

    def __init__(self, module: Any, scope: Mapping[str, Treatment]) -> None:
        nodes = list(module.graph.nodes)
        placeholders = [node for node in nodes if node.op == "placeholder"]
        self._numbers = {node: at for at, node in enumerate(placeholders)}
        self.count, self.steps = len(self._numbers), list[Step]()
        self.by_element, self._has_gaps = True, False
        self._examples = []
        for node in nodes:
            if node.op not in ("placeholder", "output"):
                self.steps.append(self._step(node, scope))
                self._examples.append(_outline_of(node.meta.get("example_value")))
                self._numbers[node] = len(self._numbers)
        self.writes = any(_writes(step.call, dict(step.kwargs)) for step in self.steps)
        if not self.steps or (self._has_gaps and self.writes):
            raise Untraceable("compiled together with calls outside the scope")
        if len(self.steps) > _MOST_STEPS:
            raise Untraceable("too large to follow")
        self.outputs = [self._numbers.get(node) for node in nodes[-1].args[0]]

    def _step(self, node: Any, scope: Mapping[str, Treatment]) -> Step:
        call, args = "", node.args
        if node.op == "call_method":
            call = f".{node.target}()"
        elif node.op == "call_function":
            call = spelling_of(node.target)[0]
        if node.target is getattr and args[1:]:
            call, args = f".{args[1]}", args[:1]
        self.by_element &= scope.get(call) is Treatment.BY_ELEMENT
        operands = (source.meta.get("example_value") for source in node.all_input_nodes)
        has_zero_dim = any(torch.is_tensor(operand) and not operand.dim() for operand in operands)
        if call in scope and (scope[call] is not Treatment.ZERO_DIM or has_zero_dim):
            return step_of(call, args, node.kwargs, self._refer)
        # Its result stands for any tensor of that dtype and shape.
        value = node.meta.get("example_value")
        is_known = torch.is_tensor(value) and all(type(size) is int for size in value.shape)
        if not is_known or _writes(call, node.kwargs):
            raise Untraceable("compiled together with calls outside the scope")
        self._has_gaps = True
        options = {"dtype": value.dtype, "device": value.device}
        return step_of("torch.empty", [value.shape], options, self._refer)

    def _refer(self, value: Any) -> Ref:
        if not isinstance(value, torch.fx.Node):
            raise Untraceable("with an argument that zerodim cannot hold")
        return Ref(self._numbers[value])

    def prepared(self, arguments: Sequence[Any]) -> Pending:
        used = sorted({number for number in references(tuple(self.steps)) if number < self.count})
        tensors = distinct(arguments[at] for at in used if torch.is_tensor(arguments[at]))
        device = device_of(tensors)
        operands = operands_for(tensors, tensors if self.writes else [], device, self.by_element)
        if operands.views or (
            isinstance(operands, InStorage) and operands.is_partial and self.writes
        ):
            raise Untraceable("on operands that share memory irregularly")

        def bound(leaf: Any) -> Any:
            if type(leaf) is not Ref:
                return leaf
            if leaf.number >= self.count:
                return Ref(leaf.number - self.count + len(operands.inputs))
            value = arguments[leaf.number]
            if type(value) is torch.SymInt:
                return int(value)
            return value if type(value) in (int, float) else operands.refer(value)

        steps = [
            rewrite_step(step, bound)._replace(
                hidden=number not in self.outputs or step.call == "torch.empty"
            )
            for number, step in enumerate(self.steps, self.count)
        ]
        while steps and steps[-1].hidden and not _writes(steps[-1].call, dict(steps[-1].kwargs)):
            steps.pop()
        if not steps:
            raise Untraceable("compiled together with calls outside the scope")
        return Pending(case_of(operands, steps), operands, device)

    def observed(self, pending: Pending, results: Any, error: Exception | None) -> Snapshot:
        case, operands = pending.case, pending.operands
        last, stages = len(case.steps) - 1, tuple(Compiler.stages)
        if error:
            if self._has_gaps or operands.size or gives_up(error) or lacks_toolchain(error):
                raise Untraceable("that raised in a compiler, for a cause outside the scope")
            return Snapshot(last, cause_of(error), None, stages=stages)
        shift = len(case.inputs) - self.count
        returned = {
            number + shift: output
            for number, output in zip(self.outputs, results)
            if number is not None
        }
        seen = {at: operands.describe(returned[at]) for at in outputs_of(case) if at in returned}
        for at, output in seen.items():
            if type(output) is SeenTensor and output.alias == -1:
                # It may share its storage with another output, which was not looked for.
                seen[at] = output._replace(alias=None, strides=None)
        result = seen.pop(len(case.inputs) + last, None)
        if result is None and case.steps[last].call != "[]=":
            # A write that the graph does not return shows only in what it has written.
            if not (outline := self._examples[last]):
                raise Untraceable("compiled together with calls outside the scope")
            if operands.size:
                outline = outline._replace(shape=(SAMPLE,))
            result = outline
        others = {at: output for at, output in seen.items() if type(output) is SeenTensor}
        return Snapshot(last, result, operands.changes(), others, stages=stages)


def _outline_of(example: Any) -> SeenTensor | None:
    if not torch.is_tensor(example) or any(type(size) is not int for size in example.shape):
        return None
    looks = dtype_name(example.dtype), tuple(example.shape), None, None, example.device.type
    return SeenTensor(*looks, False, False, None, None, None)


class Entered(threading.local):
    """The call of a compiled function that this thread is in."""

    is_inside = False
    occasion: Occasion | None = None
    """None unless it is being recorded."""
    target = ""
    zeros: Sequence[float] = ()
    """The float zeros among its arguments."""
    repeats: Repeats
    """A graph may run many times in one call."""


def target_named(backend: Any) -> str:
    """From the `backend` of torch.compile. Any but PyTorch's own needs the script to set it up."""
    if backend is None or backend == DEFAULT_BACKEND:
        return DEFAULT_BACKEND
    name = backend if isinstance(backend, str) else getattr(backend, "__name__", "")
    is_pytorchs = isinstance(backend, str) and name in STAGE_BY_BACKEND
    return STAGE_BY_BACKEND[name] if is_pytorchs else f"script:{name.strip('<>') or 'backend'}"


class Graphs:
    def __init__(self, recorder: CallRecorder) -> None:
        self._recorder, self.entered = recorder, Entered()

    def install(self) -> None:
        for kind in (torch._TorchCompileInductorWrapper, torch._TorchCompileWrapper):
            kind.__call__ = self._backend(kind.__call__)

    def _backend(self, compile_graph: Callable[..., Any]) -> Callable[..., Any]:
        def compile_and_watch(
            backend: Any, module: Any, examples: Any, *rest: Any, **options: Any
        ) -> Any:
            graph = None
            if not self._recorder.is_forked:
                with self._recorder.trying(COMPILE), suppress(Untraceable):
                    graph = Graph(module, self._recorder.scope)
            if not graph:
                return compile_graph(backend, module, examples, *rest, **options)
            compiled = _Compiled(self._recorder, self.entered, graph, _call_site(module))
            try:
                function = compile_graph(backend, module, examples, *rest, **options)
            except Exception as error:
                with torch._subclasses.fake_tensor.unset_fake_temporarily():
                    compiled.end(compiled.begin(examples), None, error)
                raise

            def run(*arguments: Any) -> Any:
                pending, results, error = compiled.begin(arguments), None, None
                try:
                    results = function(*arguments)
                    return results
                except Exception as caught:
                    error = caught
                    raise
                finally:
                    compiled.end(pending, results, error)

            return run

        return compile_and_watch


class _Compiled:
    """The runs of one graph. One that is not recorded leaves no gap: its function is compared."""

    def __init__(self, recorder: CallRecorder, entered: Entered, graph: Graph, site: str) -> None:
        self._recorder, self._entered, self._graph, self._site = recorder, entered, graph, site
        self._zeros = entered.zeros
        self._first: Case | None = None

    def begin(self, arguments: Sequence[Any]) -> tuple[Pending, Begun] | None:
        entered = self._entered
        if not entered.occasion or self._recorder.is_forked or is_autocast():
            return None
        with self._recorder.trying(COMPILE), suppress(Untraceable):
            if not entered.repeats.admits(id(self), arguments[:8]):
                return None
            pending = self._graph.prepared(arguments)
            self._first = self._first or pending.case
            case, zeros = _after(self._first, pending.case), [*self._zeros, *entered.zeros]
            signs = {math.copysign(1, zero) for zero in zeros}
            if len(self._zeros) == len(entered.zeros) == 1 and len(signs) == 2:
                case = _with_its_own_zero(pending.case, *zeros)
            pending = pending._replace(case=case)
            occasion = entered.occasion._replace(site=self._site or entered.occasion.site)
            begun = begun_of(pending, occasion, entered.target)
            self._recorder.log.announce(begun)
            return pending, begun
        return None

    def end(self, run: tuple[Pending, Begun] | None, results: Any, error: Exception | None) -> None:
        if run:
            self._recorder.log.announce(None)
            with self._recorder.trying(COMPILE), suppress(Untraceable):
                snapshot = self._graph.observed(run[0], results, error)
                self._recorder.log.write(Recorded(run[1], snapshot))


def _call_site(module: Any) -> str:
    """The last line of the user's that makes a call in the graph, if any does."""
    traces = (node.meta.get("stack_trace") or "" for node in reversed(module.graph.nodes))
    lines = (found for trace in traces for found in reversed(_LINE.findall(trace)))
    return next((f"{file}:{line}" for file, line in lines if is_the_users(file)), "")


def _after(first: Case, case: Case) -> Case:
    """A compiler may have kept a value from the call that it compiled for."""
    is_alike = repr(first.steps) == repr(case.steps) and first.inputs != case.inputs
    return case._replace(earlier=(first.inputs,)) if is_alike else case


def _with_its_own_zero(case: Case, compiled_for: float, given: float) -> Case:
    """The graph holds another call's zero as a constant, since Dynamo's guard let this one by."""
    added, zero = with_input(case, given), Ref(len(case.inputs))
    steps = rewrite_steps(
        added.steps, lambda leaf: zero if repr(leaf) == repr(compiled_for) else leaf
    )
    return added._replace(steps=steps, earlier=((*case.inputs, compiled_for),))


def _writes(call: str, kwargs: Mapping[str, Any]) -> bool:
    return is_in_place(call, kwargs) or "out" in kwargs
