"""One way in which an observation differs from the reference."""

from enum import Enum, auto
from typing import NamedTuple

from zerodim.conformance.executor.protocol import Result
from zerodim.conformance.judge.elements import WrongElements
from zerodim.reference.tensor import Value
from zerodim.reports.results import Symptom


class Aspect(Enum):
    VALUE = auto()
    DTYPE = auto()
    SHAPE = auto()
    DEVICE = auto()
    ALIASING = auto()
    STRIDE = auto()
    OFFSET = auto()
    STORAGE_SIZE = auto()
    LAZY_BITS = auto()
    """Whether a view is conjugated, and whether it is negated."""
    REQUIRES_GRAD = auto()
    QUARTILE = auto()


class Probe(NamedTuple):
    """What to ask of a variable in order to see the mismatch."""

    aspect: Aspect = Aspect.VALUE
    path: tuple[int, ...] = ()
    """The indices that lead to the wrong part of a list or a tuple."""
    dim: int | None = None
    """Which stride."""
    other: int | None = None
    """The variable whose storage it should share, or should not."""
    rank: int | None = None
    """Which of its elements, once they are sorted."""

    def part_of(self, name: str) -> str:
        return name + "".join(f"[{index}]" for index in self.path)


class Mismatch(NamedTuple):
    kind: Symptom
    variable: int = -1
    probe: Probe = Probe()
    expected: Value = None
    observed: Result = None
    elements: WrongElements | None = None
