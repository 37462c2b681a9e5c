"""The calls by which a kernel is known to be there: they need it, and nothing else."""

import math
from functools import cache, lru_cache

from zerodim.conformance.judge.machines import evaluated
from zerodim.conformance.judge.scope import SELECTORS, dtypes_named
from zerodim.conformance.judge.wrappings import kind_in, wrapped_alike
from zerodim.conformance.known.kernels import recipe_of
from zerodim.conformance.targets.kind import Kind
from zerodim.conformance.targets.target import Target
from zerodim.reference.case import Case, NumpyScalar, Step, key_of, leaves_of, tensors_of
from zerodim.reference.editions import NEWEST_EDITION
from zerodim.reference.errors import NotModelled
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue
from zerodim.reference.operators.op import Style
from zerodim.reference.operators.tags import Tag
from zerodim.reference.semantics import layout
from zerodim.reference.training import TRAIN
from zerodim.reports.columns import Place
from zerodim.strategies.feed import Context
from zerodim.strategies.feeding import generated_feeds
from zerodim.strategies.feeds import generated
from zerodim.strategies.matrix import matrix_cases
from zerodim.strategies.tensors import GRAIN

_SEARCHED = 70
"""The matrix's budget in the search for a handwritten operation's plainest call."""


@lru_cache(maxsize=64)
def plainest_call(op: str, dtype: str, catalogue: Catalogue = SNAPSHOT) -> Case | None:
    """One call for each cell, the same on every target."""
    if op in generated_feeds(catalogue):
        return generated.plainest_call(op, DTYPES[dtype], recipe_of(op, dtype), catalogue)
    return _plainest_handwritten(op, dtype)


@cache
def _plainest_handwritten(op: str, dtype: str) -> Case | None:
    with_zero_dim = None
    for case in matrix_cases(op, Context(DTYPES[dtype]), _SEARCHED):
        is_small = all(math.prod(given.shape) < GRAIN for given in tensors_of(case))
        if is_small and plain_call(case) == (op, dtype) and _has_an_answer(case):
            if all(given.shape for given in tensors_of(case)):
                return case
            with_zero_dim = with_zero_dim or case
    return with_zero_dim


def _has_an_answer(case: Case) -> bool:
    try:
        return not evaluated(case, NEWEST_EDITION).refusals
    except NotModelled:
        return False


def is_plainest(case: Case, place: Place, catalogue: Catalogue) -> bool:
    plainest = plainest_call(*place, catalogue)
    if plainest and (kind := kind_in(case)):
        plainest = wrapped_alike(plainest, kind, kind.wrappings[0])
    return (
        plainest is not None and plainest.inputs == case.inputs and key_of(plainest) == key_of(case)
    )


def plainest_call_on(target: Target, op: str, dtype: str, catalogue: Catalogue) -> Case | None:
    """A kind of tensor has it in its first wrapping."""
    plainest = plainest_call(op, dtype, catalogue)
    if not (plainest and isinstance(target, Kind)):
        return plainest
    alike = wrapped_alike(plainest, type(target), target.wrappings[0])
    return alike or (plainest if target.runs_plain_cases else None)


def lawful_places(case: Case, step: Step) -> list[Place]:
    """The cells whose kernel a lawful step may need, the likeliest first."""
    form = SNAPSHOT.forms[step.call]
    op = form.op.name
    if form.style is Style.FOREACH:
        op = step.call.removeprefix("torch.").removesuffix("_")
    dtypes = [given.dtype for given in tensors_of(case)] or [case.default_dtype]
    return [(op, dtype) for dtype in dict.fromkeys(dtypes)]


def plain_call(case: Case, catalogue: Catalogue = SNAPSHOT) -> Place | None:
    """The operation and dtype, if the case needs their kernel and no other.

    Of an operator with generated cases, only the plainest call counts.
    """
    if case.steps[1:] or case.earlier or case.default_dtype != "float32":
        return None
    (step,), tensors = case.steps, tensors_of(case)
    if step.call == TRAIN:
        return None
    form = catalogue.forms[step.call]
    model, reduces = form.op.handwritten, Tag.REDUCTION in form.op.tags
    if model is None:
        places = lawful_places(case, step)
        return next((place for place in places if is_plainest(case, place, catalogue)), None)
    # With these options a call needs another kernel.
    options = {"reduce", "dtype", "out"} if reduces else {"reduce"}
    if reduces and form.in_place:
        return None
    named = dict(zip((own.name for own in model.signature.positional), step.args, strict=False))
    if not options.isdisjoint(dict(step.kwargs)) or (named | dict(step.kwargs)).get("training"):
        return None
    if any(given.conj or given.neg or given.requires_grad or 0 in given.shape for given in tensors):
        return None
    if not all(layout.is_contiguous(given.shape, given.strides) for given in tensors):
        return None
    names = [*(given.dtype for given in tensors), *dtypes_named(case)]
    selects = any(parameter.name in SELECTORS for parameter in model.signature.positional)
    others = set(names) - ({"bool", "int64"} if selects else set()) or set(names)
    if len(others) != 1:
        return None
    dtype, kinds = DTYPES[others.pop()], set(map(type, (*case.inputs, *leaves_of(case.steps))))
    promotes = (float in kinds and not dtype.is_inexact) or (
        complex in kinds and not dtype.is_complex
    )
    return None if promotes or NumpyScalar in kinds else (form.op.name, dtype.name)
