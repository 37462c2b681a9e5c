"""The draft of an upstream report, which can be filed as it is."""

from zerodim.reference.errors import uncoloured
from zerodim.reports.columns import column_of, operations, places
from zerodim.reports.markdown import block, document, prose, section
from zerodim.reports.results import Finding, Outcome, Results, Severity
from zerodim.reports.text import natural_order, web_link
from zerodim.reports.titles import LONGEST, tag_of, title_of, when

LIKELY_INTENDED = (
    "This is likely intended: it breaks a rule, but PyTorch's maintainers may call it a trade-off."
)
NOT_EXAMINED = "Its case was not varied, so the condition is only what was seen to fail."

_AGREEMENT = "law.lawful"
"""Its statement is about zerodim, and would tell a reader upstream nothing."""
_CONFIRMATIONS = {
    "confirmed": "The script failed in a fresh process.",
    "flaky": "**Flaky:** the script did not fail in a fresh process.",
}
EAGER_CPU = {
    "wrong": "Eager CPU is wrong on this case too.",
    "right": "Eager CPU is right on this case.",
    "differs": "Eager CPU is wrong on this case too, but differently.",
}


def draft(finding: Finding, results: Results) -> str:
    link = web_link(finding.link)
    return document(
        [
            "<!-- A draft by zerodim. The heading is the title. Look for a duplicate first. -->",
            f"# {prose(_headline(finding))}",
            *_warnings(finding),
            f"Related, though it may not report this very defect: <{link}>" if link else "",
            *section(
                "To reproduce",
                block(finding.standalone or finding.repro_source or finding.case, "python"),
                _CONFIRMATIONS.get(finding.confirmation, "Not yet run in a fresh process."),
            ),
            *_outcomes(finding),
            EAGER_CPU.get(finding.eager_cpu, ""),
            finding.stage and f"The first stage that is wrong: {prose(finding.stage)}.",
            *section("Printed", finding.output and block(uncoloured(finding.output))),
            *section("Why it is wrong", *map(prose, _reasons(finding, results))),
            *section("When it happens", _bullets(_extent(finding))),
            *section("Regression test", finding.test and block(finding.test, "python")),
            *section("Versions", _bullets(_versions(finding, results))),
        ]
    )


def _bullets(facts: dict[str, str]) -> str:
    return "\n".join(f"- {name}: {prose(text)}" for name, text in facts.items() if text)


def _headline(finding: Finding) -> str:
    tagged = tag_of(finding.target) + title_of(finding)
    return tagged if len(tagged) <= LONGEST else title_of(finding)


def _warnings(finding: Finding) -> list[str]:
    """Why it may be better not to file it."""
    warnings = [f"> {LIKELY_INTENDED}"] if finding.severity == Severity.INTENDED else []
    if release := finding.releases.partition("fixed in ")[2]:
        warnings.append(f"> This is fixed in torch {prose(release)}.")
    return warnings


def _outcomes(finding: Finding) -> list[str]:
    if finding.calls:
        sides = "\n\n".join(f"{call}\n    {text}" for call, text in finding.sides)
        return section("Two calls disagree", block(sides), "Either of them may be the wrong one.")
    return [
        *section("Expected", finding.expected and block(finding.expected)),
        *section(
            "Observed", finding.observed and block(uncoloured(finding.error or finding.observed))
        ),
    ]


def _reasons(finding: Finding, results: Results) -> list[str]:
    # A baseline's reason says why the defect is tolerated, which is no argument for upstream.
    paragraphs = [finding.reason if finding.status == Outcome.KNOWN else ""]
    if finding.calls:
        return [*paragraphs, "Both calls compute the same thing, so they must agree."]
    if finding.rule == _AGREEMENT and finding.eager_cpu == "right" and finding.target != "cpu":
        return [*paragraphs, "The call must give what it gives on eager CPU."]
    for rule in results.rules:
        if rule.id == (finding.deciding_rule or finding.rule):
            paragraphs += [rule.statement, rule.ground and f"Source: {rule.ground}", rule.note]
    return paragraphs


def _extent(finding: Finding) -> dict[str, str]:
    dtypes = sorted({dtype for _, dtype in places(finding)}, key=natural_order)
    return {
        "Condition": when(finding),
        "Note": "" if finding.examined else NOT_EXAMINED,
        "Operations": ", ".join(f"`{op}`" for op in operations(finding)),
        "Seen in": ", ".join(dtypes),
    }


def _versions(finding: Finding, results: Results) -> dict[str, str]:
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
    return facts | {"zerodim": results.run.version}
