"""All the operators of one build of PyTorch, each with its oracle and its forms."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from types import MappingProxyType

from zerodim.reference import operations
from zerodim.reference.case import TARGET, Argument, Case, Ref, Step
from zerodim.reference.formulas.table import has_formula
from zerodim.reference.laws.lawful import lawful
from zerodim.reference.operators.declaring import HANDWRITTEN, MODELS, WRAPPERS
from zerodim.reference.operators.forms import forms_of
from zerodim.reference.operators.left_out import why_left_out
from zerodim.reference.operators.op import Form, Laws, LeftOut, Op, Style
from zerodim.reference.operators.schemas import SCHEMAS, Changes, Operator, operators_of
from zerodim.reference.operators.tags import Tag, tags_of

operations.load_all()

_BY_PATH = re.compile(r"torch\.ops\.(\w+)\.(\w+)(?:\.\w+)?", re.ASCII)


@dataclass(frozen=True, eq=False)
class Catalogue:
    operators: Mapping[str, Operator]
    ops: Mapping[str, Op]
    """By operator, the operation that stands for it. `add_` and `_foreach_add` have `add`."""
    generated: Mapping[str, Op]
    """By their own names, the operations whose cases are generated from their schemas."""
    forms: Mapping[str, Form]
    """By spelling. A path in `torch.ops` that the build lacks gives a form with no overloads."""

    @staticmethod
    @cache
    def for_build(changes: Changes) -> "Catalogue":
        operators = operators_of(changes)
        principals = {name: _principal(name, operators) for name in operators}
        own = {name: _op_of(operators[name]) for name in operators if principals[name] == name}
        ops = {name: _handwritten(name) or own[principals[name]] for name in operators}
        generated = {
            op.name: op for op in own.values() if op.operator and not isinstance(op.oracle, LeftOut)
        }
        # The snapshot's forms stay, so that a stored case reads on a build that lacks its call.
        forms = _Forms(SNAPSHOT.forms if changes else HANDWRITTEN)
        for op in generated.values():
            derived = forms_of(op, operators)
            forms.update((form.call, form) for form in derived if form.call not in HANDWRITTEN)
        for call, (name, wrapper) in WRAPPERS.items():
            forms[call] = Form(call, ops[name], wrapper=wrapper)
        return Catalogue(
            MappingProxyType(operators),
            MappingProxyType(ops),
            MappingProxyType(generated),
            MappingProxyType(forms),
        )

    def knows(self, call: str) -> bool:
        """What a user or a later release may have added is taken on trust."""
        match = None if call in self.forms else _BY_PATH.fullmatch(call)
        if match is None:
            return call in self.forms
        op = self.ops.get(match[2]) if match[1] == "aten" else None
        return op is None or op.name in self.generated

    def cell_name(self, operator: str) -> str:
        """What the cells of an operator that is not left out are called."""
        if operator.startswith("_foreach_") and operator in SCHEMAS:
            return operator.removesuffix("_")
        return self.ops[operator].name


class _Forms(dict[str, Form]):
    def __missing__(self, call: str) -> Form:
        match = _BY_PATH.fullmatch(call)
        if match is None:
            raise KeyError(call)
        return Form(call, _lawful(Operator(f"{match[1]}::{match[2]}")), Style.ATEN)


def _principal(name: str, operators: Mapping[str, Operator]) -> str:
    """The operator of which this is the in-place or the `_foreach_` form."""
    partner = operators.get(name.removesuffix("_"))
    if partner and not operators[name].may_follow(partner):
        return name
    if name.startswith("__i"):
        return f"__{name[3:]}" if f"__{name[3:]}" in operators else name
    plain = name.removesuffix("_") if name.removesuffix("_") in operators else name
    single = plain.removeprefix("_foreach_")
    single = f"linalg__{single}" if plain == "_foreach_powsum" else single
    is_form = single in operators and (f"torch.{name}" in HANDWRITTEN or not _handwritten(single))
    return single if is_form else plain


def _handwritten(name: str) -> Op | None:
    calls = [f"torch.ops.aten.{name}", f"torch.{name}", f".{name}()", f"F.{name}"]
    if name == "index":
        calls.append("[]")
    return next((HANDWRITTEN[call].op for call in calls if call in HANDWRITTEN), None)


def _lawful(operator: Operator) -> Op:
    tags = tags_of(operator)
    if has_formula(operator.name):
        tags |= Tag.FORMULA
    return Op(operator.label, "lawful", lawful, Laws(), tags, operator)


def _op_of(operator: Operator) -> Op:
    if op := _handwritten(operator.name):
        return op
    if operator.name in MODELS:
        return replace(MODELS[operator.name], operator=operator)
    reason = why_left_out(operator)
    return replace(_lawful(operator), oracle=LeftOut(reason)) if reason else _lawful(operator)


SNAPSHOT: Catalogue = Catalogue.for_build(())
"""Of the release whose schemas zerodim carries. It serves wherever no build is open."""


def op_of(step: Step) -> Op:
    """Where no build is at hand. Of an operator that the snapshot lacks, it has only a name."""
    return SNAPSHOT.forms[step.call].op


def foreign_ops(case: Case) -> list[str]:
    """The operators that it calls, and that only a build can vouch for."""
    return [name for name in (op_of(step).name for step in case.steps) if "::" in name]


def placed(step: Step, device: Argument = TARGET) -> Step:
    """Tells a constructor its device, unless it is told already or has a tensor to go by."""
    if not op_of(step).makes_tensor or any(name in ("device", "out") for name, _ in step.kwargs):
        return step
    if step.call in ("torch.tensor", "torch.as_tensor") and step.args and type(step.args[0]) is Ref:
        return step
    return step._replace(kwargs=(*step.kwargs, ("device", device)))
