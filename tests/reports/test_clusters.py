"""One cause is one finding and one problem, and two causes are two."""

from dataclasses import replace
from random import Random

import pytest
from report_samples import finding

from zerodim.reports import clusters
from zerodim.reports.clusters import distinct, problems
from zerodim.reports.conditions import in_words, meets, union
from zerodim.reports.results import Severity

LOST_SIGN = {"ops": ["fill_", "full"], "value": ["-0.0"], "size": ["2 or more"]}


def caused(name="fill.wrong-value.a@cpu", way="sign", **condition):
    condition = LOST_SIGN | condition
    return finding(name, condition["ops"], way=way, condition=condition)


def test_one_cause_is_one_finding_across_operations_and_families():
    parts = [caused(), caused("factory.wrong-value.b@cpu", ops=["full", "new_full"])]
    (whole,) = distinct(parts)
    assert (whole.count, whole.condition["ops"]) == (4, ["fill_", "full", "new_full"])
    assert distinct(parts[::-1]) == distinct([whole]) == [whole]


@pytest.mark.parametrize(
    "other",
    [
        caused(way="gross", size=["17 or more"]),
        caused("fill.crash.a@cpu"),
        caused(ops=["add"]),
        caused(value=["NaN"], size=["1"]),
    ],
)
def test_another_way_or_condition_is_another_problem_with_its_own_id(other):
    findings = distinct([caused(), other])
    assert len({each.id for each in findings}) == len(problems(findings)) == 2


def test_wrong_elements_that_need_the_same_are_two_findings_and_one_problem():
    findings = distinct([caused(), caused("fill.rounding.a@cpu", "last place")])
    assert (len(findings), len(problems(findings))) == (2, 1)


def test_an_id_does_not_depend_on_where_the_cause_was_seen():
    (one,), (other,) = distinct([caused()]), distinct([caused(ops=["fill_"], dtypes=["float16"])])
    assert one.id == other.id


def test_one_cause_on_two_targets_is_two_findings_and_one_problem():
    findings = distinct([caused(), caused("fill.wrong-value.a@lazy")])
    assert (len(findings), len(problems(findings))) == (2, 1)


def test_known_findings_group_by_deviation_only():
    findings = [finding(name, status="known") for name in ("first@cpu", "first@meta", "second@cpu")]
    assert [problem.findings for problem in problems(findings)] == [findings[:2], findings[2:]]


def test_problems_rank_by_status_then_severity_then_harm_in_any_order():
    findings = [
        finding("reduction.crash.b@cpu", ["sum"]),
        caused(),
        finding("bitwise.rounding.a@cpu", ["xor"]),
        finding("bad@cpu", status="known", kind="rounding", severity=Severity.MEDIUM),
        finding("meant@cpu", status="known", kind="crash", severity=Severity.INTENDED),
    ]
    for seed in range(5):
        ranked = problems(Random(seed).sample(findings, len(findings)))
        assert [problem.lead for problem in ranked] == findings


def test_a_condition_reads_as_a_sentence():
    floats = ["float64", "float32", "float16", "bfloat16"]
    assert in_words(LOST_SIGN | {"dtypes": floats}) == (
        "the value is -0.0 and there are 2 or more elements; every float dtype; through fill_, full"
    )


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ({"rank": ["not 0"]}, "the rank is 1 or more"),
        ({"value": ["not absent"], "type": ["not absent"]}, "the call has a scalar"),
        ({"operand": ["number", "NumPy scalar"]}, "the value comes as a number or a NumPy scalar"),
        ({"operand": ["not longer tensor"]}, "the value comes as anything but a longer tensor"),
    ],
)
def test_no_need_is_garbled(condition, words):
    assert in_words(condition) == f"{words}; any dtype"


def test_a_union_holds_wherever_either_does():
    joined = union({"selector": ["not basic", "not a list"]}, {"selector": ["a list"]})
    names = ("a list", "longer bool", "basic")
    assert [meets({"selector": name}, joined) for name in names] == [True, True, False]


def test_a_call_joins_the_problem_of_the_fill_that_goes_wrong_inside_it():
    power = caused("arithmetic.wrong-value.a@cpu", ops=["pow"], value=["zero"])
    traits = {"ops": "fill_", "value": "-0.0", "size": "65"}
    (problem,) = problems([replace(power, inner_call=traits), caused()])
    assert (problem.lead.op, problem.ops) == ("fill_", ["fill_", "full", "pow"])
    assert len(problems([replace(power, inner_call=traits | {"size": "1"}), caused()])) == 2


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ("INTERNAL ASSERT FAILED at Fill.cpp:7", "INTERNAL ASSERT FAILED at Fill.cpp:7", 1),
        ("INTERNAL ASSERT FAILED at Fill.cpp:7", "INTERNAL ASSERT FAILED at Fill.cpp:9", 2),
        ("device-side assert triggered", "device-side assert triggered", 2),
    ],
)
def test_operations_that_trip_one_assertion_are_one_problem(first, second, count):
    findings = [
        replace(caused(f"{op}.internal-assertion.a@cpu", ops=[op]), observed=text)
        for op, text in (("fill_", first), ("sum", second))
    ]
    assert len(problems(findings)) == count


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            {"value": ["zero"], "element": ["zero"], "options": ["sorter"]},
            {"value": ["infinite"], "element": ["infinite"], "options": ["sorter"]},
        ),
        (
            {"element": ["positive"]},
            {"value": ["subnormal"], "element": ["positive"], "operand": ["number"]},
        ),
        ({"element": ["NaN"]}, {"way": "gross", "element": ["zero"]}),
        ({"view": ["conjugate"]}, {"way": "gross"}),
    ],
)
def test_that_two_findings_need_the_same_traits_is_no_evidence_of_one_cause(first, second):
    assert len(problems([caused(**first), caused("fill.wrong-value.b@cpu", **second)])) == 2


def test_what_was_not_examined_does_not_widen_what_was():
    seen = replace(caused(size=["1 or more"]), examined=False)
    assert sorted(found.condition["size"] for found in distinct([caused(), seen])) == [
        ["1 or more"],
        ["2 or more"],
    ]


@pytest.mark.parametrize("operations", [1, 1000])
def test_each_finding_is_compared_with_few_others(monkeypatch, operations):
    compared = []
    for name in ("share_a_cause", "are_one_problem"):
        monkeypatch.setattr(clusters, name, lambda *pair: compared.append(pair))
    findings = [
        caused(ops=[f"op{at % operations}"], size=[str(at)], options=[f"key{at // 2}"])
        for at in range(2000)
    ]
    assert len(problems(distinct(findings))) == 2000
    assert len(compared) <= 2000


@pytest.mark.parametrize(
    ("condition", "rest"),
    [
        ({}, " when there are 2 or more elements"),
        ({"size": ["1"], "dtypes": ["float16"]}, " in float16 when there is one element"),
        ({"size": ["1 or more"], "value": ["not NaN"], "options": ["absent"]}, ""),
        ({"size": ["0"], "value": ["large", "positive"]}, " when the tensor is empty"),
        ({"size": ["1 or more"], "type": ["int", "float"], "element": ["positive"]}, ""),
        (
            {"size": ["1 or more"], "layout": ["not contiguous"]},
            " when the tensor is not contiguous",
        ),
        (
            {"layout": ["strided"], "view": ["conjugate and negative"], "rank": ["2 or more"]},
            " when there are 2 or more elements",
        ),
    ],
)
def test_a_title_is_the_call_its_fault_and_the_telling_needs_that_fit(condition, rest):
    summary = "`x.fill_(-0.0)` gives 0.0 instead of -0.0"
    (found,) = distinct([replace(caused(**condition), summary=summary)])
    assert found.title == summary + rest
