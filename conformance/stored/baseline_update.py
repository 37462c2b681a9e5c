"""`--update-baseline`: brings the file in line with a run, and keeps what people wrote in it."""

import re
import secrets
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT, Array, Item, Table

from zerodim.conformance.stored import baseline
from zerodim.conformance.stored.baseline import Entry, matches
from zerodim.reference.errors import BadInput
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reports import output
from zerodim.reports.columns import places
from zerodim.reports.merge import Accumulator
from zerodim.reports.results import Finding, Outcome, Results
from zerodim.reports.text import plain
from zerodim.strategies.feed import FEEDS, feeds_of

_NEW_FILE = f"""\
# A zerodim baseline: findings that do not fail the run. Give each entry a reason.
format = {baseline.FORMAT}
"""


def update(path: str, results: Results, outdated: Collection[str]) -> str:
    """Says what changed. `outdated` has the place of each entry whose case no longer fails so."""
    # Read again, since a person may have edited it during a long run.
    before = baseline.read(path) if Path(path).exists() else ""
    text = before if before.strip() else _NEW_FILE
    entries, document = baseline.entries_of(text, path), baseline.document_of(text, path)
    tables = document.get("entry", tomlkit.aot())
    if not isinstance(tables, AoT):
        raise BadInput(f"{path}: to be updated, each entry must start with [[entry]]")
    changes: Counter[str] = Counter()
    unplaced = [finding for finding in results.findings if finding.status == Outcome.NEW]
    removal = f"removed-{secrets.token_hex(8)}"
    for entry, table in zip(entries, tables, strict=True):
        shown = [finding for finding in results.findings if _is_about(entry, finding)]
        wider = [finding for finding in shown if finding in unplaced]
        seen = wider or [each for each in shown if any(entry.lists(*at) for at in places(each))]
        for finding in wider:
            unplaced.remove(finding)
            _widen(table, entry, finding)
            changes["widened"] += 1
        if entry.place not in outdated:
            continue
        if seen:
            table["case"] = _source(seen[0].case)
            changes["given a new case"] += 1
        elif _was_covered(entry, results):
            _empty(table, removal)
            changes["removed"] += 1
    # Dropping the whole table would take along the comments above the next entry.
    text = re.sub(rf"(?m)^.*{removal}.*\n*", "", tomlkit.dumps(document))
    for finding in unplaced:
        text = f"{text.rstrip()}\n\n[[entry]]\n{_table(finding).as_string()}"
    changes["added"] += len(unplaced)
    if text != before:
        output.write_atomically(Path(path).resolve(), text.encode())
    done = ", ".join(f"{count} {what}" for what, count in sorted(changes.items()) if count)
    return f"Baseline {path}: {done or 'no entry changed'}."


def accepted(results: Results) -> Results:
    """The results as the updated baseline sees them."""
    for cell in results.cells:
        cell.counts[Outcome.BASELINED] = cell.counts.get(Outcome.BASELINED, 0) + cell.counts.pop(
            Outcome.NEW, 0
        )
    findings = [
        replace(each, status=Outcome.BASELINED) if each.status == Outcome.NEW else each
        for each in results.findings
    ]
    total = Accumulator()
    total.add(replace(results, findings=findings))
    return total.results()


def _is_about(entry: Entry, finding: Finding) -> bool:
    same = (entry.id, entry.symptom) == (finding.id, finding.kind)
    return same and entry.applies_to(finding.target, finding.torch)


def _was_covered(entry: Entry, results: Results) -> bool:
    """Whether the run tried all that the entry lists. One run never covers a range of releases."""
    run = results.run
    if run.incomplete or run.shard_count > 1 or entry.since or entry.fixed:
        return False
    tried = {
        (cell.op, cell.dtype)
        for cell in results.cells
        if cell.target == entry.target and cell.counts and Outcome.NOT_RUN not in cell.counts
    }
    return all(
        (op, name) in tried
        for op in FEEDS
        for name, dtype in DTYPES.items()
        if entry.lists(op, name) and feeds_of(op, dtype)
    )


def _empty(table: Table, mark: str) -> None:
    for key in list(table):
        del table[key]
    table.comment(mark)


def _widen(table: Any, entry: Entry, finding: Finding) -> None:
    ops, dtypes = zip(*places(finding), strict=True)
    for key, patterns, names in (("ops", entry.ops, ops), ("dtypes", entry.dtypes, dtypes)):
        if isinstance(table[key], str):
            table[key] = [str(table[key])]
        table[key].extend(sorted({name for name in names if not matches(name, patterns)}))


def _table(finding: Finding) -> Table:
    ops, dtypes = zip(*places(finding), strict=True)
    table = tomlkit.table()
    table.update(id=finding.id, symptom=finding.kind, ops=_array(ops), dtypes=_array(dtypes))
    seen = " ".join(plain(f"Expected {finding.expected}; observed {finding.observed}").split())
    table.update(reason=f"Not reviewed yet. {seen[:300]}", link="", case=_source(finding.case))
    return table


def _array(names: tuple[str, ...]) -> Array:
    array = tomlkit.array()
    array.extend(sorted(set(names)))
    return array.multiline(len(array.as_string()) > 90)


def _source(case: str) -> Item:
    fits = "'''" not in case and plain(case) == case
    return tomlkit.value(f"'''\n{case}\n'''") if fits else tomlkit.string(case)
