"""The generated pages of the manual."""

import re
from pathlib import Path

import manual
import pytest

from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.reference.rules import RULES

DOCS = Path(__file__).resolve().parents[2] / "docs"


@pytest.fixture(scope="module")
def pages():
    return manual.pages()


def entries(page):
    return dict(re.findall(r"^### (\S+)\n(.*?)(?=^##|\Z)", page, re.M | re.S))


@pytest.mark.parametrize("name", ["specification.md", "findings.md"])
def test_a_page_is_not_stale(name, pages):
    is_current = (DOCS / name).read_text(encoding="utf-8") == pages[name]
    assert is_current, f"docs/{name} is stale: run `make docs`"


def test_the_specification_has_every_rule_with_its_note(pages):
    found = entries(pages["specification.md"])
    assert found.keys() == RULES.keys()
    assert all(RULES[name].note in text for name, text in found.items())
    assert all(rule.note for name, rule in RULES.items() if name.startswith("cuda."))


def test_a_finding_claims_a_search_only_where_one_was_made(pages):
    found = entries(pages["findings.md"])
    assert found.keys() == DEVIATIONS.keys()
    for name, deviation in DEVIATIONS.items():
        assert deviation.example in found[name] and deviation.link in found[name]
        assert ("found no report" in found[name]) == (deviation.searched and not deviation.link)
