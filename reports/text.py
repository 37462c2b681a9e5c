"""Small pieces of wording, and the guards that keep other people's text inert."""

import re
from collections.abc import Sequence

# Control characters, what XML or UTF-8 cannot hold, and the marks that reorder or break a line.
_ACTIVE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
    r"\ud800-\udfff\ufffe\uffff]"
)
_WEB_ADDRESS = re.compile(r"https?://[A-Za-z0-9][A-Za-z0-9._~:/?#@!$&*+,;=%()-]*")


def plain(text: str) -> str:
    """Spell out control and escape characters, as in `\\x1b`. Newlines and tabs stay."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(plain(text).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def web_link(link: str) -> str:
    """The link if it is safe to follow and to embed, or nothing."""
    return link if _WEB_ADDRESS.fullmatch(link) else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str], limit: int = 4) -> str:
    if len(names) <= limit + 1:
        return ", ".join(names)
    return f"{', '.join(names[:limit])} and {len(names) - limit:,} more"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s"


def natural_order(name: str) -> list[tuple[str, int]]:
    """A sort key that puts 2.9 before 2.13 and int8 before int16."""
    pieces = re.findall(r"([^0-9]*)([0-9]{0,18})", name)
    return [(word, int(digits or -1)) for word, digits in pieces]
