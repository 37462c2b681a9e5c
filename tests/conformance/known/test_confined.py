"""A known defect that predicts no one answer still admits only some."""

import struct

import pytest
from examining import HERE, case_of, judge_for, server_in
from forging import holding, known_as

from zerodim.conformance.executor.protocol import SeenTensor, Snapshot
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.parser import parse
from zerodim.reference.numeric.dtypes import DTYPES

SCATTER = "x = torch.tensor([1, 2], dtype=torch.int8)\ni = torch.tensor([0])\nx.scatter(0, i, {})"
HALVES = "x = torch.tensor([1.0, 2.0], dtype=torch.half)\nx.scatter(0, torch.tensor([0]), 1e5)"


@pytest.mark.parametrize(
    ("source", "dtype", "elements", "is_known"),
    [
        (SCATTER.format(300), "int8", [44, 2], True),
        (SCATTER.format(300.0), "int8", [44, 2], True),
        (SCATTER.format(300.0), "int8", [127, 2], True),
        (HALVES, "float16", [float("inf"), 2], True),
        (SCATTER.format(300), "int8", [42, 2], False),
        (SCATTER.format(300.0), "int8", [42, 2], False),
        (SCATTER.format(300), "int8", [44, 44], False),
        (SCATTER.format(300), "int8", [1, 2], False),
        (SCATTER.format(300), "int8", [44], False),
        (SCATTER.format(300), "int64", [44, 2], False),
        (HALVES, "float16", [42, 2], False),
    ],
)
def test_a_missed_range_check_gives_the_number_as_a_cast_would(
    cpu, source, dtype, elements, is_known
):
    judge, case = judge_for(cpu.facts._replace(target="inductor", torch="2.13")), case_of(source)
    data = b"".join(map(DTYPES[dtype].pack, elements))
    seen = SeenTensor(dtype, (len(elements),), None, None, "cpu", False, False, None, None, data)
    excuses = known_as(judge, case, [Snapshot(len(case.steps) - 1, seen, {})])
    assert excuses == ({"compiled-number-unchecked"} if is_known else set())


LOSS = (
    "x, out = torch.tensor([0.2, 0.4]), torch.full((3,), 9.0)\n"
    "torch.ops.aten.binary_cross_entropy_backward.grad_input(x[0], x, x / 2, {}, 1, grad_input=out)"
)


@pytest.mark.parametrize(
    ("name", "source"),
    [
        (
            "addbmm-resizes-its-input",
            "x = torch.tensor([[1.0], [2.0], [3.0]])\n"
            "x.addbmm_(torch.ones(1, 3, 1), torch.ones(1, 1, 2))",
        ),
        (
            "threshold-takes-an-expanded-output",
            "out = torch.zeros(1).expand(3)\n"
            "torch.threshold(torch.tensor([1.0, 3.0, 4.0]), 2, 5, out=out)",
        ),
        ("loss-gradient-takes-the-outputs-shape", LOSS.format("None")),
        ("loss-gradient-takes-the-outputs-shape", LOSS.format("x[1]")),
    ],
)
def test_no_element_of_a_misused_output_can_be_just_anything(cpu, name, source):
    case = case_of(source)
    *before, last = observation = cpu.executor.run_one(case)
    assert known_as(cpu.judge, case, observation) == {name}
    assert last.changed
    for variable, data in last.changed.items():
        for at in range(0, len(data), 4):
            forged = data[:at] + DTYPES["float32"].pack(42.0) + data[at + 4 :]
            snapshot = last._replace(changed={**last.changed, variable: forged})
            assert not known_as(cpu.judge, case, [*before, snapshot]), (variable, at)


@pytest.mark.parametrize(("gap", "is_reached"), [(-1, False), (0, False), (2, True), (3, False)])
def test_a_negative_beta_turns_only_the_signs_that_it_reaches(cpu, gap, is_reached):
    case = case_of(
        f"x = torch.tensor([1.0, {gap}])\ng = torch.ones(2)\ntarget = torch.zeros(2)\n"
        "torch.ops.aten.smooth_l1_loss_backward(g, x, target, 0, -2.0)"
    )
    *before, last = cpu.executor.run_one(case)
    first, second = struct.unpack("2f", last.result.data)
    excuses = known_as(cpu.judge, case, [*before, holding(last, first, -second)])
    assert excuses == ({"smooth-l1-gradient-of-negative-beta"} if is_reached else set())


ENTRY = """format = 2
[[entry]]
id = "unlowered"
targets = ["mock_backends:cannot_negate"]
symptom = "spurious-error"
how = "*cannot be lowered*"
ops = ["{}"]
case = "torch.ones(1)"
"""


def test_a_step_excuses_no_error_that_the_program_has_without_it():
    source = "x = torch.tensor([3.0])  # input\nt1 = x * 2  # hidden\nt2 = t1.neg()  # hidden\n"
    case = parse(source + "t2 + 1").case
    with server_in(HERE) as server:
        runner = Runner(server, "mock_backends:cannot_negate")

        def outcome(op):
            runner.hold_to(ENTRY.format(op), op)
            return runner.outcome(runner.verdict(case))

        assert [outcome(op) for op in ("neg", "mul", "add")] == ["baselined", "new", "new"]
