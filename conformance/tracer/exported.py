"""Has each call of an exported program compared with the module as it was when it was exported."""

from __future__ import annotations

import functools
import io
import sys
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch

from zerodim.conformance.targets.export import Export
from zerodim.conformance.tracer import answers
from zerodim.conformance.tracer.comparing import Comparison, EagerRuns
from zerodim.conformance.tracer.log import EXPORT
from zerodim.conformance.tracer.modes import aside, is_autocast, require_plain_semantics
from zerodim.conformance.tracer.recorder import REPEATED, CallRecorder, Occasion
from zerodim.conformance.tracer.rerun import Reruns, require_cpu
from zerodim.conformance.tracer.sites import is_torchs, site
from zerodim.conformance.tracer.spelling import Untraceable


class _Origin(NamedTuple):
    comparison: Comparison
    """Without a payload, it runs the module on the examples."""
    module: Any
    dtypes: list[Any]
    graph: str = ""
    """As it was made. The script may edit it."""


class Exports:
    def __init__(self, recorder: CallRecorder, reruns: Reruns) -> None:
        self._recorder, self._reruns = recorder, reruns
        self._origins: WeakKeyDictionary[Any, _Origin] = WeakKeyDictionary()

    def install(self) -> None:
        program = torch.export.ExportedProgram
        torch.export.export = self._watched(torch.export.export, self._export)
        program.run_decompositions = self._watched(program.run_decompositions, self._decompose)
        program.module = self._watched(program.module, self._unlift)

    def _watched(self, function: Any, follow: Callable[..., Any]) -> Any:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            run = functools.partial(function, *args, **kwargs)
            # Another exporter may try it, and go on if it fails.
            is_left = is_torchs(sys._getframe(1)) or self._recorder.is_forked
            with aside():
                return run() if is_left else follow(run, *args, **kwargs)

        return call

    def _occasion(self) -> Occasion:
        return Occasion("{}:{}".format(*site()), self._recorder.log.count_calls())

    def _export(
        self,
        run: Callable[[], Any],
        mod: Any = None,
        args: Any = None,
        kwargs: Any = None,
        *rest: Any,
        **options: Any,
    ) -> Any:
        origin, place, kwargs = None, "{}:{}".format(*site()), kwargs or {}
        with self._recorder.trying(EXPORT):
            if not (isinstance(mod, torch.nn.Module) and type(args) is tuple):
                raise Untraceable("that the compiler refuses by design")
            dtypes = _dtypes(mod, args, kwargs)
            work = EagerRuns(self._recorder, functools.partial(_evaluate, mod, args, kwargs))
            rerun, source = self._reruns.of(place, work), answers.source_of(mod, args, kwargs)
            facts = EXPORT, Export.name, Occasion(place, 0), source
            origin = _Origin(Comparison(self._recorder, rerun, *facts), mod, dtypes)
        return self._made(run, origin)

    def _origin_of(self, program: Any) -> _Origin | None:
        origin = self._origins.get(program)
        return origin if origin and origin.graph == str(program.graph) else None

    def _decompose(self, run: Callable[[], Any], program: Any, *args: Any, **kwargs: Any) -> Any:
        return self._made(run, self._origin_of(program))

    def _made(self, run: Callable[[], Any], origin: _Origin | None) -> Any:
        try:
            program = run()
        except Exception as error:
            if origin:
                origin.comparison._replace(occasion=self._occasion()).of_error(error)
            raise
        if origin:
            self._origins[program] = origin._replace(graph=str(program.graph))
        return program

    def _unlift(self, run: Callable[[], Any], program: Any, *args: Any, **kwargs: Any) -> Any:
        module, origin = run(), self._origin_of(program)
        if origin:
            # Each such module has a class of its own, and an edit of its graph renews this method.
            function = type(module).__call__

            def call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
                if torch.compiler.is_compiling() or self._recorder.is_forked:
                    return function(module, *args, **kwargs)
                return self._called(function, origin, module, args, kwargs)

            type(module).__call__ = call
        return module

    def _called(self, function: Any, origin: _Origin, module: Any, args: Any, kwargs: Any) -> Any:
        recorder, occasion, comparison = self._recorder, self._occasion(), None
        with aside(), recorder.trying(EXPORT):
            if not recorder.repeats.admits(occasion.site, [*args, *kwargs.values()]):
                raise Untraceable(REPEATED)
            self._reruns.admit(occasion.site)
            if _dtypes(module, args, kwargs) != origin.dtypes:
                raise Untraceable("in other dtypes than they were exported for")
            payload, source = _packed(module, args, kwargs), origin.module
            comparison = origin.comparison._replace(
                occasion=occasion, payload=payload, source=answers.source_of(source, args, kwargs)
            )
        try:
            result = function(module, *args, **kwargs)
        except Exception as error:
            if comparison:
                with aside():
                    comparison.of_error(error)
            raise
        if comparison:
            with aside():
                comparison.of_result({answers.RESULT: result, **answers.operands_of(args, kwargs)})
        return result


def _state(module: Any) -> dict[str, Any]:
    return {**dict(module.named_parameters()), **dict(module.named_buffers())}


def _dtypes(module: Any, args: Any, kwargs: Any) -> list[Any]:
    """An exported graph holds only for these, and does not check them."""
    require_plain_semantics(EXPORT)
    tensors = answers.tensors_of(answers.operands_of(args, kwargs)).values()
    require_cpu([*tensors, *_state(module).values()])
    weights = {parameter.dtype for parameter in module.parameters()}
    return [{tensor.dtype for tensor in tensors}, weights, is_autocast()]


def _packed(module: Any, args: Any, kwargs: Any) -> bytes:
    """Unlike pickle, torch keeps the storage that tensors share."""
    file = io.BytesIO()
    try:
        torch.save((_state(module), args, kwargs), file)
    except Exception:
        raise Untraceable("with an argument that zerodim cannot hold") from None
    return file.getvalue()


def _evaluate(module: Any, args: Any, kwargs: Any, payload: bytes | None) -> dict[str, Any]:
    if payload:
        with aside(), torch._C._DisableTorchDispatch():
            state, args, kwargs = torch.load(io.BytesIO(payload), weights_only=False)
            for name, tensor in _state(module).items():
                tensor.data = state.get(name, tensor).data
    return {answers.RESULT: module(*args, **kwargs), **answers.operands_of(args, kwargs)}
