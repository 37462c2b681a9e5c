"""The known defects of compilers and other layers excuse their own failures, and no others."""

from dataclasses import replace

import patterns_sample
import pytest
from examining import case_of, judge_for
from forging import assert_no_forgery_is_known_as, holding, known_as, right_end
from report_samples import finding

from zerodim.conformance.commands import cli
from zerodim.conformance.conditions.wrong_results import OTHER
from zerodim.conformance.engine.checking import check_snippet
from zerodim.conformance.executor.protocol import NotRun, Obstacle, SeenTensor
from zerodim.conformance.judge.plain_calls import plainest_call
from zerodim.conformance.known.registry import DEVIATIONS, patterns_of
from zerodim.conformance.plan.options import Options
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.stored import baseline
from zerodim.conformance.stored.baseline_text import lines
from zerodim.conformance.stored.files import stored_case
from zerodim.conformance.targets.catalogue import BUILT_IN
from zerodim.conformance.triage.findings import due_for_a_try
from zerodim.reference.operators.catalogue import SNAPSHOT, op_of
from zerodim.reports.conditions import allows, meets
from zerodim.strategies.feeding import all_feeds

PATTERNS = [(name, pattern) for name, each in DEVIATIONS.items() for pattern in each.patterns]
LAYERS = ("meta", "fake-cuda", "decomp", "vmap", "lazy", "sparse", "jagged", "dtensor")
WRONG_RESULTS = (
    *("wrong-value", "rounding", "stray-write", "wrong-dtype", "wrong-shape", "wrong-layout"),
)


@pytest.fixture(scope="module")
def judge_of(cpu, runner_for):
    def judge_of(target):
        if target not in patterns_sample.TARGETS:
            return runner_for(target).judge
        judge = judge_for(patterns_sample.SAMPLES[target].facts)
        judge.run_on_cpu = cpu.judge.run_on_cpu
        return judge

    return judge_of


def test_a_pattern_is_spelled_as_a_baseline_entry_must_be():
    for name, pattern in PATTERNS:
        assert {target.partition("@")[0] for target in pattern.targets} <= BUILT_IN.keys(), name
    distinct = {(key, *names) for _, each in PATTERNS for key, names in each.condition.items()}
    for trait, *names in distinct:
        entry = {"id": "a@cpu", "symptom": "crash", "case": "torch.ones(1)", trait: names}
        (read,) = baseline.parse(f"format = 2\n[[entry]]\n{lines(entry)}", trait).entries
        assert read.condition == {trait: names}


def test_no_pattern_allows_just_any_result():
    for name, pattern in PATTERNS:
        if pattern.symptom != "missing-error":
            assert bool(pattern.gives) == (pattern.symptom in WRONG_RESULTS), name
        assert not (pattern.gives and allows("gives", pattern.gives, OTHER)), name


def test_every_defect_is_listed_under_a_title_of_its_own(capsys):
    assert cli.main(["list", "deviations"]) == 0
    listed = {line for line in capsys.readouterr().out.splitlines() if not line.startswith(" ")}
    assert listed == DEVIATIONS.keys() > {name for name, _ in PATTERNS}
    assert len({each.title for each in DEVIATIONS.values()}) == len(DEVIATIONS)


@pytest.mark.parametrize("target", LAYERS)
def test_a_layer_fails_as_listed_and_another_wrong_answer_is_new(runner_for, target):
    runner = runner_for(target)
    for deviation, pattern in patterns_of(target, runner.facts.torch):
        # Waiting for one takes long, so a slow test of test_kinds.py does that.
        if pattern.symptom == "hang":
            continue
        case = stored_case(pattern.source, deviation.id)
        observation = runner.executor.run_one(case)
        if type(observation) is NotRun and observation.obstacle is Obstacle.BUILD:
            continue
        faults = runner.judge.judge(case, observation).failures
        # Whether gloo aborts on a message of the wrong size depends on which rank is first.
        if not faults and (target, pattern.symptom) == ("dtensor", "crash"):
            continue
        assert deviation.id in runner.classify(faults[-1]).names, pattern
        if not isinstance(observation, NotRun):
            assert_no_forgery_is_known_as(deviation.id, runner.judge, case, observation, pattern)


@pytest.mark.parametrize("target", patterns_sample.TARGETS)
def test_a_recorded_wrong_result_is_known_and_another_is_new(target):
    sample = patterns_sample.SAMPLES[target]
    judge = judge_for(sample.facts)
    for deviation, pattern, case in patterns_sample.shown_on(target):
        observation = sample.observation_of(case)
        assert deviation.id in known_as(judge, case, observation), (deviation.id, pattern)
        assert_no_forgery_is_known_as(deviation.id, judge, case, observation, pattern)


@pytest.mark.parametrize("target", patterns_sample.TARGETS)
def test_no_wrong_answer_to_the_case_of_a_compilers_pattern_is_known(judge_of, target):
    """This needs no observation, so it has the errors and the other releases too."""
    facts = judge_of(target).facts
    for name, pattern in PATTERNS:
        if target in pattern.targets:
            release = ".".join(map(str, pattern.since or (2, 13)))
            judge, case = (
                judge_for(facts._replace(torch=release)),
                stored_case(pattern.source, name),
            )
            assert_no_forgery_is_known_as(name, judge, case, [right_end(judge, case)], pattern)


def operations_named(judge):
    patterns = [pattern for _, pattern in patterns_of(judge.facts.target, judge.facts.torch)]
    sources = [each.example_on(judge.facts.target) for each in judge.deviations]
    sources += [pattern.source for pattern in patterns]
    steps = (step for source in sources for step in parse(source).case.steps)
    listed = (
        op for pattern in patterns if pattern.gives for op in pattern.condition.get("ops", ())
    )
    return sorted({*listed, *(op_of(step).name for step in steps)} & all_feeds(SNAPSHOT).keys())


@pytest.mark.parametrize("target", ["cpu", "decomp", "vmap", "lazy", *patterns_sample.TARGETS])
def test_a_constant_for_the_plainest_call_of_a_defects_operation_is_new(judge_of, target):
    judge, forged_calls = judge_of(target), 0
    for op in operations_named(judge):
        for case in filter(None, (plainest_call(op, dtype) for dtype in ("float32", "int64"))):
            right = right_end(judge, case)
            if type(right.result) is SeenTensor and right.result.data:
                data = b"\x35" * len(right.result.data)
                forged = right._replace(result=right.result._replace(data=data))
                assert not known_as(judge, case, [forged]), case
                forged_calls += 1
    assert forged_calls > 20


VECTOR = "x = torch.tensor([1.0, 2.0, 3.0])\n"


@pytest.mark.parametrize(
    ("target", "source", "elements"),
    [
        ("inductor", VECTOR + "torch.isin(2.0, x)", [False]),
        ("inductor", VECTOR + "torch.isin(x, 2.0)", [True, False, True]),
        ("export", VECTOR + "torch.isin(5, x)", [True]),
        ("decomp", VECTOR + "torch.sigmoid(x)", [42.0]),
        ("decomp", VECTOR + "torch.sigmoid(x)", [float("nan")]),
        ("decomp", VECTOR + "torch.bucketize(1.5, x)", [42]),
        ("decomp", VECTOR + "x.sum(0, dtype=torch.float16)", [0.0]),
        ("decomp", "torch.linspace(0, 8, 5, dtype=torch.int64)", [1, 3, 5, 7, 9]),
        ("vmap", VECTOR + "y = torch.tensor(1.5)\ntorch.searchsorted(x, y)", [0]),
        ("onnx", "x = torch.tensor([1, 2, 3])\nx.sum()", [12345]),
        ("onnx", "x = torch.tensor([2**62, 2**53])\nx.sum()", [12345]),
        ("onnx", VECTOR + "x.argmax()", [0]),
        ("onnx", VECTOR + "x + 0.0", [-1.0, -2.0, -3.0]),
        ("lazy", VECTOR + "x * 2", [0.0]),
        ("inductor", "x = torch.zeros(16, dtype=torch.uint8)\nx.amax()", [42]),
    ],
)
def test_a_wrong_value_in_an_operation_with_a_known_defect_is_new(
    judge_of, target, source, elements
):
    judge, case = judge_of(target), case_of(source)
    right = right_end(judge, case)
    assert judge.judge(case, [right]).outcome == "pass"
    assert judge.judge(case, [holding(right, *elements)]).outcome == "new"
    assert not known_as(judge, case, [holding(right, *elements)])


ROUNDED = "x = torch.tensor([3.0])  # input\nt1 = torch.full((1,), 0.1)  # hidden\n"


@pytest.mark.parametrize(
    ("program", "excuses"),
    [
        (ROUNDED + "t1.clone()", {"constant-rounded-twice"}),
        (ROUNDED + "t1 + x", set()),
        (ROUNDED + "x * 5", set()),
    ],
)
def test_in_a_program_only_the_step_that_gave_the_result_meets_a_pattern(
    judge_of, program, excuses
):
    judge, case = judge_of("inductor"), parse(program).case
    right = right_end(judge, case)
    next_value = (int.from_bytes(right.result.data, "little") + 1).to_bytes(4, "little")
    forged = right._replace(result=right.result._replace(data=next_value))
    assert judge.judge(case, [forged]).failures[-1].mismatch.kind == "rounding"
    assert known_as(judge, case, [forged]) == excuses


def test_a_trait_that_a_case_lacks_meets_no_condition():
    assert meets({"holder": "int8"}, {"holder": ["not bool"]})
    assert not meets({"operand": "number"}, {"holder": ["not bool"]})


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("x = torch.ones(5)\nx.unfold(0, 2, 3).fill_(5)", "write-through-unfold"),
        ("x = torch.tensor(2)\ntorch.full((1,), x)", "full-ignores-its-tensor"),
    ],
)
def test_a_strict_check_fails_on_a_defect_of_a_compiler(server, source, name):
    checked = check_snippet(parse(source), "the test", server, Options(targets=["aot_eager"]))
    assert checked.targets[0].findings[-1].deviations == [name]
    lenient, checked.results.run.strict = checked.exit_status, True
    assert (checked.verdict, lenient, checked.exit_status) == (
        "known",
        0,
        1,
    )


def test_a_compiler_tries_every_new_repro_and_only_so_many_others():
    def tried(target, status, profile="ci"):
        found = [finding(target=target, status=status, repro_source="pass") for _ in range(40)]
        untried = (replace(each, confirmation="unconfirmed") for each in found)
        return len(due_for_a_try(untried, profile))

    assert tried("inductor", "new") == tried("cpu", "known") == 40
    assert tried("inductor", "known") == tried("inductor@cuda", "baselined") == 24
    assert tried("inductor", "new", "smoke") == tried("cpu", "known", "smoke") == 40
    assert tried("inductor", "known", "smoke") == 4


def test_a_misstated_shape_is_known_only_with_the_right_elements(judge_of):
    judge = judge_for(judge_of("lazy").facts._replace(torch="2.16.0"))
    case = case_of("torch.arange(2.5, dtype=torch.int64)")
    right = right_end(judge, case)

    def stating(length, data):
        result = right.result._replace(shape=(length,), data=data)
        return known_as(judge, case, [right._replace(result=result)])

    data = right.result.data
    assert stating(2, data) == stating(4, data) == {"lazy-arange-fractional-bounds"}
    assert not stating(2, data[:16])
    assert not stating(2, bytes(24))
    assert not stating(4, bytes(24))
