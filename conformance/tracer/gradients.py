"""Follows small tensors that require grad from their leaves, so that `backward` can be judged."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from zerodim.conformance.executor.protocol import Snapshot
from zerodim.conformance.executor.scene import dtype_name, raised
from zerodim.conformance.tracer.operands import Copied, InStorage, Operands
from zerodim.conformance.tracer.recorder import Pending, distinct
from zerodim.conformance.tracer.spelling import Untraceable, step_of, tensors_in
from zerodim.reference.case import Case, Ref, Step, TensorInput, renumber

_MOST_STEPS, _MOST_ELEMENTS = 24, 256


class GradientTape:
    """It holds only what leads from leaves without a gradient, and starts anew when it cannot."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._entries: list[TensorInput | Step] = []
        self._tracked: dict[int, tuple[int, Any, int]] = {}
        """By a tensor's id: its entry, the tensor, which keeps that id, and its version."""
        self._leaves: list[tuple[int, Any]] = []

    def before(self, call: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Step | None:
        try:
            if len(self._entries) > _MOST_STEPS or torch.is_tensor(kwargs.get("out")):
                raise Untraceable
            tensors = distinct(tensors_in([*args, *kwargs.values()]))
            if any(tensor.numel() > _MOST_ELEMENTS or not tensor.is_cpu for tensor in tensors):
                raise Untraceable
            return step_of(call, args, kwargs, self._refer)
        except Untraceable:
            self.clear()
            return None

    def after(self, step: Step, args: Sequence[Any], result: Any) -> None:
        self._entries.append(step._replace(hidden=True))
        written: Any = args[0] if step.call == "[]=" else None
        for tensor, number in (
            (result, len(self._entries) - 1),
            (written, getattr(step.args[0], "number", 0) if step.args else 0),
        ):
            if torch.is_tensor(tensor) and tensor.requires_grad:
                self._tracked[id(tensor)] = number, tensor, tensor._version
        # The step may have written through any of them.
        self._tracked = {
            key: (number, held, held._version) for key, (number, held, _) in self._tracked.items()
        }

    def _refer(self, tensor: Any) -> Ref:
        if not torch.is_tensor(tensor):
            raise Untraceable
        if id(tensor) in self._tracked:
            number, _, version = self._tracked[id(tensor)]
            if version != tensor._version:
                raise Untraceable
            return Ref(number)
        if tensor.requires_grad and not (
            tensor.is_leaf and tensor.grad is None and not tensor._backward_hooks
        ):
            raise Untraceable
        (given,) = InStorage([tensor]).inputs
        self._entries.append(given._replace(requires_grad=tensor.requires_grad))
        number = len(self._entries) - 1
        if tensor.requires_grad:
            self._tracked[id(tensor)] = number, tensor, tensor._version
            self._leaves.append((number, tensor))
        return Ref(number)

    def backward(self, tensor: Any) -> list[tuple[Pending, Any]]:
        """For each leaf, a case that ends by reading its gradient. It empties the tape."""
        entries, leaves, known = self._entries, self._leaves, self._tracked.get(id(tensor))
        is_untouched = all(
            version == tracked._version and not tracked._backward_hooks
            for _, tracked, version in self._tracked.values()
        )
        self.clear()
        if not (known and is_untouched) or any(leaf.grad is not None for _, leaf in leaves):
            return []
        order = sorted(range(len(entries)), key=lambda at: type(entries[at]) is Step)
        numbers = {old: new for new, old in enumerate(order)}
        inputs = tuple(entry for entry in entries if type(entry) is TensorInput)
        steps = [renumber(entry, numbers) for entry in entries if isinstance(entry, Step)]
        steps.append(Step(".backward()", (Ref(numbers[known[0]]),), hidden=True))
        default = dtype_name(torch.get_default_dtype())
        return [
            (
                Pending(
                    Case(inputs, (*steps, Step(".grad", (Ref(numbers[number]),))), default),
                    Operands(),
                    "cpu",
                ),
                leaf,
            )
            for number, leaf in leaves
        ]


def gradient_of(pending: Pending, leaf: Any, error: Exception | None) -> Snapshot:
    last = len(pending.case.steps) - 1
    if error:
        return Snapshot(last - 1, raised(error), None)
    return Snapshot(last, Copied([], (), "cpu").describe(leaf.grad), None)
