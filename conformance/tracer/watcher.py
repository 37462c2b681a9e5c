"""Sees every call of PyTorch that a program makes, and changes none."""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from types import FunctionType
from typing import Any

import torch

from zerodim.conformance.tracer.gradients import GradientTape, gradient_of
from zerodim.conformance.tracer.log import Drafted, Treatment
from zerodim.conformance.tracer.modes import (
    CallMode,
    OperatorMode,
    is_autocast,
    require_plain_semantics,
    with_dropped,
)
from zerodim.conformance.tracer.notes import Note
from zerodim.conformance.tracer.recorder import (
    REPEATED,
    CallRecorder,
    Occasion,
    begun_of,
    snapshot_of,
)
from zerodim.conformance.tracer.repeats import Repeats
from zerodim.conformance.tracer.rerun import Reruns, require_cpu
from zerodim.conformance.tracer.sites import caller_of, relay_for, site, trail_of
from zerodim.conformance.tracer.spelling import Shortfall, Untraceable, spelling_of, tensors_in
from zerodim.conformance.tracer.wrapped import WrappedCalls, is_distributed, unseen

_PLAIN_TYPES = frozenset({torch.Tensor, torch.nn.Parameter})
_BACKWARD = (".backward()", "torch.autograd.backward", "torch.autograd.grad")
_MAY_TRAP = ("div", "remainder", "fmod", "lcm", "gcd", "//", "%")
"""In integers these can kill the process, by their data. So every such call is announced."""
_REDISPATCH = getattr(torch.overrides, "redispatch_function", None)
_TAKE_INTEGERS = (Treatment.BY_ELEMENT, Treatment.FILL, Treatment.WRITE)


class Watcher(CallMode):
    """For one thread."""

    def __init__(
        self, recorder: CallRecorder, reruns: Reruns | None, is_in_child: bool = False
    ) -> None:
        """There are no reruns within one. In a child process it sees only calls on DTensors."""
        super().__init__()
        self._recorder, self._log, self._scope = recorder, recorder.log, recorder.scope
        self._reruns, self._tape = reruns, GradientTape()
        self._inside: list[Any] = []
        self._wrapped, self._is_in_child = WrappedCalls(recorder.log), is_in_child

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_compiling():
            return func(*args, **kwargs)
        kwargs = with_dropped(func, args, kwargs)
        is_in_child = self._is_in_child or self._recorder.is_forked
        if is_in_child and not any(map(is_distributed, tensors_in([*args, *kwargs.values()]))):
            return func(*args, **kwargs)
        call, swapped = spelling_of(func)
        if self._scope.get(call) is Treatment.IGNORED or _only_looks(call):
            return func(*args, **kwargs)
        caller = caller_of(sys._getframe(1))
        run, trail = partial(relay_for(caller), func, args, kwargs), trail_of(caller)
        if trail is None:
            return run()
        operands = args[::-1] if swapped else args
        if (
            call in self._scope
            and call not in _BACKWARD
            and self._wrapped.is_about([*args, *kwargs.values()])
        ):
            return self._on_wrapped(call, operands, kwargs, run)
        if is_in_child:
            return run()
        place = "{}:{}".format(*site())
        self._log.notes[Note.RUNNING] = f"{call} at {place}"
        try:
            if call in _BACKWARD:
                return self._backward(call, args, kwargs, run, place)
            if call not in self._scope and self._can_enter(func, types):
                return self._entered(func, types, args, kwargs, caller)
            # Python reflects no operator between tensors. Such a method was called by its name.
            is_by_name = swapped and all(map(torch.is_tensor, args))
            if is_by_name or not _PLAIN_TYPES.issuperset(types):
                self._log.skip("outside the scope", func.__name__ if is_by_name else call)
                return run()
            return self.judged(call, operands, kwargs, run, place, trail)
        finally:
            self._log.notes[Note.RUNNING] = ""

    def _on_wrapped(
        self, call: str, args: Sequence[Any], kwargs: Mapping[str, Any], run: Callable[[], Any]
    ) -> Any:
        try:
            require_plain_semantics(call)
            if is_autocast():
                raise Untraceable("on a wrapped tensor under autocast")
            with unseen():
                has_scalar = _has_one_element([*args, *kwargs.values()])
            if self._scope[call] is Treatment.ZERO_DIM and not has_scalar:
                raise Untraceable("with no scalar or zero-dim tensor")
        except Untraceable as reason:
            self._log.write_share((str(reason), call))
            return run()
        return self._wrapped.record(call, args, kwargs, run, site())

    def _can_enter(self, func: Any, types: Any) -> bool:
        """A function written in Python is made of other calls. Before 2.13 no mode can see them."""
        is_alone = _PLAIN_TYPES.issuperset(types) and not torch._C._len_torch_function_stack()
        is_in_python = type(func) is FunctionType and func.__module__ != "torch._tensor"
        return bool(_REDISPATCH and is_in_python and is_alone and func not in self._inside)

    def _entered(self, func: Any, types: Any, args: Any, kwargs: Any, caller: Any) -> Any:
        self._inside.append(func)
        try:
            with self:
                return relay_for(caller)(_REDISPATCH, (func, types, args, kwargs), {})
        finally:
            self._inside.pop()

    def judged(
        self,
        call: str,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        run: Callable[[], Any],
        place: str,
        trail: str,
    ) -> Any:
        recorder, treatment = self._recorder, self._scope.get(call)
        values = [*args, *kwargs.values()]
        tensors = list(tensors_in(values))
        line = f"{call} {place} {trail}"
        typed = f"{line} {sorted({str(tensor.dtype) for tensor in tensors})}"
        origin = typed if _has_scalar(call, treatment, values, tensors) else ""
        self._log.meet(origin)
        if treatment is None:
            self._log.skip("outside the scope", call)
            return run()
        is_tracked = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
        is_wanted, pendings, step, unread = False, [], None, None
        try:
            is_in_scope = treatment is not Treatment.ZERO_DIM or origin or _has_one_element(values)
            number = self._log.count_calls() if is_in_scope else 0
            require_plain_semantics(call)
            if is_tracked and not is_autocast():
                step = self._tape.before(call, args, kwargs)
            elif is_tracked:
                self._tape.clear()
            if not is_in_scope:
                raise Untraceable("with no scalar or zero-dim tensor")
            is_wanted = recorder.repeats.admits(line, values)
            if not (is_wanted or _may_trap(call, values)):
                raise Untraceable(REPEATED)
            pendings = recorder.prepared(call, args, kwargs, typed, bool(origin))
            occasion = Occasion(place, number, origin, is_autocast())
            self._log.announce(begun_of(pendings[0], occasion))
        except Untraceable as reason:
            recorder.leave_out(reason, call)
        except Exception as error:
            unread = Shortfall(f"whose operands could not be read ({type(error).__name__})")

        def end(result: Any, error: Exception | None) -> None:
            # Autograd has refusals of its own, which a case without its history cannot explain.
            if pendings and error and is_tracked:
                self._log.skip("that raised under autograd", call)
            elif pendings and (not is_wanted or result is NotImplemented):
                self._log.skip(REPEATED, call)
            else:
                for pending in pendings:
                    recorder.record(pending, occasion, partial(snapshot_of, pending, result, error))

        try:
            result = run()
        except Exception as error:
            end(None, error)
            raise
        finally:
            if pendings:
                self._log.announce(None)
        # Only now, since operands that PyTorch refuses too are a slip of the script's.
        if unread:
            recorder.leave_out(unread, call)
        end(result, None)
        if step:
            self._tape.after(step, args, result)
        return result

    def _backward(
        self, call: str, args: Any, kwargs: Any, run: Callable[[], Any], place: str
    ) -> Any:
        """Its operators are judged, and also its gradients where the tape reaches the leaves."""
        recorder, occasion = self._recorder, Occasion(place, self._log.count_calls())
        leaves = self._tape.backward(args[0])
        has_options = any(option is not None and option is not False for option in kwargs.values())
        is_wanted = False
        with recorder.trying(call):
            require_plain_semantics(call)
            is_wanted = recorder.repeats.admits(f"{call} {place}", [*args, *kwargs.values()])
            if not is_wanted:
                raise Untraceable(REPEATED)
            self._record_operators(args, run, occasion)
        if not is_wanted or call != _BACKWARD[0] or args[1:] or has_options:
            leaves = []
        error = None
        try:
            return run()
        except Exception as caught:
            error, leaves = caught, leaves[:1]
            if comparison := recorder.in_backward.pop(threading.get_ident(), None):
                with comparison.rerun:
                    comparison.of_error(caught)
            raise
        finally:
            for pending, leaf in leaves:
                recorder.record(pending, occasion, partial(gradient_of, pending, leaf, error))

    def _record_operators(self, args: Any, run: Callable[[], Any], occasion: Occasion) -> None:
        recorder = self._recorder
        if not self._reruns:
            raise Untraceable("inside a compiled function")
        require_cpu(tensors_in(args))

        def work() -> tuple[Drafted, Repeats]:
            draft = recorder.draft(recorder.rerun_repeats)
            with _Operators(Watcher(draft, None), draft, occasion.site), suppress(Exception):
                run()
            return draft.log.drafted(), draft.repeats

        with self._reruns.of(occasion.site, work) as rerun:
            drafted, recorder.rerun_repeats = rerun.ask()
        for record in self._log.adopt(drafted):
            self._log.write(record._replace(part_of=occasion.number))


class _Operators(OperatorMode):
    """Those that `backward` runs."""

    def __init__(self, watcher: Watcher, recorder: CallRecorder, place: str) -> None:
        super().__init__()
        self._watcher, self._scope, self._place = watcher, recorder.scope, place

    def call(self, operator: Any, args: Any, kwargs: Any) -> Any:
        call, run = spelling_of(operator)[0], partial(operator, *args, **kwargs)
        if self._scope.get(call) is Treatment.IGNORED or operator is torch.ops.aten.detach.default:
            return run()
        node = torch._C._current_autograd_node()
        return self._watcher.judged(call, args, kwargs, run, self._place, node and node.name())


@cache
def _only_looks(call: str) -> bool:
    return bool(re.match(r"__\w+__$|torch\._C\.|torch\.ops\.profiler|(torch)?\._?(is|has)_", call))


def _has_scalar(
    call: str, treatment: Treatment | None, values: Sequence[Any], tensors: Sequence[Any]
) -> bool:
    """Or a zero-dim tensor. An integer is no scalar where it can only be a size or a dimension."""
    takes_integers = treatment in _TAKE_INTEGERS or "full" in call or "range" in call
    kinds = (float, complex, int) if takes_integers else (float, complex)
    firsts = (value[0] if type(value) in (list, tuple) and value else value for value in values)
    if any(isinstance(value, kinds) and type(value) is not bool for value in firsts):
        return True
    return any(type(tensor) in _PLAIN_TYPES and not tensor.dim() for tensor in tensors)


def _has_one_element(values: Sequence[Any]) -> bool:
    return any(tensor.numel() == 1 for tensor in tensors_in(values))


def _may_trap(call: str, values: Sequence[Any]) -> bool:
    return _divides(call) and not any(
        tensor.is_floating_point() or tensor.numel() > 256 for tensor in tensors_in(values)
    )


@cache
def _divides(call: str) -> bool:
    return any(word in call for word in _MAY_TRAP)
