"""Markdown: the summary for a CI job's page, and the draft of an upstream report."""

import re
from collections.abc import Iterable, Sequence

from zerodim.reference.errors import uncoloured
from zerodim.reports.clusters import Problem
from zerodim.reports.columns import column_of, places
from zerodim.reports.overview import Overview
from zerodim.reports.results import Finding, Outcome, Results
from zerodim.reports.text import counted, listed, one_line, plain, web_link
from zerodim.reports.titles import title_of

# With these limits a summary stays under the 1 MiB that GitHub accepts for a step.
_NEW_SHOWN = 20
_ROWS_SHOWN = 100
_BLOCK_LIMIT = 4000

_MARKUP = re.compile(r"[\\`*\[\]<>&|~#$@!]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:(?=//)|(?<=www)\.")
_LIST_MARKER = re.compile(r"^(\d*)([-+.)])(?=[- ]|$)")

_CONFIRMATIONS = {
    "confirmed": "The script failed in a fresh process.",
    "flaky": "**Flaky:** the script did not fail in a fresh process.",
}
_EAGER_CPU = {
    "wrong": "Eager CPU is wrong on this case too.",
    "right": "Eager CPU is right on this case.",
    "differs": "Eager CPU is wrong on this case in another way.",
}


def inline(text: str, limit: int = 400) -> str:
    """Text that reads as itself in a paragraph, a list or a table."""
    escaped = _MARKUP.sub(lambda match: "\\" + match[0], one_line(text, limit))
    return _LIST_MARKER.sub(r"\1\\\2", escaped)


def block(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{plain(text).rstrip()}\n{fence}"


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _bullets(lines: Sequence[str]) -> str:
    shown = [f"- {inline(line)}" for line in lines[:_ROWS_SHOWN]]
    return "\n".join([*shown, *_remainder(len(lines) - _ROWS_SHOWN)])


def _remainder(count: int) -> list[str]:
    return [f"\nAnd {count:,} more in `index.html`."] if count > 0 else []


def _section(heading: str, *parts: str) -> list[str]:
    return [f"### {heading}", *parts] if any(parts) else []


def _document(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def summary(overview: Overview) -> str:
    new = overview.with_status(Outcome.NEW)
    labels = overview.count_labels
    totals = [
        [inline(str(tally.column)), *(f"{tally.counts[key]:,}" for key in labels)]
        for tally in overview.tallies
    ]
    return _document(
        [
            "<!-- generator: zerodim -->",
            f"## zerodim: {overview.verdict}: {overview.headline}",
            inline(overview.scope),
            _table(["Target", *map(str.capitalize, labels.values())], totals),
            _bullets(overview.operator_counts),
            *_section("Incomplete", _bullets(overview.results.run.incomplete)),
            *_section("Not run", _bullets(overview.absent_targets + overview.skipped_cases)),
            *_section("Notes", _bullets(overview.notes + overview.notices)),
            *(part for problem in new[:_NEW_SHOWN] for part in _new_problem(overview, problem)),
            *_remainder(len(new) - _NEW_SHOWN),
            *_accepted(overview, Outcome.BASELINED),
            *_accepted(overview, Outcome.KNOWN),
        ]
    )


def _new_problem(overview: Overview, problem: Problem) -> list[str]:
    finding = problem.lead
    facts = {
        "Expected": finding.expected,
        "Observed": finding.observed,
        "Printed": finding.output,
        "First wrong stage": finding.stage,
        "Called at": listed(finding.sites),
        "Reaches": overview.extent(problem),
        "Findings": listed(list(dict.fromkeys(member.id for member in problem.findings))),
        "Repro": finding.repro + (" (flaky)" if finding.confirmation == "flaky" else ""),
    }
    return _section(
        f"New {problem.kind}: {inline(problem.title)}",
        block(finding.case[:_BLOCK_LIMIT], "python"),
        _bullets([f"{name}: {text}" for name, text in facts.items() if text]),
    )


def _accepted(overview: Overview, status: str) -> list[str]:
    accepted = overview.with_status(status)
    if not accepted:
        return []
    rows = []
    for problem in accepted[:_ROWS_SHOWN]:
        title, link = inline(problem.title), web_link(problem.lead.link)
        rows.append([problem.kind, f"[{title}](<{link}>)" if link else title, f"{problem.count:,}"])
    return [
        f"<details><summary>{counted(len(accepted), f'{status} problem')}</summary>",
        _table(["Symptom", "Problem", "Cases"], rows),
        "A case that shows several problems counts under each.",
        *_remainder(len(accepted) - _ROWS_SHOWN),
        "</details>",
    ]


def draft(finding: Finding, results: Results) -> str:
    """An upstream report for a person to review and file."""
    reached = places(finding)
    ops, dtypes = sorted({op for op, _ in reached}), sorted({dtype for _, dtype in reached})
    link = web_link(finding.link)
    differences = [
        [inline(element.where), inline(element.expected), inline(element.observed)]
        for element in finding.elements
    ]
    return _document(
        [
            "<!-- A draft by zerodim. Run the script and look for a duplicate before filing. -->",
            f"# {inline(_headline(finding))}",
            f"Related: <{link}>" if link else "",
            *_section(
                "To reproduce",
                block(finding.standalone or finding.repro_source or finding.case, "python"),
                _CONFIRMATIONS.get(finding.confirmation, "Not yet run in a fresh process."),
            ),
            *_section("Expected", finding.expected and block(finding.expected)),
            *_section(
                "Observed",
                finding.observed and block(uncoloured(finding.error or finding.observed)),
                _table(["Element", "Expected", "Observed"], differences) if differences else "",
                _EAGER_CPU.get(finding.eager_cpu, ""),
                finding.stage and f"The first stage that is wrong: {inline(finding.stage)}.",
            ),
            *_section("Printed", finding.output and block(uncoloured(finding.output))),
            *_section("Why it is wrong", *_grounds(finding, results)),
            *_section(
                "Seen in",
                _bullets([f"Operations: {listed(ops, 12)}", f"Dtypes: {listed(dtypes, 12)}"]),
            ),
            *_section("Versions", _bullets(_versions(finding, results))),
        ]
    )


def _headline(finding: Finding) -> str:
    """A title that stands alone in a tracker: the call, what goes wrong, and when."""
    title = title_of(finding)
    if finding.status != Outcome.KNOWN and finding.op not in title:
        title = f"{finding.op}: {title}"
    # A user's target is named by a path that means nothing to others.
    is_told = finding.target == "cpu" or ":" in finding.target
    return title if is_told else f"[{finding.target}] {title}"


def _grounds(finding: Finding, results: Results) -> list[str]:
    # A baseline's reason says why the defect is tolerated, which is no argument for upstream.
    paragraphs = [finding.reason if finding.status == Outcome.KNOWN else ""]
    for rule in results.rules:
        if rule.id == finding.rule:
            paragraphs += [rule.statement, rule.ground and f"Ground: {rule.ground}", rule.note]
    return [inline(paragraph, _BLOCK_LIMIT) for paragraph in paragraphs]


def _versions(finding: Finding, results: Results) -> list[str]:
    facts = {
        "torch": finding.torch,
        "Target": finding.target,
        "Affected releases": finding.releases,
    }
    for environment in results.environments:
        if column_of(environment) == column_of(finding):
            facts |= {
                **environment.packages,
                "Python": environment.python,
                "Platform": environment.platform,
                "Device": environment.device,
                "Caveat": environment.caveat,
                "CPU capability": environment.capability,
                "Threads": str(environment.threads or ""),
                "Imported first": ", ".join(environment.imports),
            }
    facts["zerodim"] = results.run.version
    return [f"{name}: {value}" for name, value in facts.items() if value]
