"""Measures how far rounding can move a function's results, by disturbing each of its operators."""

from __future__ import annotations

import math
import re
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from zerodim.conformance.tracer.modes import OperatorMode
from zerodim.conformance.tracer.spelling import Untraceable, tensors_in

_EPSILONS, _NARROW_EPSILONS = 16, 2
_EXACT = re.compile(
    r"(new_)?(full|ones|zeros?)(_like)?|scalar_tensor|lift_fresh.*|(masked_|index_)?fill.*"
    r"|(to_)?copy|clone|cat|stack|where|index(_select)?|gather|embedding|constant_pad_nd|tri[lu]"
    r"|flip|roll|repeat|neg|abs|relu|clamp.*|m..imum|floor|ceil|trunc|sign|nonzero|unsafe_view"
)
_RELATIVE = re.compile(
    r"(foreach_)?(r?sub|add(cmul|cdiv|mm)?|mul|div|reciprocal|r?sqrt|pow|lerp|exp|sum|mean|b?mm)"
)
"""The error of these is in proportion to the result. Another formula may add 1 and take it away."""


class Disturbed(OperatorMode):
    """Two runs with one seed and opposite signs move each number in opposite directions.

    With seed 0 all numbers grow, or all shrink, so that no chain of products can cancel that.
    """

    def __init__(self, seed: int, sign: int) -> None:
        super().__init__()
        self._generator, self._sign = torch.Generator().manual_seed(seed), sign
        self._is_uniform = not seed

    def call(self, operator: Any, args: Any, kwargs: Any) -> Any:
        name, writes = operator.overloadpacket.__name__.strip("_"), operator._schema.is_mutable
        if operator.is_view or name == "local_scalar_dense":
            return operator(*args, **kwargs)
        is_exact = bool(_EXACT.fullmatch(name))
        mixes = not (is_exact or torch.Tag.pointwise in operator.tags)
        given = list(tensors_in(args))

        def operand(tensor: Any) -> Any:
            """Terms may cancel, and a 16-bit number may meet a scalar that was not rounded."""
            is_moved = _is_inexact(tensor) and (mixes or _is_narrow(tensor))
            return self._moved(tensor, 1, 0) if is_moved else tensor

        if not (writes or "batch_norm" in name):
            args = tree_map_only(torch.Tensor, operand, args)
        result = operator(*args, **kwargs)
        for tensor in tensors_in([args[0] if result is None and writes else result]):
            if "empty" in name:
                tensor.fill_(math.nan if _is_inexact(tensor) else 60 + 60 * self._sign)
            elif _is_inexact(tensor) and (_is_narrow(tensor) or not is_exact):
                terms = max([1, *(part.numel() for part in given)]) / max(tensor.numel(), 1)
                growth = 1 if _is_narrow(tensor) else math.sqrt(max(terms, 1))
                absolute = not (is_exact or _is_narrow(tensor) or _RELATIVE.fullmatch(name))
                _require_no_overflow(tensor, given)
                tensor.copy_(self._moved(tensor, growth, int(absolute)))
        return result

    def _moved(self, tensor: Any, growth: float, absolute: int) -> Any:
        limits = torch.finfo(tensor.dtype)
        epsilon = limits.eps * (_NARROW_EPSILONS if _is_narrow(tensor) else _EPSILONS * growth)
        wide = tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)
        # A compiler may keep what underflows in 16 bits.
        least = 2 * limits.tiny * limits.eps if _is_narrow(tensor) else 0.0
        size = (wide.abs().nan_to_num(0.0, 0.0) + absolute) * epsilon + least
        draws = torch.randn(tensor.shape, dtype=wide.dtype, generator=self._generator)
        direction = (wide + (wide == 0) if self._is_uniform else draws).sgn() * self._sign
        size = size * (0.5 + torch.rand(tensor.shape, generator=self._generator))
        moved = (wide + size * direction).to(tensor.dtype)
        # The lowest number of a dtype is a common mask, and must not become an infinity.
        return torch.empty_like(tensor).copy_(moved.where(moved.isfinite(), tensor))


def _is_inexact(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def _is_narrow(tensor: Any) -> bool:
    return _is_inexact(tensor) and bool(torch.finfo(tensor.dtype).bits < 32)


def _require_no_overflow(result: Any, operands: list[Any]) -> None:
    if (
        result.dtype is torch.float16
        and result.isinf().any()
        and operands
        and all(operand.isfinite().all() for operand in operands)
    ):
        raise Untraceable("of a function that overflows float16, which a compiler need not")
