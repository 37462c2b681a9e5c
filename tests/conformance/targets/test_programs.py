"""Whole programs: what a compiler may answer, who is blamed, exporters, and `check`'s splits."""

import struct

import pytest
from examining import case_of, fails_afresh, finding_of

from zerodim.conformance.engine.checking import check_snippet
from zerodim.conformance.executor.processes import Worker
from zerodim.conformance.executor.protocol import Died
from zerodim.conformance.plan import planner
from zerodim.conformance.plan.options import Options
from zerodim.conformance.snippets.parser import parse
from zerodim.reference.source.printer import source_of
from zerodim.strategies.programs import PROGRAMS

HALVES = "x = torch.tensor([2048.0], dtype=torch.float16)  # input\nt = x + 1  # hidden\nt - 2048"
PRODUCT = "x = torch.tensor([1 + 2**-12])  # input\nt = x * x  # hidden\nt - (1 + 2**-11)"
QUOTIENT = "x = torch.tensor([5.0])  # input\nt = x / 3  # hidden\nt * 2"
TOTAL = f"x = torch.tensor({[0.1] * 40})  # input\nt = x.sum()  # hidden\n"


def checked(server, target, source):
    return check_snippet(parse(source), "the test", server, Options(targets=[target])).targets[0]


@pytest.mark.parametrize(
    ("source", "code", "answer", "outcome"),
    [
        (HALVES, "e", 0, "pass"),
        (HALVES, "e", 1, "pass"),
        (HALVES, "e", 2, "new"),
        (PRODUCT, "f", 0, "pass"),
        (PRODUCT, "f", 2**-24, "pass"),
        (PRODUCT, "f", 2**-19, "new"),
        (QUOTIENT, "f", 10 / 3, "pass"),
        (QUOTIENT, "f", 3.3334, "new"),
        (TOTAL + "t * -3", "f", -12.00001, "pass"),
        (TOTAL + "t * -3", "f", -12.001, "new"),
        (TOTAL + "u = t - 4  # hidden\n1 / u", "f", -1e30, "pass"),
        (TOTAL + "u = t - 4  # hidden\n1 / u", "f", float("nan"), "new"),
        (TOTAL + "t < 4", "?", False, "pass"),
        (TOTAL + "t < 4", "?", True, "pass"),
        (TOTAL + "t < 5", "?", False, "new"),
        (TOTAL + "t % 3", "f", 77, "unspecified"),
    ],
)
def test_a_hidden_step_has_its_liberties_and_no_more(runner_for, source, code, answer, outcome):
    runner, case = runner_for("aot_eager"), parse(source).case
    (snapshot,) = runner.executor.run_one(case)
    other = snapshot._replace(result=snapshot.result._replace(data=struct.pack(code, answer)))
    assert runner.judge.judge(case, [other]).outcome == outcome


def test_the_marks_of_a_program_survive_printing():
    case = parse(HALVES).case
    assert [step.hidden for step in case.steps] == [True, False]
    assert parse(source_of(case)).case == case


def test_a_flag_sets_the_number_of_programs(runner_for):
    target = runner_for("aot_eager").target
    options = Options(ops=sorted(PROGRAMS), programs=150)
    plans = (planner.CellPlan(cell, target, options) for cell in planner.cells_of(options, target))
    cases = [case for each in plans for case in each.first_cases()]
    programs = sum(not case.earlier for case in cases)
    assert 75 < programs < 300 and len(cases) > 12 * programs


def test_what_dynamo_gets_wrong_is_not_new_against_a_backend(server):
    source = "x = torch.tensor(True)  # input\ntorch.arange(x, 3.5, 0.5)"
    result = checked(server, "mock_backends:passes_on", source)
    assert (result.verdict, result.stage) == ("known", "Dynamo")


def test_check_says_which_split_fails(server):
    result = checked(
        server, "inductor", "x = torch.tensor([1 + 2j, 4 + 3j]).conj().imag\nx.clone()"
    )
    assert result.verdict == "known"
    assert {each.verdict for each in result.splits} == {"pass", result.verdict}


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        ("x = torch.ones(3)\nx[1:].fill_(2)", "pass"),
        ("x = torch.ones(3, dtype=torch.int64)\nx + 1", "unsupported"),
        ("x = torch.ones(3)\nx.shape", "not_run"),
        ("x = torch.ones(0)\nx.tolist()", "not_run"),
        ("x = torch.ones(3)\nx[0] = 2", "pass"),
    ],
)
def test_an_exporter_needs_only_its_function(runner_for, source, outcome):
    assert runner_for("mock_backends:exporting").verdict(case_of(source)).outcome == outcome


def test_onnx_runtime_is_run_and_its_draft_stands_alone(runner_for):
    runner = runner_for("onnx")
    assert runner.verdict(case_of("x = torch.ones(3)\nx[1:].fill_(2)")).outcome == "pass"
    floored = case_of("x = torch.tensor([1.0])\nx // 0.1")
    script = finding_of(runner, floored).repro_source
    assert "torch.onnx.export(" in script and "import zerodim" not in script
    assert fails_afresh(runner, script)


def test_a_crash_counts_against_the_rule_that_forbids_it(cpu):
    case = case_of('x = torch.tensor(-2**63)\ntorch.div(x, -1, rounding_mode="trunc")')
    assert cpu.verdict(case).failures[-1].rule.id == "safety.no-crash"


def test_a_crash_of_eager_is_no_stray_death_of_a_compiler(runner_for):
    runner = runner_for("mock_backends:evaluating")
    sources = "x = torch.ones(2)\nx + 1", "x = torch.ones(2)\nx.sign()"
    assert [each.outcome for each in runner.verdicts([*map(case_of, sources)])] == ["pass"] * 2
    assert not list(runner.strays())


def test_a_program_that_kills_its_process_is_given_up_and_its_neighbour_is_not(runner_for):
    def calls(line):
        sources = (f"x = torch.tensor([{each}])\n{line}" for each in (1, 2, 3, 4, 5, 6))
        first, *others = map(case_of, sources)
        return [first, *(each._replace(earlier=(first.inputs,)) for each in others)]

    found = runner_for("mock_backends:aborting").verdicts([*calls("-x"), *calls("x + 1")])
    assert [each.outcome for each in found] == ["new", *["not_run"] * 5, *["pass"] * 6]


def test_a_death_costs_only_its_own_graph(runner_for, monkeypatch):
    runner, sent, ask = runner_for("mock_backends:aborting"), [], Worker.ask
    # Programs that make the same constant have a graph each, and the last runs first.
    lines = ("t + 1", "-t", "t + 2", "t + 3")
    cases = [case_of(f"t = torch.ones(2)  # hidden\n{line}") for line in lines]

    def counting(worker, request, timeout):
        sent.extend(request[1] if request[0] == "run" else ())
        return ask(worker, request, timeout)

    monkeypatch.setattr(Worker, "ask", counting)
    results = [snapshot.result for (snapshot,) in runner.executor.run(cases)]
    assert [type(result) is Died for result in results] == [False, True, False, False]
    assert [sent.count(case) for case in (cases[0], *cases[2:])] == [2, 1, 1]
    assert not list(runner.strays())


def test_a_gradient_in_float16_may_keep_extra_precision_but_not_be_wrong(runner_for):
    source = (
        "x = torch.tensor([3.0], dtype=torch.float16, requires_grad=True)  # input\n"
        "t = x * 3  # hidden\nu = t * 2  # hidden\nv = u.sum()  # hidden\nv.backward()\nx.grad"
    )
    runner, case = runner_for("aot_eager"), parse(source).case
    (snapshot,) = runner.executor.run_one(case)
    other = snapshot._replace(result=snapshot.result._replace(data=struct.pack("e", 7)))
    assert [runner.judge.judge(case, [seen]).outcome for seen in (snapshot, other)] == [
        "pass",
        "new",
    ]


def test_a_program_that_inductor_cannot_compile_spares_those_that_share_its_graph(runner_for):
    lines = ["x + 1", "x * 2", "t = torch.ones(())  # hidden\nx + t.cumsum(0)", "x - 3"]
    cases = [parse(f"x = torch.tensor([1.0, 2.0])  # input\n{line}").case for line in lines]
    runner = runner_for("inductor")
    outcomes = [runner.outcome(verdict) for verdict in runner.verdicts(cases)]
    assert outcomes == ["pass", "pass", "known", "pass"]
