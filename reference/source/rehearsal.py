"""Evaluates a snippet once, to refuse what the reference cannot follow before torch is asked."""

from __future__ import annotations

from zerodim.reference import interpreter
from zerodim.reference.editions import NEWEST, edition_of, spell
from zerodim.reference.errors import BadInput, NotModelled
from zerodim.reference.source.parser import Snippet, outside_subset
from zerodim.reference.source.validation import advance_checked


def rehearse(snippet: Snippet, origin: str, most_elements: int = 0) -> None:
    if not snippet.case.steps:
        raise BadInput(f"{origin} has no PyTorch call to check")
    machine = interpreter.start(snippet.case, edition_of(spell(NEWEST)))
    machine.most_elements = most_elements
    for step, line in zip(snippet.case.steps, snippet.lines, strict=True):
        try:
            advance_checked(machine, step)
        except NotModelled as error:
            raise outside_subset(origin, line, str(error)) from None
        if machine.refusals:
            return
