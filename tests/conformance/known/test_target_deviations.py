"""The deviations of compilers and other layers: each predicts one answer, on its own targets."""

from copy import copy
from importlib.util import find_spec

import pytest
from answers import credited, forgeries
from examining import case_of, judge_for
from forging import only_elements_differ

from zerodim.conformance.executor.protocol import Raised
from zerodim.conformance.known.registry import DEVIATIONS

# test_patterns.py has the slow ones on a recording.
MARKS = {
    "inductor": pytest.mark.slow,
    "onnx": pytest.mark.slow,
    "export": pytest.mark.slow,
    "executorch": pytest.mark.skipif(not find_spec("executorch"), reason="it is an extra"),
}
EXAMPLES = [
    pytest.param(each, target, id=f"{name}@{target}", marks=MARKS.get(target, ()))
    for name, each in DEVIATIONS.items()
    for target in each.targets
    if each.device != "cuda"  # test_triton.py has these, on a recording.
]


@pytest.mark.parametrize(("deviation", "target"), EXAMPLES)
def test_an_example_is_known_and_another_wrong_answer_is_new(runner_for, deviation, target):
    runner, case = runner_for(target), case_of(deviation.example_on(target))
    *before, last = runner.executor.run_one(case)
    verdict = runner.judge.judge(case, [*before, last])
    assert (deviation.id in credited(verdict)) == deviation.affects(runner.target)
    for forged in forgeries(last):
        if deviation.undefined and only_elements_differ(forged, last):
            continue
        outcome = runner.judge.judge(case, [*before, forged]).outcome
        # Where the right answer is an error, its wording is free.
        assert outcome == "new" or (type(forged.result) is Raised and outcome == "pass"), forged


def test_the_right_answer_passes_where_a_wrong_one_is_known(runner_for):
    faithful = runner_for("aot_eager")
    for deviation, target in (each.values for each in EXAMPLES):
        if target in ("inductor", "onnx", "executorch") and "aot_eager" not in deviation.targets:
            judge, case = (
                judge_for(faithful.facts._replace(target=target)),
                case_of(deviation.example_on(target)),
            )
            assert judge.judge(case, faithful.executor.run_one(case)).outcome == "pass", (
                deviation.id
            )


@pytest.mark.parametrize("name", ["onnx_next:backend", "inductor_fork:backend", "lazy2"])
def test_a_users_target_gets_no_excuse_from_its_name(runner_for, name):
    mine = copy(runner_for("aot_eager").target)
    mine.facts = mine.facts._replace(target=name)
    assert not any(each.affects(mine) for each in DEVIATIONS.values() if each.targets)
