"""From a failure to a finding that a person can act on."""

import math
import time
from collections import Counter
from collections.abc import Iterable
from functools import partial

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.executor.protocol import Died, Facts, NotRun
from zerodim.conformance.judge.verdict import BROKEN_BY, Failure
from zerodim.conformance.known.registry import DEVIATIONS, Pattern
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey
from zerodim.conformance.repro.regression import regression_test
from zerodim.conformance.repro.scripts import repro_of, with_adapter
from zerodim.conformance.runner.blame import INHERITED, STAGE_NAMES
from zerodim.conformance.runner.client import preload, script_failures
from zerodim.conformance.stored.baseline import Entry
from zerodim.conformance.targets.target import BUILT_IN, Target
from zerodim.conformance.triage import evidence
from zerodim.conformance.triage.explanation import converting_rule, reasonings
from zerodim.conformance.triage.summaries import summary_of
from zerodim.reference.operators.catalogue import op_of
from zerodim.reference.source import printer
from zerodim.reference.source.statements import step_lines
from zerodim.reference.source.training_loop import PRELOAD
from zerodim.reference.training import OPTIMIZERS
from zerodim.reports.columns import cause_id
from zerodim.reports.results import DISAGREEMENTS, Finding, Outcome, Symptom
from zerodim.reports.titles import title_for

_LISTED_REPROS_IN_SMOKE = 4
_CONVERTED = {"inexact", "out of range", "subnormal", "large"}
"""A failure that needs such a value is one of conversion."""
_NO_EXAMPLE = [1 << 30]
"""The rank of a finding that only has a count. A merge takes any other for the example."""


def bare_finding(
    name: str, status: Outcome, cell: CellKey, facts: Facts, failure: Failure
) -> Finding:
    return Finding(
        id=f"{name}@{cell.target}",
        status=status,
        kind=failure.mismatch.kind,
        op=cell.op,
        dtype=cell.dtype,
        target=cell.target,
        torch=facts.torch,
        count=0,
        case="",
        rank=_NO_EXAMPLE,
    )


def due_for_a_try(findings: Iterable[Finding], profile: str = "") -> list[Finding]:
    """Those with a repro that has not been tried. A target may limit those that are not new."""
    listed: Counter[str] = Counter()
    due = []
    for finding in findings:
        if not finding.repro_source:
            continue
        if finding.status != Outcome.NEW:
            listed[finding.target] += 1
            if listed[finding.target] > _most_listed_repros(finding.target, profile):
                continue
        if finding.confirmation == "unconfirmed":
            due.append(finding)
    return due


def _most_listed_repros(target: str, profile: str) -> float:
    most = BUILT_IN.get(target.partition("@")[0], Target).listed_repros
    if most is None:
        return math.inf
    return min(most, _LISTED_REPROS_IN_SMOKE) if profile == "smoke" else most


def confirm(
    findings: Iterable[Finding], server: Server, at_once: int = 1, deadline: float = math.inf
) -> None:
    untried = due_for_a_try(findings)
    for target in {finding.target for finding in untried}:
        preload(server, target)
    if any(finding.op == OPTIMIZERS for finding in untried):
        server.preload([PRELOAD])
    scripts = (finding.repro_source for finding in untried if time.monotonic() < deadline)
    for finding, failed in zip(untried, script_failures(server, scripts, at_once), strict=False):
        finding.confirmation = "confirmed" if failed else "flaky"


def describe(
    finding: Finding,
    failure: Failure,
    target: Target,
    options: Options,
    pattern: Pattern | None = None,
) -> None:
    """Fills in all that needs no executor. `pattern` is what covers the failure, if anything."""
    facts, case = target.facts, failure.case_so_far
    names = printer.names_of(case)
    operation = op_of(case.steps[-1])
    finding.kind = failure.mismatch.kind
    finding.family, finding.rule = operation.family, failure.rule.id
    finding.calls = evidence.disagreeing_calls(failure, names, target)
    finding.summary = summary_of(failure, target, bool(finding.calls))
    finding.case = printer.source_of(case, facts.device)
    finding.expected, finding.observed = evidence.contrast(failure, names)
    if finding.rule in DISAGREEMENTS:
        finding.expected = f"as on eager CPU, where {finding.expected}"
        finding.reason = failure.rule.statement
    finding.error = evidence.whole_error(failure)
    finding.elements = evidence.elements(failure, names)
    finding.storage = evidence.storage_picture(failure)
    sources = step_lines(case, names, facts.device)
    _, finding.steps = reasonings(case, facts, sources, failure.before.ask)
    finding.command = options.command_for(finding.target, finding.op, finding.dtype)
    result = failure.snapshot.result
    finding.output = result.output if type(result) is Died else finding.output
    if pattern:
        finding.way = "" if pattern.way == "*" else pattern.way
        finding.condition = pattern.condition
    if isinstance(pattern, Entry):
        finding.reason, finding.link = pattern.reason, pattern.link
        finding.releases = pattern.releases
    finding.title = title_for(finding)
    kinds = finding.condition.get("value", ())
    if finding.kind == Symptom.ROUNDING or (kinds and _CONVERTED.issuperset(kinds)):
        finding.deciding_rule = converting_rule(failure, facts)
    if stage := STAGE_NAMES.get(failure.snapshot.inherited):
        finding.stage, finding.title = stage, f"{finding.summary}, inherited from {stage}"
        finding.reason = INHERITED.format(stage)
    deviation = DEVIATIONS.get(cause_id(finding)) if finding.status == Outcome.KNOWN else None
    if deviation:
        finding.title, finding.reason = deviation.title, deviation.why
        finding.link, finding.releases = deviation.link, deviation.releases
        finding.severity, finding.deciding_rule = deviation.severity, ""
    if deviation and failure.deviations:
        swapped = (rule for rule, _ in deviation.twins if rule in failure.right.consulted)
        # A missed or a wrong error breaks the rule that calls for the right one.
        if finding.kind not in BROKEN_BY and not failure.right.refusals:
            finding.rule = next(swapped, failure.rule).id
    if type(result) is NotRun or failure.is_stray:
        return
    # A condition can still grow, so the script does not state it.
    heading = deviation.title if deviation else finding.summary
    comments = [
        f"{heading} (torch {facts.torch}, {facts.target}).",
        *(f"{label}: {text}" for label, text in finding.sides),
    ]
    if target.caveat:
        comments.append(f"{target.caveat}.")
    vectorized = not (deviation and failure.deviations) or deviation.vectorized
    write = partial(repro_of, failure, target, options.imports, vectorized, comments)
    finding.repro_source = write(target.repro_style())
    finding.test = regression_test(
        failure, target, options.imports, deviation.id if deviation else finding.kind
    )
    if inlined := with_adapter(target):
        finding.standalone = write(inlined)
