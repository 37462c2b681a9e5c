"""Users' own backends."""

import json
import os
import subprocess
import sys
import sysconfig
from itertools import product

import pytest
from examining import HERE, case_of, finding_of, loss_in, server_in, zerodim

from zerodim.conformance.plan import planner, variants
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.profiles import PROFILES
from zerodim.conformance.runner.client import TargetMissing
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.targets.catalogue import target_of
from zerodim.reference.operators.catalogue import SNAPSHOT

ROOT = HERE.parents[1]
EXAMPLE = ROOT / "examples" / "replay_backend.py"
FILL = "x = torch.ones(3)\nx.fill_(2)"


def test_the_example_of_a_device_is_documented_and_names_a_missing_library(tmp_path):
    example = EXAMPLE.with_name("flag_gems_backend.py")
    assert example.read_text() in (ROOT / "docs" / "backends.md").read_text()
    words = ["--target", "flag_gems_backend:backend", "-n", "1", "--out", str(tmp_path)]
    done = zerodim("run", *words, cwd=example.parent)
    assert done.returncode == 2 and "No module named 'flag_gems'" in done.stderr


def test_the_documented_example_runs(tmp_path):
    assert len(EXAMPLE.read_text().splitlines()) < 50
    assert EXAMPLE.read_text() in (ROOT / "docs" / "backends.md").read_text()
    words = ["--target", "replay_backend:backend", "--op", "fill_,zero_,add", "-n", "1"]
    done = zerodim("run", *words, "--out", str(tmp_path), cwd=EXAMPLE.parent)
    assert done.returncode in (0, 1), done.stderr
    cells = json.loads((tmp_path / "results.json").read_text())["cells"]
    assert all(set(cell["counts"]) == {"unsupported"} for cell in cells if cell["op"] == "add")
    assert sum(cell["counts"].get("pass", 0) for cell in cells) >= 5


@pytest.mark.parametrize(
    ("name", "source", "outcome"),
    [
        ("device", FILL, "pass"),
        ("traces", FILL, "pass"),
        ("does_nothing", FILL, "new"),
        ("selective", FILL, "pass"),
        ("selective", "x = torch.ones(3)\nx.zero_()", "unsupported"),
        ("selective", "x = torch.ones(3, dtype=torch.int8)\nx.fill_(2)", "unsupported"),
        ("selective", "torch.full((2,), 3)", "unsupported"),
        ("miscompiling", "torch.full((2,), 3)", "new"),
        ("toolless", FILL, "new"),
    ],
)
def test_outcomes(runner_for, name, source, outcome):
    assert runner_for(f"mock_backends:{name}").verdict(case_of(source)).outcome == outcome


def test_what_dynamo_raises_in_an_earlier_call_is_not_the_backends(runner_for):
    case = parse(
        "x = torch.tensor(0.0, dtype=torch.float8_e4m3fnuz)  # input of earlier call 1\n"
        "x = torch.tensor(1.0, dtype=torch.float8_e4m3fnuz)  # input\n"
        "torch.scalar_tensor(x, dtype=torch.float32)"
    ).case
    verdict = runner_for("mock_backends:passes_on").verdict(case)
    assert verdict.outcome == "not_run" and "PendingUnbackedSymbolNotFound" in verdict.reason
    case = variants.as_argument(case_of(FILL), SNAPSHOT)
    assert "nvcc" in loss_in(runner_for("mock_backends:toolless").verdict(case))


@pytest.mark.parametrize(
    ("backend", "method", "names"),
    [
        ("behind_dynamo", "neg", ("crash-in-dynamo",)),
        ("behind_dynamo", "abs", ()),
        ("without_dynamo", "neg", ()),
    ],
)
def test_a_death_in_dynamo_is_inherited_by_a_backend_behind_it(backend, method, names):
    case = case_of(f"x = torch.ones(3)\nx.{method}()")
    with server_in(HERE) as server:
        runner = Runner(server, f"dying_dynamo:{backend}", ["dying_dynamo"])
        (fault,) = runner.verdict(case).failures
    found = runner.classify(fault)
    assert fault.snapshot.result.cause == "SIGABRT"
    assert (found.status, found.names) == ("known" if names else "new", names)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("name", ["passes_on", "device"])
def test_every_profile_has_what_a_backend_declares(runner_for, name, profile):
    ops, dtypes = ("exp", "erf*", "fill_"), ("float32", "int8")
    facts = runner_for(f"mock_backends:{name}").facts
    target = target_of(facts._replace(declared_ops=ops, declared_dtypes=dtypes))
    cells = {cell[1:] for cell in planner.cells_of(Options(profile=profile), target)}
    assert cells >= set(product(("exp", "erf", "erfc", "fill_"), dtypes))


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("mock_backends:absent", "no such accelerator"),
        ("mock_backends:misspelt", "did you mean 'float32'"),
        ("mock_backends:number", "is not a Backend"),
        ("mock_backends:nothing", "AttributeError"),
        ("no_such_module:backend", "ModuleNotFoundError"),
    ],
)
def test_a_bad_declaration_says_why(runner_for, target, words):
    with pytest.raises(TargetMissing, match=words):
        runner_for(target)


def test_an_entry_point_gives_a_backend_a_name(tmp_path):
    metadata = tmp_path / "acme-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[zerodim.backends]\nacme = acme_backend:device\n")
    (tmp_path / "acme_backend.py").write_text('device = "cpu:0"\n')
    with server_in(tmp_path) as server:
        assert Runner(server, "acme").verdict(case_of(FILL)).outcome == "pass"
        with pytest.raises(TargetMissing, match="did you mean 'acme'"):
            Runner(server, "acne")


def test_a_repro_needs_the_backend_but_not_zerodim(runner_for, tmp_path):
    finding = finding_of(runner_for("mock_backends:miscompiling"), case_of("torch.full((2,), 3)"))
    (tmp_path / "repro.py").write_text(finding.repro_source)
    # Without `site`, the editable install's finder is not set up, and torch is found by its path.
    paths = os.pathsep.join(sysconfig.get_path(name) for name in ("purelib", "platlib"))
    done = subprocess.run(
        [sys.executable, "-S", str(tmp_path / "repro.py")],
        cwd=HERE,
        env={**os.environ, "PYTHONPATH": paths},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stderr.strip().endswith("AssertionError: [4, 4]")
