"""PyTorch's two ways into Python below autograd, each with code that changes nothing."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from zerodim.conformance.executor.protocol import Progress, Snapshot
from zerodim.conformance.targets.kind import Kind
from zerodim.conformance.targets.target import ReproStyle, quoted
from zerodim.reference.case import Case, wrappings_of


@cache
def pass_through() -> tuple[Any, Any, list[Any]]:
    """A wrapper subclass, a dispatch mode, and the list of the operators that reach either."""
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
    from torch.utils._pytree import tree_map_only

    reached = []

    class Wrapper(torch.Tensor):  # type: ignore[misc]
        def __new__(cls, inner: Any) -> Any:
            if inner.is_conj() or inner.is_neg():
                raise NotImplementedError("the wrapper has no conjugate or negative bit")
            layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset()}
            outer = cls._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype, **layout)
            outer.inner = inner
            return outer

        @classmethod
        def __torch_dispatch__(
            cls, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            reached.append(func)
            given, named = tree_map_only(cls, lambda outer: outer.inner, (args, kwargs or {}))
            result = tree_map_only(torch.Tensor, cls, func(*given, **named))
            return return_and_correct_aliasing(func, args, kwargs or {}, result)

    class Through(TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            reached.append(func)
            return func(*args, **(kwargs or {}))

    return Wrapper, Through, reached


def wrapped(tensor: Any, name: str) -> Any:
    return pass_through()[0](tensor)


def dense(tensor: Any) -> Any:
    return getattr(tensor, "inner", tensor)


class Subclass(Kind):
    name = "subclass"
    summary = (
        "A pass-through wrapper subclass, and plain tensors under a pass-through dispatch mode."
    )
    wrappings = ("wrapper",)
    wrap, dense = staticmethod(wrapped), staticmethod(dense)
    refusals = re.compile(r"not supported for tensor subclasses|the wrapper has no")
    dtypes = None
    main_ops = ("fill_", "full", "full_like", "scalar_tensor", "setitem", "add", "mul", "where")
    takes_gradients = runs_plain_cases = True
    preloads = ("torch._dynamo",)

    def repro_style(self) -> ReproStyle:
        setup = ["from functools import cache", *quoted(pass_through, wrapped, dense)]
        setup.append("Wrapper, Through, _ = pass_through()")
        return super().repro_style()._replace(setup=setup, step="with Through(): {}")

    def observe(self, case: Case, progress: Progress, position: int) -> list[Snapshot]:
        self._is_plain = not wrappings_of(case)
        return super().observe(case, progress, position)

    def invoke(self, function: Callable[..., Any], arguments: list[Any]) -> Any:
        from zerodim.conformance.executor.transports import holds_wrapped

        _, mode, reached = pass_through()
        reached.clear()
        try:
            if not self._is_plain:
                return function(*arguments)
            with mode():
                return function(*arguments)
        except Exception:
            # A scalar can be refused on its way into Python, before the code of either runs.
            self.has_run |= self._is_plain or holds_wrapped(arguments)
            raise
        finally:
            self.has_run |= bool(reached)
