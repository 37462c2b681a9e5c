"""How a user declares a call of an operator. The executor loads this, so it keeps to Python 3.9."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass
class Sample:
    operator: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    reference: Callable[..., Any] | None = None


SAMPLES: list[Sample] = []


def sample(operator: Any, /, *args: Any, **kwargs: Any) -> Callable[[Function], Function]:
    """Declares one valid call of an operator, from which zerodim derives others.

    As a decorator, it also makes the function that operator's reference. The function takes the
    same arguments, and returns and writes what the operator must.
    """
    declared = Sample(operator, args, kwargs)
    SAMPLES.append(declared)

    def with_reference(function: Function) -> Function:
        declared.reference = function
        return function

    return with_reference
