"""Finds, among many findings, the few that could have the same cause as one more."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from zerodim.reports.causes import assertion_of
from zerodim.reports.conditions import TRAITS, values_of
from zerodim.reports.results import Finding

_ANY = "*"
"""Stands for values that cannot be listed."""


class FindingIndex:
    """Each set of findings is an integer, with one bit for each."""

    def __init__(self, keys_of: Callable[[Finding], Iterable[object]]) -> None:
        self.held: dict[int, Finding] = {}
        """By its bit."""
        self._keys_of, self._next, self._present = keys_of, 1, 0
        self._by_key: dict[object, int] = defaultdict(int)
        self._by_trait: dict[str, int] = defaultdict(int)
        self._by_value: dict[tuple[str, str], int] = defaultdict(int)

    def add(self, finding: Finding) -> None:
        bit, self._next = self._next, self._next << 1
        self.held[bit] = finding
        self._present |= bit
        for key in self._keys_of(finding):
            self._by_key[key] |= bit
        for trait, allowed in finding.condition.items():
            self._by_trait[trait] |= bit
            for value in _listed(trait, allowed) or [_ANY]:
                self._by_value[trait, value] |= bit

    def pop(self, bit: int) -> Finding:
        self._present ^= bit
        return self.held.pop(bit)

    def first(self, finding: Finding, is_like: Callable[[Finding, Finding], bool]) -> int:
        """The bit of the earliest that is like it, or 0."""
        near = 0
        for key in self._keys_of(finding):
            near |= self._by_key[key] & self._present
        if not assertion_of(finding):
            near &= ~self._far_from(finding)
        while (bit := near & -near) and not is_like(self.held[bit], finding):
            near ^= bit
        return bit

    def _far_from(self, finding: Finding) -> int:
        """Conditions that exclude each other in two traits are never one cause's."""
        once = twice = 0
        for trait, allowed in finding.condition.items():
            if values := _listed(trait, allowed):
                excluding = self._by_trait[trait]
                for value in (*values, _ANY):
                    excluding &= ~self._by_value[trait, value]
                once, twice = once | excluding, twice | (once & excluding)
        return twice


def _listed(trait: str, allowed: list[str]) -> list[str]:
    """The values that are allowed. Nothing, for a range, a glob or all but some of any text."""
    if trait == "size":
        return allowed if len(allowed) == 1 and allowed[0].isdigit() else []
    if trait in TRAITS and TRAITS[trait].values:
        return list(values_of(trait, allowed))
    is_open = any(name.startswith("not ") or set(name) & set("*?[&") for name in allowed)
    return [] if is_open else allowed
