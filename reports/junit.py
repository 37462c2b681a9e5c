"""JUnit XML: a suite for each target and release, and a test for each cell."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from zerodim.reports.columns import Column, Place, caveats, column_of, has_result, judged, places
from zerodim.reports.overview import Overview
from zerodim.reports.results import Basis, Cell, Finding, Outcome, Results
from zerodim.reports.text import counted, listed, one_line, plain
from zerodim.reports.titles import title_of

_PROLOGUE = '<?xml version="1.0" encoding="utf-8"?>\n<!-- generator: zerodim -->\n'


def render(overview: Overview) -> str:
    results = overview.results
    findings: dict[tuple[Column, Place], list[Finding]] = defaultdict(list)
    for problem in overview.problems:
        for finding in problem.findings:
            for place in places(finding):
                findings[column_of(finding), place].append(finding)
    cells = {(column_of(cell), (cell.op, cell.dtype)): cell for cell in results.cells}
    # A partial run can hold a finding without its cell, and that must still fail a test.
    for column, place in findings.keys() - cells.keys():
        cells[column, place] = Cell(*column, *place)

    root = Element("testsuites", name="zerodim", time=f"{results.run.seconds:.3f}")
    suites = {column: _child(root, "testsuite", name=str(column)) for column in overview.labels}
    for column, caveat in caveats(results).items():
        if column in suites:
            _child(_child(suites[column], "properties"), "property", name="caveat", value=caveat)
    for (column, place), cell in sorted(cells.items()):
        test = _child(
            suites[column],
            "testcase",
            classname=f"zerodim.{overview.labels[column]}",
            name=f"{cell.op}[{cell.dtype}]",
            time=f"{cell.seconds:.3f}",
        )
        _add_outcome(test, cell, findings.get((column, place), []), results)
    _add_run(root, overview)
    for group in (root, *root):
        group.set("tests", str(len(list(group.iter("testcase")))))
        for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            group.set(total, str(len(list(group.iter(tag)))))
    # Jenkins's schema has this total only for each suite.
    del root.attrib["skipped"]
    indent(root)
    return _PROLOGUE + tostring(root, encoding="unicode") + "\n"


def _child(parent: Element, tag: str, **attributes: str) -> Element:
    return SubElement(parent, tag, {name: plain(text) for name, text in attributes.items()})


def _add_outcome(test: Element, cell: Cell, findings: list[Finding], results: Results) -> None:
    if failures := list(filter(results.is_failed_by, findings)):
        first = failures[0]
        failure = _child(test, "failure", type=first.kind, message=one_line(title_of(first)))
        details = [_details(first), *(f"also: {finding.id}" for finding in failures[1:])]
        failure.text = plain("\n".join(details))
    elif findings:
        # JUnit has no expected failure. Like pytest, call it skipped, since it is not a pass.
        names = [f"{finding.status}: {finding.id}" for finding in findings]
        _child(test, "skipped", message=listed(names))
    elif not judged(cell) or cell.counts.get(Outcome.NOT_RUN):
        left_out = cell.counts.get(Outcome.NOT_RUN, 0)
        label = f"{counted(left_out, 'case')} not run" if left_out else "unsupported"
        _child(test, "skipped", message=f"{label}: {one_line(cell.reason)}".removesuffix(": "))
    elif not (has_result(cell) or Basis.REFUSAL in cell.passes):
        label = "unspecified" if cell.returned else "refusals only"
        _child(test, "skipped", message=f"{label}: {one_line(cell.error)}".removesuffix(": "))


def _details(finding: Finding) -> str:
    facts = {
        "expected": finding.expected,
        "observed": finding.observed,
        "printed": finding.output,
        "called at": ", ".join(finding.sites),
        "repro": finding.repro,
        "run again": finding.command,
    }
    lines = [f"{name}: {one_line(text, 400)}" for name, text in facts.items() if text]
    return "\n".join([f"{finding.id}, whose smallest case is:", finding.case.rstrip(), *lines])


def _add_run(root: Element, overview: Overview) -> None:
    """A CI system that reads only this file must still see that a run did not finish."""
    suite = _child(root, "testsuite", name="run")
    test = _child(suite, "testcase", classname="zerodim.run", name="complete")
    if overview.verdict == "Incomplete":
        reasons = overview.results.run.incomplete or [overview.headline]
        _child(test, "error", message=one_line("; ".join(reasons), 1000))
    for line in overview.absent_targets:
        test = _child(suite, "testcase", classname="zerodim.run", name=line.partition(": ")[0])
        _child(test, "skipped", message=one_line(line))
