"""What the stored formats have in common: their text, their version and their cases."""

from pathlib import Path

from zerodim.conformance.judge.machines import Quick
from zerodim.conformance.snippets.parser import parse, require_modelled
from zerodim.conformance.snippets.text import decode
from zerodim.reference.case import Case
from zerodim.reference.errors import BadInput

_MOST_BYTES = 64 << 20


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


def stored_case(source: str, origin: str) -> Case:
    """Reads source that zerodim printed, or a person edited, as a case that is fit to run."""
    snippet = parse(source, origin, is_stored=True)
    require_modelled(snippet, origin, Quick)
    return snippet.case
