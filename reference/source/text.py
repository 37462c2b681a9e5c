"""Finds the Python in text as people save and paste it. Line numbers are kept."""

from __future__ import annotations

import codecs
import re
import textwrap

from zerodim.reference.errors import BadInput

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FENCE = re.compile(r"\s*(?:```+|~~~+)\s*([\w+-]*)[^`]*$")
_PROMPT = re.compile(r"\s*(?:>>>|In \[\d*\]:)(?: |$)")
_CONTINUATION = re.compile(r"\s*\.\.\.:?(?: |$)")


def decode(data: bytes, origin: str) -> str:
    """Reads UTF-8, UTF-16 or UTF-32, with or without a byte order mark, and any line ending."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and 0 in data[:2] and len(data) % 2 == 0:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise BadInput(f"{origin}, line {line}: not {encoding} text; save it as UTF-8") from None
    return re.sub(r"\r+\n?", "\n", text).lstrip("\ufeff")


def unfenced(lines: list[str], languages: tuple[str, ...]) -> list[str]:
    """Blanks all but the fenced blocks, if there are any, and prefers those in `languages`."""
    tags: list[str | None] = []
    inside = None
    for line in lines:
        fence = _FENCE.match(line)
        tags.append(None if fence else inside)
        if fence:
            inside = fence[1].lower() if inside is None else None
    wanted = set(languages).intersection(tags) or set(tags) - {None}
    if not wanted:
        return ["" if _FENCE.match(line) else line for line in lines]
    return [line if tag in wanted else "" for line, tag in zip(lines, tags, strict=True)]


def python_in(text: str) -> str:
    text = re.sub(r"\r+\n?", "\n", text).replace("\xa0", " ").replace("\ufeff", "")
    lines = text.replace("\u200b", "").rstrip("\x1a").split("\n")
    lines = unfenced(lines, ("python", "py", "python3", "pycon", "ipython"))
    if any(_PROMPT.match(line) for line in lines):
        lines = _typed_at_prompts(lines)
    # A comment's own indentation must not stop the code from being dedented.
    lines = ["" if line.lstrip().startswith("#") else line for line in lines]
    return textwrap.dedent("\n".join(lines))


def _typed_at_prompts(lines: list[str]) -> list[str]:
    typed = []
    in_statement = False
    for line in lines:
        prompt: re.Match[str] | None = _PROMPT.match(line)
        prompt = prompt or (_CONTINUATION.match(line) if in_statement else None)
        in_statement = prompt is not None
        typed.append(line[prompt.end() :] if prompt else "")
    return typed
