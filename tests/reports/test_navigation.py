"""Getting around `index.html`, which must say only what is so."""

import re
from dataclasses import replace

import pytest
from browsing import cell, clipboard, two_targets
from playwright.sync_api import expect
from report_samples import cell_of, finding, run_of, showcase
from wording import private_words

from zerodim.reports.merge import merge
from zerodim.reports.terms import TERMS

IS_UNCOVERED = """() => {
    const {left, top, right, bottom} = document.activeElement.getBoundingClientRect();
    return [[left + 2, top + 2], [right - 3, bottom - 3]].every(
        (corner) => document.elementFromPoint(...corner) === document.activeElement);
}"""


def test_a_target_without_values_is_not_green_for_a_wrong_value(open_report):
    meta = run_of(target="meta")
    meta.environments[0].blind_to = ["wrong-value"]
    page = open_report(merge([run_of(finding()), meta]), "#view=compare")
    expect(page.locator("#view-compare tbody").first).to_contain_text("cannot show it")
    expect(page.locator("#view-compare")).not_to_contain_text("not seen")


def test_a_partly_run_cell_can_disagree(open_report):
    cpu = run_of()
    cell_of(cpu, "fill_", "float16").counts["not_run"] = 3
    failing = run_of(finding("fill.crash.a@meta"), target="meta")
    page = open_report(merge([cpu, failing]), "#view=compare")
    problems, cells = page.locator("#view-compare tbody").all()
    expect(problems).to_contain_text("not seen, partly run")
    assert cells.inner_text().split() == ["fill_", "float16", "◐", "partly", "run", "✕", "new"]


def test_a_cell_says_when_the_example_is_of_another(open_report):
    wide = finding(ops=["fill_", "masked_fill_"], command="zerodim run --op fill_ --dtype float16")
    page = open_report(run_of(wide), "#view=matrix")
    cell(page, "masked_fill_", "float16").click()
    note = page.locator("#detail div.callout")
    expect(note).to_contain_text("Of its 2 cases, 1 is of masked_fill_ in float16.")
    expect(note).to_contain_text("shown below, is of fill_ in float16")
    expect(note.locator("pre")).to_have_text("zerodim run --op masked_fill_ --dtype float16")
    expect(page.locator("#list .problem")).to_contain_text("1 case · masked_fill_")


def test_the_findings_of_one_problem_can_be_told_apart(open_report):
    one = finding("fill.wrong-value.a.1@cpu", way="sign", condition={"rank": ["0"]})
    page = open_report(run_of(one, replace(one, id="fill.wrong-value.a.2@cpu", way="gross")))
    expect(page.locator("#list .members a")).to_have_text(["sign · 1 case", "gross · 1 case"])


def test_the_heat_map_has_families_with_the_problems_first(open_report):
    results = showcase()
    results.families = {"add": "arithmetic", "full": "tensor factory", "fill_": "fill"}
    results.families |= {"fill_diagonal_": "fill", "masked_fill_": "a selection"}
    page = open_report(results, "#view=matrix")
    expect(page.locator("#matrix [data-op] th")).to_have_text(
        ["full", "add", "fill_diagonal_", "fill_", "masked_fill_"]
    )
    page.get_by_label("Find an operation").fill("arith")
    expect(page.locator("#matrix [data-op] th")).to_have_text(["add"])


def test_many_rows_without_findings_are_folded(open_report):
    ops = ["fill_", *(f"op{number}" for number in range(50))]
    page = open_report(run_of(finding(), ops=ops), "#view=matrix")
    expect(page.locator("#matrix [data-op]")).to_have_count(1)
    page.get_by_role("button", name="Show 50 without findings").click()
    expect(page.locator("#matrix [data-op]")).to_have_count(51)


def test_the_search_box_shows_the_filter_in_force(open_report):
    page = open_report(showcase())
    box, shown = page.get_by_label("Search findings"), page.locator("#shown")
    for key in ("Enter", "Escape"):
        box.fill("sigfpe")
        box.press(key)
        page.keyboard.press("Escape")
        expect(box).to_have_value("sigfpe")
        expect(shown).to_have_text("1 of 3 findings")
    page.get_by_role("link", name="Rules").click()
    expect(page.locator("#unexercised")).to_contain_text("no-crash")
    page.get_by_role("link", name="Findings", exact=True).click()
    expect(shown).to_have_text("1 of 3 findings")
    page.get_by_role("button", name="Clear").click()
    expect(box).to_have_value("")
    box.focus()
    page.go_back()
    expect(box).to_have_value("sigfpe")


def test_search_finds_ids_statuses_and_other_names_of_a_dtype(open_report):
    narrow = finding("fill.crash.b@cpu", dtypes=["bfloat16"], status="known")
    page = open_report(run_of(finding(), narrow))
    for text, title in (
        ("torch.half", "wrong value"),
        ("known", "kills"),
        ("new", "wrong value"),
        (narrow.id, "kills"),
    ):
        page.get_by_label("Search findings").fill(text)
        expect(page.locator("#detail h2")).to_contain_text(title)
        expect(page.locator("#shown")).to_have_text("1 of 2 findings")


@pytest.mark.parametrize("fragment", ["#finding=diagonal-wrap@cpu", "#diagonal-wrap@cpu"])
def test_on_a_phone_a_printed_id_is_a_link_that_lands_on_its_finding(open_report, fragment):
    page = open_report(two_targets(), fragment, size=(390, 700))
    expect(page.locator("#detail h2")).to_contain_text("writes outside its view")
    expect(page.locator("#detail h2")).to_be_in_viewport(ratio=1)


def test_on_a_phone_the_first_screen_says_which_target_failed(open_report):
    failing = run_of(finding("fill.crash.a@meta"), target="meta")
    chips = open_report(merge([run_of(), failing]), size=(390, 700)).locator("#failing a")
    expect(chips).to_have_text(["meta: 1 defect"])
    expect(chips).to_be_in_viewport(ratio=1)


def test_focus_moves_into_a_finding_and_back_and_keys_outlast_a_filter(open_report):
    page = open_report(showcase())
    page.get_by_label("Target", exact=True).focus()
    page.get_by_label("Target", exact=True).select_option("cpu")
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    expect(page.locator("#detail h2")).to_contain_text("add kills the process")
    for key, place in (("Escape", "#list [aria-current]"), ("Enter", "#detail")) * 2:
        page.keyboard.press(key)
        expect(page.locator(place)).to_be_focused()


def test_the_focused_cell_is_never_hidden(open_report):
    wide = run_of(ops=[f"op{at}" for at in range(16)], dtypes=[f"dtype{at}" for at in range(16)])
    page = open_report(wide, "#view=matrix", size=(390, 400))
    page.locator("#matrix [tabindex]").focus()
    for key in ("ArrowDown", "ArrowRight", "ArrowUp", "ArrowLeft"):
        for _ in range(15):
            page.keyboard.press(key)
            assert page.evaluate(IS_UNCOVERED), key


def test_an_incomplete_run_says_why_before_all_else(open_report):
    results = run_of(incomplete=["stopped by SIGINT: 3 of 9 test items did not end"])
    page = open_report(results)
    expect(page.locator("h1")).to_contain_text("Incomplete")
    expect(page.get_by_text("3 of 9 test items did not end")).to_be_in_viewport(ratio=1)


def test_search_takes_overloads_short_dtypes_threads_and_the_condition(open_report):
    needs = {"ops": ["add", "sub"], "dtypes": ["float16", "complex64"]}
    one = finding("a.crash.b@cpu", ["add"], link="https://example.org/195547", condition=needs)
    page = open_report(run_of(one, finding(dtypes=["bfloat16"], status="known")))
    for text in ("aten.add.Tensor", "aten::sub.Scalar", "fp16", "complex64", "#195547", "bf16"):
        page.get_by_label("Search findings").fill(text)
        expect(page.locator("#detail h2")).to_contain_text("fill_" if text == "bf16" else "add")
        expect(page.locator("#shown")).to_have_text("1 of 2 findings")


def test_search_takes_what_only_another_key_of_the_condition_names(open_report):
    needs = {"ops": ["add"], "holder": ["uint16"], "steps": ["expand then add"]}
    page = open_report(run_of(finding("a.crash.b@cpu", ["add"], condition=needs), finding()))
    for text in ("torch.uint16", "expand"):
        page.get_by_label("Search findings").fill(text)
        expect(page.locator("#shown")).to_have_text("1 of 2 findings")
        expect(page.locator("#detail h2")).to_contain_text("add")


def test_typing_in_a_dropdown_chooses_an_option_and_copies_nothing(open_report):
    page = open_report(showcase())
    page.evaluate("navigator.clipboard.writeText('mine')")
    page.get_by_label("Symptom").focus()
    page.keyboard.type("crash")
    expect(page.locator("#shown")).to_have_text("1 of 3 findings")
    assert clipboard(page) == "mine"


def test_a_phone_shows_the_new_cases_and_the_theme_outlasts_a_reload(open_report):
    page = open_report(run_of(finding()), size=(360, 700))
    expect(page.locator(".totals td.new")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Dark theme").click()
    page.reload()
    expect(page.get_by_role("button", name="Light theme")).to_be_visible()


def test_two_calls_that_disagree_are_labelled_by_their_calls(open_report):
    calls = ["torch.exp(one)", "torch.exp(many)"]
    page = open_report(run_of(finding(calls=calls, expected="1.0", observed="2.0")))
    expect(page.locator(".outcomes b")).to_have_text(calls)
    expect(page.locator(".outcomes")).not_to_contain_text("Expected")


def test_the_page_defines_its_terms_and_uses_none_of_the_codes(open_report):
    results = two_targets()
    results.families["fill_"] = "lawful: pointwise"
    page = open_report(results)
    assert page.locator("#terms dl").first.locator("dt").all_text_contents() == list(TERMS)
    for tab in page.locator("#tabs a").all():
        tab.click()
        expect(tab).to_have_attribute("aria-current", "true")
    page.locator("script, style").evaluate_all("nodes => nodes.forEach((node) => node.remove())")
    shown = re.sub(r'<|class="[^"]*"|id="[^"]*"', " ", page.content())
    assert "no model: pointwise" in shown and private_words(shown) == []
