"""The record of an operation, and of each way to write a call of it."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from zerodim.reference.operators.schemas import Operator
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Rule
from zerodim.reference.signature import Output, Overload, Takes, signature_of
from zerodim.reference.tensor import Value

Apply = Callable[..., Value]
"""From the machine and a call's arguments to its result."""


@dataclass(frozen=True)
class Model:
    """The oracle that computes the right result."""

    function: Apply
    number_first: bool = True
    """Whether the first operand may be a number."""

    @cached_property
    def signature(self) -> Overload:
        return signature_of(self.function)

    @cached_property
    def takes_output(self) -> bool:
        out = inspect.signature(self.function).parameters.get("out")
        return out is not None and out.annotation is Output


class Laws:
    """The default oracle, which holds a call to plainer calls of the same operator."""


@dataclass(frozen=True)
class LeftOut:
    reason: str


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    """Of its cells. Handwritten operations may share one, as `.to()` and `.half()` do."""
    family: str
    """Its heading in reports."""
    rule: Rule
    """The rule that a wrong result breaks."""
    oracle: Model | Laws | LeftOut
    tags: Tag
    operator: Operator | None = None
    """Its schemas, which give it its parameters and its generated cases. None if handwritten."""

    @cached_property
    def handwritten(self) -> Model | None:
        """Its model, if the parameters of that function take the place of the schemas."""
        return self.oracle if self.operator is None and isinstance(self.oracle, Model) else None

    @property
    def is_lawful(self) -> bool:
        return isinstance(self.oracle, Laws)

    @property
    def has_values(self) -> bool:
        """Whether a model or a formula says what its right values are."""
        return isinstance(self.oracle, Model) or Tag.FORMULA in self.tags

    @property
    def tier(self) -> str:
        return {Model: "modelled", Laws: "lawful", LeftOut: "left out"}[type(self.oracle)]

    @property
    def detail(self) -> str:
        """Why it is left out, which laws it is held to, or the name of its model."""
        if isinstance(self.oracle, LeftOut):
            return self.oracle.reason
        if not self.is_lawful:
            return self.name
        laws = "reduction" if Tag.REDUCTION in self.tags else "other"
        if Tag.POINTWISE in self.tags:
            laws = "pointwise"
        return f"{laws}, with a formula" if Tag.FORMULA in self.tags else laws

    @cached_property
    def makes_tensor(self) -> bool:
        """Whether the call has no tensor to take its device from, and so is told the target's."""
        if self.handwritten is None:
            overloads = self.operator.overloads if self.operator and self.is_lawful else ()
            takes_a_tensor = any(
                Takes.TENSOR in each.takes and not each.is_written
                for overload in overloads
                for each in overload.parameters
            )
            return not takes_a_tensor and any("device" in each.by_name for each in overloads)
        signature = self.handwritten.signature
        return "device" in signature.keywords and signature.parameters[0].takes != {Takes.TENSOR}


class Style(Enum):
    FUNCTION = "function"
    METHOD = "method"
    ATEN = "torch.ops"
    FOREACH = "foreach"
    OTHER = "other"
    """No schema describes it: `+`, `.half()` or `torch.nn.init.eye_`."""


@dataclass(frozen=True, eq=False)
class Form:
    call: str
    """As a step spells it."""
    op: Op
    style: Style = Style.OTHER
    overloads: Sequence[Overload] = ()
    in_place: bool = False
    member: "Form | None" = None
    """Of a `_foreach_` form, what it calls for each member of its lists."""
    wrapper: Model | None = None
    """Of a function that is written in Python, what it makes of its arguments."""

    @property
    def model(self) -> Model | None:
        """The function whose parameters take the place of the schemas, if one does."""
        return self.wrapper or self.op.handwritten
