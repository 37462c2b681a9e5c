"""Standalone scripts that fail while a defect is there, and pass once it is gone."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple


class Check(NamedTuple):
    """What must hold of the case's last step."""

    lines: Sequence[str] = ()
    holds: str = ""
    """What must be true of `got`, which the lines define."""
    variables: Sequence[int] = ()
    """Those that the lines mention."""
    must_raise: str = ""
    """Why."""
    wrong_wording: str = ""
    may_raise: bool = False
    may_hang: bool = False


class Script(NamedTuple):
    """The case, as its target runs it."""

    setup: Sequence[str]
    before: Sequence[str]
    last: Sequence[str]
    """The lines that hold the step under test."""
    after: Sequence[str] = ()
    """Lines that bring results to where the check can read them."""
    imports: Sequence[str] = ()
    before_imports: Sequence[str] = ()
    capability: str = ""


_IMPORTS = {
    "copy": "import copy",
    "faulthandler": "import faulthandler",
    "itertools": "import itertools",
    "math": "import math",
    "operator": "import operator",
    "np": "import numpy as np",
    "torch": "import torch",
    "F": "import torch.nn.functional as F",
}


def assembled(script: Script, check: Check, comments: Sequence[str]) -> str:
    body = [*script.setup, *script.before]
    if check.may_hang:
        body.append("faulthandler.dump_traceback_later(20, exit=True)")
    body += [*_guarded(script.last, check), *script.after, *check.lines]
    if check.holds:
        body.append(f"assert {check.holds}, got")
    text = re.sub(r"\n{4,}", "\n\n\n", "\n".join(body))
    imports = imports_for(text)
    if script.capability:
        pin = f'os.environ["ATEN_CPU_CAPABILITY"] = "{script.capability}"'
        imports = ["import os", "", pin, *imports]
    if script.imports:
        imports = ["import sys", *imports, "", 'sys.path.append(".")', *script.before_imports]
        imports += [import_line(module) for module in script.imports]
    return "\n".join([*_commented(comments), *imports, "", text, ""])


def imports_for(source: str) -> list[str]:
    return [
        line
        for name, line in _IMPORTS.items()
        if name == "torch" or re.search(rf"(?<![\w.]){name}\.", source)
    ]


def import_line(module: str) -> str:
    plain = all(part.isidentifier() for part in module.split("."))
    return f"import {module}" if plain else f"__import__({module!a})"


def _guarded(lines: Sequence[str], check: Check) -> Sequence[str]:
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
