"""Explain a known defect, a rule or an operator."""

import argparse
import textwrap
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from zerodim.conformance import __version__
from zerodim.conformance.commands.flags import TARGET_FLAGS
from zerodim.conformance.engine.assessment import rule_uses
from zerodim.conformance.engine.checking import check_snippet
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.known.registry import DEVIATIONS, Deviation, most_convincing_first
from zerodim.conformance.plan.options import Options, options_from
from zerodim.conformance.repro.assembly import imports_for
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.triage.findings import confirm
from zerodim.conformance.triage.predictions import example_of, right_outcome, wrong_outcome
from zerodim.reference.errors import BadInput, unknown_name
from zerodim.reference.numeric.dtypes import EVERY
from zerodim.reference.operators.catalogue import SNAPSHOT, op_of
from zerodim.reference.rules import RULES, Rule
from zerodim.reports import output
from zerodim.reports.columns import cause_id
from zerodim.reports.drafts import LIKELY_INTENDED
from zerodim.reports.results import Finding, Outcome, Results, Run, Severity, Symptom
from zerodim.reports.text import plain
from zerodim.strategies.feeding import all_feeds, feeds_of

_FOLDER = "zerodim-explain"
_JUDGED_BY = {
    "modelled": "a model, which computes the right result",
    "lawful": "agreement with plainer calls of itself, and its formula if it has one",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="as a run or `zerodim list` prints it")
    for name in ("target", "python", "import"):
        parser.add_argument(f"--{name}", dest=name, **TARGET_FLAGS[name])
    parser.add_argument(
        "--out", metavar="DIR", help=f"where a defect's draft goes (default: {_FOLDER}/ID)"
    )


def execute(arguments: argparse.Namespace) -> int:
    options = options_from(vars(arguments))
    name, _, target = arguments.id.strip().partition("@")
    if deviation := DEVIATIONS.get(name):
        options.targets = options.targets or [target or deviation.home]
        lines = _defect(
            deviation, options, Path(options.out if arguments.out else f"{_FOLDER}/{name}")
        )
    elif name in RULES:
        lines = _rule(RULES[name])
    else:
        lines = _operator(name)
    print(plain("\n".join(lines)))
    return 0


def _facts(facts: dict[str, str]) -> list[str]:
    return [
        textwrap.fill(
            text,
            100,
            initial_indent=f"  {name + ':':11}",
            subsequent_indent=" " * 13,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for name, text in facts.items()
        if text
    ]


def _defect(deviation: Deviation, options: Options, directory: Path) -> list[str]:
    with output.claim(directory):
        results, remark = _shown(deviation, options)
        output.write(results, directory)
    finding = next(found for found in results.findings if cause_id(found) == deviation.id)
    if finding.calls:
        sides = {"one call": finding.sides[0], "the other": finding.sides[1]}
        answers = {name: " gives ".join(side) for name, side in sides.items()}
    else:
        answers = {"right": finding.expected, "wrong": finding.observed}
    facts = {
        "why": deviation.why,
        "note": LIKELY_INTENDED if deviation.severity == Severity.INTENDED else "",
        "rule": finding.rule,
        "severity": deviation.severity,
        "where": deviation.place,
        "releases": deviation.releases,
        "related": deviation.link or "no upstream thread is known",
        "here": remark,
    }
    return [
        f"{deviation.id}: a known defect of PyTorch",
        f"{deviation.title}.",
        "",
        textwrap.indent(deviation.example_on(finding.target), "  | "),
        "",
        *_facts(answers | facts),
        "",
        f"Draft: {directory / finding.draft}",
    ]


def _shown(deviation: Deviation, options: Options) -> tuple[Results, str]:
    """Results that hold the defect, as seen if this torch has it, and how they came about."""
    target = options.targets[0]
    snippet = parse(deviation.example_on(target), deviation.id, is_stored=True)
    try:
        with closing(Server(options.python)) as server:
            checked = check_snippet(snippet, deviation.id, server, options)
            results, torch = checked.results, checked.targets[0].torch
            if seen := [found for found in results.findings if cause_id(found) == deviation.id]:
                confirm(seen, server)
                return results, f"seen on torch {torch}"
        remark = f"the example does not show it on torch {torch}"
    except BadInput as error:
        remark = f"the example was not run ({error})"
    run = Run(version=__version__, incomplete=[remark])
    predicted = Results(run, findings=[_predicted(deviation, target)], rules=rule_uses({}))
    return predicted, f"{remark}, so the wrong answer is the one on record"


def _predicted(deviation: Deviation, target: str) -> Finding:
    case = example_of(deviation)
    return Finding(
        id=f"{deviation.id}@{target}",
        status=Outcome.KNOWN,
        kind=deviation.patterns[0].symptom if deviation.patterns else Symptom.WRONG_VALUE,
        op=op_of(case.steps[-1]).name,
        dtype="",
        target=target,
        torch="",
        count=0,
        case="\n".join([*imports_for(deviation.example), "", deviation.example]),
        title=deviation.title,
        rule=deviation.twins[0][0].id if deviation.twins else "",
        expected=right_outcome(deviation),
        observed=wrong_outcome(deviation),
        reason=deviation.why,
        link=deviation.link,
        releases=deviation.releases,
        severity=deviation.severity,
    )


def _defect_list(heading: str, deviations: Iterable[Deviation]) -> list[str]:
    lines = [f"  {found.id}: {found.title}" for found in most_convincing_first(deviations)]
    return ["", heading, *lines] if lines else []


def _rule(rule: Rule) -> list[str]:
    kind = "a rule that allows more than one outcome" if rule.kind == "latitude" else "a rule"
    breaking = (found for found in DEVIATIONS.values() if rule in dict(found.twins))
    return [
        f"{rule.id}: {kind}",
        *_facts({"says": rule.statement, "source": str(rule.ground), "note": rule.note}),
        *_defect_list("Known defects that break it:", breaking),
    ]


def _operator(given: str) -> list[str]:
    fed, name = all_feeds(SNAPSHOT), given.removeprefix("aten::")
    if name not in SNAPSHOT.ops and not set(given) & set("*?[,"):
        with suppress(BadInput, ValueError):
            (name,) = options_from({"op": [given]}).ops
    forms = [form for form in SNAPSHOT.forms.values() if form.op.name == name]
    op = SNAPSHOT.ops.get(name) or next((form.op for form in forms), None)
    if op is None and name not in fed:
        raise unknown_name("defect, rule or operator", given, [*DEVIATIONS, *RULES, *fed])
    if op and op.tier not in _JUDGED_BY:
        return [f"{name}: an operator that is left out", *_facts({"why": op.detail})]
    cell = name if name in fed else SNAPSHOT.cell_name(name)
    facts = {
        "judged by": _JUDGED_BY[op.tier] if op else "",
        "rule": f"{op.rule.id}: {op.rule.statement}" if op else "",
        "calls": ", ".join(call for call, form in SNAPSHOT.forms.items() if form.op.name == name),
        "dtypes": ", ".join(dtype.name for dtype in EVERY if feeds_of(cell, dtype)),
        "run": f"zerodim run --op {cell}",
    }
    showing = (found for found in DEVIATIONS.values() if {name, cell} & _operations(found))
    return [
        f"{name}: an operator",
        *_facts(facts),
        *_defect_list("Known defects that name it or show it:", showing),
    ]


def _operations(deviation: Deviation) -> set[str]:
    """The one that its example ends in, and those that its patterns name."""
    named = {op for pattern in deviation.patterns for op in pattern.condition.get("ops", ())}
    return {op_of(example_of(deviation).steps[-1]).name, *named}
