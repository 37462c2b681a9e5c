"""Short programs of views, fills, arithmetic and reads over shared storage."""

from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

from hypothesis import strategies as st

from zerodim.reference import interpreter
from zerodim.reference.case import Argument, Case, Ref, Slice, Step
from zerodim.reference.editions import NEWEST_EDITION
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.tensor import Tensor, Value
from zerodim.strategies.boundaries import held_by
from zerodim.strategies.feed import Axis, Builder, Context, Points, choice, feed
from zerodim.strategies.tensors import Layout, dense, guarded, wrapping

_NUMBERS = (2, 0, -1, 1.5, -0.0, 3 - 1j, 0.1, True, 100, float("nan"))
_LONGEST = 6


class Move(NamedTuple):
    """A step, as choices that make sense after any earlier steps. So dropping one shrinks well."""

    action: int
    tensor: int
    value: int


Action = Callable[[Ref, Argument], Step]


def _method(name: str, *arguments: Argument, **options: Argument) -> Action:
    return lambda tensor, _: Step(name, (tensor, *arguments), tuple(options.items()))


def _with_value(name: str, *before: Argument, **options: Argument) -> Action:
    return lambda tensor, value: Step(name, (tensor, *before, value), tuple(options.items()))


_VIEWS = (
    *(
        _method("[]", key)
        for key in (0, -1, Slice(1), Slice(None, None, 2), (..., Slice(None, 2)), (..., 0), None)
    ),
    *map(_method, (".t()", ".conj()", ".real", ".imag")),
    *map(_method, (".diagonal()", ".flatten()", ".squeeze()", ".detach()")),
    _method(".expand()", 2, -1),
    _method(".expand()", 3),
    _method(".view()", -1),
    _method(".view()", ()),
    _method(".as_strided()", (2, 2), (3, 1), 1),
)
_WRITES = (
    *map(_with_value, (".fill_()", ".fill_()", ".copy_()", ".add_()", ".mul_()", ".sub_()")),
    _with_value(".fill_diagonal_()"),
    *(_with_value("[]=", key) for key in (..., 0, Slice(1))),
    _method(".zero_()"),
    _method(".neg_()"),
    _with_value(".fill_diagonal_()", wrap=True),
    _with_value(".clamp_()"),
)
_READS = (
    *(_with_value(name) for name in ("+", "*", "==", "torch.full_like", "torch.fill")),
    *(_method(name) for name in (".item()", ".tolist()", ".clone()", ".sum()", "torch.zeros_like")),
)
_ACTIONS = (*_WRITES, *_VIEWS, *_READS)


def _constructed(context: Context) -> Points:
    """Every view followed by every write, and then longer programs, the same on every run."""
    writes, views = range(len(_WRITES)), range(len(_WRITES), len(_WRITES) + len(_VIEWS))
    programs = [
        (Move(view, 0, 0), Move(write, 0, view + write)) for view in views for write in writes
    ]
    random = Random(context.dtype.name)
    longer = [
        tuple(
            Move(random.randrange(len(_ACTIONS)), random.randrange(3), random.randrange(20))
            for _ in range(random.randint(3, _LONGEST))
        )
        for _ in programs
    ]
    return Points([*programs, *longer], core=1)


def _drawn(context: Context) -> st.SearchStrategy[list[Move]]:
    moves = st.builds(
        Move, st.integers(0, len(_ACTIONS) - 1), st.integers(0, 3), st.integers(0, 19)
    )
    return st.lists(moves, min_size=2, max_size=_LONGEST)


def _value(choice: int, variables: list[Value], dtype: DType) -> Argument:
    if choice % 20 < len(_NUMBERS):
        number = _NUMBERS[choice % 20]
        return 1 if held_by(dtype, number) is None else number
    scalars = [
        at
        for at, variable in enumerate(variables)
        if (not variable.shape if type(variable) is Tensor else type(variable) in (int, float))
    ]
    return Ref(scalars[-1 - choice % len(scalars)])


@feed(
    "sequence",
    weight=3,
    program=Axis(_constructed, _drawn),
    view=choice(
        dense(2, 3),
        guarded(4),
        dense(7, 3),
        dense(1),
        dense(),
        guarded(3, 3),
        dense(19),
        Layout((3, 2), (1, 3)),
        core=2,
    ),
)
def sequence(case: Builder, program: Sequence[Move], view: Layout) -> None:
    case.given(wrapping(case.dtype, 1))
    case.destination(view)
    machine = interpreter.start(Machine, Case(tuple(case.inputs), ()), NEWEST_EDITION)
    for move in program:
        tensors = [at for at, variable in enumerate(machine.variables) if type(variable) is Tensor]
        # The result of `x.add_(1)` is `x` again, and needs no second name.
        tensors = list({id(machine.variables[at]): at for at in reversed(tensors)}.values())
        tensor = Ref(sorted(tensors)[-1 - move.tensor % len(tensors)])
        step = _ACTIONS[move.action](tensor, _value(move.value, machine.variables, case.dtype))
        try:
            trial = interpreter.evaluate(machine.fork(Machine), [step])
        except NotModelled:
            continue
        # Refusals end a case, and have cells of their own.
        if not trial.refusals:
            machine = trial
            case.steps.append(step)
