"""Imports point one way, and only the executor touches torch."""

import ast
import subprocess
import sys

import pytest
from gate_support import ROOT

MAY_IMPORT = {
    "reference": {"zerodim.reference"},
    "strategies": {"zerodim.reference", "zerodim.strategies", "hypothesis"},
    "reports": {"zerodim.reference", "zerodim.reports", "jinja2"},
}
MAY_IMPORT["conformance"] = set().union(
    *MAY_IMPORT.values(), {"zerodim.conformance", "pytest", "rich", "tomlkit"}
)


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)


def package_of(name):
    return ".".join(name.split(".")[: 2 if name.startswith("zerodim.") else 1])


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_what_it_may(layer):
    paths = list((ROOT / layer).rglob("*.py"))
    forbidden = []
    for path in paths:
        allowed = MAY_IMPORT[layer] | sys.stdlib_module_names
        if path.is_relative_to(ROOT / "conformance" / "executor"):
            allowed |= {"torch", "numpy"}
        forbidden += [(path, name) for name in imports_of(path) if package_of(name) not in allowed]
    assert paths and forbidden == []


def test_the_executor_needs_no_package_but_torch():
    """`--python` may name an environment that has nothing else."""
    script = (
        "import pkgutil, sys, zerodim.conformance.executor as package\n"
        "for name in ('hypothesis', 'pytest', 'rich', 'tomlkit', 'zerodim.reports'):\n"
        "    sys.modules[name] = None\n"
        "for module in pkgutil.iter_modules(package.__path__, f'{package.__name__}.'):\n"
        "    __import__(module.name)\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
