"""What the stored formats have in common: their text, their version and their cases."""

import re
from pathlib import Path
from typing import TypeVar

import msgspec

from zerodim.conformance.judge.machines import Quick
from zerodim.conformance.snippets.parser import parse, require_modelled
from zerodim.conformance.snippets.text import decode
from zerodim.reference.case import Case
from zerodim.reference.errors import BadInput, unknown_name

Table = TypeVar("Table", bound=msgspec.Struct)

_MOST_BYTES = 64 << 20
_PLAIN_WORDS = {
    r"Object missing required field `(\w+)`": r"it lacks \1",
    r"Expected `str`.* at `\$\.(\w+)`": r"\1 must be a string, in quotes",
    r"Expected `bool`.* at `\$\.(\w+)`": r"\1 must be true or false",
    r"Expected .* at `\$\.(entry|kernels)\b.*": r"each \1 must start with [[\1]]",
    r"Expected .* at `\$\.(\w+).*": r"\1 must be a list of one or more names",
}


def read_text(path: str | Path, what: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read the {what} {path}: {error.strerror}") from None
    if len(data) > _MOST_BYTES:
        raise BadInput(f"the {what} {path} is larger than the limit of {_MOST_BYTES >> 20} MiB")
    return decode(data, str(path))


def require_format(header: object, newest: int, origin: str, what: str) -> None:
    found = header.get("format") if isinstance(header, dict) else None
    if type(found) is not int or found < 1:
        raise BadInput(f"{origin}: not a zerodim {what}: it does not start with a format number")
    if found > newest:
        raise BadInput(
            f"{origin}: format {found} is newer than this zerodim reads (format {newest}); "
            "upgrade zerodim"
        )


def record_from(table: object, kind: type[Table]) -> Table:
    """For a table that a person may have typed, so the error is in plain words."""
    if isinstance(table, dict) and kind.__struct_config__.forbid_unknown_fields:
        for key in table.keys() - kind.__struct_fields__:
            raise unknown_name("key", key, kind.__struct_fields__)
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        message = str(error)
        for jargon, words in _PLAIN_WORDS.items():
            message = re.sub(jargon, words, message)
        raise BadInput(message) from None


def stored_case(source: str, origin: str) -> Case:
    """Reads source that zerodim printed, or a person edited, as a case that is fit to run."""
    snippet = parse(source, origin, is_stored=True)
    require_modelled(snippet, origin, Quick)
    return snippet.case
