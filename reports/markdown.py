"""Markdown: the summary for a CI job's page, and the means to keep text inert in it."""

import re
from collections.abc import Iterable, Sequence

from zerodim.reports.clusters import Problem
from zerodim.reports.overview import Overview
from zerodim.reports.results import Outcome
from zerodim.reports.text import counted, listed, one_line, plain, web_link
from zerodim.reports.titles import when

# With these limits a summary stays under the 1 MiB that GitHub accepts for a step.
_NEW_SHOWN = 20
_ROWS_SHOWN = 100
_BLOCK_LIMIT = 4000

_MARKUP = re.compile(r"[\\`*\[\]<>&|~#$@!]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:(?=//)|(?<=www)\.")
_LIST_MARKER = re.compile(r"^(\d*)([-+.)])(?=[- ]|$)")

_WORD = re.compile(r"(?P<code>\(?`[^`]+`[.,;:)]*(?!\S))|(?P<word>\S+?)(?P<end>[.,;:]*)(?!\S)")
_THREAD = re.compile(r"\(?pytorch/pytorch#\d+\)?")


def inline(text: str, limit: int = 400) -> str:
    """Text that reads as itself in a paragraph, a list or a table."""
    escaped = _MARKUP.sub(lambda match: "\\" + match[0], one_line(text, limit))
    return _LIST_MARKER.sub(r"\1\\\2", escaped)


def prose(text: str) -> str:
    """As `inline`, outside a table, with no backslash: a word with markup in it becomes code."""

    def inert(match: re.Match[str]) -> str:
        word = match["word"]
        if match["code"] or not _MARKUP.search(word) or _THREAD.fullmatch(word):
            return match[0]
        fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
        space = " " if "`" in word else ""
        return f"{fence}{space}{word}{space}{fence}{match['end']}"

    return _WORD.sub(inert, " ".join(plain(text).split()))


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


def section(heading: str, *parts: str) -> list[str]:
    return [f"### {heading}", *parts] if any(parts) else []


def document(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def summary(overview: Overview) -> str:
    new = overview.with_status(Outcome.NEW)
    labels = overview.count_labels
    totals = [
        [inline(str(tally.column)), *(f"{tally.counts[key]:,}" for key in labels)]
        for tally in overview.tallies
    ]
    return document(
        [
            "<!-- generator: zerodim -->",
            f"## zerodim: {overview.verdict}: {overview.headline}",
            inline(overview.scope),
            _table(["Target", *map(str.capitalize, labels.values())], totals),
            _bullets(overview.operator_counts),
            *section("Incomplete", _bullets(overview.results.run.incomplete)),
            *section("Not run", _bullets(overview.absent_targets + overview.skipped_cases)),
            *section("Notes", _bullets(overview.notes + overview.notices)),
            *(part for problem in new[:_NEW_SHOWN] for part in _new_problem(overview, problem)),
            *_remainder(len(new) - _NEW_SHOWN),
            *_accepted(overview, Outcome.BASELINED),
            *_accepted(overview, Outcome.KNOWN),
        ]
    )


def _new_problem(overview: Overview, problem: Problem) -> list[str]:
    finding = problem.lead
    facts = {
        **dict(finding.sides),
        "When": when(finding),
        "Operations": ", ".join(problem.ops),
        "Printed": finding.output,
        "First wrong stage": finding.stage,
        "Called at": listed(finding.sites),
        "Reaches": overview.extent(problem),
        "Findings": listed(list(dict.fromkeys(member.id for member in problem.findings))),
        "Repro": finding.repro + (" (flaky)" if finding.confirmation == "flaky" else ""),
    }
    return section(
        f"New {problem.kind}: {prose(one_line(problem.title))}",
        block(finding.case[:_BLOCK_LIMIT], "python"),
        "\n".join(
            f"- {inline(f'{name}: {text}', _BLOCK_LIMIT)}" for name, text in facts.items() if text
        ),
    )


def _accepted(overview: Overview, status: str) -> list[str]:
    accepted = overview.with_status(status)
    if not accepted:
        return []
    rows = []
    for problem in accepted[:_ROWS_SHOWN]:
        title, link = inline(problem.title), web_link(problem.lead.link)
        shown = f"{title} ([related](<{link}>))" if link else title
        rows.append([problem.kind, shown, inline(problem.id), f"{problem.count:,}"])
    return [
        f"<details><summary>{counted(len(accepted), f'{status} defect')}</summary>",
        _table(["Symptom", "Defect", "Id", "Cases"], rows),
        "A case that shows several defects counts under each.",
        *_remainder(len(accepted) - _ROWS_SHOWN),
        "</details>",
    ]
