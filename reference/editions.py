"""What PyTorch changed on purpose, release by release. A fix is no edition: it ends a deviation."""

import re
from dataclasses import dataclass
from enum import Enum
from functools import cache

from zerodim.reference.errors import BadInput

Release = tuple[int, int]

OLDEST: Release = (2, 4)
NEWEST: Release = (2, 16)


class Change(Enum):
    """The first release with the change, and what it is."""

    INDEX_STAYS_ON_DEVICE = (
        (2, 15),
        "On CUDA, assigning one value treats a zero-dim index on the device as an index tensor, "
        "and not as an integer (run on host code, without a GPU).",
    )
    ASSIGNMENT_CALLS_FILLS = (
        (2, 15),
        "Assigning a number calls fill_, masked_fill_ or index_fill_, and is checked as they are.",
    )
    BCOMPLEX32 = ((2, 14), "bfloat16 with a complex number promotes to the new bcomplex32.")

    def __init__(self, since: Release, description: str) -> None:
        self.since = since
        self.description = description


@dataclass(frozen=True)
class Edition:
    release: Release
    changes: frozenset[Change]

    def __contains__(self, change: Change) -> bool:
        return change in self.changes


@cache
def edition_of(version: str) -> Edition:
    """A release newer than any known gets the newest edition."""
    release = min(release_of(version), NEWEST)
    return Edition(release, frozenset(change for change in Change if change.since <= release))


def release_of(version: str) -> Release:
    match = re.match(r"\s*(\d+)\.(\d+)", version)
    if not match:
        raise BadInput(f"{version!r} is not a torch version such as 2.13")
    return int(match[1]), int(match[2])


def spell(release: Release) -> str:
    return f"{release[0]}.{release[1]}"


NEWEST_EDITION = edition_of(spell(NEWEST))
