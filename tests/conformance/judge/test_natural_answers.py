"""What is only observed of PyTorch never rejects the natural answer, and little stays open."""

import pytest
from answers import answer
from flawless import observation_of

from zerodim.conformance.executor.protocol import Raised, Snapshot
from zerodim.conformance.snippets.parser import parse
from zerodim.reference.allowed import admits

NAN, INF = "float('nan')", "float('inf')"
HALVES = "x = torch.zeros(2, dtype=torch.float16)\n"
FIRST = "torch.tensor([0])"


@pytest.mark.parametrize(
    ("latitude", "source", "natural"),
    [
        ("convert.borderline", "torch.full((2,), -0.5, dtype=torch.uint8)", [0, 0]),
        ("scalar.huge-integer", "torch.zeros(1, dtype=torch.float64).fill_(2**70)", [2.0**70]),
        ("elementwise.exact-output", "torch.neg(torch.tensor([1]), out=torch.zeros(1))", [-1.0]),
        ("assign.same-dtype", f"{HALVES}x[{FIRST}] = torch.tensor(3)\nx", [3.0, 0.0]),
        ("select.index-fill-refusals", f"{HALVES}x.index_fill_(0, {FIRST}, 3 + 0j)", [3.0, 0.0]),
        ("arithmetic.negative-power", "torch.tensor([2, 1]) ** -1", [0, 1]),
        ("arithmetic.exponent-range", "torch.tensor([1], dtype=torch.int8) ** 300", [1]),
        ("choose.idle-bound", "torch.tensor([9], dtype=torch.int8).clamp(max=300)", [9]),
        ("pad.real-value", "F.pad(torch.tensor([1j]), (1, 0), value=2j)", [2j, 1j]),
    ],
)
def test_a_build_may_refuse_or_give_the_natural_answer(cpu, latitude, source, natural):
    branches, case = ((), (latitude,)), parse(source).case
    assert natural in [answer(source, taking=taking) for taking in branches]
    for taking in branches:
        assert cpu.judge.judge(case, observation_of(case, cpu.judge, taking)).outcome == "pass"


@pytest.mark.parametrize(
    ("source", "right"),
    [
        ("torch.tensor(0j) ** torch.tensor(2 + 0j)", 0j),
        ("torch.tensor(0j) ** torch.tensor(0j)", 1 + 0j),
        ("torch.tensor(3e38 + 0j) / torch.tensor(3e38 + 0j)", 1 + 0j),
        ("torch.tensor(1e-40j) / torch.tensor(1e-40j)", 1 + 0j),
        ("torch.tensor([1 + 2j, 3 + 4j]).mean()", 2 + 3j),
        (f"torch.tensor([1.0, {NAN}]).sum()", float("nan")),
        (f"torch.tensor([{INF}, -{INF}]).sum()", float("nan")),
        (f"torch.tensor([1.0, {INF}]).mean()", float("inf")),
    ],
)
def test_an_edge_admits_the_right_value_and_not_any(source, right):
    allowed = answer(source)
    assert admits(allowed, right) and not admits(allowed, type(right)(42))


def test_an_open_value_must_still_be_the_same_at_every_size(cpu):
    case = parse(
        f"torch.tensor({NAN}).to(torch.int8)\ntorch.tensor([{NAN}] * 3).to(torch.int8)"
    ).case

    def outcome(one, three):
        snapshots = observation_of(case, cpu.judge)
        for at, data in ((1, one), (3, three)):
            snapshots[at] = snapshots[at]._replace(result=snapshots[at].result._replace(data=data))
        return cpu.judge.judge(case, [each._replace(changed={}) for each in snapshots]).outcome

    assert outcome(b"a", b"aaa") == "unspecified"
    assert outcome(b"a", b"aab") in ("new", "known")


def test_a_division_by_zero_may_raise_before_it_resizes_its_output(cpu):
    case = parse(
        "out = torch.tensor(8)  # input\nzeros = torch.tensor([0, 0])  # input\n"
        "torch.floor_divide(zeros, zeros, out=out)"
    ).case
    untouched = [Snapshot(0, Raised("RuntimeError", "ZeroDivisionError"), {})]
    assert cpu.judge.judge(case, untouched).outcome in ("pass", "unspecified")


def test_a_whole_program_may_keep_an_operands_order_in_a_new_result(runner_for):
    source = "x = torch.zeros(2, 3).t()  # input\n(x == 1).view(-1)"
    assert runner_for("vmap").verdict(parse(source).case).outcome == "pass"


def test_a_target_without_values_may_take_the_branch_that_needs_them(runner_for):
    source = (
        "out = torch.tensor(0.0, dtype=torch.float16)  # input\n"
        "x = torch.tensor(0.0, dtype=torch.bfloat16)  # input\n"
        "torch.clamp(x, min=0, max=-1e227, out=out)"
    )
    assert runner_for("meta").verdict(parse(source).case).outcome == "not_run"
