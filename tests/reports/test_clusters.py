from random import Random

from report_samples import DTYPES, finding

from zerodim.reports.clusters import problems
from zerodim.reports.results import Element

FLOATS = ["bfloat16", "float16", "float32", "float64"]


def broken_fill(target="cpu"):
    """One kernel, twelve entry points, six families and four symptoms."""
    return [
        finding(f"{stem}@{target}", ops, dtypes)
        for stem, ops, dtypes in [
            ("fill.wrong-value.fill-value", ["fill_", "fill", "constant_"], DTYPES),
            ("fill.rounding.round-once", ["fill_", "fill"], FLOATS),
            ("fill.missing-error.range", ["fill_"], ["int8", "float16"]),
            ("factory.wrong-value.factory-value", ["full", "full_like", "new_full"], DTYPES),
            ("factory.wrong-value.ones", ["ones", "ones_like"], DTYPES),
            ("factory.rounding.round-once", ["full"], ["float16"]),
            ("factory.missing-error.range", ["full", "new_full"], ["int8"]),
            ("assignment.wrong-value.broadcast", ["setitem"], DTYPES[1:]),
            ("pad.wrong-value.padding", ["pad"], DTYPES),
            ("diagonal.wrong-value.diagonal", ["fill_diagonal_"], DTYPES),
            ("diagonal.stray-write.untouched", ["fill_diagonal_"], FLOATS),
            ("sequence.wrong-value.fill-value", ["sequence"], ["int32"]),
        ]
    ]


def grouping(findings):
    return {frozenset(member.id for member in problem.findings) for problem in problems(findings)}


def ids(findings):
    return frozenset(member.id for member in findings)


def test_one_broken_kernel_is_one_problem_led_by_the_kernel():
    (problem,) = problems(broken_fill())
    assert (problem.lead.op, problem.kind, len(problem.ops)) == ("fill_", "wrong-value", 12)


def test_unrelated_faults_stay_apart_although_symptom_and_dtypes_agree():
    arithmetic = [
        finding("arithmetic.wrong-value.sum@cpu", ["add", "add_"], DTYPES),
        finding("promotion.wrong-value.sum@cpu", ["result"], DTYPES),
    ]
    masked = [finding("selective-fill.wrong-value.fill-value@cpu", ["masked_fill_"], DTYPES)]
    assert grouping(broken_fill() + arithmetic + masked) == {
        ids(broken_fill()),
        ids(arithmetic),
        ids(masked),
    }


def test_a_finding_that_touches_two_faults_does_not_join_them():
    findings = [
        finding("fill.wrong-value.a@cpu", ["fill_"], DTYPES),
        finding("arithmetic.wrong-value.b@cpu", ["add"], DTYPES),
        finding("sequence.wrong-value.a@cpu", ["add", "fill_"], DTYPES),
    ]
    assert grouping(findings) == {ids(findings[::2]), ids(findings[1:2])}


def test_faults_in_one_operation_stay_apart_by_dtype_and_by_being_fatal():
    findings = [
        finding("fill.wrong-value.a@cpu", dtypes=["int8", "int32"]),
        finding("fill.wrong-value.b@cpu", dtypes=FLOATS),
        finding("fill.crash.c@cpu", dtypes=FLOATS),
    ]
    assert len(problems(findings)) == 3


def test_the_same_wrong_answer_links_families_that_share_no_kernel():
    lost_sign = [Element("result", "-0.0", "0.0")]
    findings = [
        finding("extraction.wrong-value.item@cpu", ["item"], FLOATS, elements=lost_sign),
        finding("selective-fill.wrong-value.mask@cpu", ["masked_fill"], FLOATS, elements=lost_sign),
    ]
    assert len(problems(findings)) == 1


def test_the_same_message_links_errors_whatever_its_numbers():
    findings = [
        finding("view.spurious-error.a@cpu", ["view"], observed="RuntimeError: size 3 is odd"),
        finding("copy.spurious-error.b@cpu", ["copy_"], observed="RuntimeError: size 17 is odd"),
    ]
    assert len(problems(findings)) == 1


def test_known_findings_group_by_deviation_only():
    findings = [finding(name, status="known") for name in ("first@cpu", "first@meta", "second@cpu")]
    assert grouping(findings) == {ids(findings[:2]), ids(findings[2:])}


def test_one_fault_on_two_targets_is_one_problem():
    assert len(problems(broken_fill() + broken_fill("lazy"))) == 1


def test_problems_rank_by_status_then_harm_in_any_order_of_findings():
    findings = [
        *broken_fill(),
        finding("bitwise.rounding.a@cpu", ["xor"]),
        finding("reduction.crash.b@cpu", ["sum"]),
        finding("old@cpu", status="known", kind="crash"),
    ]
    ranked = problems(findings)
    assert [(problem.status, problem.kind) for problem in ranked] == [
        ("new", "crash"),
        ("new", "wrong-value"),
        ("new", "rounding"),
        ("known", "crash"),
    ]
    for seed in range(5):
        assert problems(Random(seed).sample(findings, len(findings))) == ranked
