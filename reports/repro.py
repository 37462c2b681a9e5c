"""Standalone scripts that fail while a defect is there, and pass once it is gone."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Sequence
from typing import NamedTuple

from zerodim.reference.case import Case
from zerodim.reference.source import printer


class Check(NamedTuple):
    """What must hold of the case's last step."""

    lines: Sequence[str] = ()
    variables: Sequence[int] = ()
    """Those that the lines mention."""
    must_raise: str = ""
    """Why."""
    wrong_wording: str = ""
    may_raise: bool = False
    may_hang: bool = False


class Program(NamedTuple):
    before: list[str]
    last: list[str]
    """The lines that hold the step under test."""
    after: Sequence[str] = ()
    """Lines that bring results to where the check can read them."""


Staging = Callable[[Case, Sequence[str], str, Sequence[int]], Program]
"""Writes the case, given its names, the device and the variables to keep, as a target runs it."""


def eagerly(case: Case, names: Sequence[str], device: str, keep: Sequence[int]) -> Program:
    steps = printer.step_lines(case, names, device, keep)
    lines = []
    for inputs in case.earlier:
        lines += [*printer.input_lines(inputs, names, device), *steps]
    return Program(
        [*lines, *printer.input_lines(case.inputs, names, device), *steps[:-1]], steps[-1:]
    )


class Setting(NamedTuple):
    """What a script needs besides the case."""

    device: str = "cpu"
    imports: Sequence[str] = ()
    setup: Sequence[str] = ()
    capability: str = ""
    staging: Staging = eagerly
    before_imports: Sequence[str] = ()


_IMPORTS = {
    "faulthandler": "import faulthandler",
    "operator": "import operator",
    "np": "import numpy as np",
    "torch": "import torch",
    "F": "import torch.nn.functional as F",
}


def script(case: Case, check: Check, setting: Setting, comments: Sequence[str]) -> str:
    program = setting.staging(case, printer.names_of(case), setting.device, check.variables)
    body = [*setting.setup, *printer.setup_lines(case), *program.before]
    if check.may_hang:
        body.append("faulthandler.dump_traceback_later(20, exit=True)")
    body += [*_guarded(program.last, check), *program.after, *check.lines]
    text = "\n".join(body)
    imports = [
        line
        for name, line in _IMPORTS.items()
        if name == "torch" or re.search(rf"(?<![\w.]){name}\.", text)
    ]
    if setting.capability:
        pin = f'os.environ["ATEN_CPU_CAPABILITY"] = "{setting.capability}"'
        imports = ["import os", "", pin, *imports]
    if setting.imports:
        imports = ["import sys", *imports, "", 'sys.path.append(".")', *setting.before_imports]
        imports += [_import_line(module) for module in setting.imports]
    return "\n".join([*_commented(comments), *imports, "", text, ""])


def _import_line(module: str) -> str:
    plain = all(part.isidentifier() for part in module.split("."))
    return f"import {module}" if plain else f"__import__({module!a})"


def _guarded(lines: list[str], check: Check) -> list[str]:
    if not (check.must_raise or check.may_raise):
        return lines
    guarded = ["try:", *(f"    {line}" for line in lines)]
    if check.wrong_wording:
        guarded += [
            "except Exception as error:",
            f"    assert {check.wrong_wording!a} not in str(error), error",
        ]
    else:
        guarded += ["except Exception:", "    pass"]
    if check.must_raise:
        guarded += ["else:", f"    raise SystemExit({f'expected an error: {check.must_raise}'!a})"]
    return guarded


def _commented(comments: Sequence[str]) -> list[str]:
    """A backend's words stay in the comment: no line breaks, and no encoding declaration."""
    printable = (
        re.sub(r"coding(?=[:=])", "coding ", re.sub(r"[^ -~]", " ", text)) for text in comments
    )
    return [f"# {line}" for text in printable for line in textwrap.wrap(text[:400], 96)]
