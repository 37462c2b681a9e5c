"""The examples in the docs are run as they are written."""

import re
import shlex
import shutil

import pytest
from command_line import ROOT, results_in, zerodim
from hypothesis import find, settings

from zerodim.conformance import assert_conforms
from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.snippets.parser import parse
from zerodim.reference.errors import BadInput
from zerodim.reference.rules import GroundKind
from zerodim.strategies import cases, layouts, numbers

SEARCH = settings(database=None, derandomize=True, max_examples=500)


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


@pytest.mark.parametrize("block", python_blocks("python.md"), ids=["cases", "values"])
def test_the_api_examples_pass(block):
    scope = {}
    exec(block, scope)
    (example,) = (value for name, value in scope.items() if name.startswith("test_"))
    assert example() is None


@pytest.mark.parametrize("heading", ["Adding an operation", "Adding a target"])
@pytest.mark.slow
def test_an_addition_works_exactly_as_printed(heading, tmp_path):
    section = (
        (ROOT / "docs/architecture.md").read_text().split(f"## {heading}")[1].split("\n## ")[0]
    )
    for folder in ("conformance", "reference", "reports", "strategies"):
        shutil.copytree(ROOT / folder, tmp_path / "copy/zerodim" / folder)
    for path, source in re.findall(r" as `(\S+)`:\n\n```python\n(.*?)```", section, re.S):
        (tmp_path / "copy/zerodim" / path).write_text(source)
    # The entry points of an installed zerodim would load that one first.
    copy = {"PYTHONPATH": str(tmp_path / "copy"), "HYPOTHESIS_NO_PLUGINS": "1"}
    ran, checked = (
        zerodim(tmp_path, *shlex.split(line), **copy)
        for line in re.findall(r"^zerodim (.*)", section, re.M)
    )
    assert (ran.returncode, checked.returncode) == (0, 0), ran.said + checked.said
    assert results_in(tmp_path)["summary"]["pass"] > 50
    assert checked.stdout.endswith("Verdict: pass\n")


def test_the_model_that_is_printed_is_the_one_in_use():
    source = (ROOT / "reference/operations/threshold_backward.py").read_text()
    assert source in python_blocks("architecture.md")


def test_assert_conforms_tells_known_from_right_and_raises_when_strict():
    case = parse("torch.full((1,), 1e5, dtype=torch.half)").case
    assert assert_conforms(parse("torch.full((2,), 1.5)").case) == "pass"
    assert assert_conforms(case) == "known"
    with pytest.raises(AssertionError, match="known as one-element-unchecked"):
        assert_conforms(case, strict=True)


def test_the_readme_leads_with_known_defects_against_a_written_rule(cpu):
    kinds = []
    for line in python_blocks("../README.md")[0].splitlines():
        failure = cpu.verdict(parse(line).case).failures[-1]
        (name,) = failure.deviations
        rules = [failure.rule, *(rule for rule, _ in DEVIATIONS[name].twins)]
        kinds.append({rule.ground.basis for rule in rules})
    assert all(own & {GroundKind.DOCUMENTED, GroundKind.STANDARD} for own in kinds[:3])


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


def test_a_link_to_a_section_finds_its_heading():
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]
    anchors = {
        page: {
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", page.read_text(), re.M)
        }
        for page in pages
    }
    lost = [
        (page.name, name, anchor)
        for page in pages
        for name, anchor in re.findall(r"\]\(([\w/]+\.md)?#([\w-]+)\)", page.read_text())
        if anchor not in anchors[page.parent / name if name else page]
    ]
    assert lost == []


def test_each_workflow_to_copy_pins_the_hypothesis_that_is_tested():
    pin = re.search(r"^hypothesis==\S+", (ROOT / "requirements-dev.txt").read_text(), re.M)[0]
    workflows = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)
    assert workflows and all(pin in workflow for workflow in workflows)
