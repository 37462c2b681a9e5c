"""The registry that ties each way of writing a call to its reference function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from zerodim.reference.case import TARGET, Ref, Step
from zerodim.reference.rules import Rule

Function = TypeVar("Function", bound=Callable[..., Any])


class Operation(NamedTuple):
    name: str
    family: str
    rule: Rule
    """The rule that a wrong result breaks."""
    function: Callable[..., Any]
    makes_tensor: bool
    """Whether the call has no tensor to take its device from, and so is told the target's."""


CALLS: dict[str, Operation] = {}


def operation(
    name: str, family: str, rule: Rule, *calls: str, makes_tensor: bool = False
) -> Callable[[Function], Function]:
    """Registers a function of the machine and the call's own arguments, under each spelling.

    `zerodim check` holds arguments to the function's annotations, so `Any` marks those whose
    wrong types the function itself refuses.
    """

    def register(function: Function) -> Function:
        for call in calls:
            if call in CALLS:
                raise ValueError(f"two operations are spelled {call}")
            CALLS[call] = Operation(name, family, rule, function, makes_tensor)
        return function

    return register


def function_and_method(name: str) -> tuple[str, str]:
    return f"torch.{name}", f".{name}()"


def placed(step: Step, device: Any = TARGET) -> Step:
    """Tells a constructor its device, unless it is told already or has a tensor to go by."""
    if not CALLS[step.call].makes_tensor or any(
        name in ("device", "out") for name, _ in step.kwargs
    ):
        return step
    if step.call in ("torch.tensor", "torch.as_tensor") and step.args and type(step.args[0]) is Ref:
        return step
    return Step(step.call, step.args, (*step.kwargs, ("device", device)))
