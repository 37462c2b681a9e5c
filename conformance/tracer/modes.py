"""The two ways in which the tracer gets between a script and PyTorch."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import torch
from torch import overrides
from torch.utils._python_dispatch import TorchDispatchMode

from zerodim.conformance.tracer.spelling import Untraceable

_SUBNORMAL = 5e-324


class CallMode(overrides.TorchFunctionMode):  # type: ignore[misc]
    """Sees calls as they were written."""


def with_dropped(func: Any, args: Any, kwargs: Mapping[str, Any]) -> Mapping[str, Any]:
    """For a `CallMode`'s handler. l1_loss fails to hand it `weight`, but has that in its frame."""
    frame = sys._getframe(2).f_back if type(func) is FunctionType else None
    if frame is None or frame.f_code is not func.__code__:
        return kwargs
    names = frame.f_code.co_varnames[: frame.f_code.co_argcount]
    defaults = zip(reversed(names[len(args) :]), reversed(func.__defaults__ or ()))
    dropped = {
        name: frame.f_locals[name]
        for name, default in (*defaults, *(func.__kwdefaults__ or {}).items())
        if name not in kwargs and frame.f_locals[name] is not default
    }
    return {**dropped, **kwargs}


class OperatorMode(TorchDispatchMode):  # type: ignore[misc]
    """Sees ATen's operators. Some formulas differ under it, so it is only for a `Rerun`."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Or the first operator would import Dynamo, which takes seconds."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.call(func, args, kwargs or {})

    def call(self, operator: Any, args: Any, kwargs: Any) -> Any:
        raise NotImplementedError


@contextmanager
def aside() -> Iterator[None]:
    """Takes the tracer's modes away, and leaves the script's own."""
    stack = _pop_modes()
    for mode in stack:
        if not isinstance(mode, CallMode):
            overrides._push_mode(mode)
    try:
        yield
    finally:
        others = _pop_modes()
        for place, mode in enumerate(stack):
            if isinstance(mode, CallMode):
                others.insert(place, mode)
        for mode in others:
            overrides._push_mode(mode)


def _pop_modes() -> list[Any]:
    """All of them, the outermost first."""
    return [overrides._pop_mode() for _ in range(torch._C._len_torch_function_stack())][::-1]


def is_autocast() -> bool:
    return bool(torch._C._is_any_autocast_enabled())


def require_plain_semantics(call: str) -> None:
    if (
        torch._C._len_torch_dispatch_stack()
        or torch.jit.is_tracing()
        or torch._C._functorch.peek_interpreter_stack()
    ):
        raise Untraceable("under a transform or a dispatch mode")
    if not _SUBNORMAL * 2.0:
        raise Untraceable("with subnormals flushed to zero")
    if "mm" in call and torch.get_float32_matmul_precision() != "highest":
        raise Untraceable("with a lowered precision of matrix products")
