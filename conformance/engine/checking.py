"""Judges a snippet on each target, and sets out the reasoning."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from zerodim.conformance import __version__
from zerodim.conformance.engine.assessment import Assessment
from zerodim.conformance.engine.tally import cell_of
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.executor.protocol import Facts, NotRun, Observation, Shows
from zerodim.conformance.judge.scope import dtypes_named, foreign_wrapping
from zerodim.conformance.judge.verdict import Failure, Verdict
from zerodim.conformance.judge.wrappings import kind_in
from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.blame import INHERITED
from zerodim.conformance.runner.runner import Runner, added_runners, environment_of, open_runners
from zerodim.conformance.snippets.effort import Limited
from zerodim.conformance.snippets.inputs import hoisted, splits
from zerodim.conformance.snippets.parser import Snippet, require_modelled
from zerodim.conformance.snippets.wrapped import ways_to_wrap
from zerodim.conformance.targets.kind import Kind
from zerodim.conformance.targets.target import Target
from zerodim.conformance.triage.evidence import contrast, disagreeing_calls
from zerodim.conformance.triage.explanation import observed_text, reasonings, result_of
from zerodim.conformance.triage.findings import confirm
from zerodim.conformance.triage.grouping import allowance
from zerodim.conformance.triage.pool import InProcess
from zerodim.reference.case import Case, TensorInput, tensors_of, without_wrappings, wrappings_of
from zerodim.reference.editions import edition_of
from zerodim.reference.errors import BadInput
from zerodim.reference.machine import Ask
from zerodim.reference.operators.catalogue import Catalogue, foreign_ops
from zerodim.reference.source import printer
from zerodim.reference.source.description import describe
from zerodim.reference.source.statements import step_lines
from zerodim.reports.drafts import EAGER_CPU
from zerodim.reports.merge import Accumulator
from zerodim.reports.results import DISAGREEMENTS, Basis, Outcome, Reasoning, Results, Run, Symptom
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
_MEANINGS = {
    Outcome.KNOWN: " (PyTorch is wrong here, by a defect that zerodim knows)",
    Outcome.NEW: " (the result is wrong, and no known defect explains it)",
}
_NEITHER = "What is expected is only what eager CPU gives. Either of the two may be wrong."


@dataclass
class WrongStep:
    status: Outcome
    kind: Symptom
    rule: str
    step: int
    expected: str
    observed: str
    deviations: list[str]
    calls: list[str]
    """As a finding has them."""


@dataclass
class Split:
    """One way to read the snippet for a compiler, or for a kind of tensor."""

    inputs: int
    """How many of the first steps make its inputs. The others are the program."""
    verdict: Outcome
    wrapped: list[str] = field(default_factory=list)
    """Such as `x as COO`."""


@dataclass
class OnTarget:
    target: str
    torch: str
    verdict: Outcome
    reason: str = ""
    expected: list[Reasoning] = field(default_factory=list)
    observed: list[str] = field(default_factory=list)
    """For each step; nothing where the step was not visible."""
    findings: list[WrongStep] = field(default_factory=list)
    eager_cpu: str = ""
    notes: list[str] = field(default_factory=list)
    stage: str = ""
    splits: list[Split] = field(default_factory=list)
    basis: Basis | None = None


@dataclass
class Checked:
    case: str
    targets: list[OnTarget]
    results: Results

    @property
    def verdict(self) -> Outcome:
        return min((checked.verdict for checked in self.targets), key=_WORST_FIRST.index)

    @property
    def not_run(self) -> dict[str, str]:
        return {where.target: where.not_run for where in self.results.environments if where.not_run}

    @property
    def exit_status(self) -> int:
        return self.results.exit_status or (3 if self.verdict in _UNJUDGED else 0)

    def as_json(self) -> str:
        head = {"format": 1, "verdict": self.verdict, "case": self.case}
        whole = {**head, "targets": self.targets, "not_run": self.not_run}
        return json.dumps(whole, default=vars, indent=2)


def check_snippet(
    snippet: Snippet, origin: str, server: Server, options: Options, examines: bool = False
) -> Checked:
    """With `examines`, its findings are made fit for a report, as those of a run are."""
    started = time.monotonic()
    kind = kind_in(snippet.case)
    names = options.targets or ([kind.name] if kind else [])
    runners, absent = open_runners(
        server, names, options.imports, foreign_ops(snippet.case) or None
    )
    assessment = Assessment(options)
    assessment.include(
        Results(Run(version=__version__, strict=options.strict), environments=absent)
    )
    targets = [_on_target(snippet, origin, runner, assessment, examines) for runner in runners]
    for runner in added_runners(runners, foreign_ops(snippet.case)):
        runners.append(runner)
        added = _on_target(snippet, origin, runner, assessment, examines)
        if added.verdict not in (*_UNJUDGED, Outcome.UNSPECIFIED):
            targets.append(added)
    if examines:
        assessment.close()
        by_name = {runner.facts.target: runner for runner in runners}
        seconds = allowance(time.monotonic() - started)
        assessment.triage.examine(InProcess(by_name.get, options), seconds)
    results = assessment.results()
    for finding in results.findings:
        # No generator need ever make this case.
        finding.command = ""
    if examines:
        confirm(results.findings, server)
    results.run.seconds = round(time.monotonic() - started, 1)
    return Checked(printer.source_of(snippet.case), targets, results)


def side_by_side(checks: Sequence[Checked]) -> Checked:
    """One snippet on several builds."""
    total = Accumulator()
    for checked in checks:
        total.add(checked.results)
    results = total.results()
    results.run.seconds = sum(checked.results.run.seconds for checked in checks)
    targets = [result for checked in checks for result in checked.targets]
    return Checked(checks[0].case, targets, results)


def _expectations(snippet: Snippet, origin: str, facts: Facts, ask: Ask) -> list[Reasoning]:
    case, shown, edition = snippet.case, snippet.shown, edition_of(facts.torch)
    catalogue = Catalogue.for_build(facts.operators)
    require_modelled(snippet, origin, Limited, edition, facts.device_type, ask, catalogue)
    names = printer.names_of(case)
    sources = step_lines(case, names, facts.device, [shown.number] if shown else [])
    machine, found = reasonings(case, facts, sources, ask)
    if machine.refusals:
        if later := [at for at in snippet.lines if at > snippet.lines[len(found) - 1]]:
            found[-1].notes.append(f"A case ends at its error: line {later[0]} on is not run.")
    elif shown and shown.number < len(names) - 1:
        found.append(
            Reasoning(names[shown.number], describe(machine, machine.variables[shown.number]))
        )
    return found


def _on_target(
    snippet: Snippet, origin: str, runner: Runner, assessment: Assessment, examines: bool
) -> OnTarget:
    facts, case = runner.facts, snippet.case
    named = [given.dtype for given in tensors_of(case)] + dtypes_named(case)
    if absent := [name for name in named if name not in facts.dtypes]:
        raise BadInput(f"{origin} needs torch.{absent[0]}, which torch {facts.torch} lacks")
    expected = _expectations(snippet, origin, facts, runner.judge.ask)
    ways = _ways_to_run(case, runner.target)
    judged = [next(runner.observed([way])) for way, _ in ways]
    outcomes = [runner.outcome(verdict) for _, verdict in judged]
    # A split that could not be run says nothing, if another could.
    ran = [outcome for outcome in outcomes if outcome not in _UNJUDGED] or outcomes
    worst = outcomes.index(min(ran, key=_WORST_FIRST.index))
    (case, skipped), (observation, verdict) = ways[worst], judged[worst]
    counted = case, observation, verdict
    if (
        examines
        and outcomes[worst] == Outcome.NEW
        and not (runner.target.compiles or wrappings_of(case))
    ):
        counted = _with_inputs(runner, *counted)
    cell = cell_of(facts.target, *counted[:2])
    tally = assessment.tally(cell, runner.judge, runner.baseline)
    environment = environment_of(runner.target, ())
    assessment.include(Results(environments=[environment]))
    names = printer.names_of(snippet.case)
    checked = OnTarget(
        target=facts.target,
        torch=facts.torch,
        verdict=tally.add(*counted),
        reason=verdict.reason,
        expected=expected,
        observed=[""] * skipped + _observed(case, observation),
        findings=[_shown(runner, failure, names, skipped) for failure in verdict.failures],
        notes=list(environment.notes),
        basis=verdict.basis,
    )
    if snippet.looks:
        checked.notes.append(f"Not run, and not judged: {listed(snippet.looks)}.")
    if verdict.failures:
        checked.eager_cpu = runner.on_eager_cpu(verdict.failures[-1])
        checked.stage = runner.first_wrong_stage(verdict.failures[-1], checked.eager_cpu)
    if foreign_wrapping(snippet.case, runner.target):
        checked.notes.append("This target has no such kind of tensor, so it got the dense ones.")
    if len(ways) > 1 or (wrappings_of(case) and not wrappings_of(snippet.case)):
        checked.splits = [
            Split(inputs, outcome, _wrapped_inputs(way, names))
            for (way, inputs), outcome in zip(ways, outcomes, strict=True)
        ]
    return checked


def _with_inputs(
    runner: Runner, case: Case, observation: Observation, verdict: Verdict
) -> tuple[Case, Observation, Verdict]:
    """Triage shrinks and varies inputs, so the constructors become those if it still fails."""
    other, _ = hoisted(case)
    seen, judged = next(runner.observed([other]))
    if (
        runner.outcome(judged) == Outcome.NEW
        and judged.failures[-1].step == verdict.failures[-1].step
    ):
        return other, seen, judged
    return case, observation, verdict


def _ways_to_run(case: Case, target: Target) -> list[tuple[Case, int]]:
    """Each with how many of the steps have become its inputs."""
    if foreign_wrapping(case, target):
        case = without_wrappings(case)
    if isinstance(target, Kind) and not wrappings_of(case):
        return list(ways_to_wrap(case, target))
    if Shows.STEPS | Shows.VALUES in target.shows:
        return [(case, 0)]
    return list(splits(case)) if target.compiles else [hoisted(case)]


def _wrapped_inputs(case: Case, names: list[str]) -> list[str]:
    return [
        f"{name} as {given.wrapping}"
        for name, given in zip(names, case.inputs, strict=False)
        if type(given) is TensorInput and given.wrapping
    ]


def _observed(case: Case, observation: Observation) -> list[str]:
    texts = [""] * len(case.steps)
    for snapshot in [] if isinstance(observation, NotRun) else observation:
        texts[snapshot.step] = observed_text(result_of(snapshot, case))
    return texts


def _shown(runner: Runner, failure: Failure, names: list[str], skipped: int) -> WrongStep:
    expected, observed = contrast(failure, names)
    found = runner.classify(failure)
    return WrongStep(
        status=found.status,
        kind=failure.mismatch.kind,
        rule=failure.rule.id,
        step=skipped + failure.snapshot.step,
        expected=expected,
        observed=observed,
        deviations=list(found.names),
        calls=disagreeing_calls(failure, names, runner.target),
    )


def render(checked: Checked) -> str:
    lines: list[str] = []
    shown: list[Reasoning] = []
    has_releases = len({result.torch for result in checked.targets}) > 1
    for result in checked.targets:
        if result.expected != shown:
            shown = result.expected
            lines += [f"The reference, for torch {result.torch} on {result.target}:"]
            for step in shown:
                lines += [
                    f"  {step.source}",
                    f"      -> {step.outcome}",
                    *(f"         {note}" for note in step.notes),
                ]
            lines.append("")
        lines += [*_target_lines(result, has_releases), ""]
    if has_releases:
        lines += [*_comparison(checked.targets), ""]
    lines += [f"{target.upper()}: not run ({reason})" for target, reason in checked.not_run.items()]
    verdict = checked.verdict.replace("_", " ") + _MEANINGS.get(checked.verdict, "")
    return plain("\n".join([*lines, f"Verdict: {verdict}"]))


def _comparison(results: Sequence[OnTarget]) -> list[str]:
    """A row for each build and target, with the last thing that it gave."""
    rows = [
        (
            f"torch {result.torch}",
            result.target,
            result.verdict.replace("_", " "),
            next(filter(None, reversed(result.observed)), result.reason),
        )
        for result in results
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "Side by side:",
        *(f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows),
    ]


def _target_lines(result: OnTarget, with_release: bool) -> list[str]:
    verdict = {Outcome.UNSPECIFIED: "pass, with unspecified values"}.get(
        result.verdict, result.verdict.replace("_", " ")
    )
    reason = _WEAK_PASSES.get(result.basis, "") if result.basis else result.reason
    place = f"{result.target} on torch {result.torch}" if with_release else result.target
    lines = [f"{place}: {verdict}" + (f" ({reason})" if reason else "")]
    for step, observed in zip(result.expected, result.observed, strict=False):
        if observed:
            lines += [f"  {step.source}", f"      -> {observed}"]
    for found in result.findings:
        lines += [f"  Step {found.step + 1}: {found.kind.replace('-', ' ')}, against {found.rule}"]
        if found.calls:
            sides = zip(found.calls, (found.expected, found.observed), strict=True)
            lines += ["    two calls disagree, and either may be wrong:"]
            lines += [f"      {call} gives {text}" for call, text in sides]
        else:
            lines += [f"    expected  {found.expected}", f"    observed  {found.observed}"]
        for name in found.deviations:
            if deviation := DEVIATIONS.get(name):
                lines += [
                    f"    known as {name} ({deviation.releases})",
                    f"      {deviation.title}.",
                ]
                if deviation.link:
                    lines.append(f"      Related: {deviation.link}")
            else:
                lines += [f"    known as {name}", f"      {INHERITED.format(result.stage)}"]
    said = [
        EAGER_CPU.get(result.eager_cpu),
        any(found.rule in DISAGREEMENTS for found in result.findings) and _NEITHER,
        result.stage and f"The first stage that is wrong: {result.stage}.",
    ]
    for split in result.splits:
        inputs = (
            f"up to `{result.expected[split.inputs - 1].source}` as inputs"
            if split.inputs
            else "all of it as the program"
        )
        if any(other.wrapped for other in result.splits):
            inputs = " and ".join(split.wrapped) or "plain tensors"
        said.append(f"With {inputs}: {split.verdict.replace('_', ' ')}")
    return lines + [f"  {note}" for note in (*filter(None, said), *result.notes)]
