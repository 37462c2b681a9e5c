"""zerodim outside its checkout: from a wheel, from a git URL, and inside other projects."""

import shutil
import site
import subprocess
import sys
import venv

import pytest
from command_line import ONE_CELL, ROOT, results_in, run

FOLDERS = ("conformance", "reference", "reports", "strategies")
PIP = [sys.executable, "-m", "pip", "--quiet"]
CHOICE = ["--zerodim-target=cpu", "--zerodim-op=zero_", "--zerodim-dtype=half"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment with the wheel that pip builds from a git URL of the working tree."""
    folder = tmp_path_factory.mktemp("installed")
    source = folder / "source"
    for name in FOLDERS:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        subprocess.run([*git, *words], cwd=source, check=True, capture_output=True)
    building = ["wheel", "--no-deps", "--no-build-isolation", f"git+{source.as_uri()}"]
    subprocess.run([*PIP, *building], cwd=folder, check=True)
    shutil.rmtree(source)
    venv.create(folder / "env", symlinks=True)
    (packages,) = (folder / "env").glob("lib/*/site-packages")
    installing = ["--python", folder / "env/bin/python", "install", "--no-deps", "--no-compile"]
    subprocess.run([*PIP, *installing, *folder.glob("*.whl")], check=True)
    # Borrows torch and pytest. A folder named this way does not load the editable install.
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return folder / "env/bin", packages / "zerodim"


def test_the_wheel_holds_every_file(installed):
    def files(root):
        paths = (path for name in FOLDERS for path in (root / name).rglob("*") if path.is_file())
        return {path.relative_to(root) for path in paths if "__pycache__" not in path.parts}

    assert files(installed[1]) == files(ROOT)


@pytest.fixture
def project(tmp_path):
    """Someone else's, with packages and tests that have the same names as zerodim's."""
    for name in FOLDERS:
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("OWNER = 'theirs'\n")
    (tmp_path / "pytest.ini").write_text("[pytest]\nfilterwarnings = error\n")
    (tmp_path / "conftest.py").write_text("import conformance\n")
    (tmp_path / "test_zerodim.py").write_text(
        "import importlib, pytest\n"
        f"@pytest.mark.parametrize('name', {FOLDERS})\n"
        "def test_zerodim(name):\n"
        "    assert importlib.import_module(name).OWNER == 'theirs'\n"
    )
    return tmp_path


@pytest.mark.slow
def test_zerodim_run_ignores_the_project_around_it(installed, project):
    (project / "conftest.py").write_text("raise SystemExit('their conftest')\n")
    command = [installed[0] / "zerodim", "run", *ONE_CELL, "-n", "0"]
    done = run(command, project, CI="1", PYTEST_ADDOPTS="--their-own-flag")
    assert done.returncode == 0, done.said
    assert results_in(project)["summary"]["cases"] > 100


@pytest.mark.parametrize("workers", ["0", "2"])
@pytest.mark.slow
def test_the_suite_runs_under_pyargs_beside_their_tests(installed, project, workers):
    command = [installed[0] / "python", "-m", "pytest", "--pyargs", "zerodim.conformance"]
    command += ["test_zerodim.py", "-n", workers, "--hypothesis-profile=zerodim-ci", *CHOICE]
    done = run(command, project, CI="1")
    assert done.returncode == 0 and "6 passed" in done.said, done.said
    assert results_in(project)["run"]["profile"] == "ci"


def test_installing_zerodim_changes_nothing_for_other_tests(installed, project):
    (project / "test_settings.py").write_text(
        "import signal, sys, hypothesis\n"
        "def test_report():\n"
        "    heavy = [name for name in sys.modules if name.startswith(('torch', 'zerodim.re'))]\n"
        "    print('SEEN', heavy, signal.getsignal(signal.SIGTERM), hypothesis.settings())\n"
    )
    command = [installed[0] / "python", "-m", "pytest", "-q", "-s"]

    def seen(done):
        assert done.returncode == 0 and "zerodim" not in done.said, done.said
        return [line.partition("SEEN")[2] for line in done.said.splitlines() if "SEEN" in line]

    without = run([*command, "-p", "no:zerodim"], project, CI="1", HYPOTHESIS_NO_PLUGINS="1")
    assert seen(run(command, project, CI="1")) == seen(without) != []
    assert not (project / "zerodim-report").exists()
