"""The state in which the reference evaluates a case, and what it learns on the way."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

from zerodim.reference.editions import Edition
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.rules import Implemented, Latitude, Rule
from zerodim.reference.tensor import NOTHING, Storage, Tensor


class Cause(Enum):
    """Why a call is refused. Errors are judged by this, not by class or wording."""

    OVERFLOW = "overflow"
    RANK = "rank"
    SHAPE = "shape"
    DTYPE = "dtype"
    DEVICE = "device"
    INDEX = "index"
    ARGUMENT = "argument"
    OVERLAP = "overlap"
    AUTOGRAD = "autograd"
    DOMAIN = "domain"
    UNSUPPORTED = "unsupported"
    # Only a known deviation predicts the last two.
    ASSERTION = "internal assertion"
    SIGFPE = "SIGFPE"


class Refusal(Exception):
    """The call must raise."""

    def __init__(self, rule: Rule, cause: Cause, reason: str, in_data: bool = False) -> None:
        self.rule = rule
        self.cause = cause
        self.reason = reason
        self.in_data = in_data
        """Whether the fault lies in a tensor's elements, where only a kernel can find it."""


class Twin(NamedTuple):
    """A faulty stand-in for a rule's function, with the name of the deviation that it models."""

    deviation: str
    applies: Callable[..., Any]
    function: Callable[..., Any]


class Inquiry:
    """An evaluation that departs from the plain one, or that explains itself.

    `chosen` names the latitudes to take and the twins to swap in. Those that could have been
    chosen and were not collect in `offered`, so that a judge knows what else to try.
    """

    def __init__(
        self,
        twins: Mapping[Rule, Sequence[Twin]] = NOTHING,
        chosen: frozenset[str] = frozenset(),
        decisions: list[tuple[Rule, tuple[Any, ...], Any]] | None = None,
    ) -> None:
        self.twins = twins
        self.chosen = chosen
        self.offered: set[str] = set()
        self.decisions = decisions

    def call(
        self,
        machine: Machine,
        rule: Implemented[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        function = rule.right
        for twin in self.twins.get(rule, ()):
            if twin.applies(machine, *args, **kwargs):
                if twin.deviation in self.chosen:
                    function = twin.function
                    break
                self.offered.add(twin.deviation)
        result = function(machine, *args, **kwargs)
        if self.decisions is not None:
            self.decisions.append((rule, args, result))
        return result


class Machine:
    def __init__(self, edition: Edition, device: str, default_dtype: DType) -> None:
        self.edition = edition
        self.device = device
        """The type of the target's device: `cpu`, `cuda` or any other."""
        self.default_dtype = default_dtype
        self.variables: list[Any] = []
        self.storages: list[Storage] = []
        self.inquiry: Inquiry | None = None
        self.consulted: list[Rule] = []
        self.refusals: list[Refusal] = []
        self.written: list[tuple[Tensor, Sequence[int]]] = []
        self.operation = ""
        self.operands: Sequence[Any] = ()
        """The arguments of the step, keywords last."""
        self.optional = False
        """Whether the target may answer that it does not support the call."""
        self.keeps_writes = False
        """Whether what a refused step wrote stays written."""
        self.layout_promised = False
        self.tainted = False
        """Whether the step has read an unspecified element."""
        self.derailed = False
        """Whether a twin has given a result of another type, which later steps cannot take."""
        self.most_elements = 0
        """The largest tensor that may be made, or 0 for no limit."""

    def fork(self, inquiry: Inquiry | None = None) -> Machine:
        """The same variables and storages, with nothing learnt yet."""
        twin = Machine(self.edition, self.device, self.default_dtype)
        twin.variables = self.variables.copy()
        twin.storages = self.storages.copy()
        twin.inquiry = inquiry
        twin.most_elements = self.most_elements
        return twin

    def apply(self, rule: Rule) -> None:
        self.consulted.append(rule)

    def reject(self, rule: Rule, cause: Cause, reason: str, in_data: bool = False) -> None:
        """Notes a refusal and goes on, since a target may report another fault first."""
        self.consulted.append(rule)
        self.refusals.append(Refusal(rule, cause, reason, in_data))

    def takes(self, latitude: Latitude) -> bool:
        """False at first. If the target then disagrees, the judge tries again with True."""
        self.consulted.append(latitude)
        if self.inquiry is None:
            return False
        self.inquiry.offered.add(latitude.id)
        return latitude.id in self.inquiry.chosen

    def rebind(self, old: Tensor, new: Tensor) -> Tensor:
        """Changes a tensor's own metadata, as resizing does. Its views keep theirs."""
        self.variables = [new if variable is old else variable for variable in self.variables]
        return new
