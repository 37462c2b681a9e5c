"""A mismatch that is nobody's finding yet, as a worker sends it on."""

import pickle
import zlib
from dataclasses import dataclass
from typing import NamedTuple

from zerodim.conformance.conditions.signatures import Sign
from zerodim.conformance.executor.protocol import Died, Facts, Observation
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.known.registry import Pattern
from zerodim.conformance.plan.planner import CellKey
from zerodim.reference.case import Case
from zerodim.reports.results import FATAL, Outcome


class Identity(NamedTuple):
    """Of a finding that has a name already."""

    name: str
    """The deviation's, or the baseline entry's."""
    status: Outcome


@dataclass
class Example:
    case: Case
    fault: Failure
    rank: list[int]
    count: int = 0
    pattern: Pattern | None = None
    """As in `Classified`."""


@dataclass
class Sighting:
    """It stands for all of a cell's mismatches that have its sign."""

    cell: CellKey
    facts: Facts
    sign: Sign
    rank: list[int]
    packed: bytes
    count: int = 0

    @property
    def key(self) -> tuple[object, ...]:
        stem, _, ways, traits, beneath, _ = self.sign
        return self.cell.target, stem, ways, beneath and beneath[:3], *traits.items()

    @property
    def is_stray(self) -> bool:
        observation = self.unpacked()[1] if self.sign.symptom in FATAL else None
        death = observation[-1].result if isinstance(observation, list) else None
        return type(death) is Died and death.is_stray

    def unpacked(self) -> tuple[Case, Observation]:
        case, observation = pickle.loads(zlib.decompress(self.packed))
        return case, observation


def packed(case: Case, observation: Observation) -> bytes:
    """A broken kernel can have thousands of signs, and some cases are megabytes."""
    return zlib.compress(pickle.dumps((case, observation)), 1)
