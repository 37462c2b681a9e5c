"""The operators of the build under test, and the forms of those that are lawful."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from zerodim.reference import operations, schemas
from zerodim.reference.case import Case
from zerodim.reference.laws import forms
from zerodim.reference.laws.catalogue import Operator, operator_of, why_left_out
from zerodim.reference.operation import CALLS

operations.load_all()

Changes = tuple[tuple[str, str], ...]
"""How a build differs from the snapshot: by operator, its entry as JSON, or `null` if absent."""

_BY_PATH = re.compile(r"torch\.ops\.(\w+)\.(\w+)(?:\.\w+)?", re.ASCII)
_MODELS = {call: form.operation.name for call, form in CALLS.items()}
_MODELS["torch.ops.aten.index"] = "getitem"


class Standing(NamedTuple):
    tier: str
    """`modelled`, `lawful` or `left out`."""
    detail: str
    """The operation that models it, the kind of its laws, or the reason."""


OPERATORS: dict[str, Operator] = {}
LAWFUL: dict[str, Operator] = {}
_adopted: list[Changes] = []


def changes_in(build: Mapping[str, Any]) -> Changes:
    """Older releases have fewer tags. A binding that is new could not be read without the build."""
    found = []
    for name in sorted({*build, *schemas.OPERATORS}):
        own, known = build.get(name), schemas.OPERATORS.get(name)
        if own:
            tags, bindings = (known["tags"], known["bindings"]) if known else ([], [])
            own = {
                "bindings": [each for each in bindings if each in own["bindings"]],
                "tags": sorted({*own["tags"], *tags}),
                "overloads": own["overloads"],
            }
        found += [(name, json.dumps(own))] * (own != known)
    return tuple(found)


def adopt(changes: Changes) -> None:
    """Forms are replaced and never removed, so that a stored case still reads."""
    if _adopted == [changes]:
        return
    _adopted[:] = [changes]
    entries = {**schemas.OPERATORS, **{name: json.loads(text) for name, text in changes}}
    OPERATORS.clear()
    OPERATORS.update((name, operator_of(name, each)) for name, each in entries.items() if each)
    LAWFUL.clear()
    for name, operator in OPERATORS.items():
        if _principal(name) == name and standing_of(name).tier == "lawful":
            LAWFUL[operator.label] = operator
            found = forms.forms_of(operator, OPERATORS)
            CALLS.update((form.call, form) for form in found if form.call not in _MODELS)


def _principal(name: str) -> str:
    """The operator of which this is the in-place or the `_foreach_` form."""
    if name.startswith("__i"):
        return f"__{name[3:]}" if f"__{name[3:]}" in OPERATORS else name
    plain = name.removesuffix("_") if name.removesuffix("_") in OPERATORS else name
    single = plain.removeprefix("_foreach_")
    is_form = single in OPERATORS and (f"torch.{name}" in _MODELS or not _model_of(single))
    return single if is_form else plain


def _model_of(name: str) -> str:
    calls = (f"torch.ops.aten.{name}", f"torch.{name}", f".{name}()", f"F.{name}")
    return next(filter(None, map(_MODELS.get, calls)), "")


def standing_of(name: str) -> Standing:
    principal = _principal(name)
    if model := _model_of(name) or _model_of(principal):
        return Standing("modelled", model)
    reason = why_left_out(OPERATORS[principal])
    return (
        Standing("left out", reason)
        if reason
        else Standing("lawful", OPERATORS[principal].kind.value)
    )


def operation_of(name: str) -> str:
    """What the cells of an operator that is not left out are called."""
    tier, detail = standing_of(name)
    if name.startswith("_foreach_") and name in schemas.OPERATORS:
        return name.removesuffix("_")
    return detail if tier == "modelled" else OPERATORS[_principal(name)].label


def knows(call: str) -> bool:
    """What a user or a later release may have added is taken on trust, until a target is open."""
    if call not in CALLS and (match := _BY_PATH.fullmatch(call)):
        space, name = match.groups()
        if space != "aten" or name not in OPERATORS or standing_of(name).tier == "lawful":
            CALLS[call] = forms.unknown_form(call, f"{space}::{name}")
    return call in CALLS


def foreign_ops(case: Case) -> list[str]:
    """The operators that it calls, and that only a build can vouch for."""
    names = (CALLS[step.call].operation.name for step in case.steps)
    return [name for name in names if "::" in name]


adopt(())
