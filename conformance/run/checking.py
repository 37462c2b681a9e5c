"""Judges a snippet on each target, and sets out the reasoning."""

from dataclasses import dataclass, field

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.executor.protocol import Facts, NotRun, Observation, Shows
from zerodim.conformance.judge.evidence import contrast
from zerodim.conformance.judge.explanation import observed_text, reasonings
from zerodim.conformance.judge.scope import dtypes_named
from zerodim.conformance.judge.verdict import Fault
from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.run.examiner import Examiner, environment_of, open_examiners
from zerodim.conformance.run.options import Options
from zerodim.conformance.snippets.effort import Limited
from zerodim.conformance.snippets.inputs import hoisted
from zerodim.conformance.snippets.parser import Snippet, require_modelled
from zerodim.reference.case import Case, tensors_of
from zerodim.reference.editions import edition_of
from zerodim.reference.errors import BadInput
from zerodim.reference.laws.registry import foreign_ops
from zerodim.reference.machine import Ask
from zerodim.reference.source import printer
from zerodim.reference.source.description import describe
from zerodim.reports.results import Outcome, Reasoning, Symptom
from zerodim.reports.text import listed, plain

_WORST_FIRST = (
    Outcome.NEW,
    Outcome.NOT_RUN,
    Outcome.UNSUPPORTED,
    Outcome.KNOWN,
    Outcome.UNSPECIFIED,
    Outcome.PASS,
)


@dataclass
class Difference:
    status: Outcome
    kind: Symptom
    rule: str
    step: int
    expected: str
    observed: str
    deviations: list[str]


@dataclass
class OnTarget:
    target: str
    torch: str
    verdict: Outcome
    reason: str = ""
    expected: list[Reasoning] = field(default_factory=list)
    observed: list[str] = field(default_factory=list)
    """For each step; nothing where the step was not visible."""
    findings: list[Difference] = field(default_factory=list)
    eager_cpu: str = ""
    notes: list[str] = field(default_factory=list)


@dataclass
class Checked:
    case: str
    targets: list[OnTarget]
    not_run: dict[str, str]

    @property
    def verdict(self) -> Outcome:
        return min((each.verdict for each in self.targets), key=_WORST_FIRST.index)

    def exit_status(self, strict: bool) -> int:
        if any(
            each.verdict == Outcome.NEW or (strict and each.verdict == Outcome.KNOWN)
            for each in self.targets
        ):
            return 1
        return 3 if self.verdict in (Outcome.NOT_RUN, Outcome.UNSUPPORTED) else 0


def check_snippet(snippet: Snippet, origin: str, server: Server, options: Options) -> Checked:
    examiners, absent = open_examiners(
        server, options.targets, options.imports, foreign_ops(snippet.case) or None
    )
    targets = [_on_target(snippet, origin, examiner) for examiner in examiners]
    return Checked(
        printer.source_of(snippet.case), targets, {each.target: each.not_run for each in absent}
    )


def _expectations(snippet: Snippet, origin: str, facts: Facts, ask: Ask) -> list[Reasoning]:
    case, shown, edition = snippet.case, snippet.shown, edition_of(facts.torch)
    require_modelled(snippet, origin, Limited, edition, facts.device_type, ask)
    names = printer.names_of(case)
    sources = printer.step_lines(case, names, facts.device, [shown.number] if shown else [])
    machine, found = reasonings(case, edition, facts.device_type, sources, ask)
    if machine.refusals:
        if later := [at for at in snippet.lines if at > snippet.lines[len(found) - 1]]:
            found[-1].notes.append(f"A case ends at its error: line {later[0]} on is not run.")
    elif shown and shown.number < len(names) - 1:
        found.append(
            Reasoning(names[shown.number], describe(machine, machine.variables[shown.number]))
        )
    return found


def _on_target(snippet: Snippet, origin: str, examiner: Examiner) -> OnTarget:
    facts, case = examiner.facts, snippet.case
    named = [given.dtype for given in tensors_of(case)] + dtypes_named(case)
    if absent := [name for name in named if name not in facts.dtypes]:
        raise BadInput(f"{origin} needs torch.{absent[0]}, which torch {facts.torch} lacks")
    expected = _expectations(snippet, origin, facts, examiner.judge.ask)
    # A compiler that saw the constructors too would fold the whole snippet into constants.
    as_written = Shows.STEPS | Shows.VALUES in examiner.target.shows
    case, skipped = (case, 0) if as_written else hoisted(case)
    observation, verdict = next(examiner.observed([case]))
    return OnTarget(
        facts.target,
        facts.torch,
        verdict.outcome,
        verdict.reason,
        expected,
        [""] * skipped + _observed(case, observation),
        [
            _difference(case, fault, printer.names_of(snippet.case), skipped)
            for fault in verdict.faults
        ],
        examiner.on_eager_cpu(case) if verdict.faults else "",
        environment_of(examiner.target, ()).notes
        + [f"Not run, and not judged: {listed(snippet.looks)}."] * bool(snippet.looks),
    )


def _observed(case: Case, observation: Observation) -> list[str]:
    texts = [""] * len(case.steps)
    for snapshot in [] if isinstance(observation, NotRun) else observation:
        texts[snapshot.step] = observed_text(snapshot.result)
    return texts


def _difference(case: Case, fault: Fault, names: list[str], skipped: int) -> Difference:
    expected, observed = contrast(case, fault, names)
    status = Outcome.KNOWN if fault.deviations else Outcome.NEW
    kind, step = fault.mismatch.kind, skipped + fault.snapshot.step
    return Difference(status, kind, fault.rule.id, step, expected, observed, [*fault.deviations])


def render(checked: Checked) -> str:
    lines: list[str] = []
    shown: list[Reasoning] = []
    for each in checked.targets:
        if each.expected != shown:
            shown = each.expected
            lines += [f"The reference, for torch {each.torch} on {each.target}:"]
            for step in shown:
                lines += [
                    f"  {step.source}",
                    f"      -> {step.outcome}",
                    *(f"         {note}" for note in step.notes),
                ]
            lines.append("")
        lines += [*_target_lines(each), ""]
    lines += [f"{target.upper()}: not run ({reason})" for target, reason in checked.not_run.items()]
    return plain("\n".join([*lines, f"Verdict: {checked.verdict.replace('_', ' ')}"]))


def _target_lines(each: OnTarget) -> list[str]:
    verdict = {Outcome.UNSPECIFIED: "pass, with unspecified values"}.get(
        each.verdict, each.verdict.replace("_", " ")
    )
    lines = [f"{each.target}: {verdict}" + (f" ({each.reason})" if each.reason else "")]
    for step, observed in zip(each.expected, each.observed, strict=False):
        lines += [f"  {step.source}", f"      -> {observed}"] if observed else []
    for found in each.findings:
        lines += [f"  Step {found.step + 1}: {found.kind.replace('-', ' ')}, against {found.rule}"]
        lines += [f"    expected  {found.expected}", f"    observed  {found.observed}"]
        for deviation in (DEVIATIONS[name] for name in found.deviations):
            lines += [
                f"    known as {deviation.id} ({deviation.releases})",
                f"      {deviation.title}. {deviation.link}".rstrip(),
            ]
    if each.eager_cpu:
        lines.append(
            "  Eager CPU is wrong on this case too."
            if each.eager_cpu == "wrong"
            else "  Eager CPU gets this case right."
        )
    return lines + [f"  {note}" for note in each.notes]
