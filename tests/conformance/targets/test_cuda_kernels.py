"""A recording of CUDA's interpreted kernels, and other answers forged from it."""

import json
import math

import pytest
from answers import credited, forgeries
from cuda_kernels_sample import (
    APPROXIMATE,
    KERNELS,
    MORE_ACCURATE,
    ONE_COMPLEX_FILL,
    VERDICTS,
)
from examining import judge_for, zerodim
from recorded import given, summed_up

from zerodim.conformance.executor.protocol import Raised, SeenTensor, Setting
from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey, CellPlan
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.targets.catalogue import target_of
from zerodim.conformance.triage.evidence import contrast
from zerodim.reference.case import leaves_of
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.rules import RULES, Evidence
from zerodim.reference.source.printer import names_of
from zerodim.strategies.axes import VALUES

ON_CUDA = {name: each for name, each in DEVIATIONS.items() if each.site and each.site.on_cuda}
WERE_RUN = {
    name: each for name, each in ON_CUDA.items() if each.site.on_cuda is not Evidence.SOURCE
}


def test_the_recording_is_clean_and_no_output_reads_as_a_run_on_a_gpu(tmp_path):
    done = zerodim("judge", str(KERNELS.folder), cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    report = tmp_path / "zerodim-report"
    assert json.loads((report / "results.json").read_text())["summary"]["cases"] > 1500
    compared = zerodim("diff", str(report), str(report), cwd=tmp_path)
    files = [path for path in report.rglob("*.*") if path.name != "manifest.json"]
    assert {"repros", "drafts"} <= {path.parent.name for path in files}
    for text in (done.stdout, compared.stdout, *(path.read_text() for path in files)):
        assert "CUDA kernels interpreted, without a GPU" in text


@pytest.mark.parametrize("source", VERDICTS)
def test_stock_kernels_get_their_verdict(source):
    assert summed_up(KERNELS.judged(source)[1]) == VERDICTS[source]


@pytest.mark.parametrize("deviation", ON_CUDA.values(), ids=ON_CUDA)
def test_a_deviation_is_only_read_from_source_if_it_does_not_show(deviation):
    shows = deviation.id in credited(KERNELS.judged(deviation.example)[1])
    was_run = deviation.site.on_cuda is not Evidence.SOURCE
    assert shows == (was_run and deviation.affects(target_of(KERNELS.facts)))


def test_every_rule_for_cuda_is_met():
    sources = (*VERDICTS, *(each.example for each in ON_CUDA.values()))
    met = {rule for source in sources for rule in KERNELS.judged(source)[1].rules}
    assert {rule for rule in RULES.values() if rule.evidence is Evidence.INTERPRETED} <= met


def test_no_example_of_any_deviation_is_new():
    eager = (each for each in DEVIATIONS.values() if each.is_eager)
    assert [each.id for each in eager if KERNELS.judged(each.example)[1].outcome == "new"] == []


def judge(source, observation):
    return judge_for(KERNELS.facts).judge(parse(source).case, observation)


OWN = {name: each for name, each in WERE_RUN.items() if not each.site.on_cpu}


@pytest.mark.parametrize("deviation", OWN.values(), ids=OWN)
def test_another_wrong_answer_is_not_credited_to_a_defect_of_the_kernels(deviation):
    observation, verdict = KERNELS.judged(deviation.example)
    at = verdict.failures[-1].snapshot.step
    plain = [snapshot._replace(alternatives=()) for snapshot in observation[: at + 1]]
    outcomes = [
        judge(deviation.example, [*plain[:at], forged]).outcome for forged in forgeries(plain[at])
    ]
    assert "new" in outcomes and (deviation.undefined or "known" not in outcomes)


def with_elements(snapshot, *elements):
    pack = DTYPES[snapshot.result.dtype].pack
    return snapshot._replace(result=snapshot.result._replace(data=b"".join(map(pack, elements))))


def forged(source, *elements, own=None):
    """With other elements, and with `own` as the device's answer to its plainer call."""
    first, *others, last = KERNELS.judged(source)[0]
    witnesses = tuple(
        (case, result._replace(data=DTYPES[result.dtype].pack(own)), *setting)
        if setting and own is not None
        else (case, result, *setting)
        for case, result, *setting in first.witnesses
    )
    first = first._replace(alternatives=(), witnesses=witnesses)
    return [first, *others, with_elements(last, *elements)]


def test_a_complex_fill_of_one_element_must_keep_its_imaginary_part():
    (snapshot,) = KERNELS.judged(ONE_COMPLEX_FILL)[0]
    assert type(snapshot.result) is SeenTensor and snapshot.result.device == "cuda"
    assert judge(ONE_COMPLEX_FILL, [with_elements(snapshot, 1 + 0j)]).outcome == "new"


TRUE_LOGIT = math.log((1 - 1e-5) / 1e-5)


@pytest.mark.parametrize(
    ("element", "own", "outcome"),
    [
        (TRUE_LOGIT, TRUE_LOGIT, "pass"),
        # The CPU's answer is a defect of its own kernel.
        (math.inf, math.inf, "new"),
        (math.inf, TRUE_LOGIT, "new"),
        (TRUE_LOGIT, math.inf, "new"),
        # The call is right, and its plainer call is not.
        (TRUE_LOGIT, 11.0, "new"),
        (math.inf, 11.0, "new"),
        # Agreeing with itself is not enough.
        (11.0, 11.0, "new"),
    ],
)
def test_a_device_may_be_more_accurate_than_the_cpu_if_it_agrees_with_itself(element, own, outcome):
    assert judge(MORE_ACCURATE, forged(MORE_ACCURATE, element, own=own)).outcome == outcome


@pytest.mark.parametrize(("epsilons", "outcome"), [(8, "pass"), (14, "new")])
def test_a_devices_elementary_function_has_its_bound(epsilons, outcome, cpu):
    element = math.exp(0.30000001192092896) * (1 + epsilons * 2**-23)
    observation = forged(APPROXIMATE, element, element, own=element)
    asking = judge_for(KERNELS.facts)
    asking.run_on_cpu = cpu.judge.run_on_cpu
    assert asking.judge(parse(APPROXIMATE).case, observation).outcome == outcome


@pytest.mark.parametrize(("error", "outcome"), [(1e-15, "pass"), (1e-12, "new")])
def test_digamma_does_not_get_the_bound_of_a_series(error, outcome):
    source = next(each for each in VERDICTS if "digamma" in each and "float64" in each)
    element = 2 - 0.5772156649015329 - 2 * math.log(2) + error
    assert judge(source, forged(source, element, own=element)).outcome == outcome


def under_two_settings(plain, skewed):
    first, *others = forged(APPROXIMATE, plain, plain)
    alternative = (Setting(skew=1),), forged(APPROXIMATE, skewed, skewed)
    return judge(APPROXIMATE, [first._replace(alternatives=(alternative,)), *others])


def test_a_verdict_counts_only_if_it_holds_under_every_setting():
    assert KERNELS.judged(APPROXIMATE)[0][0].alternatives
    right, case = math.exp(0.3), parse(APPROXIMATE).case
    assert under_two_settings(right, right).outcome == "pass"
    assert under_two_settings(2.0, 3.0).failures[-1].mismatch.kind == "wrong-value"
    for pair, skew in (((right, 2.0), 1), ((2.0, right), 0)):
        verdict = under_two_settings(*pair)
        assert (verdict.outcome, verdict.failures[-1].mismatch.kind) == ("new", "lost-coverage")
        observed = contrast(verdict.failures[-1], names_of(case))[1]
        assert f"PTX_SKEW={skew}" in observed and "= 2.0" in observed


ADVICE = "\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions."


@pytest.mark.parametrize(
    ("source", "message", "outcome"),
    [
        ("binary_cross_entropy", "device-side assert triggered", "unspecified"),
        ("binary_cross_entropy", "invalid configuration argument", "new"),
        ("index_fill_", "device-side assert triggered", "pass"),
        ("index_fill_", "invalid configuration argument", "new"),
        # The CPU takes this one.
        (APPROXIMATE, "device-side assert triggered", "new"),
    ],
)
def test_only_an_assertion_on_what_the_cpu_refuses_is_a_refusal(source, message, outcome):
    source = next(each for each in VERDICTS if source in each)
    *before, last = KERNELS.judged(source)[0]
    error = Raised("AcceleratorError", f"CUDA error: {message}{ADVICE}")
    before[0] = before[0]._replace(alternatives=())
    assert judge(source, [*before, last._replace(result=error, changed=None)]).outcome == outcome


@pytest.mark.parametrize(
    ("order", "outcome"), [((0, 1), "pass"), ((1, 0), "pass"), ((1, 1), "new")]
)
def test_a_device_may_order_equal_elements_in_any_way(order, outcome):
    source = next(each for each in VERDICTS if "argsort" in each)
    first, last = KERNELS.judged(source)[0]
    last = with_elements(last, *order)
    own = [(case, last.result, *setting) for case, _, *setting in first.witnesses if setting]
    witnesses = (*(each for each in first.witnesses if not each[2:]), *own)
    assert judge(source, [first._replace(witnesses=witnesses), last]).outcome == outcome


@pytest.mark.parametrize(
    ("call", "right", "wrong"),
    [
        ("kthvalue(x, 1)", (2, 0), [(1, 0), (2, 3), (2, -3)]),
        ("kthvalue(x, 2, 0, keepdim=True)", (1, 1, 1), [(1, 0, 0)]),
        ("median(x, 1)", (2, 2), [(2, 0), (1, 2)]),
        ("nanmedian(x, 1)", (2, 2), [(2, 0)]),
        ("mode(x, -1)", (0, 1), [(1, 1), (0, 0)]),
    ],
)
def test_a_devices_own_index_must_name_the_value(runner_for, call, right, wrong):
    case = parse(f"x = {given([[1, 5, 1], [4, 5, 5]], 'float32')}  # input\ntorch.{call}").case
    cpu = runner_for("cpu")
    (snapshot,) = cpu.executor.run_one(case)
    values, indices = (part._replace(device="cuda") for part in snapshot.result)

    def outcome(named):
        result = values, indices._replace(data=b"".join(map(DTYPES["int64"].pack, named)))
        judge = judge_for(KERNELS.facts)
        judge.run_on_cpu = cpu.judge.run_on_cpu
        judge.run_on_target = lambda cases, setting: [result] * len(cases)
        return judge.judge(case, [snapshot._replace(result=result)]).outcome

    assert outcome(right) == "pass"
    assert {outcome(named) for named in wrong} == {"new"}


def test_a_device_meets_every_constructed_value_in_a_fill():
    cell = CellKey("cuda", "fill_", "float16")
    planned = CellPlan(cell, target_of(KERNELS.facts), Options())
    met = {repr(leaf) for case in planned.first_cases() for leaf in leaves_of(case.steps)}
    numbers = (each for each in VALUES.points(planned.context).common if type(each) is float)
    assert set(map(repr, numbers)) <= met
