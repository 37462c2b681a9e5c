"""A lawful call, and its witnesses: the plainer calls that it must agree with."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeGuard

from zerodim.reference.allowed import Near, identical
from zerodim.reference.case import TARGET, Argument, Case, ListOf, Ref, Step, Symbol, TensorInput
from zerodim.reference.machine import Answer, Cause, Machine, Refusal, Refused, Silent
from zerodim.reference.numeric.dtypes import DTYPES, DType, Number
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.rules import Rule, agreement
from zerodim.reference.semantics import buffers, support
from zerodim.reference.semantics.devices import step_is_on_cpu
from zerodim.reference.tensor import Tensor, Value, is_sequence

EPSILONS = 4

REFUSES_ALIKE = Rule(
    "law.refuses-alike",
    "An unmodelled call answers if its plainer call does. "
    "On eager CPU it also raises if that does. Another "
    "target may answer then, may refuse by a device-side assertion, and may lack the operator.",
    agreement(
        "The two calls differ only in how they are written, and in size. No rule says which of the "
        "CPU's refusals are the operator's own."
    ),
)


Path = tuple[int, ...]
"""The indices that lead to one part of an answer."""


def has_parts(answer: Answer) -> TypeGuard[Sequence[Answer]]:
    return type(answer) in (list, tuple)


def place_of(path: Path) -> str:
    return "".join(f"[{at}]" for at in path)


def answers(machine: Machine, witnesses: Sequence[Case]) -> list[Answer]:
    return machine.ask(witnesses) if machine.ask else [Silent()] * len(witnesses)


def is_eager_cpu(machine: Machine) -> bool:
    """Whether the step runs on the very kernels that answer its witnesses."""
    if machine.device == "cpu":
        return machine.ask is None or machine.ask.is_own
    return step_is_on_cpu(machine)


def is_fake(machine: Machine) -> bool:
    return machine.ask is not None and machine.ask.is_fake


def no_opinion(machine: Machine, in_data: bool = False) -> Refusal:
    """Ends the case. The call may answer or raise, but still not crash, hang or assert."""
    machine.tainted = True
    return Refusal(REFUSES_ALIKE, Cause.ANY, "no other call says what this one must do", in_data)


def refusal_of(machine: Machine, answer: Refused | Silent) -> Refusal:
    if isinstance(answer, Silent):
        return no_opinion(machine)
    if not answer.binds:
        # What the CPU refuses may lie in the elements, where a GPU can only assert.
        return no_opinion(machine, in_data=True)
    if answer.lacks_kernel:
        # A shortcut for one element, or for none, may well need no kernel.
        support.optional(machine)
        return no_opinion(machine)
    return Refusal(REFUSES_ALIKE, Cause.ANY, f"a plainer call raises {answer.message}")


def case_of(machine: Machine, call: BoundCall, as_input: Callable[[Tensor], TensorInput]) -> Case:
    inputs: list[TensorInput] = []

    def written(value: Value) -> Argument:
        if type(value) is Tensor:
            inputs.append(as_input(value))
            return Ref(len(inputs) - 1)
        if is_sequence(value):
            return ListOf(tuple(map(written, value)))
        if type(value) is DType:
            return Symbol(value.name)
        # A device or a number with latitude stays as it is, and the witness then has no answer.
        return value  # type: ignore[return-value]

    args, kwargs = list[Argument](), []
    for at, parameter in enumerate(call.overload.parameters):
        name = parameter.name
        if name not in call.arguments or (name == "device" and call.arguments[name] == TARGET):
            continue
        if at == len(args) and not parameter.keyword_only:
            args.append(written(call.arguments[name]))
        else:
            kwargs.append((name, written(call.arguments[name])))
    step = Step(call.path, tuple(args), tuple(kwargs))
    steps = (step,) if call.shown is None else (step, Step(".clone()", (Ref(call.shown),)))
    return Case(tuple(inputs), steps, machine.default_dtype.name)


def elements_of(result: TensorInput) -> list[Number]:
    dtype, data = DTYPES[result.dtype], result.data
    assert isinstance(data, bytes)
    stored = buffers.numbers_in(data, dtype)
    if not (result.conj or result.neg):
        return stored
    return list(map(Tensor(dtype, 0, (), (), conj=result.conj, neg=result.neg).toggle, stored))


@dataclass(frozen=True, repr=False)
class Witnessed(Near):
    """What a witness gave, or near enough. What is not finite must be the same."""

    witness: Case
    place: str
    """Python source that takes the element from the witness's result."""
    of_target: bool = False
    """Whether the target answered, and not eager CPU."""
    at: int = 0
    """Which element of its tensor it is."""

    def admits(self, observed: Number) -> bool:
        centre = self.centre
        if identical(centre, observed):
            return True
        if type(centre) is complex and not _is_finite(centre):
            return not _is_finite(observed)
        is_lost_sign = type(centre) is float and centre == observed == 0
        return bool(self.radius) and not is_lost_sign and super().admits(observed)

    def __repr__(self) -> str:
        return f"{self.centre!r} +/- {self.radius:.2g}" if self.radius else repr(self.centre)


def _is_finite(number: Number) -> bool:
    return math.isfinite(number.real) and math.isfinite(number.imag)


def margin(number: Number, dtype: DType) -> float:
    if not dtype.is_inexact or not _is_finite(number):
        return 0.0
    unit = EPSILONS * dtype.form.epsilon
    relative = math.hypot(unit * number.real, unit * number.imag)
    return max(relative, dtype.form.smallest_normal)


def size_of(number: Number) -> float:
    """Unlike `abs`, it does not raise where the magnitude overflows."""
    return math.hypot(number.real, number.imag)
