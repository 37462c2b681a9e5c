"""A build that is wrong in the same way in every call, its witnesses included, fails a formula."""

import re

import numpy as np
import pytest
from examining import judge_for

from zerodim.conformance.executor.protocol import SeenTensor
from zerodim.conformance.snippets.parser import parse
from zerodim.reference.case import rewrite
from zerodim.reference.formulas.arrays import NoFormula
from zerodim.reference.formulas.table import FORMULAS, Over, has_formula
from zerodim.reference.formulas.values import of_arrays
from zerodim.reference.numeric.dtypes import FLOAT32, FLOAT64, INT64
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.signature import NUMBER_KINDS
from zerodim.strategies.feed import Context
from zerodim.strategies.feeding import feeds_of
from zerodim.strategies.tensors import vector_and_tail


def verdict_if(cpu, case, change):
    """On a build that passes every number of every call through `change`."""

    def changed(sound):
        return sound._replace(
            steps=rewrite(sound.steps, lambda x: change(x) if type(x) is float else x)
        )

    judge = judge_for(cpu.facts)
    judge.run_on_cpu = lambda cases, setting: cpu.judge.run_on_cpu(
        list(map(changed, cases)), setting
    )
    return judge.judge(case, cpu.executor.run_one(changed(case)))


ONLY_ON_DEVICES = re.compile("_masked_scale|batch_norm_(elemt|gather|stats)")


def last_feeds():
    """The feed of each operator's last signature with a number, or else of its last one."""
    for name, op in SNAPSHOT.generated.items():
        every = (*feeds_of(name, INT64), *feeds_of(name, FLOAT64))
        feeds = [feed for feed in every if "spelling" in feed.axes]
        if feeds and has_formula(op.operator.name) and not ONLY_ON_DEVICES.match(name):
            yield pytest.param(max(reversed(feeds), key=takes_a_number), id=name)


def first_point(feed, context):
    point = {name: axis.points(context).common[0] for name, axis in feed.axes.items()}
    if point["shape"] == vector_and_tail(context.dtype).shape:
        # That one also holds NaN, of which some formulas say nothing.
        point["shape"] = (3,)
    return list(point.values())


def takes_a_number(feed):
    way, *_ = first_point(feed, Context(FLOAT64))[0]
    return any(parameter.takes & NUMBER_KINDS for parameter in way.overload.parameters)


@pytest.mark.parametrize("feed", list(last_feeds()))
def test_the_first_call_by_roles_gives_a_right_value(cpu, feed):
    contexts = map(Context, (FLOAT64, FLOAT32, INT64))
    cases = (feed.case(context, first_point(feed, context)) for context in contexts)
    assert any(cpu.verdict(case).basis == "right_value" for case in cases)


X = "x = torch.tensor([[0.5, -1.25, 2.0], [0.25, 3.0, -0.75]], dtype=torch.float64)\n"
LABELS = "torch.tensor([2, 0])"


@pytest.mark.parametrize(
    "call",
    [
        "F.softplus(x, 0.3)",
        "F.elu(x, 0.3)",
        "torch.logit(x, 0.3)",
        "torch.xlogy(0.3, x.abs())",
        "torch.ops.aten.leaky_relu_backward(x, x, 0.3, False)",
        "torch.ops.aten.huber_loss(x, x * 2, 1, 0.3)",
        f"torch.ops.aten.cross_entropy_loss(x, {LABELS}, None, 1, -100, 0.3)",
        f"torch.ops.aten.multi_margin_loss(x, {LABELS}, 1, 0.3)",
        "torch.layer_norm(x, [3], None, None, 0.3)",
        "torch.batch_norm(x, None, None, x[0] * 1, x[1].abs(), True, 0.3, 0.5, False)",
        "torch.linalg.vector_norm(x, 0.3)",
        "torch.std(x, correction=0.3)",
        "torch.quantile(x, 0.3)",
        "torch.trapezoid(x, dx=0.3)",
        "torch.histogram(x, 3, range=[-0.3, 2.1])",
        "torch.kaiser_window(5, True, 0.3, dtype=torch.float64)",
        "torch._addmm_activation(x, x[:, :2], x, alpha=0.3)",
        "torch.segment_reduce(x, 'sum', lengths=torch.tensor([2]), initial=0.3)",
    ],
)
def test_a_number_that_passes_through_float32_is_seen(cpu, call):
    case = parse(X + call).case
    assert verdict_if(cpu, case, float).basis == "right_value"
    assert verdict_if(cpu, case, lambda number: float(np.float32(number))).outcome == "new"


def test_a_call_that_no_formula_covers_counts_as_agreement(cpu):
    huge = "torch.linalg.vector_norm(torch.tensor([1e30, 1.0]), 1)"
    assert cpu.verdict(parse(huge).case).basis == "agreed"


def verdict_of_a_build(cpu, source, change):
    """On a build that passes every tensor that it gives, to a witness too, through `change`."""
    case = parse(source).case

    def changed(result):
        if type(result) is tuple:
            return tuple(map(changed, result))
        return change(result) if type(result) is SeenTensor else result

    judge = judge_for(cpu.facts)
    judge.run_on_cpu = lambda *asked: list(map(changed, cpu.judge.run_on_cpu(*asked)))
    *earlier, last = cpu.executor.run_one(case)
    return judge.judge(case, [*earlier, last._replace(result=changed(last.result))])


def in_float32(result):
    data = np.frombuffer(result.data, np.float64).astype(np.float32).tobytes()
    return result._replace(dtype="float32", data=data)


def with_another_dimension(result):
    return result._replace(shape=(1, *result.shape), strides=(1, *result.strides))


def with_zero_for_what_is_not_finite(result):
    data = np.nan_to_num(np.frombuffer(result.data, result.dtype), posinf=0, neginf=0)
    return result._replace(data=data.tobytes())


def doubled(result):
    return result._replace(data=(2 * np.frombuffer(result.data, result.dtype)).tobytes())


ODD = "x = torch.tensor([1.0, float('nan'), 2.0])\ny = torch.tensor([1.0, float('inf'), 2.0])\n"
Z = "z = torch.tensor([0.5 + 1j, -1 + 0.25j])\nw = torch.tensor([1 - 0.5j, 0.25 + 1j])\n"


@pytest.mark.parametrize(
    ("source", "change"),
    [
        (X + "torch.ops.aten.mse_loss(x, x)", in_float32),
        (X + "torch.ops.aten.mse_loss(x, x)", with_another_dimension),
        (X + "torch.std(x, 1)", with_another_dimension),
        (X + "torch.layer_norm(x, [3])", with_another_dimension),
        (X + "torch.sin(x)", in_float32),
        (ODD + "torch.linalg.vector_norm(x, float('inf'))", with_zero_for_what_is_not_finite),
        (ODD + "torch.dist(y, torch.tensor(1.0))", with_zero_for_what_is_not_finite),
        (ODD + "torch.quantile(x, 0.5)", with_zero_for_what_is_not_finite),
        ("x = torch.ones(0)\ntorch.ops.aten.l1_loss(x, x)", with_zero_for_what_is_not_finite),
        (Z + "torch.std(z)", doubled),
        (Z + "torch.dist(z, w, 3)", doubled),
        (Z + "torch.logaddexp(z, w)", doubled),
        (Z + "torch.ops.aten.tanh_backward(z, w)", doubled),
        (X + "torch.frexp(x)", doubled),
        (X + "torch.nextafter(x, x)", doubled),
        ("x = torch.tensor([2.0])\ntorch.polar(x, x)", doubled),
        ("x = torch.tensor([2.0])\ntorch._standard_gamma_grad(x, x)", doubled),
        ("torch.ops.aten.__lshift__(torch.tensor([3]), 2)", doubled),
        (X + "torch.linalg.matrix_rank(x, atol=2.5)", doubled),
        (X + "torch.linalg.pinv(x, rtol=0.01)", doubled),
    ],
)
def test_a_result_that_is_wrong_in_every_call_is_seen(cpu, source, change):
    assert verdict_of_a_build(cpu, source, lambda result: result).basis == "right_value"
    assert verdict_of_a_build(cpu, source, change).outcome == "new"


@pytest.mark.parametrize(
    "source",
    [
        "y = torch.tensor(2.97, dtype=torch.float64)\n"
        "torch.poisson_nll_loss(torch.tensor([0.3]), y, True, True, 0.1, 0)",
        "torch.angle(torch.tensor(complex(-2.0, -0.0)))",
        "x = torch.tensor([True])\ntorch.ops.aten.native_dropout_backward(x, x, 2.0)",
        "torch.var_mean(torch.tensor([2.0]), correction=1)",
        X + "torch.cov(x, correction=2, fweights=torch.tensor([2, 1, 3]))",
        X + "torch.ctc_loss(x, torch.tensor([1]), torch.tensor(2), torch.tensor(1))",
        X + "torch.ops.aten.smooth_l1_loss_backward(x, x, x * 0, 0, 0.0)",
        X + "F.rrelu(x, 0.1, 0.3, training=True)",
    ],
)
def test_a_corner_of_a_formula_gives_a_right_value(cpu, source):
    assert cpu.verdict(parse(source).case).basis == "right_value"


@pytest.mark.parametrize(
    "source",
    [
        "x = torch.ones(2, 3, dtype=torch.bfloat16)\n"
        "F.nll_loss(x, torch.tensor([999, 1]), ignore_index=999)",
        X + "torch.cumulative_trapezoid(x, x[0, 0], dim=0)",
    ],
)
def test_a_call_that_a_formula_cannot_read_still_has_a_verdict(cpu, source):
    assert cpu.verdict(parse(source).case).basis == "agreed"


def test_a_formula_leaves_a_parameter_of_a_later_release_to_the_laws():
    with pytest.raises(NoFormula):
        of_arrays(FORMULAS["cov", Over.ARRAYS], {"input": None, "bias": 1}, FLOAT32.form)
