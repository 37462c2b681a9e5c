"""Judges a snippet on each target, and sets out the reasoning."""

from __future__ import annotations

from dataclasses import dataclass, field

from zerodim.conformance.deviations.registry import DEVIATIONS
from zerodim.conformance.engine.rig import Rig, environment_of, open_rigs
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.executor.protocol import NotRun, Observation
from zerodim.conformance.judge.evidence import contrast
from zerodim.conformance.judge.explanation import observed_text, reasoning
from zerodim.conformance.judge.verdict import Fault
from zerodim.conformance.options import Options
from zerodim.reference import interpreter
from zerodim.reference.case import Case, Symbol, TensorInput, rewrite
from zerodim.reference.editions import NEWEST, edition_of, spell
from zerodim.reference.errors import BadInput, NotModelled
from zerodim.reference.layout import MAX_ELEMENTS
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.source import printer
from zerodim.reference.source.description import describe
from zerodim.reference.source.inputs import hoisted
from zerodim.reference.source.parser import Snippet, outside_subset, parse
from zerodim.reference.tensor import Tensor
from zerodim.reports.results import Reasoning
from zerodim.reports.terminal import plain

_WORST_FIRST = ("new", "not_run", "unsupported", "known", "unspecified", "pass")


@dataclass
class Difference:
    status: str
    kind: str
    rule: str
    step: int
    expected: str
    observed: str
    deviations: list[str]


@dataclass
class OnTarget:
    target: str
    torch: str
    verdict: str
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
    def verdict(self) -> str:
        return min((each.verdict for each in self.targets), key=_WORST_FIRST.index)

    def exit_status(self, strict: bool) -> int:
        if any(
            each.verdict == "new" or (strict and each.verdict == "known") for each in self.targets
        ):
            return 1
        return 3 if self.verdict in ("not_run", "unsupported") else 0


def check_snippet(text: str, origin: str, server: Server, options: Options) -> Checked:
    snippet = parse(text, origin)
    if not snippet.case.steps:
        raise BadInput(f"{origin} has no PyTorch call to check")
    # Refuses what it can before waiting for torch.
    _expectations(snippet, origin, spell(NEWEST), "cpu")
    rigs, absent = open_rigs(server, options.targets, options.imports)
    targets = [_on_target(snippet, origin, rig) for rig in rigs]
    return Checked(
        printer.source_of(snippet.case), targets, {each.target: each.not_run for each in absent}
    )


def _expectations(snippet: Snippet, origin: str, version: str, device: str) -> list[Reasoning]:
    case = snippet.case
    names = printer.names_of(case)
    machine = interpreter.start(case, edition_of(version), device.partition(":")[0])
    machine.most_elements = MAX_ELEMENTS
    sources = printer.step_lines(
        case, names, device, [snippet.shown.number] if snippet.shown else []
    )
    found = []
    for step, source, line in zip(case.steps, sources, snippet.lines, strict=True):
        try:
            machine, explained = reasoning(machine, step, source)
            if any(
                type(value) is Tensor and value.numel > MAX_ELEMENTS for value in machine.variables
            ):
                raise NotModelled(f"a tensor of more than the limit of {MAX_ELEMENTS} elements")
        except NotModelled as error:
            raise outside_subset(origin, line, str(error)) from None
        found.append(explained)
        if machine.refusals:
            if later := [at for at in snippet.lines if at > line]:
                explained.notes.append(f"A case ends at its error: line {later[0]} on is not run.")
            return found
    if snippet.shown and snippet.shown.number < len(names) - 1:
        found.append(
            Reasoning(
                names[snippet.shown.number],
                describe(machine, machine.variables[snippet.shown.number]),
            )
        )
    return found


def _on_target(snippet: Snippet, origin: str, rig: Rig) -> OnTarget:
    facts, case = rig.facts, snippet.case
    if absent := [name for name in _dtypes_named(case) if name not in facts.dtypes]:
        raise BadInput(f"{origin} needs torch.{absent[0]}, which torch {facts.torch} lacks")
    expected = _expectations(snippet, origin, facts.torch, facts.device)
    # A compiler that saw the constructors too would fold the whole snippet into constants.
    case, skipped = hoisted(case) if facts.takes_programs or not facts.has_values else (case, 0)
    observation, verdict = next(rig.observed([case]))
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
        rig.on_eager_cpu(case) if verdict.faults else "",
        environment_of(facts, ()).notes,
    )


def _dtypes_named(case: Case) -> list[str]:
    leaves: list[object] = []
    rewrite(case.steps, leaves.append)
    inputs = [given.dtype for given in case.inputs if type(given) is TensorInput]
    return inputs + [leaf.name for leaf in leaves if type(leaf) is Symbol and leaf.name in DTYPES]


def _observed(case: Case, observation: Observation) -> list[str]:
    texts = [""] * len(case.steps)
    for snapshot in [] if isinstance(observation, NotRun) else observation:
        texts[snapshot.step] = observed_text(snapshot.result)
    return texts


def _difference(case: Case, fault: Fault, names: list[str], skipped: int) -> Difference:
    expected, observed = contrast(case, fault, names)
    status = "known" if fault.deviations else "new"
    return Difference(
        status,
        fault.mismatch.kind,
        fault.rule.id,
        skipped + fault.snapshot.step,
        expected,
        observed,
        list(fault.deviations),
    )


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
    verdict = {"unspecified": "pass, with unspecified values"}.get(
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
