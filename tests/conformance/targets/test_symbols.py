"""Programs whose sizes and numbers change from call to call, and gradients through them."""

import pytest
from examining import fails_afresh, finding_of, judge_for
from forging import holding, right_end

from zerodim.conformance.executor.series import series_of
from zerodim.conformance.plan import planner
from zerodim.conformance.plan.options import Options
from zerodim.conformance.snippets.parser import parse, require_modelled
from zerodim.conformance.stored import values
from zerodim.reference.errors import BadInput
from zerodim.reference.source.printer import STATIC
from zerodim.strategies.programs import calls_of


def called_with(numbers, steps):
    *earlier, last = numbers
    lines = [f"s = {number}  # input of earlier call {at}" for at, number in enumerate(earlier, 1)]
    return parse("\n".join([*lines, f"s = {last}  # input", steps])).case


def planned(runner, op):
    cell = planner.CellKey(runner.facts.target, op, "float32")
    assert cell in planner.cells_of(Options(ops=[op]), runner.target)
    return list(planner.CellPlan(cell, runner.target, Options()).first_cases())


@pytest.mark.parametrize(
    ("expression", "right", "wrong"),
    [
        ("round(s / 2)", -2, -3),
        ("s // 2", -3, -2),
        ("s % 3", 1, -2),
        ("int(s / 2)", -2, -3),
        ("math.floor(s / 2)", -3, -2),
        ("max(s, -7) + abs(s)", 0, -2),
    ],
)
def test_python_is_the_oracle(cpu, expression, right, wrong):
    judge = judge_for(cpu.facts._replace(target="aot_eager", style="compiled"))
    case = called_with([-5], f"torch.full((1,), {expression})")
    end = right_end(judge, case)
    assert judge.judge(case, [holding(end, right)]).outcome == "pass"
    assert judge.judge(case, [holding(end, wrong)]).outcome == "new"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = torch.ones(1)\nround(x)", "round of a tensor"),
        ("x = torch.ones(1)\nround(x.numel(), -10**9)", "more than the limit"),
        ("x = torch.ones(1)\nx * max()", "Python refuses"),
        (f"{STATIC} = 0\ntorch.ones(1)", "other than True or False"),
    ],
)
def test_what_python_cannot_answer_is_bad_input(source, words):
    with pytest.raises(BadInput, match=words):
        require_modelled(parse(source), "the test")


def test_calls_are_one_series_only_if_each_has_had_the_others():
    chain = list(calls_of(called_with([1, 2, 3], "torch.full((1,), s)"), 24, 0))
    other = called_with([1, 5], "torch.full((1,), s)")
    found = series_of([chain[2], chain[0], chain[1], other, chain[1]._replace(dynamic=True)])
    assert [series.judged for series in found] == [{0: 1, 1: 2, 2: 0}, {1: 3}, {1: 4}]
    assert [series.calls[-1] for series in found] == [(3,), (5,), (2,)]


def test_the_generators_find_that_round_ignores_its_digits(runner_for):
    runner = runner_for("aot_eager")
    case = next(
        case
        for case in planned(runner, "symbolic_sizes")
        if any(step.call == "round" and step.args[1:] == (-1,) for step in case.steps)
    )
    assert values.decode(values.encode(case)).dynamic
    assert runner.verdict(case).failures[-1].deviations == ("symbolic-round-ignores-digits",)
    assert runner.verdict(case._replace(dynamic=False)).outcome == "pass"
    script = finding_of(runner, case).repro_source
    assert fails_afresh(runner, script)


def test_a_neighbour_that_recompiles_does_not_hide_a_stale_number(runner_for):
    stale = called_with([2, 3, 4], "torch.ones(1) * s")
    guarded = called_with([2, 3, 4], "torch.ones(1).unsqueeze(s - 3)")
    verdicts = runner_for("mock_backends:keeps_its_numbers").verdicts([stale, guarded])
    assert [verdict.outcome for verdict in verdicts] == ["new", "pass"]


GRADIENT = (
    "x = torch.tensor([1.0, 2.0])  # input\ns = torch.tensor(3.0, requires_grad=True)  # input\n"
    "t = {}  # hidden\nu = t.sum()  # hidden\nu.backward()\ns.grad"
)


def test_a_wrong_backward_graph_is_found_beside_a_right_one(runner_for):
    runner = runner_for("mock_backends:doubles_products_in_backward")
    wrong, right = (parse(GRADIENT.format(line)).case for line in ("x * s", "x + s"))
    assert [verdict.outcome for verdict in runner.verdicts([wrong, right])] == ["new", "pass"]
    script = finding_of(runner, wrong).repro_source
    assert script.index("= compiled(") < script.index(".backward()")
    assert fails_afresh(runner, script)
    assert not fails_afresh(runner, script.replace("= compiled(", "= program("))
