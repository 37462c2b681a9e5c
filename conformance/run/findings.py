"""From an example of a mismatch to a finding that a person can act on."""

from collections.abc import Callable, Iterable, Sequence

from zerodim.conformance.executor.client import failures, preload
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.executor.protocol import DEVICE_ASSERTION
from zerodim.conformance.judge import evidence
from zerodim.conformance.judge.explanation import reasonings
from zerodim.conformance.judge.verdict import Fault
from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.run.examiner import Examiner
from zerodim.conformance.run.options import Options
from zerodim.conformance.run.repros import repro_of
from zerodim.conformance.run.shrinking import shrink
from zerodim.conformance.run.tally import Example, Identity, Tally, identities
from zerodim.conformance.snippets.guards import makes_sense
from zerodim.conformance.targets.target import Target
from zerodim.reference.case import Case
from zerodim.reference.editions import edition_of
from zerodim.reference.operation import CALLS
from zerodim.reference.source import printer
from zerodim.reports.results import Finding, Outcome, Reach, Symptom

_MOST_SHRINKS = {Symptom.CRASH: 12, Symptom.HANG: 0}
_AFTER_AN_ASSERTION = 4
_NO_EXAMPLE = [1 << 30]

Describing = Callable[[Finding, Identity, Example], None]


class Findings:
    """Describes only the best example so far. The best of a whole run is that wherever it comes."""

    def __init__(self) -> None:
        self._best: dict[Identity, list[int]] = {}

    def of(
        self, tally: Tally, version: str, options: Options, describing: Describing
    ) -> list[Finding]:
        """Each finding's share of one cell, which a merge adds to the one that has the example."""
        (target, op, dtype), found = tally.cell, []
        for identity, example in tally.examples.items():
            kind, count = example.fault.mismatch.kind, example.count
            finding = Finding(
                identity.id, identity.status, kind, op, dtype, target, version, count, ""
            )
            finding.reach, finding.rank = [Reach(op, dtype, count)], _NO_EXAMPLE
            if identity not in self._best or example.rank < self._best[identity]:
                self._best[identity] = example.rank
                describing(finding, identity, example)
                finding.command = options.command_for(*tally.cell)
                if entry := example.entry:
                    finding.reason, finding.link = entry.reason, entry.link
                    finding.releases = entry.releases
            found.append(finding)
        return found


def investigate(examiner: Examiner, finding: Finding, identity: Identity, example: Example) -> None:
    """Shrinks the example and describes it."""
    target = examiner.target

    def same_fault(candidate: Case) -> Fault | None:
        if not makes_sense(candidate, examiner.judge.edition, target.facts.device_type):
            return None
        for other, fault in identities(candidate, examiner.verdict(candidate), finding.target):
            as_plain = len(fault.deviations) <= len(example.fault.deviations)
            if other.id == identity.id and as_plain and fault.mismatch.kind == finding.kind:
                return fault
        return None

    budget = target.shrinks_new if identity.status == Outcome.NEW else target.shrinks_known
    budget = min(budget, _MOST_SHRINKS.get(finding.kind, budget))
    if DEVICE_ASSERTION in str(example.fault.snapshot.result):
        budget = min(budget, _AFTER_AN_ASSERTION)
    case, fault = shrink(example.case, example.fault, same_fault, budget)
    shrunk = Example(case, fault, example.rank)
    describe(target, examiner.executor.imports, finding, identity, shrunk)
    finding.eager_cpu = examiner.on_eager_cpu(case)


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


def describe(
    target: Target, imports: Sequence[str], finding: Finding, identity: Identity, example: Example
) -> None:
    """Fills in all that needs no executor."""
    facts = target.facts
    fault = example.fault
    case = example.case._replace(steps=example.case.steps[: fault.snapshot.step + 1])
    names = printer.names_of(case)
    operation = CALLS[case.steps[-1].call].operation
    finding.kind, finding.rank = fault.mismatch.kind, example.rank
    finding.family, finding.rule = operation.family, fault.rule.id
    finding.title = f"{finding.kind.replace('-', ' ').capitalize()} in {operation.name}"
    finding.case = printer.source_of(case, facts.device)
    finding.expected, finding.observed = evidence.contrast(case, fault, names)
    finding.elements = evidence.elements(case, fault, names)
    finding.storage = evidence.storage_picture(fault)
    sources = printer.step_lines(case, names, facts.device)
    _, finding.steps = reasonings(case, edition_of(facts.torch), facts.device_type, sources)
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
    vectorized = deviation is None or deviation.vectorized
    finding.repro_source = repro_of(case, fault, target, imports, vectorized, comments)
