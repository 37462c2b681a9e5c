"""A seeded sample of `make sabotage`."""

from random import Random

import pytest
from sabotage import checking
from sabotage.kinds import CONSTANT, DTYPE, KINDS, NUMBER, RAISES, Sabotage
from sabotage.measuring import Measurement, is_required, runner_for


def missed(trials):
    return [
        str(each)
        for each, trial in trials.items()
        if is_required(each, trial) and not trial.is_caught
    ]


@pytest.fixture(scope="module")
def trials(server):
    measurement = Measurement(runner_for(server, "cpu"))
    return measurement.run(
        [*Random(0).sample(measurement.operations, 30), "sub", "logical_not", "nextafter"]
    )


def test_each_sabotage_of_the_sample_turns_smoke_red(trials):
    assert {each.kind for each, trial in trials.items() if trial.oracle == "a model"} == set(KINDS)
    assert (
        Sabotage(NUMBER, "sub_", "alpha") in trials and Sabotage(RAISES, "logical_not_") in trials
    )
    assert missed(trials) == []


def test_real_overrides_agree_with_the_forgeries(trials):
    sample = {each: trials[each] for each in checking.sample_of(trials, 12, Random(0))}
    forged = {each: trial.is_caught for each, trial in sample.items()}
    assert checking.really_caught(sample) == forged and set(forged.values()) == {True, False}


def test_another_target_is_held_to_the_cpus_witnesses(server):
    trials = Measurement(runner_for(server, "vmap")).run(["exp", "fill_"])
    assert trials[Sabotage(CONSTANT, "exp")].is_caught and missed(trials) == []


def test_without_the_table_of_kernels_a_lawful_operator_is_missed(server):
    runner = runner_for(server, "cpu")
    runner.judge.due.promised = runner.judge.due._promised_on_cpu = frozenset()
    found = missed(Measurement(runner).run(["erf"]))
    assert {str(Sabotage(RAISES, "erf")), str(Sabotage(DTYPE, "erf", "float32"))} <= set(found)
