"""Nested tensors. Each stands for its rows, joined along their first dimension."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from zerodim.conformance.targets.kind import Kind
from zerodim.conformance.targets.target import ReproStyle, quoted
from zerodim.reference.case import TensorInput, Wrapping


@cache
def shared(*numbers: int) -> Any:
    """Two jagged tensors have the same shape only if they have the very same offsets."""
    import torch

    return torch.tensor(numbers)


def nested(tensor: Any, name: str, *cuts: int) -> Any:
    import itertools

    import torch

    rows = tensor.tensor_split(cuts)
    lengths = [len(row) for row in rows]
    if name == "strided rows":
        return torch.nested.nested_tensor(list(rows))
    bounds = {"min_seqlen": min(lengths), "max_seqlen": max(lengths)}
    if name == "jagged rows":
        offsets = shared(0, *itertools.accumulate(lengths))
        return torch.nested.nested_tensor_from_jagged(tensor, offsets, **bounds)
    hole = tensor.new_ones(1, *tensor.shape[1:])
    values = torch.cat([part for row in rows for part in (row, hole)])
    offsets = shared(0, *itertools.accumulate(length + 1 for length in lengths))
    return torch.nested.nested_tensor_from_jagged(values, offsets, shared(*lengths), **bounds)


def dense(tensor: Any) -> Any:
    import torch

    return torch.cat(tensor.unbind()) if tensor.is_nested else tensor


class Jagged(Kind):
    name = "jagged"
    summary = "Nested tensors with rows of unequal length, in the jagged and the strided layout."
    wrappings = ("jagged rows", "strided rows", "jagged rows with holes")
    wrap, dense = staticmethod(nested), staticmethod(dense)
    refusals = re.compile(
        r"Could not run '\S+' with arguments from the 'NestedTensor|^NotImplementedError: aten\."
        r"|(not|n't) support|cannot call binary pointwise function"
        r"|to be a (contiguous )?jagged|to be nested|must (not )?be nested"
        r'|requires a NestedTensor|"_jagged_to_padded_dense_forward_cpu" not implemented'
    )
    main_ops = (
        *("to_padded_tensor", "fill_", "full_like", "masked_fill", "masked_fill_", "where", "to"),
        *("add", "sub", "mul", "div", "pow", "clamp", "eq", "gt"),
        *("sum", "mean", "prod", "amax", "amin", "max", "min", "argmax", "argmin"),
    )
    pads_rows = True
    preloads = ("torch._dynamo", "torch.nested._internal.ops")

    @classmethod
    def wrapping(cls, name: str, given: TensorInput) -> Wrapping | None:
        if not given.shape or 0 in given.shape:
            return None
        # One row, two, or more with an empty one among them.
        length = given.shape[0]
        return Wrapping(name, () if length == 1 else (1, 1) if length % 2 == 0 else (length - 1,))

    @classmethod
    def keeps(cls, name: str, shape: Sequence[int]) -> bool:
        return False

    def repro_style(self) -> ReproStyle:
        setup = ["from functools import cache", *quoted(shared, nested, dense)]
        return super().repro_style()._replace(setup=setup)
