"""Runs a case under torch.vmap."""

from __future__ import annotations

import re
from typing import Any

from zerodim.conformance.executor.protocol import CannotRun, Progress, Snapshot
from zerodim.conformance.targets.transform import Transform
from zerodim.reference.case import Case, tensors_of

_NO_RULE = re.compile(r"vmap fallback|Batching rule not implemented")
_STATED_LIMIT = re.compile(
    r"^vmap|in(side)? (of )?vmap|functorch transform|doesn't have storage|Cannot access storage"
    # The second is another lane's own failure.
    r"|When vmap-ing|\(Batch element [02]\)"
)


def in_a_batch(program: Any, inputs: list[Any]) -> Any:
    """Runs the program as the middle lane of three, and writes to the inputs as it would."""
    import torch

    # Every tensor is batched, but in about half of the cases no zero-dim operand.
    first = next(filter(torch.is_tensor, inputs))
    shared = (sum(first.shape) + first.storage_offset()) % 2 == 1
    dims = tuple(
        0 if torch.is_tensor(given) and (given.dim() or not (shared and at)) else None
        for at, given in enumerate(inputs)
    )
    batch, storages, kept = list(inputs), [], []
    for at, given in enumerate(inputs):
        if dims[at] is not None:
            flat = torch.empty(0, dtype=given.dtype).set_(given.untyped_storage())
            # The other lanes hold ones, except in an index, where 1 may be out of range.
            other = (
                flat if at and given.dtype in (torch.int32, torch.int64) else torch.ones_like(flat)
            )
            lanes = torch.stack([other, flat, other])
            storages.append((flat, lanes))
            strides = (len(flat), *given.stride())
            view = lanes.as_strided((3, *given.shape), strides, given.storage_offset())
            view = view.conj() if given.is_conj() else view
            batch[at] = view._neg_view() if given.is_neg() else view

    def tensors_only(*arguments: Any) -> list[Any]:
        kept.extend(program(*arguments))
        return [value for value in kept if torch.is_tensor(value)] or [torch.empty(0)]

    try:
        results = iter(torch.vmap(tensors_only, dims)(*batch))
    finally:
        for flat, lanes in storages:
            flat.copy_(lanes[1])
    if any(isinstance(value, (list, tuple)) and any(map(torch.is_tensor, value)) for value in kept):
        raise ValueError("vmap: a sequence of tensors cannot leave the batch")
    return [next(results)[1] if torch.is_tensor(value) else value for value in kept]


class Vmap(Transform):
    name = "vmap"
    summary = "torch.vmap over a batch of three different inputs."
    call = staticmethod(in_a_batch)

    def open(self) -> None:
        import torch

        super().open()
        # The fallback loops over eager kernels. Without it, a missing rule raises.
        torch._C._functorch._set_vmap_fallback_enabled(False)

    def excuse(self, error: Exception) -> str:
        if _NO_RULE.search(str(error)):
            return "there is no batching rule, so vmap would loop"
        return f"a stated limit: {str(error)[:80]}" if _STATED_LIMIT.search(str(error)) else ""

    def observe(self, case: Case, progress: Progress, position: int) -> list[Snapshot]:
        if not tensors_of(case):
            raise CannotRun("the case has no tensor to batch")
        tracked = any(given.requires_grad for given in tensors_of(case))
        if tracked or any(step.call == "._version" for step in case.steps):
            raise CannotRun("autograd is not driven from inside vmap")
        return super().observe(case, progress, position)
