"""A model replaces an operator's oracle, and leaves it its forms and its generated cases."""

import math
import statistics
import struct
from dataclasses import replace
from random import Random

import pytest
from answers import answer, judged

from zerodim.conformance.snippets.parser import parse
from zerodim.reference.allowed import admits
from zerodim.reference.case import key_of
from zerodim.reference.errors import BadInput, NotModelled
from zerodim.reference.machine import Cause
from zerodim.reference.numeric.dtypes import DTYPES, FLOATS, STANDARD
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operators import catalogue
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue
from zerodim.reference.operators.declaring import MODELS
from zerodim.strategies import feeding
from zerodim.strategies.feed import Context
from zerodim.strategies.matrix import matrix_cases


@pytest.fixture(scope="module")
def without_models():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalogue, "MODELS", {})
        return Catalogue.for_build.__wrapped__(())


def forms_of(name, among):
    return [
        (call, form.style, [overload.parameters for overload in form.overloads])
        for call, form in among.forms.items()
        if form.op.name == name
    ]


def cases_of(name, among, budget):
    contexts = (Context(dtype, catalogue=among) for dtype in STANDARD)
    return [key_of(case) for context in contexts for case in matrix_cases(name, context, budget)]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_keeps_the_forms_and_the_cases_of_its_schemas(name, without_models):
    assert (SNAPSHOT.ops[name].tier, without_models.ops[name].tier) == ("modelled", "lawful")
    assert forms_of(name, SNAPSHOT) == forms_of(name, without_models) != []
    # It also gets the feeds of its signature, which take a share of the budget.
    assert set(cases_of(name, SNAPSHOT, 700)) >= set(cases_of(name, without_models, 300)) != set()


@pytest.mark.parametrize("name", MODELS)
def test_a_model_takes_every_argument_of_its_schemas(name):
    op = MODELS[name]
    needed = {parameter for overload in op.operator.functional for parameter in overload.by_name}
    assert needed - {"self"} | {"out"} <= op.oracle.signature.keywords


def test_a_handwritten_feed_comes_after_the_generated_ones(monkeypatch):
    generated = feeding.generated_feeds(SNAPSHOT)["var"]
    added = replace(generated[0], weight=2.0)
    monkeypatch.setattr(feeding, "HANDWRITTEN_FEEDS", {"var": [added]})
    feeds = feeding.all_feeds.__wrapped__(SNAPSHOT)["var"]
    crossed = [feed for feed in generated if not feed.is_pairwise]
    assert [feed for feed in feeds if not feed.is_pairwise] == [*crossed, added]
    assert len(feeds) == len(generated) + 1


OPERANDS = "x = torch.tensor([1.0, 2.0, 6.0])\ny = torch.zeros(3)\n"


@pytest.mark.parametrize(
    ("line", "right"),
    [
        ("x.var()", 7),
        ("x.var(False)", 14 / 3),
        ("x.var(0)", 7),
        ("x.var(0, False)", 14 / 3),
        ("x.var(dim=-1, unbiased=False, keepdim=True)[0]", 14 / 3),
        ("torch.var(input=x, correction=2)", 14),
        ("x.var(correction=-0.5)", 4),
        ("x.var(correction=torch.tensor(2.5))", 28),
        ("x.var(correction=3)", math.inf),
        ("x[0].var()", math.nan),
        ("x[0].var(False)", 0),
        ("torch.tensor([1j, 2.0]).var()", 2.5),
        ("torch.ops.aten.var.default(x, False)", 14 / 3),
        ("torch.ops.aten.var.out(x, [0], False, out=y[1]); y[1]", 14 / 3),
        ("torch.var(x, correction=2, out=y[1]); y[1]", 14),
    ],
)
def test_every_overload_of_var_has_its_value(line, right, cpu):
    allowed = answer(OPERANDS + line)
    right = round_to(right, DTYPES["float32"].form)
    assert admits(allowed, right)
    assert not admits(allowed, right * 1.0001 if 0 < right < math.inf else 1e-30)
    assert judged(cpu, OPERANDS + line) == ("pass", set())


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("count", [2, 3, 40])
@pytest.mark.parametrize("mean", [0, 30])
def test_the_bound_of_var_admits_the_true_value_and_no_other_correction(dtype, count, mean, cpu):
    random = Random(count)
    numbers = [round_to(random.gauss(mean, 3), dtype.form) for _ in range(count)]
    source = f"torch.tensor({numbers}, dtype=torch.{dtype.name}).var()"
    allowed = answer(source)
    assert admits(allowed, round_to(statistics.variance(numbers), dtype.form))
    assert not admits(allowed, round_to(statistics.pvariance(numbers), dtype.form))
    assert judged(cpu, source)[0] == "pass"


def test_a_float64_correction_may_not_pass_through_float32():
    allowed = answer("torch.tensor([1.0, 2.0, 6.0], dtype=torch.float64).var(correction=0.1)")
    assert admits(allowed, 14 / 2.9)
    assert not admits(allowed, 14 / (3 - round_to(0.1, DTYPES["float32"].form)))


@pytest.mark.parametrize(
    ("line", "right"),
    [
        ("torch.ops.aten.threshold_backward(x * 2, x, 2)", [0.0, 0.0, 12.0]),
        ("torch.ops.aten.threshold_backward(x, y / y, 2)", [1.0, 2.0, 6.0]),
        ("torch.ops.aten.threshold_backward.grad_input(x, x, 1, grad_input=y); y", [0.0, 2.0, 6.0]),
        ("torch.ops.aten.threshold_backward(x, x, 1, grad_input=y.long())", Cause.DTYPE),
        ("x.long().var()", Cause.DTYPE),
        ("x.var(correction=1j)", Cause.OVERFLOW),
    ],
)
def test_exact_answers_and_refusals(line, right, cpu):
    assert answer(OPERANDS + line) == right
    assert judged(cpu, OPERANDS + line) == ("pass", set())


INTO = "x = torch.tensor([3.0, 1.0, 2.0])\ni = torch.tensor([2, 0, 1])\ny = torch.zeros(3)\n"


@pytest.mark.parametrize(
    ("call", "written"),
    [
        ("torch.cat([x[1:], x[:1]], out=y)", [1, 2, 3]),
        ("torch.gather(x, 0, i, out=y)", [2, 3, 1]),
        ("torch.take(x, i, out=y)", [2, 3, 1]),
        ("torch.index_select(x, 0, i, out=y)", [2, 3, 1]),
        ("torch.masked_select(x, x > 0, out=y)", [3, 1, 2]),
        ("torch.sort(x, out=(y, i))", [1, 2, 3]),
        ("torch.topk(x, 3, out=(y, i))", [3, 2, 1]),
        ("torch.max(x, x * 2, out=y)", [6, 2, 4]),
    ],
)
def test_an_output_like_the_result_receives_it(cpu, call, written):
    assert answer(f"{INTO}{call}\ny") == written
    assert judged(cpu, INTO + call) == ("pass", set())


@pytest.mark.parametrize("out", ["y[:2]", "y.double()", "x"])
def test_no_answer_is_made_up_for_another_output_of_a_gather(out):
    with pytest.raises((NotModelled, BadInput), match="not like its result"):
        answer(f"{INTO}torch.gather(x, 0, i, out={out})")


@pytest.mark.parametrize(
    ("elements", "outcome"),
    [((-0.0, 2), "pass"), ((0.0, 2), "pass"), ((0.0, -1), "new"), ((1e-45, 2), "new")],
)
def test_leaky_relu_may_keep_a_zero_and_nothing_else(cpu, elements, outcome):
    case = parse("x = torch.tensor([0.0, -1.0])  # input\nF.leaky_relu(x, -2.0)").case
    (snapshot,) = cpu.executor.run_one(case)
    result = snapshot.result._replace(data=struct.pack("2f", *elements))
    assert cpu.judge.judge(case, [snapshot._replace(result=result)]).outcome == outcome
