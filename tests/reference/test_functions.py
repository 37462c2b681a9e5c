"""The functions of torch.nn.functional, and the other names by which people know an operator."""

import inspect

import pytest
import torch
from answers import judged

from zerodim.conformance.engine.checking import check_snippet, render
from zerodim.conformance.plan.options import Options, options_from
from zerodim.conformance.snippets.parser import parse, require_modelled
from zerodim.conformance.targets.budgets import BUDGETS, Cost
from zerodim.conformance.tracer.spelling import spelling_of
from zerodim.reference.errors import BadInput
from zerodim.reference.numeric.dtypes import FLOAT32
from zerodim.reference.operators.catalogue import SNAPSHOT, op_of
from zerodim.reference.source.printer import source_of
from zerodim.strategies.feed import Builder, Context
from zerodim.strategies.feeds.functions import FUNCTIONS
from zerodim.strategies.matrix import matrix_cases

X = "x = torch.tensor([[0.5, -1.25, 2.0], [0.25, 3.0, -0.75]])\n"
WRAPPERS = [form for form in SNAPSHOT.forms.values() if form.wrapper]


def function_named(call):
    owner = {"F": torch.nn.functional, "torch": torch, "": torch.Tensor}[call.partition(".")[0]]
    return getattr(owner, call.partition(".")[2].removesuffix("()"))


@pytest.mark.parametrize("form", WRAPPERS, ids=lambda form: form.call)
def test_a_wrapper_has_the_leading_parameters_and_the_defaults_of_its_function(form):
    function = function_named(form.call)
    assert spelling_of(function)[0] in (form.call, "torch.rrelu_")
    if not inspect.isfunction(function):
        return
    _, _, *ours = inspect.signature(form.wrapper.function).parameters.values()
    theirs = dict(list(inspect.signature(function).parameters.items())[1:])
    positional = [own.name for own in ours if own.kind is not own.KEYWORD_ONLY]
    assert positional == list(theirs)[: len(positional)]
    for own in ours:
        if own.default is not own.empty and own.name in theirs:
            assert own.default == theirs[own.name].default


def test_smoke_meets_each_wrapper():
    budget, context = BUDGETS[Cost.KERNEL, "smoke"].matrix, Context(FLOAT32)
    cells = (matrix_cases(op, context, budget) for op in {form.op.name for form in WRAPPERS})
    met = {case.steps[-1].call for cases in cells for case in cases}
    assert {form.call for form in WRAPPERS} <= met


def call_of(function, options):
    case, shape = Builder(Context(FLOAT32)), function.shapes[0]
    input = case.given(function.input(FLOAT32, shape))
    function.write(case, shape, options)(input)
    return case.built()


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.call)
def test_a_function_that_drops_an_option_fails_a_first_call(cpu, function):
    cases = [(call_of(function, function.options_in(turn)), turn) for turn in (1, 2)]
    assert parse(source_of(cases[0][0])).case == cases[0][0]
    assert all(cpu.verdict(case).outcome in ("pass", "known") for case, _ in cases)
    for name in function.options:
        outcomes = []
        for case, _ in cases:
            (step,) = case.steps
            without = step._replace(kwargs=tuple(own for own in step.kwargs if own[0] != name))
            observation = cpu.executor.run_one(case._replace(steps=(without,)))
            outcomes.append(cpu.judge.judge(case, observation).outcome)
        assert "new" in outcomes, name


@pytest.mark.parametrize(
    "line",
    [
        "from torch.nn.functional import smooth_l1_loss as loss\nloss(x, x * 2, beta=0)",
        "torch.nn.functional.elu(x, 0.3, True)",
        "F.huber_loss(x, x * 2, delta=torch.tensor(0.3))",
        "F.mse_loss(x, torch.tensor(0.3, dtype=torch.float64))",
        "F.l1_loss(x, x * 2, None, False)",
        "F.gaussian_nll_loss(x, x * 2, 0.3)",
        "F.layer_norm(x, x.shape[1:], eps=1e-12)",
        "F.normalize(x, out=x * 1)",
        "aten.add.Tensor(x, x)",
        "aten::var.dim(x, [0])",
    ],
)
def test_another_spelling_is_held_to_its_true_value(cpu, line):
    assert cpu.verdict(parse(X + line).case).basis == "right_value"


@pytest.mark.parametrize(
    "line",
    [
        "F.mse_loss(x, x, reduction='average')",
        "F.mse_loss(x, x, reduction='elementwise_mean')",
        "F.binary_cross_entropy_with_logits(x, x[0])",
        "F.triplet_margin_loss(x, x, x, margin=0)",
        "F.batch_norm(x, None, None, training=True, eps=0.0)",
        "F.instance_norm(x[..., None])",
        "F.group_norm(x, 0)",
        "torch.cdist(x, x, compute_mode='fast')",
    ],
)
def test_what_only_the_function_checks_is_no_finding(cpu, line):
    assert judged(cpu, X + line) == ("pass", set())


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("aten.add.Tensor", "add"),
        ("aten::var.dim", "var"),
        ("torch.ops.aten.add_.Tensor", "add"),
        ("cross_entropy", "cross_entropy_loss"),
        ("torch.nn.functional.normalize", "normalize"),
        ("F.nll_loss", "nll_loss_nd"),
        ("nll_loss", "nll_loss"),
    ],
)
def test_op_takes_other_names(given, name):
    assert options_from({"op": [given]}).ops == [name]


def test_a_misspelt_name_gets_the_near_ones(cpu):
    with pytest.raises(BadInput, match="no overload 'Tensr', but Scalar, Tensor"):
        options_from({"op": ["aten.add.Tensr"]})
    with pytest.raises(BadInput, match="did you mean 'cross_entropy'"):
        options_from({"op": ["F.cros_entropy"]})
    for wrong, right in (("F.mse_los", "F.mse_loss"), ("aten.var.dmi", "torch.ops.aten.var.dim")):
        with pytest.raises(BadInput, match=f"did you mean {right}"):
            require_modelled(parse(f"{X}{wrong}(x, x)"), "the test", ask=cpu.judge.ask)


def test_check_shows_no_value_that_only_a_witness_gave(server):
    snippet = parse(X + "y = torch.pixel_shuffle(x.view(6, 1, 1), 1)\ny[4]")
    assert op_of(snippet.case.steps[-2]).is_lawful
    text = render(check_snippet(snippet, "the test", server, Options(targets=["cpu"])))
    expected, observed = text.split("\n\n")[:2]
    assert expected.count("no formula gives") == 2 and "[[3.0]]" in observed
    assert "3.0" not in expected.partition("pixel_shuffle")[2]
