"""Short digests of cases, by which two runs can tell that they ran the same one."""

import base64
import struct
from collections.abc import Iterable

MOST_PASSED = 512
"""For each cell. Its first cases are the constructed ones, which other runs have too."""
MOST_FAILED = 16
"""For each finding in each cell."""


def packed(digests: Iterable[int], most: int) -> str:
    kept = sorted(set(digests))[:most]
    return base64.b64encode(struct.pack(f">{len(kept)}I", *kept)).decode()


def unpacked(text: str) -> set[int]:
    """Raises ValueError for a text that `packed` did not write."""
    data = base64.b64decode(text, validate=True)
    if len(data) % 4:
        raise ValueError("the digests of its cases are cut short")
    return set(struct.unpack(f">{len(data) // 4}I", data))


def joined(one: str, other: str, most: int) -> str:
    return packed(unpacked(one) | unpacked(other), most) if one and other else one or other
