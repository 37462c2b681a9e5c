"""Reading and writing the content of `results.json`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zerodim.reference.errors import BadInput
from zerodim.reports.clusters import problems
from zerodim.reports.codec import Malformed, decoder, encode
from zerodim.reports.results import FORMAT, KINDS, OUTCOMES, STATUSES, Results
from zerodim.reports.text import one_line

FILE_NAME = "results.json"


def to_json(results: Results) -> dict[str, Any]:
    """`summary` and `problems` are derived for other readers; `from_json` does not read them."""
    return {
        "format": FORMAT,
        "generator": "zerodim",
        "summary": results.summary,
        "problems": [
            {
                "id": problem.id,
                "status": problem.status,
                "kind": problem.kind,
                "title": problem.title,
                "count": problem.count,
                "findings": list(dict.fromkeys(finding.id for finding in problem.findings)),
            }
            for problem in problems(results.findings)
        ],
        **encode(results),
    }


def to_text(results: Results) -> str:
    """ASCII JSON with one line for each cell or finding, which suits grep and diff."""
    sections = []
    for name, value in to_json(results).items():
        if isinstance(value, list) and value:
            entries = ",\n".join(f"  {json.dumps(entry)}" for entry in value)
            sections.append(f' "{name}": [\n{entries}\n ]')
        else:
            sections.append(f' "{name}": {json.dumps(value)}')
    return "{\n" + ",\n".join(sections) + "\n}\n"


def from_json(data: object, origin: str) -> Results:
    if not isinstance(data, dict) or type(data.get("format")) is not int:
        raise BadInput(f"{origin}: not zerodim results: there is no format number")
    if data["format"] > FORMAT:
        raise BadInput(
            f"{origin}: format {data['format']} is newer than this zerodim reads "
            f"(format {FORMAT}); upgrade zerodim"
        )
    if data["format"] < 1:
        raise BadInput(f"{origin}: format: there is no format {data['format']}")
    for section in ("run", "cells", "findings"):
        if section not in data:
            raise BadInput(f"{origin}: not zerodim results: {section} is missing")
    try:
        results: Results = decoder(Results)(data)
        _check_values(results)
    except Malformed as error:
        entry = error.path.removeprefix(".")
        raise BadInput(f"{origin}: {one_line(entry)}: {one_line(error.cause, 400)}") from None
    return results


def load(path: str | Path) -> Results:
    """Read a results file, or the one in a report's folder."""
    file = Path(path)
    try:
        if file.is_dir():
            file = file / FILE_NAME
        # Given bytes, json finds the encoding itself: a BOM and UTF-16 both read.
        data = json.loads(file.read_bytes())
    except OSError as error:
        raise BadInput(f"{file}: cannot read results: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise BadInput(
            f"{file}: line {error.lineno}, column {error.colno}: damaged JSON: {error.msg}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{file}: not readable as JSON: {one_line(str(error))}") from None
    return from_json(data, str(file))


def _check_values(results: Results) -> None:
    shards, shard_count = results.run.shards, results.run.shard_count
    if not shards or not all(1 <= shard <= shard_count for shard in shards):
        raise Malformed(f"expected numbers from 1 to {shard_count}, found {shards}", "run.shards")
    for index, cell in enumerate(results.cells):
        for outcome, count in cell.counts.items():
            if outcome not in OUTCOMES:
                raise _not_among(OUTCOMES, outcome, f"cells[{index}].counts")
            if count < 0:
                raise Malformed("a count cannot be negative", f"cells[{index}].counts.{outcome}")
    for index, finding in enumerate(results.findings):
        if finding.status not in STATUSES:
            raise _not_among(STATUSES, finding.status, f"findings[{index}].status")
        if finding.kind not in KINDS:
            raise _not_among(KINDS, finding.kind, f"findings[{index}].kind")


def _not_among(choices: Sequence[str], value: str, path: str) -> Malformed:
    return Malformed(f"{value[:60]!r} is not one of {', '.join(choices)}", path)
