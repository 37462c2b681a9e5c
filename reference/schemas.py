"""PyTorch's operators, from a snapshot of its schemas. `make schemas` takes a new one."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from zerodim.reference.signature import Takes
from zerodim.reference.tensor import Value

SNAPSHOT = Path(__file__).with_name("schemas.json")

OPERATORS: Mapping[str, Any] = json.loads(SNAPSHOT.read_bytes())["operators"]
_KINDS = {kind.value: kind for kind in Takes}


class Parameter(NamedTuple):
    name: str
    takes: frozenset[Takes]
    has_default: bool
    keyword_only: bool
    is_written: bool


class Overload(NamedTuple):
    name: str
    text: str

    @property
    def parameters(self) -> list[Parameter]:
        return _parsed(self.text)

    @property
    def positional(self) -> list[Parameter]:
        return [each for each in self.parameters if not each.keyword_only]

    def accepts(self, args: Sequence[Value], kwargs: Mapping[str, Value]) -> bool:
        """Whether the arguments have exactly its types."""
        given = {each.name: value for each, value in zip(self.positional, args, strict=False)}
        rest = {each.name for each in self.parameters} - given.keys()
        if len(given) < len(args) or not kwargs.keys() <= rest:
            return False
        given |= kwargs
        return all(
            any(kind.holds(given[each.name]) for kind in each.takes)
            if each.name in given
            else each.has_default
            for each in self.parameters
        )


def bindings(operator: str) -> list[str]:
    """Whether it is a `function` of the torch module, a `method` of tensors, or both."""
    bound = OPERATORS[operator]["bindings"] if operator in OPERATORS else ()
    return [each for each in bound if each in ("function", "method")]


def overloads(operator: str) -> list[Overload]:
    found = OPERATORS[operator]["overloads"] if operator in OPERATORS else {}
    return [Overload(name, text) for name, text in found.items()]


@cache
def _parsed(text: str) -> list[Parameter]:
    parameters, keyword_only = [], False
    for word in filter(None, text.split(", ")):
        kind, _, name = word.rpartition(" ")
        is_written, kind = kind.endswith("!"), kind.removesuffix("!")
        keyword_only = keyword_only or word == "*"
        names = [kind.replace("?", ""), "None" * kind.endswith("?")]
        takes = frozenset(_KINDS[each] for each in names if each in _KINDS)
        if kind:
            facts = takes, "=" in name, keyword_only, is_written
            parameters.append(Parameter(name.rstrip("="), *facts))
    return parameters
