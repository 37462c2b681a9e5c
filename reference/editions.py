"""What PyTorch changed on purpose, release by release."""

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

    RELAXED_SCALAR_TENSOR = (
        (2, 8),
        "scalar_tensor and assignment let a narrow float overflow instead of raising.",
    )
    RECIPROCAL_IN_DOUBLE = (
        (2, 10),
        "On CUDA, true division takes the reciprocal of a CPU scalar before rounding the scalar "
        "(read from source).",
    )
    INDEX_STAYS_ON_DEVICE = (
        (2, 15),
        "On CUDA, assigning one value treats a zero-dim index on the device as an index tensor, "
        "and not as an integer (run on host code, without a GPU).",
    )
    E4M3FN_SATURATES = ((2, 13), "Overflow in float8_e4m3fn gives ±448 instead of NaN.")
    TRUNCATE_BEFORE_RANGE_CHECK = (
        (2, 14),
        "A float below an integer dtype's maximum plus one is accepted: it truncates into range.",
    )
    ASSIGNMENT_CALLS_FILLS = (
        (2, 15),
        "Assigning a number calls fill_, masked_fill_ or index_fill_, and is checked as they are.",
    )
    CLAMP_IGNORES_IDLE_BOUND = (
        (2, 15),
        "clamp ignores an integer bound that no value of the dtype can reach, and no longer wraps "
        "a negative bound of an unsigned dtype.",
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
