"""A deviation explains its own example, and no other wrong answer."""

import struct

import pytest
from answers import credited, forgeries, judged
from examining import case_of, judge_for
from flawless import observation_of
from forging import holding, known_as, only_elements_differ

from zerodim.conformance.executor.protocol import Facts, Raised, SeenTensor, Snapshot
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.targets.cpu import Cpu
from zerodim.reference.editions import NEWEST, spell
from zerodim.reference.operators.catalogue import op_of
from zerodim.reference.operators.tags import Tag

EAGER = {name: each for name, each in DEVIATIONS.items() if each.site and each.site.on_cpu}
each_deviation = pytest.mark.parametrize("deviation", EAGER.values(), ids=EAGER)


def judge_with(cpu, deviations):
    judge = Judge(cpu.target, deviations)
    judge.run_on_cpu = cpu.judge.run_on_cpu
    return judge


@each_deviation
def test_an_example_shows_its_deviation_on_exactly_the_releases_stated(deviation, cpu):
    case = parse(deviation.example).case
    observation = cpu.executor.run_one(case)
    verdict = cpu.judge.judge(case, observation)
    excused = deviation.vectorized and cpu.facts.capability not in ("AVX2", "AVX512")
    excused |= deviation.by_chance
    if deviation not in cpu.judge.deviations or (excused and not verdict.failures):
        # Its fix may have left a milder defect behind.
        assert verdict.outcome in ("pass", "unspecified", "known")
        assert deviation.id not in credited(verdict)
        return
    assert (verdict.outcome, credited(verdict)) == ("known", {deviation.id})
    others = [each for each in cpu.judge.deviations if each is not deviation]
    assert judge_with(cpu, others).judge(case, observation).outcome == "new"


@pytest.mark.parametrize("name", [name for name, each in DEVIATIONS.items() if each.is_eager])
def test_a_build_that_has_fixed_the_defect_passes(name, cpu):
    deviation = DEVIATIONS[name]
    last_wrong = (deviation.fixed[0], deviation.fixed[1] - 1) if deviation.fixed else NEWEST
    facts = Facts("cpu", "cpu", "", "", "Linux x86_64", "", "", 2, (), True)
    if not deviation.site.on_cpu:
        facts = facts._replace(target="cuda", device="cuda")
    judge = judge_for(facts._replace(torch=spell(last_wrong)))

    def fixed_witnesses(cases, setting):
        results = cpu.judge.run_on_cpu(cases, setting)
        return [
            result._replace(data=observation_of(case, cpu.judge)[-1].result.data)
            if type(result) is SeenTensor and Tag.FORMULA in op_of(case.steps[0]).tags
            else result
            for case, result in zip(cases, results, strict=True)
        ]

    judge.run_on_cpu = fixed_witnesses
    case = parse(deviation.example).case
    verdict = judge.judge(case, observation_of(case, judge))
    assert deviation in judge.deviations
    assert verdict.outcome in ("pass", "unspecified") and not verdict.failures


@each_deviation
def test_another_wrong_answer_to_an_example_is_not_known(deviation, cpu):
    case = parse(deviation.example).case
    observation = cpu.executor.run_one(case)
    verdict = cpu.judge.judge(case, observation)
    at = verdict.failures[-1].snapshot.step if verdict.failures else len(observation) - 1
    lenient = judge_with(
        cpu, {each.id: each for each in (*cpu.judge.deviations, deviation)}.values()
    )
    for forged in forgeries(observation[at]):
        if deviation.undefined and only_elements_differ(forged, observation[at]):
            continue
        assert not known_as(lenient, case, [*observation[:at], forged]), forged


def test_a_device_that_gives_42_for_a_sound_weight_norm_is_not_excused(cpu):
    device = judge_for(cpu.facts._replace(target="cpu:0", device="cpu:0"))
    device.run_on_cpu = cpu.judge.run_on_cpu

    def excuses(magnitudes):
        case = case_of(f"v = torch.ones(3, 2)\ng = {magnitudes}\ntorch._weight_norm(v, g, 0)")
        forged = holding(cpu.executor.run_one(case)[-1], 42.0)
        assert device.judge(case, [forged]).failures
        return known_as(device, case, [forged])

    assert excuses("torch.ones(3, 1)") == set()
    assert excuses("torch.tensor(2.0)") == {"reads-beyond-a-zero-dim"}


def forged_full(source, elements, version="2.13"):
    case = parse(source).case
    data = struct.pack(f"<{len(elements)}e", *elements)
    seen = SeenTensor("float16", (len(elements),), (1,), 0, "cpu", False, False, False, -1, data)
    verdict = Judge(
        Cpu(Facts("cpu", "cpu", version, "", "Linux x86_64", "", "", 2, (), True))
    ).judge(case, [Snapshot(0, seen, {})])
    return verdict.outcome, credited(verdict)


INF = float("inf")
ONE_ELEMENT, TWICE = "one-element-unchecked", "double-rounding"


@pytest.mark.parametrize(
    ("value", "elements", "version", "expected"),
    [
        ("65520 - 2**-20", [INF], "2.13", ("known", {TWICE})),
        ("65520 - 2**-20", [65504], "2.13", ("pass", set())),
        ("65520 - 2**-20", [INF], "2.16", ("new", set())),
        ("1e5 + 2**-20", [INF], "2.13", ("known", {ONE_ELEMENT})),
        ("1e5", [-INF], "2.13", ("new", set())),
        ("1e5", [65504], "2.13", ("new", set())),
        ("1e5", [INF, INF], "2.13", ("new", set())),
        ("1e5", [INF], "2.4", ("new", set())),
        ("1 + 2**-11 + 2**-40", [1, 1], "2.13", ("known", {TWICE})),
        ("1 + 2**-11 + 2**-40", [1 + 2**-10] * 2, "2.13", ("pass", set())),
        ("1 + 2**-11 + 2**-40", [1, 1 + 2**-9], "2.13", ("new", set())),
        ("0.0", [0.0, -0.0], "2.13", ("new", set())),
    ],
)
def test_the_smallest_set_that_predicts_the_answer_is_credited(value, elements, version, expected):
    source = f"torch.full(({len(elements)},), {value}, dtype=torch.float16)"
    assert forged_full(source, elements, version) == expected


def test_deviations_in_separate_steps_are_both_credited(cpu):
    source = (
        "x = F.pad(torch.tensor([1]), (1, 0), value=2**53 + 1)\n"
        "torch.full((2,), 2**24 + 2**16 + 1, dtype=torch.bfloat16)"
    )
    present = {each.id for each in cpu.judge.deviations}
    assert judged(cpu, source)[1] == {"pad-through-double", "integer-double-rounding"} & present


def test_every_deviation_predicts_something_and_has_an_example_that_parses():
    for deviation in DEVIATIONS.values():
        assert deviation.twins or deviation.patterns, deviation.id
        assert parse(deviation.example).case.steps, deviation.id


@pytest.mark.parametrize("line", ["x ** {}", "x += {}\nx.fill_(1)", "(x == {}).any()"])
def test_numpy_answering_an_operator_is_known_and_ends_the_case(cpu, line):
    source = "x = torch.tensor(2.0)\n" + line.format("np.uint64(2**63)")
    assert judged(cpu, source) == ("known", {"numpy-uint64-answers"})


def test_an_overlap_may_be_reported_before_a_bad_index(cpu):
    case = parse("x = torch.zeros(1)\nx[..., torch.tensor([1])] = x").case
    *before, last = cpu.executor.run_one(case)
    assert cpu.judge.judge(case, [*before, last]).outcome in ("pass", "unspecified")
    for wrong in (None, Raised("RuntimeError", "value cannot be converted without overflow")):
        assert cpu.judge.judge(case, [*before, last._replace(result=wrong)]).outcome == "new"
