"""What a report for a backend's maintainers needs of it: its versions and its own calls."""

from __future__ import annotations

import ast
import contextlib
import importlib.metadata
import inspect
import sys
from collections.abc import Iterable

_MOST_LINES = 120


def packages(modules: Iterable[str]) -> tuple[tuple[str, str], ...]:
    found = {}
    for name in sorted({module.partition(".")[0] for module in modules} - {"torch", "zerodim"}):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return tuple(found.items())


def adapter(hooks: Iterable[tuple[str, str]]) -> tuple[str, tuple[tuple[str, str], ...]] | None:
    """`Facts.adapter`. None unless the hooks are of one short module that can stand in a script."""
    paths = {hook: path.split(":") for hook, path in hooks if not path.startswith("torch")}
    modules = {module for module, _ in paths.values()}
    if len(modules) != 1 or "." in (module := modules.pop()):
        return None
    try:
        source = inspect.getsource(sys.modules[module])
    except (OSError, TypeError):
        return None
    if source.count("\n") > _MOST_LINES or "__file__" in source:
        return None
    kept: list[str] = []
    declared: dict[str | None, ast.expr] = {}
    for statement in ast.parse(source).body:
        text = ast.get_source_segment(source, statement) or ""
        value = getattr(statement, "value", None)
        is_docstring = isinstance(value, ast.Constant) and not isinstance(statement, ast.Assign)
        if isinstance(statement, ast.Assign) and isinstance(value, ast.Call) and "Backend(" in text:
            owner = ast.unparse(statement.targets[0])
            declared |= {f"{owner}.{field.arg}": field.value for field in value.keywords}
        elif isinstance(statement, (ast.Import, ast.ImportFrom)):
            if not ("zerodim" in text or "__future__" in text or text == "import torch"):
                kept.append(text)
            elif "Unsupported" in text:
                kept.append("Unsupported = NotImplementedError")
        elif not (is_docstring or "__main__" in text):
            if "\n" in text:
                kept += ["", ""]
            kept += [f"@{ast.unparse(node)}" for node in getattr(statement, "decorator_list", ())]
            kept.append(text)
    names = {}
    for hook, (_, path) in paths.items():
        if path in declared:
            is_name = isinstance(declared[path], (ast.Name, ast.Attribute))
            names[hook] = ast.unparse(declared[path]) if is_name else f"{hook}_hook"
            if not is_name:
                kept.append(f"{hook}_hook = {ast.unparse(declared[path])}")
        elif "." in path:
            return None
        else:
            names[hook] = path
    text = "\n".join(kept).strip()
    return None if "zerodim" in text else (text, tuple(names.items()))
