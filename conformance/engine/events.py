"""What a run yields. Workers send these to the controller, so they need no shared disk."""

from dataclasses import dataclass

from zerodim.conformance.triage.failures import Sighting
from zerodim.reports.results import Cell, Environment, Finding, Notice, OperatorUse, RuleUse

SET_UP = "set-up"
"""The one item of a run that cannot start."""


@dataclass
class Planned:
    items: list[str]


@dataclass
class CannotStart:
    """The input is bad."""

    reason: str


@dataclass
class Surveyed:
    environments: list[Environment]
    not_modelled: list[Cell]
    notices: list[Notice]
    operators: list[OperatorUse]
    families: dict[str, str]


@dataclass
class Replayed:
    """The cases of the baseline's entries have been tried."""

    outdated: list[tuple[str, str]]
    """The place and target of each entry whose case passes, or fails in another way."""
    notices: list[Notice]


@dataclass
class CellJudged:
    cell: Cell
    findings: list[Finding]
    rules: list[RuleUse]
    sightings: list[Sighting]
    causes: list[Finding]
    """Those that a remote worker has found, since the controller may lack its device."""
    recorded: bytes = b""


@dataclass
class Loaded:
    """What the targets have loaded since the worker last said, as in its `Fingerprint`."""

    digests: dict[str, str]


@dataclass
class ItemEnded:
    item: str


@dataclass
class Broke:
    """zerodim itself failed, or a worker was killed."""

    cause: str


Event = Planned | CannotStart | Surveyed | Replayed | CellJudged | Loaded | ItemEnded | Broke
