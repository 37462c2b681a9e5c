"""The steps of a case as Python statements. The executor runs them, and repros quote them."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from zerodim.reference.case import Case, references
from zerodim.reference.source import calls, literals


def step_lines(
    case: Case, names: Sequence[str], device: str, keep: Collection[int] = ()
) -> list[str]:
    """A result gets a name if a later step uses it, or if its variable is in `keep`."""
    used = {*references(case.steps), *keep}
    lines = []
    for number, step in enumerate(case.steps, len(case.inputs)):
        text = literals.step_source(step, names, device)
        if number not in used:
            lines.append(text)
        elif step.call in calls.IN_PLACE:
            lines.append(f"{text}; {names[number]} = {literals.argument(step.args[0], names)}")
        elif step.call == "[]=":
            lines.append(f"{text}; {names[number]} = None")
        else:
            lines.append(f"{names[number]} = {text}")
    return lines


def program_lines(
    parameters: Sequence[str], body: Sequence[str], results: Sequence[str]
) -> list[str]:
    return [
        f"def program({', '.join(parameters)}):",
        *(f"    {line}" for line in body),
        f"    return {tuple_of(results)}",
    ]


def tuple_of(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) > 1 else f"({names[0]},)"
