"""Combining values into the elements that an index names, in any order."""

import math
from collections.abc import Sequence

from zerodim.reference.allowed import ANYTHING, Element, admits, one_of, sample
from zerodim.reference.arithmetic.formulas import Term, formula
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.rules import documented, rule
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.arguments import allow_overlap
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.results import leave_gradient_open
from zerodim.reference.tensor import Tensor


@rule(
    "select.accumulate",
    "index_add, scatter_add, scatter with `reduce`, scatter_reduce, and put and index_put with "
    "`accumulate` combine an element with every value that is sent to it. index_add scales the "
    "values by `alpha`. The mean of integers is rounded down.",
    documented("The documentation of each."),
)
def combined(
    machine: Machine, how: str, own: list[Element], values: list[Term], dtype: DType
) -> Element:
    """`own` has the element, unless that is left out."""
    terms = [*(Term((each,)) for each in own), *values]
    numbers = [each for term in terms for each in term.factors]
    if how == "prod":
        return formula(machine, [Term(numbers)], dtype, keeps_zero_sign=True)
    if how in ("amax", "amin"):
        best = math.nan if any(x != x for x in numbers) else (max, min)[how == "amin"](numbers)
        return one_of(each for each in numbers if each == best) if best == best else best
    if how == "sum":
        return formula(machine, terms, dtype)
    if dtype.is_inexact:
        mean = formula(machine, [Term(term.factors, len(terms)) for term in terms], dtype)
        # The sum comes first, and may overflow.
        total = formula(machine, terms, dtype)
        spoilt = [each for each in (math.inf, -math.inf, math.nan) if admits(total, each)]
        return total if total is ANYTHING else one_of([mean, *spoilt * dtype.is_float])
    return (
        formula(machine, terms, dtype) // dtype.wrap(len(terms)) if len(terms) < 128 else ANYTHING
    )


@rule(
    "select.accumulate-places",
    "An accumulation writes the elements that its indices name, and no other.",
    documented("The documentation of Tensor.index_add_ and Tensor.scatter_add_."),
)
def accumulate(
    machine: Machine,
    tensor: Tensor,
    offsets: Sequence[int],
    values: Sequence[Term],
    sources: Sequence[Tensor] = (),
    how: str = "sum",
    include_self: bool = True,
) -> None:
    if tensor.overlaps_itself:
        allow_overlap(machine)
    sent: dict[int, list[Term]] = {}
    for offset, value in zip(offsets, values, strict=True):
        sent.setdefault(offset, []).append(value)
    places = list(sent)
    elements = [
        ANYTHING
        if machine.refusals
        else combined(machine, how, [own] * include_self, sent[offset], tensor.dtype)
        for offset, own in zip(places, memory.read(machine, tensor, places), strict=True)
    ]
    memory.store(machine, tensor, places, elements)
    leave_gradient_open(machine, tensor, places, [tensor, *sources])


def terms_of(
    machine: Machine, source: Tensor, origins: Sequence[int], dtype: DType, *scale: Element
) -> list[Term]:
    elements = memory.read(machine, source, origins)
    if source.dtype is not dtype:
        elements = [cast(machine, each, dtype) for each in elements]
        machine.tainted |= ANYTHING in elements
    return [Term((*scale, sample(each))) for each in elements]
