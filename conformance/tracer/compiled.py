"""Records each graph of torch.compile as a program, by what the compiled code returns."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from zerodim.conformance.executor.protocol import SeenTensor, Snapshot
from zerodim.conformance.targets.compiler import Compiler, cause_of, gives_up, lacks_toolchain
from zerodim.conformance.targets.stages import DEFAULT_BACKEND, STAGE_BY_BACKEND
from zerodim.conformance.tracer.log import Treatment
from zerodim.conformance.tracer.operands import InStorage
from zerodim.conformance.tracer.recorder import (
    CallRecorder,
    Pending,
    case_of,
    device_of,
    distinct,
    is_the_users,
    operands_for,
    site,
)
from zerodim.conformance.tracer.repeats import Repeats
from zerodim.conformance.tracer.spelling import (
    Shortfall,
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

    def __init__(self, module: Any, scope: dict[str, Treatment]) -> None:
        nodes = list(module.graph.nodes)
        placeholders = [node for node in nodes if node.op == "placeholder"]
        self._numbers = {node: at for at, node in enumerate(placeholders)}
        self.count, self.steps = len(self._numbers), list[Step]()
        self.by_element, self._has_gaps = True, False
        for node in nodes:
            if node.op not in ("placeholder", "output"):
                self.steps.append(self._step(node, scope))
                self._numbers[node] = len(self._numbers)
        self.writes = any(_writes(step.call, dict(step.kwargs)) for step in self.steps)
        if not self.steps or (self._has_gaps and self.writes):
            raise Untraceable("compiled together with calls outside the scope")
        if len(self.steps) > _MOST_STEPS:
            raise Shortfall(f"beyond the bound of {_MOST_STEPS} steps in a graph")
        self.outputs = [self._numbers.get(node) for node in nodes[-1].args[0]]

    def _step(self, node: Any, scope: dict[str, Treatment]) -> Step:
        call, args = "", node.args
        if node.op == "call_method":
            call = f".{node.target}()"
        elif node.op == "call_function":
            call = spelling_of(node.target)[0]
        if node.target is getattr and args[1:]:
            call, args = f".{args[1]}", args[:1]
        self.by_element &= scope.get(call) is Treatment.BY_ELEMENT
        if scope.get(call) not in (None, Treatment.ZERO_DIM):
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
            raise Untraceable("on operands that share memory in an odd way")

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
        if steps[-1].hidden:
            # A case shows its last result, and this one is the same whatever went before.
            steps.append(Step("torch.result_type", (1, 1)))
        return Pending(case_of(operands, steps), operands, device)

    def observed(self, pending: Pending, results: Any, error: Exception | None) -> Snapshot:
        case, operands = pending.case, pending.operands
        last, stages = len(case.steps) - 1, tuple(Compiler.stages)
        if error:
            if lacks_toolchain(error):
                raise Shortfall("whose compiler lacks its toolchain")
            if self._has_gaps or operands.size or gives_up(error):
                raise Untraceable("that raised in a compiler, for a cause outside the scope")
            return Snapshot(last, cause_of(error), None, stages=stages)
        shift = len(case.inputs) - self.count
        returned = {
            number + shift: output
            for number, output in zip(self.outputs, results)
            if number is not None
        }
        seen = {at: operands.describe(returned.get(at, torch.int64)) for at in outputs_of(case)}
        for at, output in seen.items():
            if type(output) is SeenTensor and output.alias == -1:
                # It may share its storage with another output, which was not looked for.
                seen[at] = output._replace(alias=None, strides=None)
        result = seen.pop(len(case.inputs) + last)
        others = {at: output for at, output in seen.items() if type(output) is SeenTensor}
        return Snapshot(last, result, operands.changes(), others, stages=stages)


class Compilations:
    def __init__(self, recorder: CallRecorder, scope: dict[str, Treatment], unwatched: Any) -> None:
        self._recorder, self._scope, self._unwatched = recorder, scope, unwatched
        self._repeats = Repeats()
        self._zeros: list[float] = []
        """The float zeros among the arguments of the compiled function that is running."""

    def install(self) -> None:
        compile_function = torch.compile

        @functools.wraps(compile_function)
        def compile_unwatched(*args: Any, **kwargs: Any) -> Any:
            made = compile_function(*args, **kwargs)
            if isinstance(made, torch.nn.Module):
                made.forward = self._entry(made.forward, None)
            elif hasattr(made, "_torchdynamo_orig_callable") and hasattr(made, "__code__"):
                return self._entry(made, getattr(made._torchdynamo_orig_callable, "__code__", None))
            return made

        torch.compile = compile_unwatched
        for kind in (torch._TorchCompileInductorWrapper, torch._TorchCompileWrapper):
            kind.__call__ = self._backend(kind.__call__)

    def _entry(self, function: Any, code: Any) -> Any:
        """Dynamo would trace the watcher too, so that steps aside."""
        has_own_zero = code is None or any(
            type(constant) is float and not constant for constant in code.co_consts
        )

        @functools.wraps(function)
        def enter(*args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling():
                return function(*args, **kwargs)
            floats = [
                value for value in (*args, *kwargs.values()) if type(value) is float and not value
            ]
            self._zeros = [] if has_own_zero else floats
            with self._unwatched():
                return function(*args, **kwargs)

        # As the compiled function has it, so that Dynamo sees through both.
        vars(enter)["_torchdynamo_wrapper_id"] = id(enter)
        return enter

    def _backend(self, compile_graph: Callable[..., Any]) -> Callable[..., Any]:
        def compile_and_watch(
            backend: Any, module: Any, examples: Any, *rest: Any, **options: Any
        ) -> Any:
            name = getattr(backend, "compiler_name", "")
            is_named = name == DEFAULT_BACKEND or getattr(
                backend, "compiler_fn", None
            ) is _registered(name)
            target = (
                STAGE_BY_BACKEND.get(name, name)
                if is_named
                else f"script:{name.strip('<>') or 'backend'}"
            )
            try:
                graph = Graph(module, self._scope)
            except Untraceable as reason:
                unjudged = compile_graph(backend, module, examples, *rest, **options)
                return self._left_out(unjudged, reason.with_traceback(None))
            place, zeros, first = _call_site(module), self._zeros, list[Case]()
            try:
                function = compile_graph(backend, module, examples, *rest, **options)
            except Exception as error:
                self._failed(graph, examples, place, target, error)
                raise

            def run(*arguments: Any) -> Any:
                pending = self._begun(graph, arguments, place, target, zeros, first)
                results = error = None
                try:
                    results = function(*arguments)
                    return results
                except Exception as caught:
                    error = caught
                    raise
                finally:
                    if pending:
                        self._recorder.end(pending, lambda: graph.observed(pending, results, error))

            return run

        return compile_and_watch

    def _left_out(self, function: Callable[..., Any], reason: Untraceable) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            self._recorder.log.notes.count_call()
            self._recorder.leave_out(reason, "torch.compile")
            return function(*arguments)

        return run

    def _failed(
        self, graph: Graph, examples: Any, place: tuple[str, int], target: str, error: Exception
    ) -> None:
        with torch._subclasses.fake_tensor.unset_fake_temporarily():
            if pending := self._begun(graph, examples, place, target, [], []):
                self._recorder.end(pending, lambda: graph.observed(pending, None, error))

    def _begun(
        self,
        graph: Graph,
        arguments: Sequence[Any],
        place: tuple[str, int],
        target: str,
        zeros: list[float],
        first: list[Case],
    ) -> Pending | None:
        self._recorder.log.notes.count_call()
        try:
            if not self._repeats.admits(id(graph), [*arguments[:8], *self._zeros]):
                raise Untraceable("that repeat others")
            if torch.is_autocast_enabled() or torch.is_autocast_enabled("cpu"):
                raise Untraceable("under autocast")
            pending = graph.prepared(arguments)
        except Untraceable as reason:
            self._recorder.leave_out(reason, "torch.compile")
            return None
        first[:] = first or [pending.case]
        case = _after(first[0], pending.case)
        if len(zeros) == len(self._zeros) == 1 and math.copysign(1, zeros[0]) != math.copysign(
            1, self._zeros[0]
        ):
            case = _with_its_own_zero(pending.case, zeros[0], self._zeros[0])
        pending = pending._replace(case=case)
        self._recorder.begin(pending, place, target)
        return pending


def _registered(name: str) -> Any:
    from torch._dynamo.backends import registry

    return registry.lookup_backend(name) if name in STAGE_BY_BACKEND else NotImplemented


def _call_site(module: Any) -> tuple[str, int]:
    """The last line of the compiled function that makes a call, or else where it was called."""
    traces = (node.meta.get("stack_trace") or "" for node in reversed(module.graph.nodes))
    lines = (found for trace in traces for found in reversed(_LINE.findall(trace)))
    return next(((file, int(line)) for file, line in lines if is_the_users(file)), None) or site()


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
