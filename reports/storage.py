"""Reading and writing the content of `results.json`."""

import json
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from zerodim.reference.errors import BadInput
from zerodim.reports import digests
from zerodim.reports.clusters import problems
from zerodim.reports.results import FORMAT, STATUSES, Results
from zerodim.reports.text import one_line

FILE_NAME = "results.json"

Converted = TypeVar("Converted")


def _sections(results: Results) -> dict[str, Any]:
    """`summary`, `passes` and `problems` are derived for other readers, and are not read."""
    return {
        "format": FORMAT,
        "generator": "zerodim",
        "summary": results.summary,
        "passes": results.passes,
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
        **vars(results),
    }


def to_text(results: Results) -> str:
    """ASCII JSON with one line for each cell or finding, which suits grep and diff."""
    sections = []
    for name, value in _sections(results).items():
        if isinstance(value, list) and value:
            entries = ",\n".join(f"  {json.dumps(entry, default=vars)}" for entry in value)
            sections.append(f' "{name}": [\n{entries}\n ]')
        else:
            sections.append(f' "{name}": {json.dumps(value, default=vars)}')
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
        results = converted(data, Results)
        _check_values(results)
    except ValueError as error:
        raise BadInput(f"{origin}: {one_line(str(error), 400)}") from None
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


def converted(data: object, kind: type[Converted]) -> Converted:
    """Unknown names are skipped, so a format can gain fields without a new number."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _check_values(results: Results) -> None:
    run = results.run
    if not run.shards or not all(1 <= shard <= run.shard_count for shard in run.shards):
        raise ValueError(
            f"run.shards: expected numbers from 1 to {run.shard_count}, found {run.shards}"
        )
    if not abs(run.seconds) < 1e300:
        raise ValueError("run.seconds: expected a finite number")
    for index, cell in enumerate(results.cells):
        numbers = cell.seconds, *cell.counts.values(), *cell.passes.values()
        if not all(0 <= number < 1e300 for number in numbers):
            raise ValueError(f"cells[{index}]: a count or a time is negative, or not finite")
        _check_digests(f"cells[{index}].passed", cell.passed)
    for index, finding in enumerate(results.findings):
        for reach in finding.reach:
            _check_digests(f"findings[{index}].reach", reach.failed)
        if finding.status not in STATUSES:
            raise ValueError(f"findings[{index}].status: a finding cannot be {finding.status}")


def _check_digests(place: str, text: str) -> None:
    try:
        digests.unpacked(text)
    except ValueError:
        raise ValueError(f"{place}: the digests of its cases are damaged") from None
