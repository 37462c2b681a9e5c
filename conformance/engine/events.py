"""What a run yields. Workers send these to the controller, so they need no shared disk."""

import json
import zlib

import msgspec

from zerodim.conformance.plan.effort import Effort
from zerodim.conformance.stored.recorded_cases import require_sound
from zerodim.conformance.stored.recording import require_sound_facts
from zerodim.conformance.triage.failures import PackedFailure
from zerodim.reference.errors import BadInput
from zerodim.reports.results import Cell, Finding, Notice, Results

SET_UP = "set-up"
"""The one item of a run that cannot start."""
SURVEY = "survey"


class Planned(msgspec.Struct, tag=True):
    items: list[str]


class CannotStart(msgspec.Struct, tag=True):
    """The input is bad."""

    reason: str


class Surveyed(msgspec.Struct, tag=True):
    results: Results
    """The part that comes from no cell, such as the environments."""
    efforts: dict[str, Effort] = {}
    """Of each item that is still to run."""


class Replayed(msgspec.Struct, tag=True):
    """The cases of the baseline's entries have been tried."""

    outdated: list[tuple[str, str]]
    """The place and target of each entry whose case passes, or fails in another way."""
    notices: list[Notice]


class CellJudged(msgspec.Struct, tag=True):
    cell: Cell
    findings: list[Finding]
    """Known and baselined ones."""
    rules: dict[str, int]
    """How many cases consulted each."""
    failures: list[PackedFailure]
    """New ones."""
    examined: list[Finding] = []
    """The new findings of a remote worker, since the controller may lack its device."""
    recorded: bytes = b""


class Loaded(msgspec.Struct, tag=True):
    """What the targets have loaded since the worker last said, as in its `Fingerprint`."""

    digests: dict[str, str]


class ItemEnded(msgspec.Struct, tag=True):
    item: str
    seconds: float = 0.0
    """How long the run has taken so far. The controller fills this in for its journal."""


class Broke(msgspec.Struct, tag=True):
    """zerodim itself failed, or a worker was killed."""

    cause: str


Event = Planned | CannotStart | Surveyed | Replayed | CellJudged | Loaded | ItemEnded | Broke


def encoded(message: object) -> bytes:
    # msgspec's own JSON has no way to write a lone surrogate, which an error or a path can hold.
    return json.dumps(msgspec.to_builtins(message), separators=(",", ":")).encode()


def decoded(data: bytes) -> list[Event]:
    """Builds only plain data. Raises ValueError for anything but a list of sound events."""
    try:
        events = msgspec.convert(json.loads(data), list[Event])
        for event in events:
            for failure in event.failures if isinstance(event, CellJudged) else ():
                # The controller runs these cases, to shrink them.
                require_sound(*failure.unpacked())
                require_sound_facts(failure.facts)
    except (
        msgspec.MsgspecError,
        TypeError,
        AttributeError,
        RecursionError,
        zlib.error,
        BadInput,
    ) as error:
        raise ValueError(str(error)) from None
    return events
