"""A case: some inputs and a short list of calls, as plain immutable data.

The executor loads this module under the user's Python, so it keeps to Python 3.9.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, Protocol, Union, final

if TYPE_CHECKING:
    from types import EllipsisType
    from typing import TypeGuard
else:
    EllipsisType = type(...)  # Python 3.9 has no name for it.


@final
class Ref(NamedTuple):
    """A variable. Inputs are numbered first, and then the result of each step."""

    number: int


@final
class Symbol(NamedTuple):
    """A constant of the torch module, such as `float16` or `channels_last`."""

    name: str


TARGET = Symbol("<target>")
"""Stands for the device under test, wherever a call takes a device."""


@final
class NumpyScalar(NamedTuple):
    type: str
    value: complex


@final
class ListOf(NamedTuple):
    """A Python list, which indexing tells apart from a tuple."""

    items: tuple[Argument, ...]


@final
class Slice(NamedTuple):
    start: Argument = None
    stop: Argument = None
    step: Argument = None


@final
class Local(NamedTuple):
    """A variable of a lambda. Its parameters are numbered first, and then its steps."""

    number: int


@final
class Lambda(NamedTuple):
    """A function that gives the result of its last step. It may also use the case's variables."""

    parameters: int
    steps: tuple[Step, ...]

    def inlined(self, first: int) -> tuple[Step, ...]:
        """Its steps as those of a case, with its parameters as the variables from `first` on."""
        return rewrite_steps(
            self.steps, lambda leaf: Ref(first + leaf.number) if type(leaf) is Local else leaf
        )


def lambda_of(parameters: Sequence[Ref], steps: Sequence[Step], first: int) -> Lambda:
    """Of steps that define the variables from `first` on."""
    own = [*parameters, *map(Ref, range(first, first + len(steps)))]

    def local(leaf: Argument) -> Argument:
        return Local(own.index(leaf)) if type(leaf) is Ref and leaf in own else leaf

    return Lambda(len(parameters), rewrite_steps(steps, local))


class Repeat(NamedTuple):
    """Storage too large to spell out: runs of one element's bytes."""

    runs: tuple[tuple[bytes, int], ...]


HUGE_BYTES = 1 << 28
"""Storage of this size or more is held, sent and compared as a `Repeat`."""

Contents = Union[bytes, Repeat]


class Terms(NamedTuple):
    """The two tensors that a pending reduction has yet to combine, each as its bytes."""

    reduction: str
    first: bytes
    second: bytes


@final
class Wrapping(NamedTuple):
    """How a tensor is held as another kind. The target that has the kind lists the names."""

    name: str
    cuts: tuple[int, ...] | None = None
    """For a nested tensor, where along the first dimension each row but the first begins."""
    terms: Terms | None = None
    """Only a traced call has its own. A target splits the tensor in a way of its choosing."""

    def __str__(self) -> str:
        return self.name if self.cuts is None else f"{self.name} cut at {list(self.cuts)}"


@final
class TensorInput(NamedTuple):
    """A view of a storage of its own. Strides and offset count elements."""

    dtype: str
    data: Contents
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    offset: int = 0
    on_cpu: bool = False
    """Stays on the CPU whatever the target is."""
    conj: bool = False
    neg: bool = False
    requires_grad: bool = False
    quantization: tuple[float, int] | None = None
    """Scale and zero point."""
    wrapping: Wrapping | None = None
    """A wrapped input is its whole storage, in row-major order."""

    def __repr__(self) -> str:
        # Lots are drawn from this text, so that of a plain input has no word of wrappings.
        fields = zip(self._fields, self if self.wrapping else self[:-1])
        return f"TensorInput({', '.join([f'{name}={value!r}' for name, value in fields])})"


Argument = Union[
    Union[None, EllipsisType, str, bool, int, float, complex],
    Union[Ref, Symbol, NumpyScalar, ListOf, Slice, Local, Lambda, TensorInput],
    tuple["Argument", ...],
]
"""An argument of a step, or an input. Only an input is ever a `TensorInput`."""


class Window(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def offset(self) -> int: ...


def window_of(view: Window) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    """Where an input or a tensor lies in its storage."""
    return view.shape, view.strides, view.offset


class Step(NamedTuple):
    """One call. `source/calls.py` lists the ways in which `call` can be spelled."""

    call: str
    args: tuple[Argument, ...] = ()
    kwargs: tuple[tuple[str, Argument], ...] = ()
    hidden: bool = False
    """Whether a program keeps the result to itself. It always returns that of its last step."""


BACKWARD = ".backward()"


class Case(NamedTuple):
    """An input is a `TensorInput`, or a scalar, which a compiler receives as an argument.

    Python holds 1, 1.0 and True equal, and 0.0 and -0.0, so compare cases by `key_of`.
    """

    inputs: tuple[Argument, ...]
    steps: tuple[Step, ...]
    default_dtype: str = "float32"
    earlier: tuple[tuple[Argument, ...], ...] = ()
    """The inputs of calls that the same program has had before. They must leave no trace."""
    dynamic: bool = False
    """Whether a compiler takes sizes and numbers for symbols at once, as with `dynamic=True`."""

    def __repr__(self) -> str:
        # Lots are drawn from this text, so that of any other case has no word of `dynamic`.
        fields = zip(self._fields, self if self.dynamic else self[:-1])
        return f"Case({', '.join([f'{name}={value!r}' for name, value in fields])})"


def is_tuple(argument: Argument) -> TypeGuard[tuple[Argument, ...]]:
    """A plain one. The records are tuples too."""
    return type(argument) is tuple


def references(argument: Argument) -> list[int]:
    """The variables that an argument, or a whole step, mentions."""
    if type(argument) is Ref:
        return [argument.number]
    if isinstance(argument, tuple) and not isinstance(argument, TensorInput):
        return [number for part in argument for number in references(part)]
    return []


def rewrite(argument: Argument, change: Callable[[Argument], Argument]) -> Argument:
    """Rebuilds an argument, or a whole step, with `change` applied to each leaf."""
    if type(argument) is Step:
        return rewrite_step(argument, change)
    if is_tuple(argument):
        return tuple(rewrite(part, change) for part in argument)
    if type(argument) is ListOf:
        return ListOf(tuple(rewrite(item, change) for item in argument.items))
    if type(argument) is Slice:
        return Slice(*(rewrite(part, change) for part in argument))
    if type(argument) is Lambda:
        return argument._replace(steps=rewrite_steps(argument.steps, change))
    return change(argument)


def rewrite_step(step: Step, change: Callable[[Argument], Argument]) -> Step:
    kwargs = tuple((name, rewrite(value, change)) for name, value in step.kwargs)
    return Step(step.call, tuple(rewrite(part, change) for part in step.args), kwargs, step.hidden)


def rewrite_steps(
    steps: Iterable[Step], change: Callable[[Argument], Argument]
) -> tuple[Step, ...]:
    return tuple(rewrite_step(step, change) for step in steps)


def leaves_of(argument: Argument) -> list[Argument]:
    found: list[Argument] = []
    rewrite(argument, found.append)
    return found


def outputs_of(case: Case) -> list[int]:
    """The variables that the case returns, where it runs as one function."""
    last = len(case.inputs) + len(case.steps) - 1
    steps = enumerate(case.steps, len(case.inputs))
    return [number for number, step in steps if not step.hidden or number == last]


def forward_of(case: Case) -> Case:
    """The steps before `backward`, which are what a compiler is given. The others run eagerly."""
    count = next((at for at, step in enumerate(case.steps) if step.call == BACKWARD), 0)
    if not count:
        return case
    needed, steps = references(case.steps[count:]), enumerate(case.steps[:count], len(case.inputs))
    return case._replace(
        steps=tuple(step._replace(hidden=step.hidden and at not in needed) for at, step in steps)
    )


def with_hidden_intermediates(case: Case, shown: Collection[int] = ()) -> Case:
    """It returns only the results that no later step uses, and those in `shown`."""
    hidden = set(references(case.steps)).difference(shown)
    steps = enumerate(case.steps, len(case.inputs))
    return case._replace(steps=tuple(step._replace(hidden=at in hidden) for at, step in steps))


def with_input(case: Case, given: Argument) -> Case:
    """With one more input in each call, which no step uses yet."""
    added = len(case.inputs)
    numbers = {old: old if old < added else old + 1 for old in range(added + len(case.steps))}
    inputs, *earlier = ((*call, given) for call in (case.inputs, *case.earlier))
    steps = tuple(renumber(step, numbers) for step in case.steps)
    return case._replace(inputs=inputs, steps=steps, earlier=tuple(earlier))


def tensors_of(case: Case) -> list[TensorInput]:
    return [given for given in case.inputs if type(given) is TensorInput]


def wrappings_of(case: Case) -> list[Wrapping]:
    return [
        given.wrapping for given in case.inputs if type(given) is TensorInput and given.wrapping
    ]


def without_wrappings(case: Case) -> Case:
    inputs = (
        given._replace(wrapping=None) if type(given) is TensorInput else given
        for given in case.inputs
    )
    return case._replace(inputs=tuple(inputs))


_last_spelled: list[object] = [None, ""]


def _spelled(steps: tuple[Step, ...]) -> object:
    # The witnesses of one call come in a row, and share their steps.
    if steps is not _last_spelled[0]:
        _last_spelled[:] = steps, repr(steps)
    return _last_spelled[1]


def key_of(case: Case) -> tuple[object, ...]:
    """Tells 0.0 from -0.0 and 1 from True, as `repr` does, without spelling out large tensors."""
    given = chain(case.inputs, *case.earlier)
    inputs = [value if type(value) is TensorInput else repr(value) for value in given]
    return *inputs, _spelled(case.steps), case.default_dtype, case.dynamic


def renumber(step: Step, numbers: dict[int, int]) -> Step:
    return rewrite_step(step, lambda leaf: Ref(numbers[leaf.number]) if type(leaf) is Ref else leaf)
