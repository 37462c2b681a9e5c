"""From a wrong answer to an explanation, a draft and a regression test."""

import json
import re
import sys
import textwrap
from contextlib import closing
from pathlib import Path

import pytest
from command_line import ROOT
from examining import case_of, fails_afresh, finding_of, judge_for
from forging import holding, right_end

from zerodim.conformance.commands import check, cli, explain
from zerodim.conformance.conditions.signatures import signature_of
from zerodim.conformance.engine.checking import check_snippet, render, side_by_side
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.known.registry import DEVIATIONS, most_convincing_first
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.parser import parse
from zerodim.reports.results import Severity

FAULTS = """
import torch

real = torch.Tensor.fill_

def fill_(self, value):
    if value == 3:
        raise RuntimeError("no threes")
    if value in (4, 5):
        raise RecursionError("maximum recursion depth exceeded" + " in comparison" * (value - 4))
    return real(self, {1.00048828125: 1.001, 300: 0}.get(value, value))

torch.Tensor.fill_ = fill_
"""
TIE = "x = torch.zeros(5, dtype=torch.half); x.fill_(1.00048828125)"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("path")
    (folder / "ties.py").write_text(FAULTS)
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        server = Server()
    with closing(server):
        yield server


@pytest.fixture
def zerodim(server, tmp_path, monkeypatch, capsys):
    """Runs a command on the shared server, and gives its status, output and interpreters."""
    pythons = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(server, "close", lambda: None)
    for command in (check, explain):
        monkeypatch.setattr(command, "Server", lambda python: pythons.append(python) or server)
    return lambda *words: (cli._dispatch(list(words)), capsys.readouterr().out, pythons)


def test_a_defect_is_explained_and_its_draft_written(zerodim, tmp_path):
    status, said, _ = zerodim("explain", "diagonal-wrap-stray-write@cpu")
    assert status == 0 and "seen on torch" in said and "not fixed" in said
    assert "right:" in said and "wrong:" in said
    assert "(self, device):" in (tmp_path / said.split("Draft: ")[1].strip()).read_text()


def test_a_defect_that_cannot_run_here_is_predicted(zerodim, tmp_path):
    status, said, _ = zerodim("explain", "pad-through-double", "--target=mps", "--out=elsewhere")
    assert status == 0 and "the example was not run" in said
    assert "right:     tensor([9007199254740993" in said
    assert "wrong:     tensor([9007199254740992" in said
    assert "import torch" in next((tmp_path / "elsewhere" / "drafts").iterdir()).read_text()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("convert.nearest-even", "double-rounding: A double is rounded"),
        ("aten.fill_diagonal_.default", "diagonal-wrap-stray-write: "),
    ],
)
def test_a_rule_or_an_operator_is_explained_with_its_defects(zerodim, name, text):
    assert text in zerodim("explain", name)[1]


def test_check_writes_a_draft_that_cites_the_rule_that_was_broken(zerodim, tmp_path):
    status, said, _ = zerodim("check", TIE, "--target=cpu", "--import=ties", "--out=report")
    (found,) = json.loads((tmp_path / "report" / "results.json").read_text())["findings"]
    assert status == 1 and f"Draft: report/{found['draft']}" in said
    assert found["condition"]["value"] == ["inexact"] and len(found["title"]) <= 100
    assert "ties to even" in (tmp_path / "report" / found["draft"]).read_text()


def test_check_runs_every_python(zerodim, tmp_path):
    (tmp_path / "python").symlink_to(sys.executable)
    flags = ["--target=cpu", "--json", "--python", sys.executable, "--python=./python"]
    _, said, pythons = zerodim("check", TIE, *flags)
    assert pythons == [sys.executable, "./python"] and len(json.loads(said)["targets"]) == 2


def test_releases_stand_side_by_side_and_the_worst_gives_the_verdict(server):
    old, new = (
        check_snippet(parse(TIE, "test"), "test", server, Options(["cpu"], imports=imports))
        for imports in (["ties"], [])
    )
    old.targets[0].torch, new.targets[0].torch = "2.1", "2.2"
    both = side_by_side([old, new])
    rows = render(both).split("Side by side:\n")[1].splitlines()[:2]
    assert [row.split()[1:4] for row in rows] == [["2.1", "cpu", "new"], ["2.2", "cpu", "pass"]]
    assert "[1.0009765625, " in rows[0] and "[1.0, " in rows[1] and both.exit_status == 1


def test_a_missed_error_shows_what_was_stored_instead(server):
    case = case_of("x = torch.zeros(1, dtype=torch.half); x.fill_(1e5)")
    assert "gives tensor([inf]" in finding_of(Runner(server, "cpu"), case).observed


@pytest.mark.parametrize(
    ("source", "assertion"),
    [
        (TIE, "assertEqual"),
        ("x = torch.zeros(2); x.fill_(3)", "assertEqual"),
        ("x = torch.zeros(2, dtype=torch.int8); x.fill_(300)", "assertRaises"),
    ],
)
def test_a_regression_test_fails_until_the_fault_is_mended(server, source, assertion):
    runner = Runner(server, "cpu", ["ties"])
    method = finding_of(runner, case_of(source)).test
    name = method.removeprefix("def ").partition("(self, device):")[0]
    script = "import unittest, torch\nclass Test(unittest.TestCase):\n"
    script += f"{textwrap.indent(method, '    ')}\nTest().{name}('cpu')"
    assert f"self.{assertion}(" in method and "device=device" in method
    assert fails_afresh(runner, f"{FAULTS}\n{script}") and not fails_afresh(runner, script)


def test_the_test_of_a_subclass_needs_no_module_of_the_user_and_passes_once_mended(server, folder):
    (folder / "masked.py").write_text((ROOT / "examples/masked_backend.py").read_text())
    runner = Runner(server, "masked:backend")
    case = parse("x = torch.ones(2)  # input as wrapper\ntorch.add(3, x)", "test").case
    method = finding_of(runner, case).test
    script = "import unittest, torch\n{}\n" + method.replace("{", "{{").replace("}", "}}")
    script += f"{method[4:].partition('(')[0]}(unittest.TestCase(), 'cpu')"
    assert "masked.backend" not in method and fails_afresh(runner, script.format(""))
    assert not fails_afresh(runner, script.format("torch.add = lambda one, other: other + one"))


def test_the_test_of_a_dtensor_leaves_the_process_that_runs_it_alive(server):
    runner, source = Runner(server, "dtensor"), DEVIATIONS["dtensor-fills-each-part"].example
    method = finding_of(runner, parse(source).case).test
    call = f"{method[4:].partition('(')[0]}(unittest.TestCase(), 'cpu')"
    script = "import unittest, torch\n{}\nwith unittest.TestCase().assertRaises(AssertionError):"
    assert not fails_afresh(runner, f"{script.format(method)}\n    {call}")
    mended = method.replace("'Shard(0)'", "'Replicate'")
    assert not fails_afresh(runner, f"import unittest, torch\n{mended}\n{call}")


@pytest.mark.parametrize(
    ("name", "summary"),
    [
        (
            "zero-dim-tangent-becomes-double",
            "`torch.func.jvp(lambda p0: p0 * 0.25)` gives dtype float64 instead of float32",
        ),
        ("gradients-share-storage", "The gradient of `t4 * (2+1j)` wrongly shares storage"),
        (
            "e8m0-rounds-up-from-smallest",
            "`torch.full` gives 1.1754943508222875e-38 instead of 5.877471754111438e-39",
        ),
    ],
)
def test_a_title_names_the_users_call_and_says_what_is_wrong(server, name, summary):
    case = parse(DEVIATIONS[name].example).case
    assert finding_of(Runner(server, "cpu"), case).summary == summary


def test_a_wrong_gradient_of_a_compiler_is_blamed_on_a_call_that_computes(server):
    source = "x = torch.ones(2, requires_grad=True)  # input\nt = x * 3  # hidden\n"
    case = parse(source + "u = t.sum()  # hidden\nu.backward()\nx.grad").case
    judge = judge_for(Runner(server, "cpu").facts._replace(target="aot_eager", style="compiled"))
    (failure,) = judge.judge(case, [holding(right_end(judge, case), 5.0)]).failures
    assert signature_of(case, failure, judge).traits["ops"] == "mul"


def test_check_explains_only_the_conversions_that_change_something(zerodim):
    said = zerodim("check", "torch.arange(4.0).fill_(3).fill_(0.1)", "--target=cpu")[1]
    assert re.findall(r": (\S+ becomes \S+)$", said, re.M) == ["0.1 becomes 0.10000000149011612"]


def test_it_does_not_matter_where_the_stack_ran_out(server):
    runner = Runner(server, "cpu", ["ties"])
    cases = [case_of(f"x = torch.zeros(2); x.fill_({value})") for value in (4, 5)]
    one, other = (runner.classify(runner.verdict(case).failures[-1]).signature for case in cases)
    assert other.fits(one.symptom, one.ways[0], {}) and one.fits(other.symptom, other.ways[0], {})


def test_where_two_calls_disagree_neither_is_called_expected(server):
    source = DEVIATIONS["gradient-at-nan-depends-on-size"].example
    found = finding_of(Runner(server, "cpu"), parse(source, "test").case)
    assert len(set(found.calls)) == 2 and all("_backward" in call for call in found.calls)
    assert "Expected" not in found.repro_source


def test_the_known_list_leads_with_what_a_maintainer_would_accept():
    first, *_, last = ordered = most_convincing_first(DEVIATIONS.values())
    assert (first.severity, first.fixed, last.severity) == (Severity.HIGH, None, Severity.INTENDED)
    leading = ordered[:12]
    assert all(found.home == "cpu" and "195547" not in found.why for found in leading)
    assert [found.id for found in DEVIATIONS.values() if len(found.title) > 100] == []
    reportable = [found for found in ordered if found.severity != Severity.INTENDED]
    are_settled = [bool(found.fixed) or "195547" in found.why for found in reportable]
    assert are_settled == sorted(are_settled)


def test_a_missing_check_of_shapes_cites_its_umbrella_and_a_link_is_only_related(zerodim):
    said = zerodim("explain", "reads-beyond-a-zero-dim", "--target=mps")[1]
    draft = Path(said.split("Draft: ")[1].strip()).read_text()
    assert "pytorch/pytorch#195547" in said and "related:" in said
    assert "pytorch/pytorch#195547" in draft and "Related, though it may not report" in draft
