"""Sees every call of PyTorch that a program makes, and changes none."""

from __future__ import annotations

import atexit
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import overrides

from zerodim.conformance.tracer.compiled import Compilations
from zerodim.conformance.tracer.gradients import GradientTape, gradient_of
from zerodim.conformance.tracer.log import SCOPE, Ended, Log, Treatment
from zerodim.conformance.tracer.notes import Note
from zerodim.conformance.tracer.recorder import CallRecorder, Pending, site, snapshot_of
from zerodim.conformance.tracer.repeats import Repeats
from zerodim.conformance.tracer.spelling import Shortfall, Untraceable, spelling_of, tensors_in

_PLAIN_TYPES = frozenset({torch.Tensor, torch.nn.Parameter})
_SUBNORMAL = 5e-324
_OPERATORS = {"**": "pow", "/": "reciprocal"}
"""Those that autocast changes, each with the operator by which it does."""
_MAY_TRAP = ("div", "remainder", "fmod", "lcm", "gcd", "//", "%")
"""In integers these can kill the process, by their data. So every such call is written down."""


class Watcher(overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, recorder: CallRecorder) -> None:
        super().__init__()
        self._recorder, self._log, self._scope = recorder, recorder.log, recorder.scope
        self._repeats, self._tape = Repeats(), GradientTape()
        self.is_on = True

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_compiling():
            return func(*args, **kwargs)
        if func is torch.nn.functional.l1_loss:
            # It hands a mode each of its arguments but `weight`, which its own frame still has.
            own = sys._getframe(2)
            if own.f_code is func.__code__ and own.f_locals.get("weight") is not None:
                kwargs = {**kwargs, "weight": own.f_locals["weight"]}
        if not self.is_on:
            return func(*args, **kwargs)
        call, swapped = spelling_of(func)
        treatment = self._scope.get(call)
        if treatment is Treatment.IGNORED or _only_looks(call):
            return func(*args, **kwargs)
        place = site()
        self._log.notes[Note.RUNNING] = f"{call} at {place[0]}:{place[1]}"
        try:
            if call == ".backward()":
                return self._backward(func, args, kwargs, place)
            if treatment is None or not _PLAIN_TYPES.issuperset(types):
                self._log.skip("outside the scope", call)
                return func(*args, **kwargs)
            return self._judged(
                call, args[::-1] if swapped else args, kwargs, lambda: func(*args, **kwargs), place
            )
        finally:
            self._log.notes[Note.RUNNING] = ""

    def _judged(
        self,
        call: str,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        run: Callable[[], Any],
        place: tuple[str, int],
    ) -> Any:
        values = [*args, *kwargs.values()]
        is_tracked = torch.is_grad_enabled() and any(
            tensor.requires_grad for tensor in tensors_in(values)
        )
        is_wanted, pendings, step, unread = False, [], None, None
        try:
            is_in_scope = self._scope[call] is not Treatment.ZERO_DIM or _has_one_element(values)
            if is_in_scope:
                self._log.notes.count_call()
            _require_plain_semantics(call)
            step = self._tape.before(call, args, kwargs) if is_tracked else None
            if not is_in_scope:
                raise Untraceable("with no scalar or zero-dim tensor")
            caller = sys._getframe(2)
            is_wanted = self._repeats.admits((place, call, caller.f_code, caller.f_lasti), values)
            if not (is_wanted or _may_trap(call, values)):
                raise Untraceable("that repeat others")
            pendings = self._recorder.prepared(call, args, kwargs)
        except Untraceable as reason:
            self._recorder.leave_out(reason, call)
        except Exception as error:
            unread = Shortfall(f"whose operands could not be read ({type(error).__name__})")
        for pending in pendings[:1]:
            self._recorder.begin(pending, place)
        try:
            result = run()
        except Exception as error:
            # Autograd has refusals of its own, which a case without its history cannot explain.
            self._end(pendings, is_wanted and not is_tracked, place, None, error)
            raise
        # Only now, since operands that PyTorch refuses too are a slip of the script's.
        if unread:
            self._recorder.leave_out(unread, call)
        self._end(pendings, is_wanted and result is not NotImplemented, place, result, None)
        if step:
            self._tape.after(step, args, result)
        return result

    def _end(
        self,
        pendings: Sequence[Pending],
        is_wanted: bool,
        place: tuple[str, int],
        result: Any,
        error: Exception | None,
    ) -> None:
        if pendings and not is_wanted:
            self._log.skip(
                "that raised under autograd" if error else "that repeat others",
                pendings[0].case.steps[-1].call,
            )
            self._log.write(Ended(None))
        for at, pending in enumerate(pendings if is_wanted else ()):
            if at:
                self._recorder.begin(pending, place)
            self._recorder.end(pending, partial(snapshot_of, pending, result, error))

    def _backward(self, func: Any, args: Any, kwargs: Any, place: tuple[str, int]) -> Any:
        self._log.notes.count_call()
        leaves = self._tape.backward(args[0])
        has_options = any(option is not None and option is not False for option in kwargs.values())
        try:
            if args[1:] or has_options or not leaves:
                raise Untraceable("whose history is too large, or outside the scope")
            if not self._repeats.admits(place, ()):
                raise Untraceable("that repeat others")
        except Untraceable as reason:
            self._recorder.leave_out(reason, ".backward()")
            leaves = []
        error = None
        try:
            return func(*args, **kwargs)
        except Exception as caught:
            error, leaves = caught, leaves[:1]
            raise
        finally:
            for pending, leaf in leaves:
                self._recorder.begin(pending, place)
                self._recorder.end(pending, partial(gradient_of, pending, leaf, error))

    @contextmanager
    def aside(self) -> Iterator[None]:
        stack = _pop_modes()
        for mode in stack:
            if mode is not self:
                overrides._push_mode(mode)
        try:
            yield
        finally:
            if self in stack:
                others = _pop_modes()
                others.insert(stack.index(self), self)
                for mode in others:
                    overrides._push_mode(mode)


def _pop_modes() -> list[Any]:
    """All of them, the outermost first."""
    return [overrides._pop_mode() for _ in range(torch._C._len_torch_function_stack())][::-1]


@cache
def _only_looks(call: str) -> bool:
    return bool(re.match(r"__\w+__$|torch\._C\.|torch\.ops\.profiler|(torch)?\._?(is|has)_", call))


def _has_one_element(values: Sequence[Any]) -> bool:
    return any(tensor.numel() == 1 for tensor in tensors_in(values))


def _may_trap(call: str, values: Sequence[Any]) -> bool:
    return _divides(call) and not any(
        tensor.is_floating_point() or tensor.numel() > 256 for tensor in tensors_in(values)
    )


@cache
def _divides(call: str) -> bool:
    return any(word in call for word in _MAY_TRAP)


def _require_plain_semantics(call: str) -> None:
    if (
        torch._C._len_torch_dispatch_stack()
        or torch.jit.is_tracing()
        or torch._C._functorch.peek_interpreter_stack()
    ):
        raise Untraceable("under a transform or a dispatch mode")
    if (torch.is_autocast_enabled() or torch.is_autocast_enabled("cpu")) and _may_be_autocast(call):
        raise Untraceable("under autocast")
    if not _SUBNORMAL * 2.0:
        raise Untraceable("with subnormals flushed to zero")
    if "mm" in call and torch.get_float32_matmul_precision() != "highest":
        raise Untraceable("with a lowered precision of matrix products")


@cache
def _may_be_autocast(call: str) -> bool:
    name = _OPERATORS.get(call) or next(
        iter(re.findall(r"(\w+)", re.sub(r"^(torch\.ops\.aten|torch|F)?\.", "", call))), "add"
    )
    packet = getattr(torch.ops.aten, name, None)
    keys = ("AutocastCPU", "AutocastCUDA", "CompositeImplicitAutograd")
    names = [getattr(packet, overload).name() for overload in packet.overloads()] if packet else []
    return not packet or any(
        torch._C._dispatch_has_kernel(qualified)
        and torch._C._dispatch_has_kernel_for_dispatch_key(qualified, key)
        for qualified in names
        for key in keys
    )


def watch(folder: str) -> None:
    with open(os.path.join(folder, SCOPE), "rb") as file:
        scope = pickle.load(file)
    recorder = CallRecorder(Log(folder), scope)
    watcher = Watcher(recorder)
    Compilations(recorder, scope, watcher.aside).install()
    atexit.register(recorder.log.flush)

    def leave_child_alone() -> None:
        """A forked loader of data would write into the same files."""
        watcher.is_on = False
        atexit.unregister(recorder.log.flush)

    os.register_at_fork(after_in_child=leave_child_alone)
    has_override = overrides.has_torch_function

    def has_other_override(values: Any) -> Any:
        """Attention layers ask, and would leave their fast path for the watcher's sake."""
        if torch.compiler.is_compiling():
            return has_override(values)
        with watcher.aside():
            return has_override(values)

    overrides.has_torch_function = has_other_override
    watcher.__enter__()
