"""The forms that come from signatures and schemas are calls that PyTorch takes alike."""

import json
from collections import defaultdict
from random import Random

import pytest
import snapshot_schemas
import torch
from answers import answer
from examining import plan_of

from zerodim.conformance.engine.tally import size_of
from zerodim.conformance.snippets.parser import parse, require_modelled
from zerodim.reference.case import ListOf, Ref, Step
from zerodim.reference.errors import BadInput
from zerodim.reference.machine import Cause
from zerodim.reference.operators import schemas
from zerodim.reference.operators.catalogue import SNAPSHOT, op_of
from zerodim.reference.operators.op import Style
from zerodim.reference.signature import Takes
from zerodim.reference.source.printer import source_of
from zerodim.strategies.feeding import all_feeds, generated_feeds
from zerodim.strategies.matrix import matrix_cases

BUDGET, SAMPLE = 4, 60
SOME_GENERATED = ("xlogy", "special_zeta", "std", "var", "threshold_backward")

DERIVED = defaultdict(list)
for _form in SNAPSHOT.forms.values():
    if _form.overloads:
        DERIVED[_form.op].append(_form)


def test_the_snapshot_is_of_the_release_that_it_names():
    stored = schemas.SNAPSHOT_FILE.read_text()
    if not torch.__version__.startswith(json.loads(stored)["torch"] + "."):
        pytest.skip("the snapshot is of another release")
    assert snapshot_schemas.snapshot() == stored


@pytest.mark.parametrize(
    "forms",
    [forms for forms in DERIVED.values() if forms[0].op.handwritten],
    ids=lambda forms: forms[0].call,
)
def test_a_signature_fits_one_of_its_schemas(forms):
    """In that schema, each argument that has no default is of a kind that the operation takes."""
    positional = forms[0].op.handwritten.signature.positional
    own = [parameter.takes for parameter in positional]
    if positional[-1].is_variadic:
        own += own[-1:] * 3

    def fits(overload):
        needed = [each.takes for each in overload.positional if not each.has_default]
        return len(needed) <= len(own) and all(map(overlap, needed, own))

    assert any(fits(overload) for form in forms for overload in form.overloads)


def overlap(theirs, ours):
    ours = ours | {Takes.INT} if Takes.INTS in ours else ours
    return bool(theirs & ours) or Takes.ANYTHING in ours


def respelled(step, form):
    """The step in another form, with its arguments by position and by PyTorch's names."""
    args = step.args
    if form.style is Style.FOREACH:
        args = tuple(ListOf((each,)) if type(each) is Ref else each for each in args)
    yield Step(form.call, args, step.kwargs)
    for overload in form.overloads:
        names = [each.name for each in overload.positional]
        if 1 < len(args) <= len(names) and not set(names[: len(args)]) & dict(step.kwargs).keys():
            yield Step(form.call, args[:1], (*zip(names[1:], args[1:], strict=False), *step.kwargs))


def is_checkable(case):
    try:
        require_modelled(parse(source_of(case)), "the case")
    except BadInput:
        return False
    return True


@pytest.mark.parametrize(
    "op", [*sorted(all_feeds(SNAPSHOT).keys() - generated_feeds(SNAPSHOT)), *SOME_GENERATED]
)
def test_no_other_form_of_a_generated_call_is_found_wrong(op, cpu):
    cases = {}
    for dtype in ("float32", "int32", "complex64", "bool"):
        for case in matrix_cases(op, plan_of(cpu, op, dtype).context, BUDGET):
            *before, last = case.steps
            for form in DERIVED.get(op_of(last), ()):
                for step in respelled(last, form):
                    cases[repr(case), repr(step)] = case._replace(steps=(*before, step))
    small = [case for case in cases.values() if size_of(case)[1] < 2000]
    sample = Random(op).sample(small, min(len(small), SAMPLE))
    sound = list(filter(is_checkable, sample))
    verdicts = zip(sound, cpu.verdicts(sound), strict=True)
    assert [source_of(case) for case, verdict in verdicts if verdict.outcome == "new"] == []


@pytest.mark.parametrize(
    ("line", "right"),
    [
        ("torch.ops.aten.add.Scalar(x, 2, alpha=3)", [7.0, 8.0]),
        ("torch.ops.aten.mul_.Tensor(x, x); x", [1.0, 4.0]),
        ("torch.ops.aten.neg.out(x, out=y); y", [-1.0, -2.0]),
        ("torch._foreach_mul_([x, y], [2, 3]); y", [15.0, 18.0]),
        ("torch._foreach_sub([x, y], [y, x])[1]", [4.0, 4.0]),
        ("torch._foreach_add([x, y], [x])", Cause.ARGUMENT),
    ],
)
def test_a_derived_form_gives_the_right_answer(line, right):
    assert answer(f"x = torch.tensor([1.0, 2.0])\ny = torch.tensor([5.0, 6.0])\n{line}") == right


def test_a_number_by_name_is_read_where_pytorch_takes_it():
    assert is_checkable(parse("torch.sub(torch.ones(2), other=2)").case)
    assert not is_checkable(parse("torch.isin(torch.ones(2), test_elements=0, invert=True)").case)
