"""A kind of tensor that stands for a dense one. Inputs are wrapped, and results made dense."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from zerodim.conformance.executor.protocol import (
    CannotRun,
    Obstacle,
    Progress,
    Raised,
    Shows,
    Snapshot,
    Unreadable,
)
from zerodim.conformance.executor.scene import Scene, raised
from zerodim.conformance.targets.budgets import Cost
from zerodim.conformance.targets.target import ReproStyle, Target, quoted
from zerodim.reference.case import Case, TensorInput, Wrapping

STANDARD = (
    *("bool", "uint8", "int8", "int16", "int32", "int64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
)


def two_terms(tensor: Any) -> tuple[Any, Any]:
    """Their sum is exact. A small element is twice itself and its negative, and any other whole."""
    import torch

    parts = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    is_small = (parts != 0) & (parts.double().abs() < 64)
    is_small = is_small.all(-1, keepdim=True) if tensor.is_complex() else is_small
    terms = (
        torch.where(is_small, parts * 2, parts),
        torch.where(is_small, -parts, -torch.zeros_like(parts)),
    )
    return tuple(map(torch.view_as_complex, terms)) if tensor.is_complex() else terms


class Kind(Target):
    shows = Shows.ELEMENTS | Shows.STEPS
    cost = Cost.WRAPPER
    shrinks_known, probes, listed_repros = 20, 400, 24
    wrap: Callable[..., Any]
    """A static method. From a plain tensor, and its wrapping's name and any cuts, to the kind."""
    dense: Callable[[Any], Any]
    """A static method, and the way back. It returns a plain tensor as it is."""
    refusals: re.Pattern[str]
    """The errors by which the kind says that it does not implement a call."""
    dtypes: Sequence[str] | None = STANDARD
    """Those that it is wrapped around, if not all."""
    main_ops: Sequence[str] = ()
    """Those in which it has rules of its own for scalars. They get more dtypes."""
    takes_dense_operands = True
    """Whether a call may mix it with plain tensors that are not zero-dim."""
    takes_gradients = False
    runs_plain_cases = False
    """Whether a case with no wrapped input also reaches code of its own."""

    @classmethod
    def wrapping(cls, name: str, given: TensorInput) -> Wrapping | None:
        """None if such a tensor cannot be wrapped in that way."""
        return Wrapping(name)

    @classmethod
    def keeps(cls, name: str, shape: Sequence[int]) -> bool:
        """Whether a reduction or a view of that shape is still of this kind, and not plain."""
        return True

    @classmethod
    def wrappings_for(cls, given: TensorInput) -> Sequence[Wrapping]:
        is_held = given.dtype in (cls.dtypes or [given.dtype]) and type(given.data) is bytes
        is_odd = given.quantization or (given.dtype == "bool" and not {*given.data} <= {0, 1})
        if not is_held or is_odd or (given.requires_grad and not cls.takes_gradients):
            return ()
        return [found for name in cls.wrappings if (found := cls.wrapping(name, given))]

    @classmethod
    def can_wrap(cls, given: TensorInput, wrapping: Wrapping) -> bool:
        """A nested tensor may be cut anywhere."""
        cuts = wrapping.cuts
        is_in_order = cuts is None or (
            all(type(cut) is int and cut >= 0 for cut in cuts) and list(cuts) == sorted(cuts)
        )
        return is_in_order and any(
            (usual.name, usual.cuts is None) == (wrapping.name, cuts is None)
            for usual in cls.wrappings_for(given)
        )

    def declines(self, error: Raised) -> bool:
        text = f"{error.type}: {error.message}"
        return "INTERNAL ASSERT" not in text and bool(self.refusals.search(text))

    def repro_style(self) -> ReproStyle:
        return ReproStyle(
            setup=quoted(self.wrap, self.dense),
            wrap=f"{self.wrap.__name__}({{}})",
            to_host=f"{self.dense.__name__}({{}})",
        )

    def open(self) -> None:
        from zerodim.conformance.executor.transports import WrappedTransfer

        self.memory = WrappedTransfer(self.wrap, self.dense)

    def observe(self, case: Case, progress: Progress, position: int) -> list[Snapshot]:
        self.has_run = False
        snapshots = super().observe(case, progress, position)
        if not self.has_run:
            raise CannotRun("no call reached a wrapped tensor")
        return snapshots

    def scene_of(self, case: Case) -> Scene:
        try:
            return super().scene_of(case)
        except CannotRun:
            raise
        except Exception as caught:
            error = raised(caught.__cause__ or caught)
            obstacle = Obstacle.DTYPE_DECLINED if self.declines(error) else Obstacle.TARGETS_FAULT
            raise CannotRun(f"an input could not be wrapped: {error.summary}", obstacle) from None

    def invoke(self, function: Callable[..., Any], arguments: list[Any]) -> Any:
        from zerodim.conformance.executor.transports import holds_wrapped

        self.has_run |= holds_wrapped(arguments)
        return function(*arguments)

    def snapshot_of(self, scene: Scene, number: int, value: Any) -> Snapshot:
        try:
            return super().snapshot_of(scene, number, value)
        except Unreadable as error:
            # The call has left a tensor that its own kind cannot make dense.
            return Snapshot(number, raised(error.__cause__ or error), None)

    def refusal(self, scene: Scene, number: int, error: Exception) -> Snapshot:
        try:
            return super().refusal(scene, number, error)
        except Unreadable:
            return Snapshot(number, raised(error), None)
