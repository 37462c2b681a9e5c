"""The examples in the docs are run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import find, settings

from zerodim.conformance import assert_conforms
from zerodim.reference.errors import BadInput
from zerodim.reference.source.parser import parse
from zerodim.strategies import cases, layouts, numbers

ROOT = Path(__file__).parents[2]
SEARCH = settings(database=None, derandomize=True, max_examples=500)


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


@pytest.mark.parametrize("block", python_blocks("python.md"), ids=["cases", "values"])
def test_the_api_examples_pass(block):
    scope = {}
    exec(block, scope)
    (example,) = (value for name, value in scope.items() if name.startswith("test_"))
    assert example() is None


def test_the_documented_operation_needs_no_other_edit(tmp_path):
    run = """
import sys
from zerodim.conformance.cli import main
sys.exit(main(["run", "--op", "logical_not", "--target", "cpu", "-n", "1"]))
"""
    blocks = ["from __future__ import annotations", *python_blocks("architecture.md"), run]
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(blocks)],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        env=os.environ,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"[1-9][\d,]{2,} cases judged", done.stdout)


def test_assert_conforms_tells_known_from_right_and_raises_when_strict():
    case = parse("torch.full((1,), 1e5, dtype=torch.half)").case
    assert assert_conforms(parse("torch.full((2,), 1.5)").case) == "pass"
    assert assert_conforms(case) == "known"
    with pytest.raises(AssertionError, match="known as one-element-unchecked"):
        assert_conforms(case, strict=True)


def test_strategies_shrink_to_the_plainest_example():
    assert find(numbers("half"), lambda number: abs(number) > 65504, settings=SEARCH) == 65505
    assert find(layouts(), lambda view: True, settings=SEARCH)[:4] == ((), (), 0, 0)
    simplest = find(cases("fill_", "int8"), lambda case: True, settings=SEARCH)
    assert simplest.inputs[0].shape == ()
    assert len(simplest.steps) == 1


def test_an_unknown_operation_gets_the_nearest_name():
    with pytest.raises(BadInput, match="masked_fill"):
        cases("maskedfill")


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\((?!https?:|#)([\w./-]+)", page.read_text())
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
