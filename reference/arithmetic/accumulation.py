"""Combining values into the elements that an index names, in any order."""

import math
from collections.abc import Sequence

from zerodim.reference.allowed import ANYTHING, Element, admits, one_of, sample
from zerodim.reference.arithmetic.formulas import Term, formula
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType, Number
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
    machine: Machine, how: str, own: list[Number], values: list[Term], dtype: DType
) -> Element:
    """`own` has the element, unless that is left out."""
    terms = [*(Term((element,)) for element in own), *values]
    numbers = [factor for term in terms for factor in term.factors]
    if how == "prod":
        return formula(machine, [Term(numbers)], dtype, keeps_zero_sign=True)
    if how in ("amax", "amin"):
        if any(number != number for number in numbers):
            return math.nan
        best = (min if how == "amin" else max)(number.real for number in numbers)
        return one_of(number for number in numbers if number == best)
    if how == "sum":
        return formula(machine, terms, dtype)
    if dtype.is_inexact:
        mean = formula(machine, [Term(term.factors, len(terms)) for term in terms], dtype)
        # The sum comes first, and may overflow.
        total = formula(machine, terms, dtype)
        specials = (math.inf, -math.inf, math.nan) if dtype.is_float else ()
        spoilt = [special for special in specials if admits(total, special)]
        return total if total is ANYTHING else one_of([mean, *spoilt])
    if len(terms) >= 128:
        return ANYTHING
    return sample(formula(machine, terms, dtype)).real // dtype.wrap(len(terms))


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
        else combined(machine, how, [own] if include_self else [], sent[offset], tensor.dtype)
        for offset, own in zip(places, memory.read(machine, tensor, places), strict=True)
    ]
    memory.store(machine, tensor, places, elements)
    leave_gradient_open(machine, tensor, places, [tensor, *sources])


def terms_of(
    machine: Machine, source: Tensor, origins: Sequence[int], dtype: DType, *scale: Number
) -> list[Term]:
    numbers = memory.read(machine, source, origins)
    elements: Sequence[Element] = numbers
    if source.dtype is not dtype:
        elements = [cast(machine, number, dtype) for number in numbers]
        machine.tainted |= ANYTHING in elements
    return [Term((*scale, sample(element))) for element in elements]
