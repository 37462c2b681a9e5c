"""One way in which an observation differs from the reference."""

from typing import Any, NamedTuple

from zerodim.reference.case import Contents
from zerodim.reference.tensor import Tensor
from zerodim.reports.results import Symptom


class WrongElements(NamedTuple):
    view: Tensor
    """What was compared: a result, or an input's whole storage as one dimension."""
    observed: Contents
    positions: list[int]
    """The first few that are wrong, in row-major order."""


class Mismatch(NamedTuple):
    kind: Symptom
    variable: int = -1
    probe: str = "{0}"
    """Python source for what differs, with `{0}` for the variable and `{names[n]}` for others."""
    expected: Any = None
    observed: Any = None
    elements: WrongElements | None = None
