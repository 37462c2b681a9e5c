"""What a test item sends to the controller. It is text, so that it needs no shared disk."""

from __future__ import annotations

import json
from dataclasses import dataclass, field

from zerodim.reports.codec import decoder, encode
from zerodim.reports.results import Results


@dataclass
class Part:
    results: Results = field(default_factory=Results)
    replays: dict[str, str] = field(default_factory=dict)
    """What became of each baseline entry's case, by the entry's place."""
    recorded: list[str] = field(default_factory=list)
    """Packed lines of the recording."""
    bad_input: str = ""
    """Why the run cannot start."""

    def to_message(self) -> str:
        return json.dumps(encode(self))

    @staticmethod
    def from_message(message: str) -> Part:
        part: Part = decoder(Part)(json.loads(message))
        return part
