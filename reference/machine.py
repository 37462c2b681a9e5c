"""The state in which the reference evaluates a case, and what it learns on the way."""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum
from typing import NamedTuple, Protocol, TypeAlias, TypeVar, final

from zerodim.reference.allowed import Element
from zerodim.reference.case import Case, Ref, TensorInput
from zerodim.reference.editions import Edition
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.operators.op import Form
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Latitude, Returned, Rule
from zerodim.reference.semantics import buffers
from zerodim.reference.tensor import NOTHING, Storage, Tensor, Value, expect_tensor

SomeMachine = TypeVar("SomeMachine", bound="Machine")


@final
class Refused(NamedTuple):
    message: str
    lacks_kernel: bool
    binds: bool = True
    """Whether the call that it is a witness of must raise too."""


@final
class Silent(NamedTuple):
    """A witness that died, asserted, or gave what a case cannot hold."""


Answer: TypeAlias = Refused | Silent | TensorInput | Ref | Number | Sequence["Answer"] | None
"""What a witness gives. A `Ref` is an input that came back."""


class Ask(Protocol):
    """Gives the answers of witnesses: eager CPU's, or the target's."""

    is_own: bool
    """Whether the target is eager CPU."""
    is_fake: bool
    """Whether it runs the fake kernels that stand for the CPU's."""

    def __call__(self, cases: Sequence[Case], of_target: bool = False) -> list[Answer]: ...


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
    ANY = "any cause"
    # Only a known deviation predicts the last four.
    ASSERTION = "internal assertion"
    SIGFPE = "SIGFPE"
    MEMORY_FAULT = "memory fault"
    LOST_DEVICE = "loss of the device"


DEFECTIVE = frozenset({Cause.ASSERTION, Cause.SIGFPE, Cause.MEMORY_FAULT, Cause.LOST_DEVICE})


class Refusal(Exception):
    """The call must raise."""

    def __init__(self, rule: Rule, cause: Cause, reason: str, in_data: bool = False) -> None:
        self.rule = rule
        self.cause = cause
        self.reason = reason
        self.in_data = in_data
        """Whether the fault lies in a tensor's elements, where only a kernel can find it."""


class Machine:
    """The plain one. A judge's subclasses take latitudes, swap rules, set limits or save work."""

    intercept: Callable[..., object] | None = None
    """If set, it is handed each rule with its arguments, and carries the rule out."""
    hidden: Collection[int] = ()
    """The variables that a program does not return."""
    ask: Ask | None = None
    """If set, it gives the answers of a lawful call's witnesses."""
    forms: Mapping[str, Form] = NOTHING
    """Those of the build's catalogue, by spelling."""
    tags = Tag.NONE
    """Those of the step's operation."""
    wrapped: Case | None = None
    """The case, if any of its inputs is wrapped."""

    def __init__(self, edition: Edition, device: str, default_dtype: DType) -> None:
        self.edition = edition
        self.device = device
        """The type of the target's device: `cpu`, `cuda` or any other."""
        self.default_dtype = default_dtype
        self.variables: list[Value] = []
        self.storages: list[Storage] = []
        self.computed: Mapping[str, int] = NOTHING
        """By computation, the variable that holds its result, if the rules left a choice in it."""
        self.choices: Mapping[str, bool] = NOTHING
        """The branches taken of latitudes on which the calls of one case must agree."""
        self.agrees_with: int | None = None
        """The earlier variable whose elements the step must give again, if there is one."""
        self.consulted: list[Rule] = []
        self.refusals: list[Refusal] = []
        self.written: list[tuple[Tensor, Sequence[int]]] = []
        self.operation = ""
        self.spelling = ""
        """The step's call, as it is written."""
        self.operands: Sequence[Value] = ()
        """The arguments of the step, keywords last."""
        self.ranked: Mapping[int, Element] = NOTHING
        """What the step's result may hold at some positions, once its elements are sorted."""
        self.optional = False
        """Whether the target may answer that it does not support the call."""
        self.keeps_writes = False
        """Whether what a refused step wrote stays written."""
        self.layout_promised = False
        self.only_agrees = False
        """Whether the witnesses alone, and no formula, say what some element must be."""
        self.tainted = False
        """Whether the step has read an unspecified element."""

    def fork(self, kind: type[SomeMachine]) -> SomeMachine:
        """The same variables and storages, with nothing learnt yet."""
        forked = kind(self.edition, self.device, self.default_dtype)
        forked.variables, forked.storages = self.variables.copy(), self.storages.copy()
        forked.computed, forked.choices, forked.ask = self.computed, self.choices, self.ask
        forked.forms, forked.wrapped = self.forms, self.wrapped
        return forked

    def is_cuda(self, on_cpu: bool) -> bool:
        """Whether a tensor of this case is on a CUDA device."""
        return self.device == "cuda" and not on_cpu

    def tensor(self, variable: int) -> Tensor:
        return expect_tensor(self.variables[variable])

    def apply(self, rule: Rule) -> None:
        self.consulted.append(rule)

    def reject(self, rule: Rule, cause: Cause, reason: str, in_data: bool = False) -> None:
        """Notes a refusal and goes on, since a target may report another fault first."""
        self.consulted.append(rule)
        self.refusals.append(Refusal(rule, cause, reason, in_data))

    def takes(self, latitude: Latitude, *about: object) -> bool:
        """Whether to take the other branch. An operation keeps to one for the same `about`."""
        self.consulted.append(latitude)
        if latitude.id in self.choices:
            return self.choices[latitude.id]
        if not about:
            return self.chooses(latitude)
        key = repr((latitude, self.operation, about))
        if key not in self.choices:
            self.choices = {**self.choices, key: self.chooses(latitude)}
        return self.choices[key]

    def chooses(self, latitude: Latitude) -> bool:
        return False

    def may_reject(self, latitude: Latitude, cause: Cause, reason: str) -> None:
        """Allows both outcomes of a call that PyTorch refuses although it has a natural answer."""
        if not self.takes(latitude):
            self.refusals.append(Refusal(latitude, cause, reason))

    def each(self, function: Callable[..., Returned], *columns: Sequence[object]) -> list[Returned]:
        """Calls the function with each row of elements.

        A dtype fixes whether an element is an int, a float or a complex. The function declares the
        kind that its dtypes give, and mypy cannot check that.
        """
        return list(map(function, *columns))

    def new_storage(self, dtype: DType, count: int) -> int:
        self.storages.append(Storage(dtype, buffers.repeated(bytes(dtype.size), count)))
        return len(self.storages) - 1

    def rebind(self, old: Tensor, new: Tensor) -> Tensor:
        """Changes a tensor's own metadata, as resizing does. Its views keep theirs."""
        self.variables = [new if variable is old else variable for variable in self.variables]
        return new
