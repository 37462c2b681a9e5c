"""The errors that zerodim shows to a user without a traceback."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import get_close_matches


class BadInput(Exception):
    """Bad usage, a bad file or a missing target: exit status 2."""


class CannotFinish(Exception):
    """zerodim could not finish, through no fault of the input: exit status 3."""


class NotModelled(Exception):
    """The reference has no opinion on this call."""


def uncoloured(text: str) -> str:
    """An error's text, without the sequences that style a terminal."""
    return re.sub(r"\x1b\[[0-9;]*[mK]", "", text) if "\x1b" in text else text


def unknown_name(kind: str, name: str, known: Iterable[str]) -> BadInput:
    nearest = get_close_matches(name.lower(), sorted(known), n=1, cutoff=0.4)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
    return BadInput(f"unknown {kind} {name!r}{hint}")
