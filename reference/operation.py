"""An operation is one function with a signature and a rule. This registers its forms."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from zerodim.reference.case import TARGET, Argument, Ref, Step
from zerodim.reference.forms import Form, Operation, forms_of
from zerodim.reference.rules import Rule
from zerodim.reference.tensor import Value

Function = TypeVar("Function", bound=Callable[..., Value])

CALLS: dict[str, Form] = {}
"""Every form, by its spelling."""


def operation(
    name: str,
    family: str,
    rule: Rule,
    *calls: str,
    operators: Sequence[str] = (),
    symbol: str = "",
    number_first: bool = True,
) -> Callable[[Function], Function]:
    """Declares a function of the machine and the call's own arguments.

    It gets every form that PyTorch has of its `operators`, and of the Python operator `symbol`.
    `calls` are spellings that no schema describes. Given neither, the operator is `name`.
    """

    def register(function: Function) -> Function:
        declared = Operation(name, family, rule, function, number_first)
        for form in forms_of(declared, calls, operators or [name] * (not calls), symbol):
            # A spelling that is given by name has arguments of its own, and replaces a derived one.
            if form.call in CALLS and not (form.call in calls and CALLS[form.call].overloads):
                raise ValueError(f"two operations are spelled {form.call}")
            CALLS[form.call] = form
        return function

    return register


def placed(step: Step, device: Argument = TARGET) -> Step:
    """Tells a constructor its device, unless it is told already or has a tensor to go by."""
    if not CALLS[step.call].operation.makes_tensor or any(
        name in ("device", "out") for name, _ in step.kwargs
    ):
        return step
    if step.call in ("torch.tensor", "torch.as_tensor") and step.args and type(step.args[0]) is Ref:
        return step
    return step._replace(kwargs=(*step.kwargs, ("device", device)))
