"""Fills that follow a shape: triangles, identities, padded sequences, and through derived views."""

from zerodim.reference.case import Argument, ListOf
from zerodim.reference.numeric.dtypes import NUMERIC, Number
from zerodim.reference.semantics.layout import Shape
from zerodim.strategies.boundaries import NAN, held_by
from zerodim.strategies.feed import Builder, choice, feed
from zerodim.strategies.operands import SCALARS
from zerodim.strategies.tensors import Layout, dense, destination, guarded
from zerodim.strategies.ways import Way, every_way

_MATRICES = choice(
    *(guarded(3, 3), dense(1, 1), dense(2, 5), dense(5, 2), Layout((3, 2), (1, 3)), dense(2, 2, 3)),
    *(dense(0, 2), dense(), dense(3), Layout((2, 3), (8, 2), 1, 1), dense(2, 19), dense(1, 3)),
    *(Layout((2, 2, 2), (1, 4, 2)), Layout((2, 2, 2), (0, 2, 1))),
    core=2,
)


def _triangle(name: str) -> None:
    @feed(
        name,
        dtypes=NUMERIC,
        weight=0.35,
        view=_MATRICES,
        diagonal=choice(0, 1, -1, 2, -3, 2**31, 2**63 - 1, -(2**63), core=3),
        way=every_way(name),
    )
    def build(case: Builder, view: Layout, diagonal: int, way: Way) -> None:
        way.write(case, destination(case.dtype, view), diagonal)


_triangle("triu")
_triangle("tril")


@feed("constant_", weight=0.1, view=_MATRICES)
def identity(case: Builder, view: Layout) -> None:
    case.call("torch.nn.init.eye_", case.destination(view))


@feed(
    "constant_",
    weight=0.06,
    shape=choice((2, 2, 3), (1, 1, 1), (4, 1, 2, 3), (2, 3)),
    groups=choice(1, 2),
)
def impulse(case: Builder, shape: Shape, groups: int) -> None:
    case.call("torch.nn.init.dirac_", case.destination(guarded(*shape)), groups)


@feed(
    "pad_sequence",
    weight=0.4,
    scalar=SCALARS,
    shapes=choice(((1,), (3,)), ((2, 2), (0, 2), (1, 2)), ((1,),), ((0,), (1,)), ((), ()), core=2),
    batch_first=choice(False, True),
    side=choice((), ("left",)),
)
def pad_sequence(
    case: Builder,
    scalar: Argument,
    shapes: tuple[Shape, ...],
    batch_first: bool,
    side: tuple[str, ...],
) -> None:
    tensors = ListOf(tuple(case.destination(guarded(*shape)) for shape in shapes))
    case.call("torch.nn.utils.rnn.pad_sequence", tensors, batch_first, case.given(scalar), *side)


_DERIVED = (
    *((".unfold()", 0, 2, 2), (".unfold()", -1, 2, 1), (".unfold()", 0, 1, 3), (".mT",), (".mH",)),
    *((".unbind()",), (".chunk()", 2, -1), (".split()", 1), (".tensor_split()", (1,))),
    *((".movedim()", 0, -1), (".unflatten()", -1, (1, -1)), (".ravel()",), (".T",)),
    ("torch.view_as_complex",),
)


@feed(
    "sequence",
    weight=0.5,
    derived=choice(*_DERIVED, core=3),
    base=choice(guarded(5), dense(3, 2), dense(), dense(1), Layout((3, 2), (1, 3)), core=2),
    write=choice(".fill_()", ".zero_()", ".add_()", ".copy_()"),
    number=choice(1, -0.0, 2 - 1j, NAN),
)
def through_derived_views(
    case: Builder, derived: tuple[Argument, ...], base: Layout, write: str, number: Number
) -> None:
    call, *arguments = derived
    assert isinstance(call, str)
    view = case.call(call, case.destination(base), *arguments)
    if call in (".unbind()", ".chunk()", ".split()", ".tensor_split()"):
        view = case.call("[]", view, -1)
    value = 1 if held_by(case.dtype, number) is None else number
    case.call(write, view, *([] if write == ".zero_()" else [value]))
