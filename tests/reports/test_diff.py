import pytest
from report_samples import AWKWARD, awkward, cell_of, finding, run_of

from zerodim.reference.errors import BadInput
from zerodim.reports.diff import compare, describe
from zerodim.reports.merge import merge

DEFECT = finding()
WIDER = finding(dtypes=["float16", "float32"])


def categories(old, new):
    return [change.category for change in compare(old, new).changes]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (run_of(DEFECT), run_of(DEFECT, torch="2.16.0"), []),
        (run_of(), run_of(DEFECT, torch="2.16.0"), ["broke"]),
        (run_of(), run_of(finding(status="known")), ["broke"]),
        (run_of(DEFECT), run_of(WIDER), ["broke"]),
        (run_of(DEFECT), run_of(WIDER, seed=1), ["broke"]),
        (run_of(DEFECT), run_of(torch="2.16.0"), ["fixed"]),
        (run_of(WIDER), run_of(DEFECT), ["changed"]),
        (run_of(DEFECT), run_of(finding(status="baselined")), ["changed"]),
        (run_of(DEFECT), run_of(finding("fill.crash.a@cpu")), ["changed", "changed"]),
        (run_of(DEFECT), run_of(finding("fill.crash.a@cpu", failed=1)), ["broke", "fixed"]),
        (run_of(ops=["add"]), run_of(DEFECT), ["first-seen"]),
        (run_of(DEFECT), run_of(ops=["add"]), ["not-checked"]),
        (run_of(WIDER), run_of(dtypes=["float16"]), ["not-checked"]),
        (run_of(DEFECT), run_of(incomplete=["interrupted"]), ["not-checked"]),
        (run_of(DEFECT), run_of(profile="smoke"), ["not-checked"]),
        (run_of(DEFECT), run_of(finding("fill.wrong-value.fill-value@lazy"), target="lazy"), []),
    ],
)
def test_each_change_lands_in_its_category(old, new, expected):
    assert categories(old, new) == expected
    assert compare(old, new).exit_status == (3 if new.run.incomplete else "broke" in expected)


def test_a_cell_with_cases_left_out_proves_no_fix():
    new = run_of()
    cell_of(new, "fill_", "float16").counts["not_run"] = 1
    assert categories(run_of(DEFECT), new) == ["not-checked"]


def test_losing_support_is_a_break_and_no_fix():
    new = run_of()
    cell_of(new, "fill_", "float16").counts = {"unsupported": 10}
    assert categories(run_of(DEFECT), new) == ["not-checked", "broke"]


def test_a_target_that_only_one_run_has_is_named_and_not_called_fixed():
    old = merge([run_of(), run_of(finding("fill.crash.a@meta"), target="meta")])
    difference = compare(old, run_of())
    assert difference.changes == []
    assert "Not compared: meta on torch 2.13.0 is only in the old run." in describe(difference)


def test_runs_without_a_common_target_are_refused():
    with pytest.raises(BadInput, match="no target in common"):
        compare(merge([run_of(), run_of(target="meta")]), run_of(target="lazy"))


def test_the_description_holds_no_control_characters():
    text = describe(compare(run_of(ops=[AWKWARD], dtypes=[AWKWARD]), awkward()))
    assert "Broke (1):" in text
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("other", [{"torch": "2.16.0"}, {"seed": 1}, {"hypothesis": "7"}])
@pytest.mark.parametrize("status", ["known", "new"])
def test_a_case_that_only_one_run_drew_shows_no_break_and_no_fix(status, other):
    rare = finding(status=status, failed=99)
    wider = finding(status=status, failed=99, dtypes=["float16", "float32"])
    assert categories(run_of(), run_of(rare, **other)) == ["first-seen"]
    assert categories(run_of(rare), run_of(**other)) == ["not-checked"]
    assert categories(run_of(rare), run_of(wider, **other)) == []


def test_runs_with_the_same_cases_need_no_digests():
    late = finding(failed=99)
    assert categories(run_of(), run_of(late)) == ["broke"]
    assert categories(run_of(late), run_of()) == ["fixed"]


def test_a_fix_stays_one_where_another_defect_turns_up_in_its_cell():
    new = run_of(finding("other@cpu", status="known", failed=99), torch="2.16.0")
    assert categories(run_of(DEFECT), new) == ["first-seen", "fixed"]


def test_a_stray_refusal_is_no_sign_of_support():
    old, new = run_of(), run_of()
    cell_of(old, "fill_", "float16").counts = {"unsupported": 50, "pass": 1}
    cell_of(new, "fill_", "float16").counts = {"unsupported": 51}
    assert categories(old, new) == categories(new, old) == []
