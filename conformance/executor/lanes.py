"""Runs a program as the middle lane of a batch of three. Repros quote what follows the imports."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch


def in_a_batch(program: Callable[..., Any], inputs: Sequence[Any], dims: tuple[Any, ...]) -> Any:
    """Writes to the inputs as the program would, and returns its results."""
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
    return [next(results)[1] if torch.is_tensor(value) else value for value in kept]
