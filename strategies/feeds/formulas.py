"""Formulas with a coefficient: lerp, addcmul, addcdiv and the matrix products."""

from zerodim.reference.case import Argument, TensorInput
from zerodim.reference.numeric.dtypes import ARITHMETIC, COMPLEX128, FLOAT64, INEXACT, REAL
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.semantics.layout import Shape
from zerodim.strategies.boundaries import all_held
from zerodim.strategies.feed import Builder, choice, feed
from zerodim.strategies.operands import PARTNER_KINDS, SCALARS, SHORTCUTS, TENSORS, partner
from zerodim.strategies.tensors import Layout, dense, destination, guarded, tensor_of
from zerodim.strategies.ways import Way, every_way

_PARTNERS = choice(*PARTNER_KINDS, core=2)


@feed(
    "lerp",
    required=INEXACT,
    weight=0.8,
    start=TENSORS,
    share=SCALARS,
    end=_PARTNERS,
    way=every_way("lerp"),
)
def lerp(case: Builder, start: TensorInput, weight: Argument, end: str, way: Way) -> None:
    way.write(case, start, partner(case.dtype, start.shape, end), weight)


@feed("lerp", dtypes=INEXACT, weight=0.2, start=TENSORS, weights=_PARTNERS, way=every_way("lerp"))
def by_weights(case: Builder, start: TensorInput, weights: str, way: Way) -> None:
    dtype, shape = case.dtype, start.shape
    way.write(case, start, partner(dtype, shape, "plain"), partner(dtype, shape, weights, 3))


def _with_value(name: str) -> None:
    @feed(
        name,
        required=INEXACT if name == "addcdiv" else ARITHMETIC,
        weight=0.7,
        tensor=TENSORS,
        scalar=SCALARS,
        first=_PARTNERS,
        second=_PARTNERS,
        way=every_way(name),
    )
    def build(
        case: Builder, tensor: TensorInput, value: Argument, first: str, second: str, way: Way
    ) -> None:
        others = (partner(case.dtype, tensor.shape, *pair) for pair in ((first, 1), (second, 2)))
        way.write(case, tensor, *others, value=value)


_with_value("addcmul")
_with_value("addcdiv")


def _at_shortcuts(name: str, count: int, keyword: str = "") -> None:
    @feed(
        name,
        required=INEXACT,
        weight=0.15,
        scalar=SHORTCUTS,
        kind=choice("special", "limits", core=2),
    )
    def build(case: Builder, scalar: Argument, kind: str) -> None:
        kinds = ("plain", kind, "plain" if kind == "limits" else kind)[:count]
        tensors = [case.given(partner(case.dtype, (67,), own, at)) for at, own in enumerate(kinds)]
        if keyword:
            case.call(f"torch.{name}", *tensors, **{keyword: scalar})
        else:
            case.call(f"torch.{name}", *tensors, scalar)


_at_shortcuts("addcmul", 3, "value")
_at_shortcuts("addcdiv", 3, "value")
_at_shortcuts("lerp", 2)
_at_shortcuts("copysign", 1)


@feed(
    "copysign",
    required=REAL,
    weight=0.5,
    tensor=TENSORS,
    sign=SCALARS,
    way=every_way("copysign"),
)
def copysign(case: Builder, tensor: TensorInput, sign: Argument, way: Way) -> None:
    way.write(case, tensor, sign)


@feed(
    "float_power",
    weight=0.4,
    tensor=TENSORS,
    scalar=SCALARS,
    way=every_way("float_power"),
    swapped=choice(False, True),
)
def float_power(
    case: Builder, tensor: TensorInput, scalar: Argument, way: Way, swapped: bool
) -> None:
    result = COMPLEX128 if case.dtype.is_complex else FLOAT64, tensor.shape
    is_function = way.call.startswith("torch.") and not SNAPSHOT.forms[way.call].in_place
    way._replace(swapped=swapped and is_function).write_into(case, result, tensor, scalar)


_SMALL_NUMBERS = (2, -1, 3, 1 + 2j, 1, 0, -2, 1, 2 - 1j, 4, 1)
_SIZES = choice(
    *((2, 2, 3, 2), (1, 1, 1, 1), (2, 2, 0, 2), (1, 1, 3, 1), (1, 3, 1, 2), (0, 1, 2, 2)),
    *((1, 0, 2, 2), (3, 1, 1, 1), (1, 1, 2, 19), (1, 17, 2, 1), (2, 8, 8, 8)),
    core=2,
)
"""Batches, rows, terms and columns. The last is large enough for a BLAS."""
_ADDENDS = choice(
    "whole", "zero-dim", "hostile", "one", "row", "at an offset", "other dtype", core=3
)
_OTHER_SCALES = choice(None, 0, 2, 1, -0.5, core=3)


def _exact(case: Builder, view: Layout, shift: int) -> TensorInput:
    return tensor_of(case.dtype, view, all_held(case.dtype, _SMALL_NUMBERS[shift:]))


def _addend(case: Builder, shape: Shape, kind: str) -> TensorInput:
    if kind == "hostile":
        return destination(case.dtype, guarded(*shape))
    if kind == "other dtype":
        return partner(case.dtype, (), kind)
    views = {
        "zero-dim": dense(),
        "one": dense(1),
        "row": dense(shape[-1]),
        "at an offset": guarded(),
    }
    return _exact(case, views.get(kind, dense(*shape)), 2)


def _product(name: str, left: str, right: str, result: str) -> None:
    """Each shape is spelled in b, r, t and c: the four sizes."""

    @feed(
        name,
        required=ARITHMETIC,
        weight=0.45,
        scale=SCALARS,
        which=choice("alpha", "beta", core=2),
        other=_OTHER_SCALES,
        sizes=_SIZES,
        addend=_ADDENDS,
        way=every_way(name),
    )
    def build(
        case: Builder,
        scale: Argument,
        which: str,
        other: Argument,
        sizes: Shape,
        addend: str,
        way: Way,
    ) -> None:
        first, second, shape = (
            tuple(sizes["brtc".index(letter)] for letter in spelled)
            for spelled in (left, right, result)
        )
        # A transposed factor takes another path through a BLAS.
        is_transposed = addend in ("hostile", "row") and len(first) > 1
        layout = dense(*first[::-1]) if is_transposed else dense(*first)
        views = Layout(first, layout.strides[:: -1 if is_transposed else 1]), dense(*second)
        options = {"alpha": other, "beta": other, which: scale}
        way.write_into(
            case,
            (case.dtype, shape),
            _addend(case, shape, addend),
            *(_exact(case, view, shift) for shift, view in enumerate(views)),
            **{key: option for key, option in options.items() if option is not None},
        )

    @feed(
        name,
        required=INEXACT,
        weight=0.15,
        scale=SHORTCUTS,
        which=choice("beta", "alpha", core=2),
    )
    def at_shortcuts(case: Builder, scale: Argument, which: str) -> None:
        build(case, scale, which, None, (2, 2, 3, 2), "hostile", Way(f"torch.{name}"))

    @feed(name, dtypes=ARITHMETIC, weight=0.04, beta=choice(2, 0, -1), addend=_ADDENDS)
    def without_terms(case: Builder, beta: Argument, addend: str) -> None:
        build(case, beta, "beta", None, (2, 2, 0, 2), addend, Way(f"torch.{name}"))


_product("addmm", "rt", "tc", "rc")
_product("addmv", "rt", "t", "r")
_product("addr", "r", "c", "rc")
_product("addbmm", "brt", "btc", "rc")
_product("baddbmm", "brt", "btc", "brc")
