"""A user meets ten terms, and none of the code's own."""

import ast
import re

import pytest
from command_line import ROOT
from wording import OF_THE_CODE, private_words

from zerodim.conformance.commands import cli
from zerodim.reports.terms import COUNT_MEANINGS, TERMS

PAGES = [
    page
    for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md")))
    if page.name != "architecture.md"
]


def test_the_check_tells_prose_from_names():
    assert private_words("Ground: a lawful call") and private_words("2 new problems.")
    assert not private_words("law.lawful, `cells`, always, a standard deviation")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_for_users_has_no_word_of_the_code(page):
    assert private_words(page.read_text()) == []


@pytest.mark.parametrize("folder", ["conformance", "reference", "reports", "strategies"])
def test_no_message_has_one(folder):
    """Any string with a space may reach a terminal, a report or a draft. Docstrings do not."""
    found = []
    for path in (ROOT / folder).rglob("*.py"):
        source = path.read_text()
        nodes = list(ast.walk(ast.parse(source))) if OF_THE_CODE.search(source) else []
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            text = node.value if isinstance(node, ast.Constant) and node not in docstrings else ""
            if isinstance(text, str) and " " in text.strip():
                found += [(path.name, words) for words in private_words(text)]
    assert found == []


@pytest.mark.parametrize(
    "words", ["list ops", "list rules", "list defects", "list targets", "explain special_i0"]
)
def test_nor_has_what_a_command_puts_together(words, capsys):
    assert cli._dispatch(words.split()) == 0
    assert private_words(" ".join(capsys.readouterr().out.split())) == []


def test_the_manual_defines_the_terms_as_the_report_does():
    page = (ROOT / "docs/reports.md").read_text()
    section = page.split("## Terms")[1].split("\n## ")[0]
    assert dict(re.findall(r"^\| (\w+) \| (.*) \|$", section, re.M)[1:]) == TERMS
    assert len(TERMS) <= 10 and all(meaning in page for meaning in COUNT_MEANINGS.values())
