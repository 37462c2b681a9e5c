"""The corpus: the cases of earlier nightly failures, which the next nightly run tries first."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from zerodim.conformance.stored.files import read_text, require_format, stored_case
from zerodim.reference.case import Case
from zerodim.reference.errors import BadInput, unknown_name
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reports import output
from zerodim.reports.results import Finding, Outcome
from zerodim.strategies.feeding import all_feeds

FILE_NAME = "corpus.jsonl"
FORMAT = 1

_HEADER = json.dumps({"format": FORMAT, "generator": "zerodim", "content": "corpus"})
_FIELDS = ("target", "op", "dtype", "case")


class Sample(NamedTuple):
    target: str
    op: str
    dtype: str
    case: Case


def read(directory: str | Path) -> str:
    path = Path(directory) / FILE_NAME
    return read_text(path, "corpus") if path.exists() else ""


def samples_of(text: str, origin: str) -> list[Sample]:
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    samples = []
    for number, line in lines:
        place = f"{origin}, line {number}"
        entry = _json(line, place)
        if number == lines[0][0]:
            require_format(entry, FORMAT, origin, "corpus")
            continue
        if type(entry) is not dict or any(type(entry.get(key)) is not str for key in _FIELDS):
            raise BadInput(f"{place}: expected an object with the strings {', '.join(_FIELDS)}")
        target, op, dtype, source = (entry[key] for key in _FIELDS)
        # An operator of another build has a namespace, and only that build can vouch for it.
        if op not in all_feeds(SNAPSHOT) and "::" not in op:
            raise BadInput(f"{place}: {unknown_name('operation', op, all_feeds(SNAPSHOT))}")
        if dtype not in DTYPES:
            raise BadInput(f"{place}: {unknown_name('dtype', dtype, DTYPES)}")
        samples.append(Sample(target, op, dtype, stored_case(source, f"{place}: case")))
    return samples


def extend(directory: str | Path, findings: Iterable[Finding]) -> None:
    """Only ever adds lines, so a case stays after its defect is fixed."""
    before = read(directory)
    lines = before.strip().split("\n") if before.strip() else [_HEADER]
    for finding in findings:
        if finding.status != Outcome.KNOWN and finding.case:
            line = json.dumps({key: getattr(finding, key) for key in ("id", *_FIELDS)})
            if line not in lines:
                lines.append(line)
    text = "\n".join(lines) + "\n"
    if text != before:
        output.write_atomically(Path(directory) / FILE_NAME, text.encode())


def _json(line: str, place: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{place}: damaged JSON: {getattr(error, 'msg', error)}") from None
