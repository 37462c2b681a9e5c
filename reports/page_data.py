"""The results as the page's script reads them. Cells are many, so they go by index."""

import re
from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from typing import Any

from zerodim.reference.numeric.dtypes import ALIASES, DTYPES
from zerodim.reports.causes import WHERE
from zerodim.reports.columns import Column, cause_id, column_of, has_result, is_supported, places
from zerodim.reports.conditions import values_of
from zerodim.reports.drafts import LIKELY_INTENDED, NOT_EXAMINED
from zerodim.reports.names import Identity, finding_names, identity
from zerodim.reports.operators import COVERED, OperatorEvidence, evidence_for
from zerodim.reports.overview import COUNT_LABELS, Overview, counts_of
from zerodim.reports.results import KINDS, STATUSES, Basis, Cell, Finding, Outcome, Reach
from zerodim.reports.text import natural_order, plain, web_link
from zerodim.reports.titles import title_of, when

_SHORT_NAMES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}
_DTYPE_GROUPS = (
    "bool",
    "int(8|16|32|64)",
    "uint(8|16|32|64)",
    "bfloat16",
    "float(16|32|64)",
    "float8.*",
    "b?complex.*",
    "q.*",
    ".*",
)


def page_data(overview: Overview, drafts: Mapping[Identity, str]) -> dict[str, object]:
    results = overview.results
    reached = {(cell.op, cell.dtype) for cell in results.cells}
    reached.update(*map(places, results.findings))
    ops = _indexed(sorted({op for op, _ in reached}, key=lambda op: (op.lstrip("_").lower(), op)))
    dtypes = _indexed(sorted({dtype for _, dtype in reached}, key=_dtype_order))
    columns = {column: index for index, column in enumerate(overview.labels)}
    names = finding_names(results)
    evidence = evidence_for(results.operators, results.cells)

    texts = {"": 0}
    cells: list[list[list[object]]] = [[] for _ in columns]
    for cell in results.cells:
        counts = counts_of(cell)
        cells[columns[column_of(cell)]].append(
            [
                ops[cell.op],
                dtypes[cell.dtype],
                _state(cell),
                texts.setdefault(cell.reason or cell.error, len(texts)),
                texts.setdefault(cell.exhaustive, len(texts)),
                *(counts.get(key, 0) for key in COUNT_LABELS),
            ]
        )

    def described(finding: Finding) -> dict[str, object]:
        reach = finding.reach or [Reach(finding.op, finding.dtype, finding.count)]
        return {
            **_inert(replace(finding, title=title_of(finding), reach=[], rank=[], standalone="")),
            "name": names[identity(finding)],
            "cause": cause_id(finding),
            "condition": _inert(
                [[trait, ", ".join(values)] for trait, values in finding.condition.items()]
            ),
            "when": plain(when(finding)),
            "ops": _inert(_named(finding, "ops")),
            "dtypes": _inert(_named(finding, "dtypes")),
            "column": columns[column_of(finding)],
            "reach": [[ops[entry.op], dtypes[entry.dtype], entry.count] for entry in reach],
            "href": web_link(finding.link),
            "draft_source": drafts[identity(finding)],
        }

    return {
        "statuses": STATUSES,
        "kinds": KINDS,
        "counts": list(COUNT_LABELS.values()),
        "evidence": list(OperatorEvidence),
        "covered": COVERED,
        "ops": _inert(list(ops)),
        "dtypes": _inert(list(dtypes)),
        "columns": _inert(list(overview.labels.values())),
        "notes": _inert([tally.notes for tally in overview.tallies]),
        "blind": [_blind_to(overview, column) for column in columns],
        "families": _inert(
            [results.families.get(op, "other").replace("lawful", "no model") for op in ops]
        ),
        "aliases": {**ALIASES, **_SHORT_NAMES},
        "every_dtype": _inert([*DTYPES, *dtypes]),
        "warnings": {"intended": LIKELY_INTENDED, "unexamined": NOT_EXAMINED},
        "texts": _inert(list(texts)),
        "cells": cells,
        "rules": _inert(results.rules),
        "operators": _inert(
            [[*vars(use).values(), evidence.get(use.name, "")] for use in results.operators]
        ),
        "problems": [list(map(described, problem.findings)) for problem in overview.problems],
    }


def _named(finding: Finding, trait: str) -> list[str]:
    """Its operations or its dtypes: those that it was seen in, and those of its condition."""
    seen = {place[WHERE.index(trait)] for place in places(finding)}
    allowed = finding.condition.get(trait, [])
    if trait == "dtypes" and allowed:
        allowed = list(values_of(trait, allowed))
    if trait == "dtypes":
        allowed = [*allowed, *finding.condition.get("holder", ())]
    return sorted(seen.union(name for name in allowed if not name.startswith("not ")))


def _blind_to(overview: Overview, column: Column) -> list[str]:
    own = (where for where in overview.results.environments if column_of(where) == column)
    return [symptom for where in own for symptom in where.blind_to]


def _indexed(names: list[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}


def _dtype_order(dtype: str) -> tuple[int, list[tuple[str, int]]]:
    matches = (bool(re.fullmatch(pattern, dtype, re.DOTALL)) for pattern in _DTYPE_GROUPS)
    return list(matches).index(True), natural_order(dtype)


def _state(cell: Cell) -> str:
    """The worst that happened in a cell. One with cases left out is not shown as passed."""
    for status in STATUSES:
        if cell.counts.get(status):
            return status
    if is_supported(cell) and has_result(cell):
        if cell.counts.get(Outcome.NOT_RUN):
            return "partial"
        return "agreed" if Basis.AGREEMENT in cell.passes else "pass"
    if is_supported(cell) and not cell.counts.get(Outcome.NOT_RUN):
        return "unspecified" if cell.returned else "refusals"
    only_unsupported = cell.counts.get(Outcome.UNSUPPORTED) and not cell.counts.get(Outcome.NOT_RUN)
    return "unsupported" if only_unsupported else "not_run"


def _inert(value: Any) -> Any:
    if isinstance(value, str):
        return plain(value)
    if isinstance(value, list):
        return [_inert(entry) for entry in value]
    if is_dataclass(value):
        return {name: _inert(entry) for name, entry in vars(value).items()}
    return value
