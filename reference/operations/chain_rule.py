"""Follows a tangent through the links in it, and says what its elements may be."""

import math
from collections.abc import Sequence

from zerodim.reference.allowed import (
    ANYTHING,
    EITHER_ZERO,
    Both,
    Element,
    OneOf,
    admits,
    from_parts,
    one_of,
)
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operations.derivatives import partials
from zerodim.reference.rules import Latitude, documented
from zerodim.reference.semantics.bounds import near
from zerodim.reference.semantics.gradients import combine, slope_of
from zerodim.reference.tensor import History, Lane, Link, Slope, Tangent

GRADIENT_BOUND = Latitude(
    "gradient.bound",
    "A gradient is exact for small multiples of a quarter, with either zero, and otherwise within "
    "the rounding of each step. It is unspecified at a tie, and where a slope is not finite.",
    documented("The autograd notes allow any subgradient, and fix no order of evaluation."),
)

Term = tuple[Element | Slope, Slope]
"""The slope of the last link on one path from a leaf, and the product of all the others."""


class ChainRule:
    """For one result. It finds the slopes of each link once."""

    def __init__(self, machine: Machine, history: History, dtype: DType, is_backward: bool) -> None:
        machine.apply(GRADIENT_BOUND)
        self._machine, self._history, self._is_backward = machine, history, is_backward
        passed = (own for step in history.trail for own in (step.operand, step.result))
        self._dtypes = {own.real for own in (dtype, *passed)}
        self._narrowest = max(self._dtypes, key=lambda own: own.form.epsilon)
        self._rows: dict[int, list[list[tuple[Element | Slope, Tangent]]]] = {}

    def terms(self, tangent: Tangent) -> dict[Lane, list[Term]]:
        """By the lanes of true leaves."""
        found: dict[Lane, list[Term]] = {}
        for (storage, position), factor in tangent.items():
            history = self._machine.storages[storage].history
            if not (history and history.link):
                found.setdefault((storage, position), []).append((Slope(1), factor))
                continue
            for slope, inner in self._rows_of(storage, history.link)[position]:
                for lane, product in self._times(factor, inner).items():
                    found.setdefault(lane, []).append((slope, product))
        return found

    def spoilt(self, tangent: Tangent) -> set[Lane]:
        """The lanes of leaves behind a slope that is not finite, and that `tangent` omits."""
        found = set(self.terms(dict.fromkeys(self._history.open, Slope(1))))
        for storage in sorted(self._history.leaves):
            history = self._machine.storages[storage].history
            rows = self._rows_of(storage, history.link) if history and history.link else ()
            for position, row in enumerate(rows):
                for slope, inner in () if (storage, position) in tangent else row:
                    value, error = slope_of(slope)
                    if not abs(value) + error <= self._narrowest.form.largest:
                        found.update(inner)
        return found

    def allowed(self, parts: Sequence[Sequence[Term]], dtype: DType) -> Element:
        """Of an element, from the terms of each of its components."""
        found = [self._allowed(terms, dtype.real) for terms in parts]
        return from_parts(*found) if dtype.is_complex else found[0]

    def _rows_of(self, storage: int, link: Link) -> list[list[tuple[Element | Slope, Tangent]]]:
        if storage not in self._rows:
            rows: list[list[tuple[Element | Slope, Tangent]]] = [[] for _ in link.result.elements]
            for name, operand in link.tracked.items():
                tangents = list(map(self._of_leaves, operand.tangents))
                for output, at, slope in partials(self._machine, link, name, self._is_backward):
                    rows[output].append((slope, tangents[at]))
            self._rows[storage] = rows
        return self._rows[storage]

    def _of_leaves(self, tangent: Tangent) -> Tangent:
        return {lane: self._sum(terms) for lane, terms in self.terms(tangent).items()}

    def _times(self, factor: Slope, tangent: Tangent) -> Tangent:
        return tangent if factor == Slope(1) else combine([(factor, tangent)], self._narrowest)

    def _sum(self, terms: Sequence[Term]) -> Slope:
        if len(terms) == 1 and terms[0][0] == Slope(1):
            return terms[0][1]
        products = ((slope_of(slope), {(0, 0): rest}) for slope, rest in terms)
        return combine(products, self._narrowest).get((0, 0), Slope(0))

    def _allowed(self, terms: Sequence[Term], dtype: DType) -> Element:
        if len(terms) == 1 and not isinstance(slope := terms[0][0], Slope):
            return self._scaled(slope, terms[0][1], dtype)
        return _element_of(self._sum(terms), dtype)

    def _scaled(self, element: Element, factor: Slope, dtype: DType) -> Element:
        """What a backward operator may give keeps its alternatives, and its witness if it can."""
        if factor == Slope(1) and self._dtypes == {dtype}:
            # Autograd may add it to a zero.
            has_zero = admits(element, 0.0) or admits(element, -0.0)
            return one_of((element, EITHER_ZERO)) if has_zero else element
        if isinstance(element, Both):
            return Both(
                *(self._scaled(own, factor, dtype) for own in (element.first, element.second))
            )
        if isinstance(element, OneOf):
            return one_of(self._scaled(option, factor, dtype) for option in element.options)
        return _element_of(self._sum([(element, factor)]), dtype)


def _element_of(slope: Slope, dtype: DType) -> Element:
    value = float(slope.value.real)
    if not math.isfinite(slope.error):
        return ANYTHING
    if slope.error or round_to(value, dtype.form) != value:
        return near(value, slope.error, dtype, places=1)
    return value or EITHER_ZERO
