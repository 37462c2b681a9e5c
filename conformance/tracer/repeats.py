"""Decides which calls of a line to record, so that a long run costs little more."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import torch

from zerodim.conformance.tracer.spelling import Shortfall

_FIRST, _EXACT, _ALL_OF_A_LINE, _ALL = 3, 24, 200, 20_000
_SHOWN_MEMBERS = 4
_ROOM = 1 << 18
"""How many elements a line may fill, before its large tensors are no longer copied whole."""


class Repeats:
    """A line's first calls with each set of scalars, and then one for each new kind of scalar."""

    def __init__(self, first: int = _FIRST) -> None:
        self._first = first
        self._copied: Counter[Hashable] = Counter()
        self._by_line: dict[Hashable, Counter[Hashable]] = {}
        self._recorded: Counter[Hashable] = Counter()
        self._total = 0

    def admits(self, line: Hashable, values: Sequence[Any]) -> bool:
        recorded = self._recorded[line]
        if self._total >= _ALL:
            raise Shortfall(f"beyond the bound of {_ALL:,} in a run")
        met = self._by_line.setdefault(line, Counter())
        exact = recorded < _EXACT
        key = _outline(values, exact)
        met[key] += 1
        count = met[key]
        # Later repeats still get a look, ever more rarely, as the tensors' contents drift.
        if (exact and count <= self._first) or math.log(count, 8).is_integer():
            if recorded >= _ALL_OF_A_LINE:
                raise Shortfall(f"beyond the bound of {_ALL_OF_A_LINE} on a line")
            self._recorded[line] += 1
            self._total += 1
            return True
        return False

    def has_room(self, line: Hashable) -> bool:
        """For another call on large tensors."""
        return self._copied[line] < _ROOM

    def copied(self, line: Hashable, elements: int) -> None:
        self._copied[line] += elements


def _outline(value: Any, exact: bool) -> Any:
    if isinstance(value, torch.Tensor):
        is_scalar = type(value) is torch.Tensor and not value.dim() and value.is_cpu
        try:
            held = _outline(value.item(), exact) if is_scalar else None
        except Exception:
            held = None
        return (
            value.dtype,
            value.shape if exact and not value.is_nested else (value.dim(), min(value.numel(), 2)),
            held,
        )
    if isinstance(value, (list, tuple)):
        return tuple(
            _outline(member, exact)
            for member in value[: None if len(value) < 9 else _SHOWN_MEMBERS]
        )
    if type(value) in (int, float) and not exact:
        size = abs(value).bit_length() if type(value) is int else math.frexp(value)[1]
        return (
            type(value),
            value < 0,
            size // 4,
            value != value or (abs(value) in (0, math.inf) and repr(value)),
        )
    return (
        repr(value) if isinstance(value, (int, float, complex, str, torch.dtype)) else type(value)
    )
