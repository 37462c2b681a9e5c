"""Builds a snippet's lists and tuples, and knows their size without walking them.

`[[0] * 2**12] * 2**12` is short to write and shares its rows, so a walk would be far slower
than the text is long.
"""

from collections.abc import Sequence
from typing import NamedTuple

from zerodim.reference.case import Argument, ListOf
from zerodim.reference.errors import NotModelled

MAX_NESTING = 50


class _Size(NamedTuple):
    elements: int
    depth: int


def items_of(value: object) -> tuple[Argument, ...] | None:
    return value.items if type(value) is ListOf else value if type(value) is tuple else None


class Sequences:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        # Each tuple is kept beside its size, so that its id is never reused.
        self._sizes: dict[int, tuple[_Size, object]] = {}
        self._spent = 0

    def of(self, items: tuple[Argument, ...]) -> tuple[Argument, ...]:
        sizes = [self._size(item) for item in items]
        depth = 1 + max((size.depth for size in sizes), default=0)
        return self._known(items, self._allowed(sum(size.elements for size in sizes), depth))

    def operate(self, symbol: str, operands: Sequence[object]) -> Argument:
        kinds = [type(operand) for operand in operands]
        parts = [items for items in map(items_of, operands) if items is not None]
        sizes = [self._size(part) for part in parts]
        depth = max(size.depth for size in sizes)
        if symbol == "*" and int in kinds:
            times = max(0, *(operand for operand in operands if type(operand) is int))
            size = self._allowed(times * sizes[0].elements, depth)
            self._spend(times * len(parts[0]))
            items = parts[0] * times
        elif symbol == "+" and kinds[0] is kinds[1]:
            size = self._allowed(sum(size.elements for size in sizes), depth)
            self._spend(sum(map(len, parts)))
            items = parts[0] + parts[1]
        else:
            raise NotModelled(f"{symbol} on a list or a tuple")
        self._known(items, size)
        return ListOf(items) if ListOf in kinds else items

    def use(self, argument: Argument) -> None:
        """Counts an argument of a call, which everything after the parser will walk."""
        self._spend(self._size(argument).elements)

    def _spend(self, elements: int) -> None:
        self._spent += elements
        if self._spent > 3 * self._limit:
            raise NotModelled(f"several lists near the limit of {self._limit} elements")

    def _size(self, value: Argument) -> _Size:
        items = items_of(value)
        if items is None:
            return _Size(1, 0)
        if id(items) not in self._sizes:
            self.of(items)
        return self._sizes[id(items)][0]

    def _known(self, items: tuple[Argument, ...], size: _Size) -> tuple[Argument, ...]:
        self._sizes.setdefault(id(items), (size, items))
        return items

    def _allowed(self, elements: int, depth: int) -> _Size:
        if elements > self._limit:
            raise NotModelled(f"a sequence of more than the limit of {self._limit} elements")
        if depth > MAX_NESTING:
            raise NotModelled(f"nesting deeper than the limit of {MAX_NESTING}")
        return _Size(max(elements, 1), depth)
