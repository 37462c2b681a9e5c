"""Follows each call of what torch.compile returns, and has it compared with its Python."""

from __future__ import annotations

import functools
import inspect
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch

from zerodim.conformance.tracer import answers, compiled_gradients
from zerodim.conformance.tracer.comparing import Comparison, EagerRuns
from zerodim.conformance.tracer.graphs import Graphs, target_named
from zerodim.conformance.tracer.log import COMPILE
from zerodim.conformance.tracer.modes import aside, require_plain_semantics
from zerodim.conformance.tracer.notes import Note
from zerodim.conformance.tracer.recorder import REPEATED, CallRecorder, Occasion
from zerodim.conformance.tracer.repeats import Repeats
from zerodim.conformance.tracer.rerun import Reruns, require_cpu
from zerodim.conformance.tracer.sites import is_torchs, site
from zerodim.conformance.tracer.spelling import Untraceable

_FIRST = 8
"""More than of another call, since a function's state may change where its arguments do not."""
_MOST_TOLD_APART = 200


class _Entry(NamedTuple):
    function: Any
    """What torch.compile made."""
    written: Any
    target: str
    serial: int


class Compilations:
    def __init__(self, recorder: CallRecorder, reruns: Reruns) -> None:
        self._recorder, self._reruns = recorder, reruns
        self._graphs, self._repeats = Graphs(recorder), Repeats(_FIRST)
        self._made: Counter[tuple[str, int]] = Counter()

    def install(self) -> None:
        compile_function = torch.compile

        @functools.wraps(compile_function)
        def compile_watched(*args: Any, **kwargs: Any) -> Any:
            made = compile_function(*args, **kwargs)
            if torch.compiler.is_compiling():
                return made
            written = args[0] if args else kwargs.get("model")
            # torch.cond and its kin compile for ends of their own.
            caller = sys._getframe(1)
            is_users = not is_torchs(caller) or caller.f_code.co_name in ("fn", "compile")
            target = target_named(kwargs.get("backend")) if is_users else ""
            if isinstance(made, torch.nn.Module) and made is not written:
                made.forward = self._entry(made.forward, written, target)
            elif hasattr(made, "_torchdynamo_orig_callable") and hasattr(made, "__code__"):
                return self._entry(made, written, target)
            return made

        torch.compile = compile_watched
        self._graphs.install()

    def _entry(self, function: Any, written: Any, target: str) -> Any:
        """Dynamo would trace the watcher too, so that steps aside."""
        entered, place = self._graphs.entered, site()
        # One line may compile many closures, which differ where their arguments do not.
        self._made[place] = serial = min(self._made[place] + 1, _MOST_TOLD_APART)

        @functools.wraps(function)
        def enter(*args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or entered.is_inside:
                return function(*args, **kwargs)
            with aside():
                if not target or self._recorder.is_forked:
                    return function(*args, **kwargs)
                return self._called(_Entry(function, written, target, serial), args, kwargs)

        # As the compiled function has it, so that Dynamo sees through both.
        vars(enter)["_torchdynamo_wrapper_id"] = id(enter)
        return enter

    def _called(self, entry: _Entry, args: Any, kwargs: Any) -> Any:
        function, written, target, serial = entry
        recorder, entered, place = self._recorder, self._graphs.entered, "{}:{}".format(*site())
        occasion, comparison, inputs = Occasion(place, recorder.log.count_calls()), None, {}

        def named() -> dict[str, Any]:
            return {**answers.operands_of(args, kwargs), **answers.named_state(written)}

        entered.is_inside = True
        with recorder.trying(COMPILE):
            require_plain_semantics(COMPILE)
            line = f"{place} {target} {id(getattr(written, '__code__', type(written)))}"
            if not self._repeats.admits(f"{line} {serial}", [*args, *kwargs.values()]):
                raise Untraceable(REPEATED)
            entered.occasion, entered.target, entered.repeats = occasion, target, Repeats()
            entered.zeros = _zeros_given(written, [*args, *kwargs.values()])
            tensors = answers.tensors_of(named())
            require_cpu(tensors.values())
            inputs = compiled_gradients.inputs_among(tensors)
            evaluate = functools.partial(_evaluate, function, args, kwargs, named, inputs)
            rerun = self._reruns.of(line, EagerRuns(recorder, evaluate))
            source = answers.source_of(written, args, kwargs)
            comparison = Comparison(recorder, rerun, COMPILE, target, occasion, source)
        recorder.log.notes[Note.RUNNING] = f"{COMPILE} at {place}"
        awaits_gradient = False
        try:
            try:
                result = function(*args, **kwargs)
            finally:
                recorder.log.notes[Note.RUNNING] = ""
                entered.is_inside, entered.occasion, entered.zeros = False, None, ()
            if comparison and comparison.of_result({answers.RESULT: result, **named()}):
                with recorder.trying(COMPILE):
                    awaits_gradient = compiled_gradients.watch(result, inputs, comparison)
            return result
        except Exception as error:
            if comparison:
                comparison.of_error(error)
            raise
        finally:
            if comparison and not awaits_gradient:
                comparison.rerun.close()


def _evaluate(
    function: Any,
    args: Any,
    kwargs: Any,
    named: Callable[[], dict[str, Any]],
    inputs: Mapping[str, compiled_gradients.Input],
    cotangents: Mapping[str, Any] | None,
) -> dict[str, Any]:
    result = function(*args, **kwargs)
    if cotangents:
        return compiled_gradients.eager(result, inputs, cotangents)
    return {answers.RESULT: result, **named()}


def _zeros_given(written: Any, values: list[Any]) -> list[float]:
    """None, if a zero in the graph may be the function's own."""
    code = getattr(written, "__code__", None) if inspect.isroutine(written) else None
    if code is None or any(type(constant) is float and not constant for constant in code.co_consts):
        return []
    return [value for value in values if type(value) is float and not value]
