"""The decorators that give an operation a model or a form. The catalogue collects them."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from zerodim.reference.operators.forms import spellings
from zerodim.reference.operators.op import Apply, Form, Model, Op, Style
from zerodim.reference.operators.schemas import operators_of
from zerodim.reference.operators.tags import Tag, tags_of
from zerodim.reference.rules import Rule
from zerodim.reference.source.calls import OPERATORS

Function = TypeVar("Function", bound=Apply)

MODELS: dict[str, Op] = {}
"""By the name of the operator."""
HANDWRITTEN: dict[str, Form] = {}
"""By the spelling of the form."""
WRAPPERS: dict[str, tuple[str, Model]] = {}
"""By the spelling of the form, with the name of its operator."""

_SNAPSHOT = operators_of(())


def model(
    name: str, family: str, rule: Rule, tags: Tag = Tag.NONE
) -> Callable[[Function], Function]:
    """Replaces the oracle of an operator, which keeps its forms and its generated cases.

    The function gets the machine, each argument under its name in the schema (`input` for `self`,
    and a number for any scalar), and the `Output` as `out`, whatever the schema calls that.
    """

    def declare(function: Function) -> Function:
        if name not in _SNAPSHOT or name in MODELS:
            raise ValueError(f"{name} is no operator of the snapshot, or has a model already")
        operator = _SNAPSHOT[name]
        own = tags | tags_of(operator)
        MODELS[name] = Op(operator.label, family, rule, Model(function), own, operator)
        return function

    return declare


def wrapper(call: str, operator: str) -> Callable[[Function], Function]:
    """Gives an operator a form that is written in Python, with the parameters of the function."""

    def declare(function: Function) -> Function:
        WRAPPERS[call] = operator, Model(function)
        return function

    return declare


def handwritten(
    name: str,
    family: str,
    rule: Rule,
    *calls: str,
    operators: Sequence[str] = (),
    symbol: str = "",
    foreach: Sequence[str] | None = None,
    number_first: bool = True,
    tags: Tag = Tag.NONE,
) -> Callable[[Function], Function]:
    """Declares an operation that has its function's parameters, and only handwritten cases.

    The function gets the arguments as they are written, also those that no schema takes. It has the
    forms of its `operators` and of the Python operator `symbol`. `calls` are spellings that no
    schema describes. Given neither, the operator is `name`. If it takes an `Output` as `out`, it
    also works in place and has the `_foreach_` forms of `foreach`, or else those of its operators.
    """

    def declare(function: Function) -> Function:
        op = Op(name, family, rule, Model(function, number_first), tags)
        forms = [Form(call, op) for call in calls]
        for operator in operators if operators or calls else [name]:
            forms += _forms(op, operator, [operator] if foreach is None else foreach)
        if symbol:
            forms.append(Form(symbol, op))
        if symbol in OPERATORS:
            forms.append(Form(f"{symbol}=", op, in_place=True))
        for form in forms:
            # A spelling that is given by name has arguments of its own, and replaces a derived one.
            other = HANDWRITTEN.get(form.call)
            if other and not (form.call in calls and other.style is not Style.OTHER):
                raise ValueError(f"two operations are spelled {form.call}")
            HANDWRITTEN[form.call] = form
        return function

    return declare


def _forms(op: Op, name: str, foreach: Sequence[str]) -> Iterator[Form]:
    assert op.handwritten
    takes_output = op.handwritten.takes_output
    for suffix in ("", "_") if takes_output else ("",):
        if operator := _SNAPSHOT.get(name + suffix):
            found = (_SNAPSHOT.get(f"_foreach_{single}{suffix}") for single in foreach)
            of_lists = list(filter(None, found)) if takes_output else []
            yield from spellings(op, operator, operator.overloads, bool(suffix), of_lists)
