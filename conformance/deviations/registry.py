"""Known deviations: defects of PyTorch, each predicting the wrong outcome that it gives."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from zerodim.reference.editions import OLDEST, Release, spell
from zerodim.reference.machine import Twin
from zerodim.reference.rules import Implemented, Rule

Function = TypeVar("Function", bound=Callable[..., Any])

DEVIATIONS: dict[str, Deviation] = {}


@dataclass
class Deviation:
    id: str
    title: str
    why: str
    """Why this is wrong, and not merely surprising."""
    witness: str
    """PyTorch source that shows the defect. When it passes, the defect is reported as fixed."""
    link: str = ""
    since: Release = OLDEST
    fixed: Release | None = None
    targets: tuple[str, ...] = ("*",)
    """Patterns of target names. Any target can inherit a defect of eager CPU."""
    vectorized: bool = False
    """Whether it depends on the CPU's vector instructions."""
    searched: bool = False
    """Whether a search of upstream issues was made for it. Only matters without a `link`."""
    twins: list[tuple[Rule, Twin]] = field(default_factory=list)

    def __post_init__(self) -> None:
        if DEVIATIONS.setdefault(self.id, self) is not self:
            raise ValueError(f"two deviations are called {self.id}")

    def swaps(
        self, rule: Implemented[..., Any], when: Callable[..., Any]
    ) -> Callable[[Function], Function]:
        """Declares the rule's faulty twin. `when` takes the same arguments as the rule."""

        def declare(function: Function) -> Function:
            self.twins.append((rule, Twin(self.id, when, function)))
            return function

        return declare

    def affects(self, target: str, release: Release) -> bool:
        begun = self.since <= max(release, OLDEST)
        present = begun and (self.fixed is None or release < self.fixed)
        return present and any(fnmatchcase(target, pattern) for pattern in self.targets)

    @property
    def is_eager(self) -> bool:
        return self.targets == ("*",)

    @property
    def releases(self) -> str:
        start = f"from {spell(self.since)}" + (" or earlier" if self.since == OLDEST else "")
        return f"{start}, fixed in {spell(self.fixed)}" if self.fixed else f"{start}, not fixed"


def twins_of(deviations: Iterable[Deviation]) -> dict[Rule, list[Twin]]:
    twins: dict[Rule, list[Twin]] = {}
    for deviation in deviations:
        for rule, twin in deviation.twins:
            twins.setdefault(rule, []).append(twin)
    return twins


def upstream(number: int, kind: str = "issues") -> str:
    return f"https://github.com/pytorch/pytorch/{kind}/{number}"
