"""Imports point one way, with no circle, and only the executor and the targets touch torch."""

import ast
import graphlib
import re
import subprocess
import sys

import pytest
from command_line import ROOT

from zerodim.conformance.targets.target import BUILT_IN

LAYERS = {
    "reference": {"mpmath"},
    "strategies": {"hypothesis"},
    "reports": {"jinja2", "msgspec"},
    "conformance/samples": set(),
    "conformance/executor": {"torch", "numpy"},
    "conformance/backend": set(),
    "conformance/targets": {"torch", "numpy", "onnxruntime", "executorch"},
    "conformance/tracer": {"torch"},
    "conformance/known": {"tomli", "tomllib"},
    "conformance/judge": set(),
    "conformance/snippets": set(),
    "conformance/conditions": set(),
    "conformance/stored": {"msgspec", "tomlkit"},
    "conformance/runner": set(),
    "conformance/repro": set(),
    "conformance/plan": {"hypothesis"},
    "conformance/triage": set(),
    "conformance/engine": {"msgspec"},
    "conformance/commands": {"pytest", "rich", "hypothesis"},
    "conformance/suite": {"pytest"},
    "conformance/__main__": set(),
}
"""The lowest first, each with the packages that it may use beside the standard library."""

FILES = {
    path.relative_to(ROOT).with_suffix("").as_posix(): path
    for folder in ("reference", "strategies", "reports", "conformance")
    for path in (ROOT / folder).rglob("*.py")
}


def imports_of(file):
    """Files of ours, and the names of other packages. An import inside a function counts."""
    for node in ast.walk(ast.parse(FILES[file].read_text(encoding="utf-8"))):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            prefix = f"{'.' * node.level}{node.module}." if hasattr(node, "module") else ""
            for alias in node.names:
                package, *parts = (prefix + alias.name).split(".")
                own = ["/".join(parts), "/".join(parts[:-1]), "/".join([*parts[:-1], "__init__"])]
                own.insert(1, f"{own[0]}/__init__")
                yield next(filter(FILES.get, own)) if package == "zerodim" else package


def height(file):
    return max((at for at, layer in enumerate(LAYERS) if file.startswith(layer)), default=-1)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_what_lies_below_it(layer):
    files = [file for file in FILES if height(file) == height(layer)]
    packages = LAYERS[layer] | sys.stdlib_module_names
    forbidden = [
        (file, name)
        for file in files
        for name in imports_of(file)
        if (height(name) > height(file) if name in FILES else name not in packages)
    ]
    assert files and forbidden == []


def test_every_file_is_in_a_layer():
    assert [file for file in FILES if height(file) < 0] == ["conformance/__init__"]


def test_no_files_import_each_other_in_a_circle():
    graph = {file: FILES.keys() & set(imports_of(file)) for file in FILES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(FILES)


def test_only_a_targets_own_file_and_the_defects_name_it():
    """`cpu` and `cuda` are also types of device, on which the reference has rules.

    `sparse` is also an option of a training run.
    """
    own = BUILT_IN.keys() - {"cpu", "cuda", "sparse"}
    names = re.compile("|".join(f'"{name}[*"@]' for name in own))
    others = [file for file in FILES if not re.match("conformance/(targets|known)/", file)]
    assert [file for file in others if names.search(FILES[file].read_text(encoding="utf-8"))] == []


def test_the_executor_loads_only_the_files_of_the_reference_that_keep_to_python_3_9():
    loaded = [file for file in FILES if re.match("conformance/(executor|targets|tracer)/", file)]
    for file in loaded:
        loaded += FILES.keys() & set(imports_of(file)) - set(loaded)
    assert {file.rpartition("/")[2] for file in loaded if not file.startswith("conformance")} == {
        *("case", "errors", "layout"),
        *("calls", "literals", "statements", "views", "training", "training_loop"),
    }


def test_the_executor_needs_no_package_but_torch():
    """`--python` may name an environment that has nothing else."""
    script = (
        "import pkgutil, sys\n"
        "for name in ('hypothesis', 'pytest', 'rich', 'tomlkit', 'msgspec', 'zerodim.reports'):\n"
        "    sys.modules[name] = None\n"
        "from zerodim.conformance import executor, targets\n"
        "for package in (executor, targets):\n"
        "    for module in pkgutil.iter_modules(package.__path__, f'{package.__name__}.'):\n"
        "        __import__(module.name)\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
