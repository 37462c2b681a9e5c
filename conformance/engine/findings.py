"""From an example of a mismatch to a finding that a person can act on."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from zerodim.conformance.deviations.registry import DEVIATIONS
from zerodim.conformance.engine.rig import Rig
from zerodim.conformance.engine.shrinking import shrink
from zerodim.conformance.engine.staging import setting_for
from zerodim.conformance.engine.tally import Example, Identity, Tally, identities
from zerodim.conformance.executor.client import failures, preload
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.executor.protocol import DEVICE_ASSERTION, Facts
from zerodim.conformance.judge import evidence
from zerodim.conformance.judge.assertions import check_for
from zerodim.conformance.judge.explanation import reasonings
from zerodim.conformance.judge.verdict import Fault
from zerodim.reference import interpreter
from zerodim.reference.case import Case
from zerodim.reference.editions import edition_of
from zerodim.reference.errors import NotModelled
from zerodim.reference.operation import CALLS
from zerodim.reference.source import printer
from zerodim.reference.source.validation import advance_checked
from zerodim.reports import repro
from zerodim.reports.results import Finding, Reach

_SHRINK_BUDGET = {"crash": 12, "hang": 0}
_PARALLEL_FROM = 32768
_NO_EXAMPLE = [1 << 30]


def counted(identity: Identity, example: Example, tally: Tally, version: str) -> Finding:
    """A finding's share of one cell, which a merge adds to the finding that has the example."""
    target, op, dtype = tally.cell
    kind, reach = example.fault.mismatch.kind, [Reach(op, dtype, example.count)]
    return Finding(
        identity.id,
        identity.status,
        kind,
        op,
        dtype,
        target,
        version,
        example.count,
        "",
        reach=reach,
        rank=_NO_EXAMPLE,
    )


def investigate(finding: Finding, identity: Identity, example: Example, rig: Rig) -> None:
    """Shrinks the example and describes it."""

    def same_fault(candidate: Case) -> Fault | None:
        if not _makes_sense(candidate, rig.facts):
            return None
        for other, fault in identities(candidate, rig.verdict(candidate), rig.facts.target):
            as_plain = len(fault.deviations) <= len(example.fault.deviations)
            if other.id == identity.id and as_plain and fault.mismatch.kind == finding.kind:
                return fault
        return None

    budget = _SHRINK_BUDGET.get(example.fault.mismatch.kind, 200)
    if rig.facts.style == "compiled" or rig.facts.device_type == "lazy":
        # A candidate costs a compilation or a process, so only what is new gets shrunk.
        budget = min(budget, 4 if rig.facts.shares_graphs else 20) * (identity.status == "new")
    if DEVICE_ASSERTION in str(example.fault.snapshot.result):
        budget = min(budget, 4)
    case, fault = shrink(example.case, example.fault, same_fault, budget)
    describe(finding, identity, Example(case, fault, example.rank), rig.facts, rig.executor.imports)
    finding.eager_cpu = rig.on_eager_cpu(case)


def is_tried(finding: Finding) -> bool:
    return not finding.repro_source or finding.confirmation != "unconfirmed"


def confirm(findings: Iterable[Finding], server: Server, at_once: int = 1) -> None:
    """Tries each repro that has not been tried."""
    untried = [each for each in findings if not is_tried(each)]
    for target in {finding.target for finding in untried}:
        preload(server, target)
    scripts = (finding.repro_source for finding in untried)
    for finding, failed in zip(untried, failures(server, scripts, at_once), strict=True):
        finding.confirmation = "confirmed" if failed else "flaky"


def _makes_sense(case: Case, facts: Facts) -> bool:
    machine = interpreter.start(case, edition_of(facts.torch), facts.device_type)
    try:
        for step in case.steps:
            if not machine.refusals:
                advance_checked(machine, step)
    except NotModelled:
        return False
    return True


def describe(
    finding: Finding, identity: Identity, example: Example, facts: Facts, imports: Sequence[str]
) -> None:
    """Fills in all that needs no target."""
    fault = example.fault
    case = example.case._replace(steps=example.case.steps[: fault.snapshot.step + 1])
    names = printer.names_of(case)
    operation = CALLS[case.steps[-1].call]
    finding.kind, finding.rank = fault.mismatch.kind, example.rank
    finding.family, finding.rule = operation.family, fault.rule.id
    finding.title = f"{finding.kind.replace('-', ' ').capitalize()} in {operation.name}"
    finding.case = printer.source_of(case, facts.device)
    finding.expected, finding.observed = evidence.contrast(case, fault, names)
    finding.elements = evidence.elements(case, fault, names)
    finding.storage = evidence.storage_picture(fault)
    machine = interpreter.start(case, edition_of(facts.torch), facts.device_type)
    finding.steps = reasonings(machine, case.steps, printer.step_lines(case, names, facts.device))
    deviation = DEVIATIONS.get(identity.deviation)
    if deviation:
        finding.title, finding.reason = deviation.title, deviation.why
        finding.link, finding.releases = deviation.link, deviation.releases
        finding.rule = next(
            (rule.id for rule, _ in deviation.twins if rule in fault.right.consulted), finding.rule
        )
    comments = [
        f"{finding.title} (torch {facts.torch}, {facts.target}).",
        f"Expected: {finding.expected}",
        f"Observed: {finding.observed}",
    ]
    setting = _setting(fault, facts, imports, vectorized=deviation is None or deviation.vectorized)
    finding.repro_source = repro.script(case, check_for(case, fault, names), setting, comments)


def _setting(fault: Fault, facts: Facts, imports: Sequence[str], vectorized: bool) -> repro.Setting:
    written = max((len(offsets) for _, offsets in fault.right.written), default=0)
    threads = [f"torch.set_num_threads({facts.threads})"] if written >= _PARALLEL_FROM else []
    pinned = (facts.device, facts.style) == ("cpu", "eager") and (
        (vectorized and written > 3) or "ATEN_CPU_CAPABILITY" in os.environ
    )
    capability = (
        facts.capability.lower()
        if pinned and facts.capability in ("DEFAULT", "AVX2", "AVX512")
        else ""
    )
    reads_elements = bool(fault.mismatch.elements) or "nbytes" in fault.mismatch.probe
    setting = setting_for(facts, imports, reads_elements)
    return setting._replace(setup=[*setting.setup, *threads], capability=capability)
