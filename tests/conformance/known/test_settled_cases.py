"""Cases whose right answers were settled before the reference was written."""

from pathlib import Path

import pytest
import tomlkit
from answers import answer, credited
from examining import plan_of

from zerodim.conformance.engine.checking import check_snippet, render
from zerodim.conformance.executor.protocol import Facts
from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.plan.options import Options
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.targets.cpu import Cpu
from zerodim.reference.editions import release_of, spell
from zerodim.reference.machine import Cause

CASES = tomlkit.loads(Path(__file__).with_name("known_cases.toml").read_text()).unwrap()
OBSERVED = ("2.4", "2.8", "2.11", "2.13", "2.16")


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_reference_gives_the_right_answer(case):
    if "raises" in case:
        assert answer(case["source"]) is Cause(case["raises"])
    else:
        assert repr(answer(case["source"])) == case["right"]


def on_x86(version):
    return Cpu(Facts("cpu", "cpu", version, "", "Linux x86_64", "", "", 0, (), True))


@pytest.mark.parametrize("name", [name for name in CASES if "deviation" in CASES[name]])
def test_the_deviation_has_the_releases_that_were_seen_to_be_wrong(name):
    deviation = DEVIATIONS[CASES[name]["deviation"]]
    affected = [version for version in OBSERVED if deviation.affects(on_x86(version))]
    assert affected == CASES[name]["wrong_on"]


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_check_gives_the_right_verdict(case, server, cpu):
    checked = check_snippet(parse(case["source"]), "the case", server, Options(["cpu"]))
    release = release_of(cpu.facts.torch)
    deviation = DEVIATIONS.get(case.get("deviation"))
    wrong = spell(release) in case.get("wrong_on", ())
    if deviation and (spell(release) not in OBSERVED or cpu.facts.processor != "x86-64"):
        wrong = deviation.affects(cpu.target) and cpu.facts.processor not in case.get(
            "right_on", ()
        )
    if wrong and deviation.vectorized and cpu.facts.capability not in ("AVX2", "AVX512"):
        wrong = checked.verdict == "known"
    passing = "unspecified" if "any value" in case.get("right", "") else "pass"
    assert checked.verdict == ("known" if wrong else passing), render(checked)
    names = {name for found in checked.targets[0].findings for name in found.deviations}
    assert names == ({deviation.id} if wrong else set())
    assert checked.exit_status == 0
    checked.results.run.strict = True
    assert checked.exit_status == int(wrong)


@pytest.mark.parametrize(
    ("name", "op", "dtype"),
    [
        ("foreach-half-scalar", "_foreach_mul", "float16"),
        ("lcm-kills-process", "lcm", "int32"),
        ("isin-depends-on-size", "isin", "float32"),
        ("arange-fractional-bounds", "arange", "int64"),
    ],
)
def test_the_generators_reach_the_defect_unaided(cpu, name, op, dtype):
    cases = list(plan_of(cpu, op, dtype, profile="ci").first_cases())
    found = {name for verdict in cpu.verdicts(cases) for name in credited(verdict)}
    assert (name in found) == DEVIATIONS[name].affects(cpu.target)


def test_the_generators_give_lerp_a_zero_dim_weight_of_another_dtype(cpu):
    weights = [case.inputs[2:] for case in plan_of(cpu, "lerp", "float64").first_cases()]
    assert any((each[0].dtype, each[0].shape) == ("float32", ()) for each in weights if each)
