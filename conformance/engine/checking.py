"""Judges a snippet on each target, and sets out the reasoning."""

from dataclasses import dataclass, field

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.executor.protocol import Facts, NotRun, Observation, Shows
from zerodim.conformance.judge.scope import dtypes_named
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.blame import INHERITED
from zerodim.conformance.runner.runner import Examiner, environment_of, open_examiners
from zerodim.conformance.snippets.effort import Limited
from zerodim.conformance.snippets.inputs import hoisted, splits
from zerodim.conformance.snippets.parser import Snippet, require_modelled
from zerodim.conformance.triage.evidence import contrast
from zerodim.conformance.triage.explanation import observed_text, reasonings
from zerodim.reference.case import Case, tensors_of
from zerodim.reference.editions import edition_of
from zerodim.reference.errors import BadInput
from zerodim.reference.machine import Ask
from zerodim.reference.operators.catalogue import Catalogue, foreign_ops
from zerodim.reference.source import printer
from zerodim.reference.source.description import describe
from zerodim.reference.source.statements import step_lines
from zerodim.reports.results import Basis, Outcome, Reasoning, Symptom
from zerodim.reports.text import listed, plain

_WORST_FIRST = (
    Outcome.NEW,
    Outcome.NOT_RUN,
    Outcome.UNSUPPORTED,
    Outcome.KNOWN,
    Outcome.UNSPECIFIED,
    Outcome.PASS,
)
_UNJUDGED = (Outcome.NOT_RUN, Outcome.UNSUPPORTED)
_WEAK_PASSES = {
    Basis.METADATA: "only metadata was judged",
    Basis.AGREEMENT: "it agrees with plainer calls of itself, and no value is predicted",
    Basis.REFUSED_ALIKE: "it raises, and no rule says whether it should",
}
_EAGER_CPU = {
    "wrong": "Eager CPU is wrong on this case too.",
    "differs": "Eager CPU is wrong on this case in another way.",
    "right": "Eager CPU gets this case right.",
}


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
class Split:
    """One way to read the snippet for a compiler."""

    inputs: int
    """How many of the first steps make its inputs. The others are the program."""
    verdict: Outcome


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
    stage: str = ""
    splits: list[Split] = field(default_factory=list)
    basis: Basis | None = None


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
        return 3 if self.verdict in _UNJUDGED else 0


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
    catalogue = Catalogue.for_build(facts.operators)
    require_modelled(snippet, origin, Limited, edition, facts.device_type, ask, catalogue)
    names = printer.names_of(case)
    sources = step_lines(case, names, facts.device, [shown.number] if shown else [])
    machine, found = reasonings(case, edition, facts.device_type, sources, ask, catalogue)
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
    as_written = Shows.STEPS | Shows.VALUES in examiner.target.shows
    ways = (
        [(case, 0)] if as_written else splits(case) if examiner.target.compiles else [hoisted(case)]
    )
    tried = [(*way, *next(examiner.observed([way[0]]))) for way in ways]
    outcomes = [examiner.outcome(case, verdict) for case, _, _, verdict in tried]
    # A split that could not be run says nothing, if another could.
    ran = [each for each in outcomes if each not in _UNJUDGED] or outcomes
    outcome = min(ran, key=_WORST_FIRST.index)
    case, skipped, observation, verdict = tried[outcomes.index(outcome)]
    names, last = printer.names_of(snippet.case), verdict.faults[-1] if verdict.faults else None
    notes = environment_of(examiner.target, ()).notes
    notes += [f"Not run, and not judged: {listed(snippet.looks)}."] * bool(snippet.looks)
    on_eager_cpu = examiner.on_eager_cpu(case, last) if last else ""
    return OnTarget(
        facts.target,
        facts.torch,
        outcome,
        verdict.reason,
        expected,
        [""] * skipped + _observed(case, observation),
        [_difference(examiner, case, fault, names, skipped) for fault in verdict.faults],
        on_eager_cpu,
        notes,
        examiner.first_wrong_stage(case, last, on_eager_cpu) if last else "",
        [Split(count, each) for (_, count, *_), each in zip(tried, outcomes, strict=True)]
        if tried[1:]
        else [],
        verdict.basis,
    )


def _observed(case: Case, observation: Observation) -> list[str]:
    texts = [""] * len(case.steps)
    for snapshot in [] if isinstance(observation, NotRun) else observation:
        texts[snapshot.step] = observed_text(snapshot.result)
    return texts


def _difference(
    examiner: Examiner, case: Case, fault: Failure, names: list[str], skipped: int
) -> Difference:
    expected, observed = contrast(case, fault, names)
    found = examiner.classify(case, fault)
    place = fault.mismatch.kind, fault.rule.id, skipped + fault.snapshot.step
    return Difference(found.status, *place, expected, observed, list(found.names))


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
    reason = _WEAK_PASSES.get(each.basis, "") if each.basis else each.reason
    lines = [f"{each.target}: {verdict}" + (f" ({reason})" if reason else "")]
    for step, observed in zip(each.expected, each.observed, strict=False):
        lines += [f"  {step.source}", f"      -> {observed}"] if observed else []
    for found in each.findings:
        lines += [f"  Step {found.step + 1}: {found.kind.replace('-', ' ')}, against {found.rule}"]
        lines += [f"    expected  {found.expected}", f"    observed  {found.observed}"]
        for name in found.deviations:
            if deviation := DEVIATIONS.get(name):
                lines += [
                    f"    known as {name} ({deviation.releases})",
                    f"      {deviation.title}. {deviation.link}".rstrip(),
                ]
            else:
                lines += [f"    known as {name}", f"      {INHERITED.format(each.stage)}"]
    said = [
        _EAGER_CPU.get(each.eager_cpu),
        each.stage and f"The first stage that is wrong: {each.stage}.",
    ]
    for split in each.splits:
        inputs = (
            f"up to `{each.expected[split.inputs - 1].source}` as inputs"
            if split.inputs
            else "all of it as the program"
        )
        said.append(f"With {inputs}: {split.verdict.replace('_', ' ')}")
    return lines + [f"  {note}" for note in (*filter(None, said), *each.notes)]
