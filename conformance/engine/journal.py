"""What an unfinished run has done so far, so that `--resume` can go on from there.

The lines are a header, and then the events of each item that ended. Nothing runs when it is read.
"""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from zerodim.conformance.conditions.signatures import Sign
from zerodim.conformance.engine.events import CellJudged, Event, ItemEnded, Replayed
from zerodim.conformance.engine.resume import HEADER, JOURNAL
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey
from zerodim.conformance.stored import values
from zerodim.conformance.stored.recorded_cases import require_sound
from zerodim.conformance.stored.recording import facts_as_json, facts_from
from zerodim.conformance.triage.failures import Sighting, packed
from zerodim.reference.errors import BadInput
from zerodim.reports import output
from zerodim.reports.results import Cell, Finding, Notice, RuleUse, Symptom
from zerodim.reports.storage import converted

_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=vars).encode


class Journal:
    def __init__(self, directory: Path) -> None:
        self.path = directory / JOURNAL
        self._is_kept = False
        self.seconds = 0.0
        """How long the run had taken when the last item that was read had ended."""
        self.tested: dict[str, list[str]] = {}
        """What those items ran on, as in `Options`."""
        self._unwritten: set[tuple[str, str]] = set()
        if self.path.exists() and b'"generator":"zerodim"' not in self._start():
            raise BadInput(
                f"the run would replace {self.path}, which zerodim did not write; "
                "move it, or choose another --out"
            )

    def _start(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(100)

    def begin(self, options: Options) -> None:
        header = {**HEADER, "options": asdict(options)}
        output.write_atomically(self.path, _compact(header).encode() + b"\n")
        self._is_kept = True

    def note(self, digests: Mapping[str, str]) -> None:
        """They are written with the next item."""
        self._unwritten.update(digests.items())

    def add(self, item: str, events: Sequence[Event], seconds: float) -> None:
        line = {"item": item, "seconds": seconds, "events": list(map(_encoded, events))}
        line["tested"], self._unwritten = sorted(self._unwritten), set()
        try:
            if self._is_kept:
                with self.path.open("a", encoding="ascii") as file:
                    file.write(_compact(line) + "\n")
        except OSError:
            # The run goes on without it. A full disk is reported when the report is written.
            self._is_kept = False

    def events(self) -> Iterator[Event]:
        """Those stored. The journal then goes on from the last line that is whole."""
        with self.path.open("r+b") as file:
            whole = len(file.readline())
            for number, line in enumerate(file, 2):
                if not line.endswith(b"\n"):
                    break
                try:
                    entry = json.loads(line)
                    events = [*map(_decoded, entry["events"]), ItemEnded(entry["item"])]
                    self.seconds = float(entry["seconds"])
                    for name, digest in entry["tested"]:
                        self.tested.setdefault(name, []).append(digest)
                except (ValueError, TypeError, LookupError, AttributeError) as error:
                    raise BadInput(f"{self.path}, line {number}: damaged: {error}") from None
                yield from events
                whole += len(line)
            file.truncate(whole)
        self._is_kept = True

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


def _encoded(event: Event) -> dict[str, Any]:
    if not isinstance(event, CellJudged):
        return vars(event)
    return {
        **vars(event),
        "rules": {each.id: each.cases for each in event.rules},
        "sightings": [
            {
                **vars(each),
                "facts": facts_as_json(each.facts),
                "packed": values.encode(each.unpacked()),
            }
            for each in event.sightings
        ],
        "recorded": base64.b64encode(event.recorded).decode(),
    }


def _decoded(data: dict[str, Any]) -> Event:
    if "outdated" in data:
        outdated = [(place, target) for place, target in data["outdated"]]
        return Replayed(outdated, converted(data["notices"], list[Notice]))
    return CellJudged(
        converted(data["cell"], Cell),
        converted(data["findings"], list[Finding]),
        [RuleUse(name, "", "", cases=int(count)) for name, count in data["rules"].items()],
        list(map(_sighting, data["sightings"])),
        converted(data["causes"], list[Finding]),
        base64.b64decode(data["recorded"]),
    )


def _sighting(data: dict[str, Any]) -> Sighting:
    case, observation = values.decode(data["packed"])
    require_sound(case, observation)
    place = CellKey(*data["cell"]), facts_from(data["facts"]), _sign(*data["sign"])
    return Sighting(*place, data["rank"], packed(case, observation), data["count"])


def _sign(
    stem: str, symptom: str, ways: list[str], traits: dict[str, str], beneath: Any, is_direct: bool
) -> Sign:
    return Sign(stem, Symptom(symptom), tuple(ways), traits, beneath and _sign(*beneath), is_direct)
