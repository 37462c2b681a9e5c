"""Values that are combined with the elements which an index names."""

from zerodim.reference.case import Argument, ListOf, TensorInput
from zerodim.reference.numeric.dtypes import INT32, INT64
from zerodim.reference.semantics.layout import Shape
from zerodim.strategies.feed import Builder, choice, feed
from zerodim.strategies.operands import PARTNER_KINDS, SCALARS, SHORTCUTS, partner
from zerodim.strategies.tensors import Layout, dense, destination, guarded, listed, tame
from zerodim.strategies.ways import Way, every_way

_VIEWS = choice(
    *(guarded(3), dense(), dense(2, 3), dense(1), guarded(), Layout((3, 2), (1, 3))),
    *(Layout((3,), (2,), 1), dense(2, 19), dense(0), dense(2, 0)),
    core=3,
)
_INDICES = choice((0,), (-1, 0, 0), (), (-1,), (0,) * 19, (99,), "zero-dim", "int32", core=2)
"""Here -1 stands for the last place."""
_KINDS = choice(*PARTNER_KINDS, core=2)
_IS_HOSTILE = choice(False, True)


def _target(case: Builder, view: Layout, is_hostile: bool) -> TensorInput:
    return (destination if is_hostile else tame)(case.dtype, view)


def _index(places: tuple[int, ...] | str, size: int, rank: int = 1) -> TensorInput:
    if isinstance(places, str):
        return listed(INT32, (1,) * rank, [0]) if places == "int32" else listed(INT64, (), [0])
    shape = (len(places), *(1,) * (rank - 1)) if rank or len(places) != 1 else ()
    return listed(INT64, shape, [max(size - 1, 0) if place < 0 else place for place in places])


def _source(case: Builder, shape: Shape, kind: str) -> TensorInput:
    """Only a source of one element can be a zero-dim one."""
    fits = kind not in ("zero-dim", "at an offset") or shape in ((), (1,))
    return partner(case.dtype, shape, kind if fits else "plain")


@feed(
    "index_add",
    weight=0.6,
    alpha=SCALARS,
    view=_VIEWS,
    places=_INDICES,
    kind=_KINDS,
    is_hostile=_IS_HOSTILE,
    dim=choice(0, -1, core=2),
    way=every_way("index_add"),
)
def index_add(
    case: Builder,
    alpha: Argument,
    view: Layout,
    places: tuple[int, ...] | str,
    kind: str,
    is_hostile: bool,
    dim: int,
    way: Way,
) -> None:
    index, shape = _index(places, view.shape[dim] if view.shape else 1), list(view.shape)
    if shape:
        shape[dim] = index.shape[0] if index.shape else 1
    source = partner(case.dtype, tuple(shape), kind if kind in ("special", "limits") else "plain")
    way.write(case, _target(case, view, is_hostile), dim, index, source, alpha=alpha)


@feed(
    "index_add",
    weight=0.15,
    alpha=SHORTCUTS,
    places=choice("zero-dim", (-1, 0, 0), core=2),
    way=choice(Way(".index_add_()"), Way("torch.index_add"), core=2),
)
def index_add_at_shortcuts(
    case: Builder, alpha: Argument, places: tuple[int, ...] | str, way: Way
) -> None:
    index_add(case, alpha, guarded(3), places, "plain", False, 0, way)


def _scattering(op: str, *ways: Way) -> None:
    @feed(
        op,
        weight=0.3,
        scalar=SCALARS,
        how=choice("add", "multiply", "sum", core=2),
        target=_VIEWS,
        places=_INDICES,
        is_hostile=_IS_HOSTILE,
        way=choice(*ways),
    )
    def build(
        case: Builder,
        value: Argument,
        how: str,
        view: Layout,
        places: tuple[int, ...] | str,
        is_hostile: bool,
        way: Way,
    ) -> None:
        index = _index(places, view.shape[0] if view.shape else 1, len(view.shape))
        way.write(case, _target(case, view, is_hostile), 0, index, value, reduce=how)

    @feed(op, weight=0.12, scalar=SHORTCUTS, how=choice("multiply", "add", core=2))
    def at_shortcuts(case: Builder, value: Argument, how: str) -> None:
        build(case, value, how, guarded(9), tuple(range(8)), True, ways[0])


_scattering("scatter_", Way(".scatter_()"), Way("torch.ops.aten.scatter_.value_reduce"))
_scattering("scatter", Way("torch.scatter"), Way("torch.scatter", out="same"))


def _from_a_source(op: str, *variants: tuple[tuple[Argument, ...], dict[str, bool]]) -> None:
    @feed(
        op,
        weight=0.12 + 0.04 * len(variants),
        variant=choice(*variants, core=2),
        target=_VIEWS,
        places=_INDICES,
        kind=_KINDS,
        is_hostile=_IS_HOSTILE,
        way=every_way(op),
    )
    def build(
        case: Builder,
        variant: tuple[tuple[Argument, ...], dict[str, Argument]],
        view: Layout,
        places: tuple[int, ...] | str,
        kind: str,
        is_hostile: bool,
        way: Way,
    ) -> None:
        tensor, (arguments, options) = _target(case, view, is_hostile), variant
        rank = len(view.shape) if op.startswith("scatter") else 1
        index = _index(places, view.shape[0] if view.shape else 1, rank)
        source = _source(case, index.shape, kind)
        if op == "index_put":
            source = _source(case, (*index.shape, *view.shape[1:]), kind)
            given = [case.given(operand) for operand in (tensor, index, source)]
            call = ".index_put_()" if is_hostile else "torch.index_put"
            case.call(call, given[0], (given[1],), given[2], *arguments)
        else:
            dims = () if op == "put" else (0,)
            way.write(case, tensor, *dims, index, source, *arguments, **options)


_from_a_source("scatter_add", ((), {}))
_from_a_source("put", ((), {}), ((True,), {}))
_from_a_source("index_put", ((True,), {}), ((), {}))
_from_a_source(
    "scatter_reduce",
    *(
        ((how,), options)
        for options in ({}, {"include_self": False})
        for how in ("sum", "amax", "prod", "mean", "amin")
    ),
)


@feed("setitem", weight=0.03, items=choice((1,), (1, 0)))
def assign_a_list(case: Builder, items: tuple[int, ...]) -> None:
    case.call("[]=", case.given(tame(case.dtype, dense(2))), ..., ListOf(items))
