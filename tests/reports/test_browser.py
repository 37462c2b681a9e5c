"""`index.html`, opened from a file in real Chromium."""

from browsing import cards, cell, clipboard, two_targets
from playwright.sync_api import expect
from report_samples import AWKWARD, awkward, cell_of, finding, large, run_of, showcase

from zerodim.reports.merge import merge
from zerodim.reports.results import OperatorUse, Results, WrongElement
from zerodim.reports.text import plain


def test_the_first_screen_has_the_verdict_the_news_and_the_gaps(open_report):
    overview = open_report(showcase()).locator("#overview")
    for text in (
        "Failed 1 new defect",
        "torch 2.13.0",
        "full rounds to the wrong neighbour",
        "CUDA: not run (no GPU is visible)",
        "newer than any known",
        "10 unsupported cases: the target lacks that call or dtype",
        "2 of 3 operators are not judged",
        "1 of 38 pairs of an operation and a dtype checked for all inputs",
    ):
        expect(overview.get_by_text(text)).to_be_in_viewport(ratio=1)


def test_a_finding_shows_its_evidence(open_report):
    page = open_report(showcase())
    detail = page.locator("#detail")
    assert detail.locator(".field").all_inner_texts() == [
        *("0", "01111", "0000000001"),
        *("0", "01111", "0000000000"),
    ]
    assert detail.locator("mark").all_inner_texts() == ["1", "0"]
    expected, observed = (mark.bounding_box() for mark in detail.locator("mark").all())
    assert expected["x"] == observed["x"]
    for text in ("IEEE 754", "round-once: rounds up", "Not yet run.", "zerodim run --op full"):
        expect(detail.get_by_text(text).first).to_be_visible()
    detail.get_by_role("button", name="Copy script").click()
    expect(detail.get_by_text("Copied")).to_be_visible()
    assert clipboard(page) == showcase().findings[0].repro_source


def test_bits_of_complex_numbers_and_wide_integers(open_report):
    elements = [
        WrongElement("z", "1j", "-1j", ["0000", "3c00"], ["0000", "bc00"], [1, 5, 10]),
        WrongElement("n", "-1", "-2", ["0xffffffffffffffff"], ["0xfffffffffffffffe"], [64]),
    ]
    bits = open_report(run_of(finding(elements=elements))).locator(".bits tbody")
    assert [part.locator("mark").count() for part in bits.all()] == [0, 2, 2]
    expect(bits.nth(1)).to_contain_text("z, imaginary part")


def test_a_link_opens_its_finding_with_a_picture_of_the_storage(open_report):
    page = open_report(showcase(), "#finding=diagonal-wrap-cpu")
    expect(page.locator("#detail h2")).to_be_in_viewport()
    assert page.locator(".marks td").all_inner_texts() == ["", "", "", "stray", "missed"]
    expect(page.locator("#detail a[rel]")).to_have_attribute("href", "https://example.org/issues/1")
    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_text("Copied")).to_be_visible()
    assert clipboard(page) == page.url


def test_the_heat_map_needs_no_colour_and_a_click_filters(open_report):
    page = open_report(two_targets(), "#view=matrix")
    places = [("add", dtype) for dtype in ("bool", "int8", "int32", "int64", "float32")]
    places += [("full", "float16"), ("fill_diagonal_", "bool")]
    signs = [cell(page, *place).inner_text() for place in places]
    assert len(set(signs) - {""}) == 7
    cell(page, "fill_", "float16").hover()
    expect(page.locator("#cell-info")).to_contain_text("all of: every float16 bit pattern")
    cell(page, "fill_diagonal_", "int8").click()
    expect(page.locator("#shown")).to_have_text("1 of 4 findings")
    expect(page.locator("#detail h2")).to_contain_text("writes outside its view")
    page.go_back()
    page.locator("#matrix-targets").get_by_text("meta").click()
    expect(cell(page, "fill_", "float16")).to_have_attribute("aria-label", "new")


def test_side_by_side_tells_not_seen_from_not_run(open_report):
    page = open_report(two_targets(), "#view=compare")
    problems, cells = page.locator("#view-compare tbody").all()
    expect(problems.locator("tr", has_text="fill_ kills")).to_contain_text("not seen")
    expect(problems.locator("tr", has_text="wrong neighbour")).to_contain_text("not run")
    assert cells.inner_text().split() == ["fill_", "float16", "✓", "passed", "✕", "new"]


def test_side_by_side_sees_a_finding_that_is_baselined_on_one_target_only(open_report):
    accepted = finding("fill.wrong-value.fill-value@meta", status="baselined")
    page = open_report(merge([run_of(finding()), run_of(accepted, target="meta")]), "#view=compare")
    expect(page.locator("#view-compare")).to_contain_text("dtypes where they disagree")
    expect(page.locator("#view-compare")).not_to_contain_text("not seen")


def test_search_and_filters_narrow_the_list(open_report):
    page = open_report(two_targets())
    page.get_by_label("Search findings").press_sequentially("sigfpe int64")
    expect(page.locator("#detail")).to_contain_text("flaky")
    expect(page.get_by_label("Search findings")).to_have_value("sigfpe int64")
    page.get_by_label("Status").select_option("known")
    expect(page.locator("#detail")).to_have_text("No finding matches these filters.")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#shown")).to_have_text("4 of 4 findings")
    page.get_by_role("link", name="Rules").click()
    expect(page.locator("#view-rules tr", has_text="no-crash")).to_contain_text("not exercised")
    expect(page.locator("#exhaustive")).to_contain_text("1 combination of fill_ in float16 on cpu")
    page.locator("#view-rules tr", has_text="only-the-view").get_by_role("link").click()
    expect(page.locator("#shown")).to_have_text("1 of 4 findings")


def test_the_keyboard_is_enough(open_report):
    page = open_report(showcase())
    for key, title in (("j", "add kills"), ("j", "outside its view"), ("k", "add kills")):
        page.keyboard.press(key)
        expect(page.locator("#detail h2")).to_contain_text(title)
    page.get_by_role("link", name="Operations × dtypes").press("Enter")
    page.locator("#matrix [tabindex]").focus()
    for key in ("ArrowUp", "ArrowLeft", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#detail")).to_be_focused()
    assert page.url.endswith("op=fill_diagonal_&dtype=int8")
    page.keyboard.press("/")
    expect(page.get_by_label("Search findings")).to_be_focused()
    page.go_back()
    expect(cell(page, "fill_diagonal_", "int8")).to_be_focused()


def test_agreement_and_refusals_get_no_tick_and_only_a_result_covers(open_report):
    results = run_of(ops=["add", "exp", "conv2d"], dtypes=["float32"])
    for op, basis in (("add", "right_value"), ("exp", "agreed"), ("conv2d", "refused_alike")):
        own = cell_of(results, op, "float32")
        own.passes, own.returned = {basis: 10}, op != "conv2d"
        own.operators = [op] if own.returned else []
        results.operators.append(OperatorUse(op, "modelled" if op == "add" else "lawful", op=op))
    page = open_report(results, "#view=matrix")
    assert page.locator("td.cell").all_inner_texts() == ["✓", "R", "≈"]
    headings = page.locator(".totals thead th").all_text_contents()
    assert headings == ["Cases on", "New", "Right values", "Only agreed", "Refused alike"]
    page.get_by_role("link", name="Operators on cpu").click()
    expect(cards(page)[1].locator("h3, summary")).to_have_text(
        [
            "Without a model: 2 operators, 1 covered in this run",
            "Agreement only 1",
            "Refusals only 1",
        ]
    )


def test_each_operator_has_its_standing_and_its_reason(open_report):
    page = open_report(showcase(), "#view=operators")
    assert [card.locator("h3, summary, .tags").all_inner_texts() for card in cards(page)] == [
        ["Modelled: 1 operator", "Judged in this run 1", "add_"],
        ["Without a model: 1 operator", "Pointwise, not judged 1", "special_i0"],
        ["Left out: 1 operator", "It is random 1", "rand"],
    ]
    for pasted, name in (
        ("torch.special.i0", "special_i0"),
        ("torch.ops.aten.add_.Scalar", "add_"),
    ):
        page.get_by_label("Find an operator").fill(pasted)
        expect(page.locator("#operators .tags")).to_have_text([name])
    page.locator("#operators").get_by_role("link", name="add_").click()
    expect(cell(page, "add", "bool")).to_be_visible()


def test_the_theme_follows_the_system_until_it_is_chosen(open_report):
    page = open_report(showcase())
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.get_by_role("button", name="Light theme").click()
    assert page.evaluate(background) == light


def test_a_narrow_window_needs_no_sideways_scrolling(open_report):
    page = open_report(two_targets())
    page.set_viewport_size({"width": 400, "height": 800})
    for tab in page.locator("#tabs a").all():
        tab.click()
        expect(tab).to_have_attribute("aria-current", "true")
        assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_backend_text_stays_text(open_report):
    page = open_report(merge([awkward(), run_of()]))
    assert page.locator("#detail .observed pre").text_content() == plain(AWKWARD)
    for tab in page.locator("#tabs a").all():
        tab.click()
        expect(tab).to_have_attribute("aria-current", "true")
    assert page.locator("img, a:not([href^='#']), b:text('bold')").count() == 0
    assert page.title().startswith("zerodim: Incomplete")


def test_results_without_a_case_open_and_do_not_read_as_a_pass(open_report):
    page = open_report(Results())
    expect(page.locator("h1")).to_have_text("Incomplete no case was judged")
    expect(page.locator("#detail")).to_have_text("There are no findings.")
    expect(page.locator(".totals")).to_have_count(0)
    page.get_by_role("link", name="dtypes").click()
    expect(page.locator("#cell-info")).to_have_text("Nothing was run.")


def test_two_thousand_findings_open(open_report):
    page = open_report(large(targets=8, findings=2000))
    expect(page.locator("#shown")).to_have_text("2,000 of 2,000 findings")
