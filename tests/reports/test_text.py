"""The terminal summary, Markdown and JUnit XML."""

from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from report_samples import AWKWARD, awkward, finding, large, run_of, showcase

from zerodim.reports import drafts, junit, markdown, terminal
from zerodim.reports.overview import Overview
from zerodim.reports.results import Severity
from zerodim.reports.text import one_line, web_link

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def test_plain_spells_out_what_a_terminal_would_obey():
    assert terminal.plain("a\x1b[2J\rb\r\nc\x9b\u202e\udc80 é") == (
        "a\\x1b[2J\\rb\nc\\x9b\\u202e\\udc80 é"
    )


def test_the_terminal_summary_answers_the_first_questions():
    results = showcase()
    results.run.incomplete = ["interrupted"]
    text = terminal.summary(results, "out")
    for line in (
        "NEW rounding: full rounds to the wrong neighbour",
        "  diagonal-wrap: fill_diagonal_ writes outside its view",
        "Known defect fixed: half-overflow on cpu: its example passes",
        "Note on cpu: This release is newer than any known.",
        "CUDA: not run (no GPU is visible)",
        "cpu: 10 cases of add not run (three crashes)",
        "Incomplete: interrupted",
        "Report: out/index.html",
    ):
        assert line in text.splitlines()


@pytest.mark.parametrize(
    ("strict", "verdict"),
    [
        (False, "Passed: nothing new, 1 known defect"),
        (True, "Failed: 1 known defect under --strict, nothing new"),
    ],
)
def test_known_defects_fail_only_a_strict_run(strict, verdict):
    results = run_of(finding(status="known"), strict=strict)
    assert verdict in terminal.summary(results, "out").splitlines()
    assert ElementTree.fromstring(junit.render(Overview(results))).get("failures") == str(+strict)


def test_summaries_stay_short_with_many_findings():
    results = large(targets=1, findings=300)
    assert len(terminal.summary(results, "out").splitlines()) < 80
    assert len(markdown.summary(Overview(results))) < 50_000


def test_backend_text_is_inert_in_the_terminal():
    assert terminal.summary(awkward(), "out").replace("\n", "").isprintable()


def test_junit_tells_passes_failures_and_everything_else_apart():
    root = ElementTree.fromstring(junit.render(Overview(showcase())))
    tests = {test.get("name"): [child.tag for child in test] for test in root.iter("testcase")}
    assert tests["fill_[int8]"] == tests["complete"] == []
    assert tests["full[float16]"] == ["failure"]
    for name in ("fill_diagonal_[bool]", "add[int64]", "add[bool]", "add[int32]", "CUDA"):
        assert tests[name] == ["skipped"]
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["42", "2", "0"]
    assert "skipped" not in root.attrib
    assert "expected: [1.001, 1.001]" in root.find(".//failure").text


def test_junit_fails_on_a_finding_whose_cell_never_finished():
    results = run_of(finding(), incomplete=["interrupted"])
    results.cells = []
    root = ElementTree.fromstring(junit.render(Overview(results)))
    assert (root.get("failures"), root.find(".//error").get("message")) == ("1", "interrupted")


def test_backend_text_stays_text_in_xml():
    root = ElementTree.fromstring(junit.render(Overview(awkward())).encode())
    assert terminal.plain(AWKWARD) in root.find(".//failure").text


@pytest.mark.parametrize(
    "text", [AWKWARD, "_a_ **b** ~~c~~ `d` fill_ &amp; \\", "- item", "1. item", "> quote", "---"]
)
def test_inline_markdown_reads_back_as_the_same_text(text):
    opening, content, _ = PARSER.parse(markdown.inline(text))
    assert opening.type == "paragraph_open"
    assert [(child.type, child.content) for child in content.children] == [("text", one_line(text))]


def test_backend_text_stays_text_in_markdown_documents():
    results = awkward()
    for document in (
        markdown.summary(Overview(results)),
        drafts.draft(results.findings[1], results),
    ):
        html = PARSER.render(document.encode().decode())
        assert "&lt;b&gt;bold" in html
        assert not any(tag in html for tag in ("<img", "<b>", "<a ", "</script", "<h1>heading"))


def test_a_draft_has_all_that_an_upstream_report_needs():
    results = showcase()
    draft = drafts.draft(results.findings[0], results)
    assert f"```python\n{results.findings[0].repro_source}```" in draft
    for part in ("[1.001, 1.001]", "[1.0, 1.0]", "Round once", "IEEE 754", "torch: 2.13.0", "AVX2"):
        assert part in draft


@pytest.mark.parametrize(("releases", "warns"), [("fixed in 2.15", True), ("not fixed", False)])
def test_a_draft_warns_of_a_defect_that_is_fixed(releases, warns):
    known = finding(status="known", releases=f"from 2.8, {releases}")
    assert ("> This is fixed in torch 2.15." in drafts.draft(known, run_of())) == warns


def test_a_title_leaves_room_for_the_target_in_a_draft():
    needs = {"ops": ["fill_"], "size": ["2 or more"]}
    found = finding("a.crash.b@inductor", summary=f"`{'x' * 55}` hangs", condition=needs)
    assert f"# inductor: {found.summary}\n" in drafts.draft(found, run_of())


def test_a_draft_needs_no_editing_and_every_report_names_each_operation():
    ops = [f"_foreach_op{number}_" for number in range(30)]
    title = "`x.fill_(2**53)` and __or__ give [1] <b>"
    known = finding(ops=ops, title=title, status="known", severity=Severity.INTENDED)
    draft = drafts.draft(known, run_of(ops=ops))
    assert "# `x.fill_(2**53)` and `__or__` give `[1]` `<b>`\n" in draft
    assert "\\" not in draft and " more" not in draft and "likely intended" in draft
    results = run_of(finding(ops=ops), ops=ops)
    summary = PARSER.render(markdown.summary(Overview(results)))
    for text in (draft, summary, terminal.summary(results, "out")):
        assert all(op in text for op in ops)


@pytest.mark.parametrize(
    "link", ["javascript:alert(1)", "file:///a", "//example.org", "https://example.org/a b", ""]
)
def test_only_web_addresses_become_links(link):
    assert web_link(link) == ""
    assert web_link("https://example.org/a?b=1#c") == "https://example.org/a?b=1#c"
