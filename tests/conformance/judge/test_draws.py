"""A random fill is held to its bounds, and a long one to its distribution."""

import math
from random import Random

import pytest
from examining import case_of

from zerodim.conformance.executor.protocol import Snapshot
from zerodim.conformance.repro.assertions import check_for
from zerodim.reference.numeric.dtypes import FLOAT32
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import SINGLE

DRAWS = {
    "uniform_(-1, 3)": lambda random: random.uniform(-1, 3),
    "normal_(3, 2)": lambda random: random.gauss(3, 2),
    "bernoulli_(0.1)": lambda random: float(random.random() < 0.1),
    "random_(0, 100)": lambda random: float(random.randrange(100)),
    "exponential_(3)": lambda random: random.expovariate(3),
    "geometric_(0.2)": lambda random: next(n for n in range(1, 999) if random.random() < 0.2),
    "cauchy_(-2, 3)": lambda random: -2 + 3 * random.gauss(0, 1) / random.gauss(0, 1),
    "log_normal_(1, 0.5)": lambda random: random.lognormvariate(1, 0.5),
}


def judged(cpu, call, elements):
    case = case_of(f"x = torch.tensor([7.0] * {len(elements)})  # input\nx.{call}")
    (snapshot,) = cpu.executor.run_one(case)
    data = b"".join(FLOAT32.pack(round_to(element, SINGLE)) for element in elements)
    return case, cpu.judge.judge(case, [Snapshot(0, snapshot.result, {0: data})])


def drawn(call, count=2048):
    random = Random(0)
    return [DRAWS[call](random) for _ in range(count)]


@pytest.mark.parametrize("call", DRAWS)
def test_pythons_own_generator_passes_and_a_constant_within_the_bounds_does_not(cpu, call):
    elements = drawn(call)
    assert judged(cpu, call, elements)[1].outcome == "pass"
    assert judged(cpu, call, [max(elements)] * len(elements))[1].outcome == "new"


@pytest.mark.parametrize("call", DRAWS)
def test_a_short_fill_is_held_to_its_bounds(cpu, call):
    assert judged(cpu, call, drawn(call, 3))[1].outcome == "pass"
    assert judged(cpu, call, [math.nan] * 3)[1].outcome == "new"


def test_a_variance_taken_for_a_deviation_fails_and_so_does_its_repro(cpu):
    wrong = [3 + 2 * (element - 3) for element in drawn("normal_(3, 2)")]
    _, verdict = judged(cpu, "normal_(3, 2)", wrong)
    check = check_for(verdict.failures[-1], ["x", "t1"])
    source = "\n".join([*check.lines, f"assert {check.holds}"])
    exec(source, {"t1": Flat(drawn("normal_(3, 2)"))})
    with pytest.raises(AssertionError):
        exec(source, {"t1": Flat(wrong)})


class Flat(list):
    def flatten(self):
        return self

    tolist = flatten


@pytest.mark.parametrize(
    ("call", "right", "wrong"),
    [
        ("normal_(-1000, 0.001)", -1000.001, 0.5),
        ("normal_(0, 1e38)", math.inf, math.nan),
        ("exponential_(1)", 0.0, -1.0),
        ("exponential_(1e6)", 1e-6, 1.0),
        ("geometric_(0.999)", 2.0, 30.0),
        ("log_normal_(-3, 0.001)", 0.0498, 1.0),
        ("cauchy_(-7, 1e-30)", -7.0, 0.0),
        ("random_(3, 7)", 6.0, 7.0),
        ("random_(3, 7)", 3.0, 3.5),
        ("random_(0, 100)", 99.0, 100.0),
    ],
)
def test_one_element_shows_a_parameter_that_is_ignored(cpu, call, right, wrong):
    assert judged(cpu, call, [right])[1].outcome == "pass"
    assert judged(cpu, call, [wrong])[1].outcome == "new"


@pytest.mark.parametrize(
    ("elements", "outcome"),
    [
        ([0.0] * 1536 + [8.0] * 512, "pass"),
        ([0.0] * 512 + [8.0] * 1536, "new"),
        ([0.0] * 1536 + [2.0] * 512, "new"),
    ],
    ids=["right", "keeps with the chance of dropping", "does not scale"],
)
def test_a_dropout_is_held_to_its_share_and_its_scale(cpu, elements, outcome):
    case = case_of("x = torch.tensor([2.0] * 2048)  # input\ntorch.dropout_(x, 0.75, True)")
    (snapshot,) = cpu.executor.run_one(case)
    forged = Snapshot(0, snapshot.result, {0: b"".join(map(FLOAT32.pack, elements))})
    assert cpu.judge.judge(case, [forged]).outcome == outcome
