"""`--update-baseline`: brings the file in line with a run, and keeps what people wrote in it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import product
from pathlib import Path

from zerodim.conformance.stored import baseline
from zerodim.conformance.stored.baseline import Entry
from zerodim.conformance.stored.baseline_text import Editor, blocks
from zerodim.reference.numeric.dtypes import STANDARD
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reports import output
from zerodim.reports.causes import WHERE, finding_fits
from zerodim.reports.clusters import id_prefix_of
from zerodim.reports.columns import cause_id
from zerodim.reports.conditions import allows, lies_within, values_of
from zerodim.reports.merge import Accumulator
from zerodim.reports.results import Finding, Outcome, Results
from zerodim.reports.text import plain


def update(path: str, results: Results, outdated: Collection[tuple[str, str]]) -> str:
    """Says what changed.

    `outdated` has the place and target of each entry whose case no longer fails so.
    """
    # Read again, since a person may have edited it during a long run.
    before = baseline.read(path) if Path(path).exists() else ""
    held, work = baseline.parse(before, path), _Update(Editor(before, path), results)
    for number, entry in enumerate(held.entries):
        is_outdated = all((entry.place, target) in outdated for target in entry.targets)
        work.refresh(number, entry, is_outdated)
    work.add_the_rest(held)
    if (text := work.editor.text()) != before:
        output.write_atomically(Path(path).resolve(), text.encode())
    done = ", ".join(f"{count} {what}" for what, count in sorted(work.changes.items()) if count)
    return f"Baseline {path}: {done or 'no entry changed'}."


class _Update:
    def __init__(self, editor: Editor, results: Results) -> None:
        self.editor, self._results = editor, results
        self.changes: Counter[str] = Counter()
        self._unplaced = [finding for finding in results.findings if finding.status == Outcome.NEW]

    def refresh(self, number: int, entry: Entry, is_outdated: bool) -> None:
        seen = [
            finding
            for finding in self._results.findings
            if (finding.status, cause_id(finding)) == (Outcome.BASELINED, entry.name)
            and finding.target in entry.targets
        ]
        seen += self._widen(number, entry)
        is_whole = not (self._results.run.incomplete or entry.since or entry.fixed)
        if is_outdated and not seen and is_whole and self._has_tried(entry):
            self.editor.remove(number)
            self.changes["removed"] += 1
            return
        if entry.is_implied:
            self._spell_out(number, entry)
        shown = [finding for finding in seen if _is_like(entry, finding)]
        if is_outdated and shown:
            self.editor.set(number, {"case": shown[0].case})
            self.changes["given a new case"] += 1

    def _spell_out(self, number: int, entry: Entry) -> None:
        """In format 2, a key that is left out would allow anything."""
        self.editor.unset(number, "broad")
        for trait, allowed in entry.condition.items():
            if trait in WHERE:
                listed = self.editor.names(number, trait)
                self.editor.extend(number, trait, allowed[len(listed) :])
            else:
                self.editor.set(number, {trait: allowed})
        if entry.way != "*":
            self.editor.set(number, {"how": entry.way})
        self.changes["upgraded"] += 1

    def _widen(self, number: int, entry: Entry) -> list[Finding]:
        """To more operations or to more dtypes, never both: that would take in their crossings."""
        for finding in self._unplaced:
            own, listed = finding.condition, entry.condition
            beyond = [key for key in WHERE if not lies_within(own, listed, listed.keys() - {key})]
            same_rule = entry.name.startswith(id_prefix_of(finding))
            if entry.is_implied or len(beyond) != 1 or not (same_rule and _is_like(entry, finding)):
                continue
            (key,) = beyond
            if key in own and not listed[key][0].startswith("not "):
                names = values_of(key, own[key])
                self.editor.extend(
                    number,
                    key,
                    sorted(name for name in names if not allows(key, listed[key], name)),
                )
                self._unplaced.remove(finding)
                self.changes["widened"] += 1
                return [finding]
        return []

    def _has_tried(self, entry: Entry) -> bool:
        """Whether the run judged all of each cell that the entry lists."""
        tried = {
            (cell.target, cell.op, cell.dtype)
            for cell in self._results.cells
            if cell.counts and not (cell.starved or Outcome.NOT_RUN in cell.counts)
        }
        # An operator that only a build knows may have cells in every standard dtype.
        foreign = [op for op in entry.condition.get("ops", ()) if "::" in op]
        wanted = entry.condition.get("dtypes", ["*"])
        dtypes = [dtype.name for dtype in STANDARD if allows("dtypes", wanted, dtype.name)]
        listed = entry.cells(SNAPSHOT).union(product(foreign, dtypes))
        return all((target, *cell) in tried for target in entry.targets for cell in listed)

    def add_the_rest(self, held: baseline.Baseline) -> None:
        for finding in self._unplaced:
            seen = " ".join(
                plain(f"Expected {finding.expected}; observed {finding.observed}").split()
            )
            how = {"how": finding.way} if finding.way else {}
            words = {"reason": f"Not reviewed yet. {seen[:300]}", "link": "", "case": finding.case}
            self.editor.append(
                "entry",
                {"id": finding.id, "symptom": finding.kind, **how, **finding.condition, **words},
            )
            self.changes["added"] += 1
        for target in dict.fromkeys(cell.target for cell in self._results.cells):
            own = (
                cell for cell in self._results.cells if cell.target == target and cell.has_kernel
            )
            unlisted = {(cell.op, cell.dtype) for cell in own} - held.kernels_of(target)
            for block in blocks(unlisted):
                self.editor.append("kernels", {"target": target, **block})
            self.changes["kernels noted"] += len(unlisted)


def _is_like(entry: Entry, finding: Finding) -> bool:
    """Whether the entry would cover the finding, wherever that shows."""
    applies = entry.applies_to(finding.target, finding.torch)
    return applies and finding_fits(finding, entry.symptom, entry.way, entry.condition)


def accepted(results: Results) -> Results:
    """The results as the updated baseline sees them."""
    for cell in results.cells:
        new = cell.counts.pop(Outcome.NEW, 0)
        cell.counts[Outcome.BASELINED] = cell.counts.get(Outcome.BASELINED, 0) + new
    findings = [
        replace(finding, status=Outcome.BASELINED) if finding.status == Outcome.NEW else finding
        for finding in results.findings
    ]
    total = Accumulator()
    total.add(replace(results, findings=findings))
    return total.results()
