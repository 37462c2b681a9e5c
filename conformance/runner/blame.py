"""Finds the first stage, from eager PyTorch to a backend, that gives a wrong outcome."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from zerodim.conformance.executor.protocol import Died, Raised
from zerodim.conformance.judge.elements import element_at
from zerodim.conformance.judge.verdict import Failure, Verdict
from zerodim.conformance.targets.catalogue import BUILT_IN
from zerodim.reference.allowed import identical

STAGE_NAMES = {name: kind.stage for name, kind in BUILT_IN.items() if kind.stage}
INHERITED = "{} gives the same wrong outcome by itself, before the backend has a say."


def shares(verdict: Verdict, fault: Failure) -> bool:
    """Whether another target's verdict on the same case has the same wrong outcome."""
    return any(_are_the_same(each, fault) for each in _with_underlying(verdict.faults))


def _with_underlying(faults: Iterable[Failure]) -> list[Failure]:
    return [part for each in faults for part in (each, each.underlying) if part]


def _are_the_same(one: Failure, other: Failure) -> bool:
    if set(one.deviations) & set(other.deviations):
        return True
    first, second = one.mismatch, other.mismatch
    if first.elements and second.elements:
        wrong = first.elements.positions
        return (first.variable, wrong) == (second.variable, second.elements.positions) and all(
            identical(
                *(element_at(*each.elements[:2], at) for each in (first, second) if each.elements)
            )
            for at in wrong
        )
    return (first.kind, first.variable, repr(first.observed), _failure(one)) == (
        second.kind,
        second.variable,
        repr(second.observed),
        _failure(other),
    )


def _failure(fault: Failure) -> Any:
    result = fault.snapshot.result
    return result.type if type(result) is Raised else type(result) is Died and result.how
