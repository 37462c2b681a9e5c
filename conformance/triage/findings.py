"""From an example of a mismatch to a finding that a person can act on."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.executor.protocol import DEVICE_ASSERTION, Died, NotRun
from zerodim.conformance.judge.verdict import BROKEN_BY, Failure
from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey
from zerodim.conformance.repro.scripts import repro_of, with_adapter
from zerodim.conformance.runner.blame import INHERITED, STAGE_NAMES
from zerodim.conformance.runner.client import failures, preload
from zerodim.conformance.runner.runner import Examiner
from zerodim.conformance.snippets.guards import makes_sense
from zerodim.conformance.stored.baseline import Entry
from zerodim.conformance.targets.target import BUILT_IN, Target
from zerodim.conformance.triage import evidence
from zerodim.conformance.triage.explanation import reasonings
from zerodim.conformance.triage.failures import Example, Identity
from zerodim.conformance.triage.shrinking import shrink
from zerodim.reference.case import Case
from zerodim.reference.editions import edition_of
from zerodim.reference.operators.catalogue import Catalogue, op_of
from zerodim.reference.source import printer
from zerodim.reference.source.statements import step_lines
from zerodim.reports.causes import title_for
from zerodim.reports.columns import cause_id
from zerodim.reports.results import Finding, Outcome, Reach, Symptom

_MOST_SHRINKS = {Symptom.CRASH: 12, Symptom.HANG: 0}
_AFTER_AN_ASSERTION = 4
_LISTED_REPROS_IN_SMOKE = 4
_NO_EXAMPLE = [1 << 30]


class Findings:
    """Those of deviations and baseline entries.

    It describes only the best example so far. The best of a whole run is that wherever it comes.
    """

    def __init__(self, options: Options) -> None:
        self._options = options
        self._best: dict[tuple[str, Identity], list[int]] = {}

    def of(
        self,
        cell: CellKey,
        examples: dict[Identity, Example],
        target: Target,
        examiner: Examiner | None = None,
    ) -> list[Finding]:
        """Each finding's share of one cell, which a merge adds to the one that has the example."""
        found = []
        for identity, example in examples.items():
            finding = bare_finding(identity, cell, target, example)
            finding.count, finding.reach = (
                example.count,
                [Reach(finding.op, finding.dtype, example.count)],
            )
            key = cell.target, identity
            if key not in self._best or example.rank < self._best[key]:
                self._best[key] = example.rank
                if examiner:
                    example = _shrunk(examiner, identity, example)
                    finding.eager_cpu = examiner.on_eager_cpu(example.case, example.fault)
                describe(target, self._options, finding, example)
            found.append(finding)
        return found


def bare_finding(identity: Identity, cell: CellKey, target: Target, example: Example) -> Finding:
    name, kind = f"{identity.name}@{cell.target}", example.fault.mismatch.kind
    where = cell.op, cell.dtype, cell.target, target.facts.torch
    return Finding(name, identity.status, kind, *where, 0, "", rank=_NO_EXAMPLE)


def _shrunk(examiner: Examiner, identity: Identity, example: Example) -> Example:
    def is_same(case: Case, fault: Failure) -> bool:
        as_plain = len(fault.deviations) <= len(example.fault.deviations)
        found = examiner.classify(case, fault)
        return as_plain and identity.name in found.names and found.pattern is example.pattern

    return shrunk(examiner, example, is_same, examiner.target.shrinks_known)


def shrunk(
    examiner: Examiner, example: Example, is_same: Callable[[Case, Failure], bool], budget: int
) -> Example:
    kind, judge = example.fault.mismatch.kind, examiner.judge

    def same_fault(case: Case) -> Failure | None:
        if not makes_sense(case, judge.edition, judge.device_type, catalogue=judge.catalogue):
            return None
        alike = (each for each in examiner.verdict(case).faults if each.mismatch.kind == kind)
        return next((each for each in alike if is_same(case, each)), None)

    budget = affordable(example.fault, min(budget, _MOST_SHRINKS.get(kind, budget)))
    case, fault = shrink(example.case, example.fault, same_fault, budget)
    return replace(example, case=case, fault=fault)


def affordable(fault: Failure, budget: int) -> int:
    """Each assertion on a GPU costs a context."""
    is_costly = DEVICE_ASSERTION in str(fault.snapshot.result)
    return min(budget, _AFTER_AN_ASSERTION) if is_costly else budget


def due_for_a_try(findings: Iterable[Finding], profile: str = "") -> list[Finding]:
    """Those with a repro that has not been tried. A target may limit those that are not new."""
    listed: Counter[str] = Counter()
    due = []
    for each in (each for each in findings if each.repro_source):
        listed[each.target] += each.status != Outcome.NEW
        most = BUILT_IN.get(each.target.partition("@")[0], Target).listed_repros
        if most is not None and profile == "smoke":
            most = min(most, _LISTED_REPROS_IN_SMOKE)
        is_spared = each.status != Outcome.NEW and most is not None and listed[each.target] > most
        due += [each] * (each.confirmation == "unconfirmed" and not is_spared)
    return due


def confirm(findings: Iterable[Finding], server: Server, at_once: int = 1) -> None:
    untried = due_for_a_try(findings)
    for target in {finding.target for finding in untried}:
        preload(server, target)
    scripts = (finding.repro_source for finding in untried)
    for finding, failed in zip(untried, failures(server, scripts, at_once), strict=True):
        finding.confirmation = "confirmed" if failed else "flaky"


def describe(target: Target, options: Options, finding: Finding, example: Example) -> None:
    """Fills in all that needs no executor."""
    facts = target.facts
    fault = example.fault
    case = example.case._replace(steps=example.case.steps[: fault.snapshot.step + 1])
    names = printer.names_of(case)
    operation = op_of(case.steps[-1])
    finding.kind, finding.rank = fault.mismatch.kind, example.rank
    finding.family, finding.rule = operation.family, fault.rule.id
    finding.title = f"{finding.kind.replace('-', ' ').capitalize()} in {operation.name}"
    finding.case = printer.source_of(case, facts.device)
    finding.expected, finding.observed = evidence.contrast(case, fault, names)
    finding.error = evidence.whole_error(fault)
    finding.elements = evidence.elements(case, fault, names)
    finding.storage = evidence.storage_picture(fault)
    sources = step_lines(case, names, facts.device)
    _, finding.steps = reasonings(
        case,
        edition_of(facts.torch),
        facts.device_type,
        sources,
        fault.before.ask,
        Catalogue.for_build(facts.operators),
    )
    finding.command = options.command_for(finding.target, finding.op, finding.dtype)
    result = fault.snapshot.result
    finding.output = result.output if type(result) is Died else finding.output
    if pattern := example.pattern:
        finding.way = "" if pattern.way == "*" else pattern.way
        finding.condition = pattern.condition
    if isinstance(pattern, Entry):
        finding.reason, finding.link = pattern.reason, pattern.link
        finding.releases = pattern.releases
    if stage := STAGE_NAMES.get(fault.snapshot.inherited):
        finding.stage, finding.title = stage, f"{finding.title}, inherited from {stage}"
        finding.reason = INHERITED.format(stage)
    if finding.condition:
        finding.title = title_for(finding.kind, finding.way, finding.condition)
    deviation = DEVIATIONS.get(cause_id(finding)) if finding.status == Outcome.KNOWN else None
    if deviation:
        finding.title, finding.reason = deviation.title, deviation.why
        finding.link, finding.releases = deviation.link, deviation.releases
        finding.severity = deviation.severity
    if deviation and fault.deviations:
        swapped = (rule for rule, _ in deviation.twins if rule in fault.right.consulted)
        # A missed or a wrong error breaks the rule that calls for the right one.
        if finding.kind not in BROKEN_BY and not fault.right.refusals:
            finding.rule = next(swapped, fault.rule).id
    if type(result) is NotRun or (type(result) is Died and result.is_stray):
        return
    comments = [
        f"{finding.title} (torch {facts.torch}, {facts.target}).",
        f"Expected: {finding.expected}",
        f"Observed: {finding.observed}",
    ]
    if target.caveat:
        comments.append(f"{target.caveat}.")
    vectorized = not (deviation and fault.deviations) or deviation.vectorized
    write = partial(repro_of, case, fault, target, options.imports, vectorized, comments)
    finding.repro_source = write(target.repro_style())
    if inlined := with_adapter(target):
        finding.standalone = write(inlined)
