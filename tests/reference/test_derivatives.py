"""A derivative that drops a number, or depends on a length, is seen. So is a tangent's dtype."""

import math

import pytest
from answers import answer, credited
from examining import fails_afresh, finding_of

from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.stored import values
from zerodim.conformance.stored.recorded_cases import require_sound
from zerodim.conformance.targets.budgets import BUDGETS, Cost
from zerodim.reference.allowed import admits
from zerodim.reference.case import rewrite_steps
from zerodim.reference.errors import BadInput, NotModelled
from zerodim.reference.numeric.dtypes import FLOAT32, FLOAT64
from zerodim.reference.source.printer import source_of
from zerodim.strategies.feed import Context
from zerodim.strategies.feeds import derivatives
from zerodim.strategies.matrix import matrix_cases

X = "x = torch.tensor([-1.25, 0.25, 2.5], dtype=torch.float64, requires_grad=True)\n"
Y = "y = torch.tensor([0.5, 0.75, 1.0], dtype=torch.float64)\n"


def smoke(op, dtype):
    return list(matrix_cases(op, Context(dtype), BUDGETS[Cost.KERNEL, "smoke"].matrix))


def with_slopes_for(cpu, case, number):
    """The verdict on a build whose last step takes this number for 0.3, and whose others do not."""
    steps = rewrite_steps(case.steps, lambda leaf: number if leaf == 0.3 else leaf)
    *before, last = cpu.executor.run_one(case)
    wrong = cpu.executor.run_one(case._replace(steps=steps))[-1].result
    wrong = (last.result[0], wrong[1]) if type(wrong) is tuple else wrong
    return cpu.judge.judge(case, [*before, last._replace(result=wrong)])


BY_OPERATOR = [
    "F.softplus(x, 0.3)",
    "F.elu(x, 0.3)",
    "F.leaky_relu(x, 0.3)",
    "F.huber_loss(x, y, delta=0.3)",
    "F.smooth_l1_loss(x, y + -0.625, beta=0.3, reduction='none')",
    "F.multi_margin_loss(x, torch.tensor(1), 2, 0.3)",
]
BY_DIFFERENCES = [
    "F.cross_entropy(x, torch.tensor(2), label_smoothing=0.3)",
    "F.layer_norm(x, (3,), y, eps=0.3)",
    "F.normalize(x, 0.3, 0)",
    "F.elu(x * 1, 0.3, True)",
    "torch.addcmul(y, x, y, value=0.3)",
    "torch.var(x, correction=0.3)",
    "torch.xlogy(x, 0.3)",
]


@pytest.mark.parametrize("call", [*BY_OPERATOR, *BY_DIFFERENCES])
def test_another_number_in_a_derivative_is_seen(cpu, call):
    backward = parse(f"{X}{Y}({call} * 3).sum().backward()\nx.grad").case
    plain = X.replace(", requires_grad=True", "")
    forward = parse(f"{plain}{Y}torch.func.jvp(lambda x: {call}, (x,), (y,))").case
    for case in (backward, forward):
        if cpu.verdict(case).outcome != "unsupported":
            assert with_slopes_for(cpu, case, 0.3).basis == "right_value"
            assert with_slopes_for(cpu, case, 0.31).outcome == "new"
    if call in BY_OPERATOR:
        assert with_slopes_for(cpu, backward, 0.30000001192092896).outcome == "new"


def test_a_tangent_follows_the_chain_rule():
    source = "x = torch.tensor([2.0, 3.0])\nt = torch.tensor([1.0, 0.5])\n"
    assert answer(f"{source}torch.func.jvp(lambda v: v[0] * v * 0.25, (x,), (t,))[1]") == [1, 1]
    call = "torch.func.jvp(lambda v: torch.addcmul(v, v, v, value=3).sum(), (x,), (t,))[1]"
    allowed = answer(source + call)
    assert admits(allowed, 22.5) and not admits(allowed, 22.6)


def test_a_slope_that_is_not_finite_may_spoil_only_its_own_element():
    source = "x = torch.tensor([2.0, 0.0, 4.0], requires_grad=True)\n(1 / x)[0].backward()\nx.grad"
    used, at_the_pole, unused = answer(source)
    assert used == -0.25 and not admits(unused, math.nan)
    assert admits(at_the_pole, math.nan) and admits(at_the_pole, 0.0)
    assert not admits(at_the_pole, 1.0)


@pytest.mark.parametrize(
    "line",
    [
        "F.sigmoid(x).mul_(2).sum().backward()",
        "F.relu(x, inplace=True)",
        "F.softplus(x, x[0])",
        "torch.addcmul(y, y, y, value=x[0])",
        "F.leaky_relu(x.float().half(), 0.3).double().sum().backward()\nx.grad",
        "(F.softplus(x) * F.tanh(x)).mean().backward()\nx.grad",
    ],
)
def test_a_sound_build_passes_in_one_piece_as_a_trace_sees_it(cpu, line):
    case = parse(X + Y + line).case
    observation = cpu.executor.run_one(case)
    assert cpu.judge.judge(case, observation).outcome in ("pass", "unspecified")
    last = observation[-1]._replace(changed=None)
    assert cpu.judge.judge(case, [last]).outcome in ("pass", "unspecified")


@pytest.mark.parametrize(
    ("op", "dtype", "call", "defect"),
    [
        ("jvp", FLOAT32, "p0 * 0.3", "zero-dim-tangent-becomes-double"),
        ("backward", FLOAT64, "F.hardshrink", "gradient-at-nan-depends-on-size"),
    ],
)
def test_smoke_finds_a_reported_defect_and_its_repro_runs_alone(cpu, op, dtype, call, defect):
    cases = [case for case in smoke(op, dtype) if call in source_of(case)]
    found = [case for case in cases if defect in credited(cpu.verdict(case))]
    if not found and op == "backward" and cpu.facts.capability not in ("AVX2", "AVX512"):
        pytest.skip("the defect needs vector instructions")
    assert fails_afresh(cpu, finding_of(cpu, found[0]).repro_source)


def test_smoke_differentiates_each_activation_loss_and_call_with_a_number():
    met = {step.call for case in smoke("backward", FLOAT32) for step in case.steps}
    calls = [call for call, *_ in (*derivatives._EXACT, *derivatives._LINKED)]
    assert {*calls, *(function.call for function in derivatives._LAYERS)} <= met


def test_a_lambda_is_printed_parsed_and_recorded(cpu):
    for case in smoke("jvp", FLOAT32)[::4]:
        assert parse(source_of(case)).case == case == values.decode(values.encode(case))
        require_sound(case, cpu.executor.run_one(case))


@pytest.mark.parametrize("function", ["lambda v: v", "lambda: x", "lambda v: v.mul_(2)", "x"])
def test_a_function_that_cannot_be_followed_is_refused(function):
    with pytest.raises((BadInput, NotModelled)):
        answer(f"x = torch.ones(2)\ntorch.func.jvp({function}, (x,), (x,))")
