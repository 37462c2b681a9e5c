"""Factories and constructors."""

from collections.abc import Mapping

from zerodim.reference.case import TARGET, Argument, ListOf, Ref, Symbol, TensorInput
from zerodim.reference.numeric.dtypes import BITS, EVERY, FLOAT32, NUMERIC
from zerodim.strategies.axes import DEFAULT_DTYPES, DESTINATIONS, VALUES, symbol, value_for
from zerodim.strategies.feed import Axis, Builder, choice, feed
from zerodim.strategies.feeds.fills import STORABLE
from zerodim.strategies.tensors import Layout, dense, destination, guarded

_SIZED = choice("dtype", "out", "resized", "resized from ()", "other dtype", "cpu")
_MODELLED = choice(
    *("inherit", "dtype", "contiguous_format", "channels_last", "preserve_format"),
    *("channels_last_3d", "cpu", "from cpu"),
)


def _sized(case: Builder, view: Layout, how: str) -> Mapping[str, Argument]:
    """The options of a factory that takes a size."""
    if how in ("dtype", "cpu") or not case.dtype.is_numeric or view.storage_length > 1 << 20:
        pinned = {"device": "cpu"} if how == "cpu" and case.context.on_device else {}
        return {"dtype": symbol(case.dtype), **pinned}
    held = {"resized": guarded(1), "resized from ()": dense()}.get(how, view)
    out = {"out": case.destination(held)}
    return {"dtype": Symbol("int16"), **out} if how == "other dtype" else out


def _modelled(
    case: Builder, view: Layout, how: str, formats: bool
) -> tuple[Ref, dict[str, Argument]]:
    """A model tensor, and the options of a factory that takes one."""
    if how == "dtype":
        model = destination(FLOAT32, view._replace(conj=False))
        return case.given(model), {"dtype": symbol(case.dtype)}
    model = destination(case.dtype, view)
    if how in ("cpu", "from cpu") and case.context.on_device:
        model = model._replace(on_cpu=how != "cpu")
        return case.given(model), {"device": "cpu" if how == "cpu" else TARGET}
    laid_out = formats and ("format" in how or "channels" in how)
    return case.given(model), {"memory_format": Symbol(how)} if laid_out else {}


def _declare(name: str, weight: float, **value: Axis) -> None:
    """`full` has a value axis, and `zeros` and `ones` have none."""
    required = (*NUMERIC, *BITS) if name == "zeros" else NUMERIC
    axes = {"view": DESTINATIONS, "how": _SIZED, **value}
    modelled = {**axes, "how": _MODELLED}

    @feed(name, dtypes=EVERY, required=required, weight=weight, whole="", **axes)
    def plain(case: Builder, view: Layout, how: str, *values: Argument) -> None:
        options = _sized(case, view, how)
        arguments = [value_for(case, value, options.get("out")) for value in values]
        case.call(f"torch.{name}", view.shape, *arguments, **options)

    @feed(
        f"{name}_like", dtypes=STORABLE, required=required, weight=weight / 4, whole="", **modelled
    )
    def like(case: Builder, view: Layout, how: str, *values: Argument) -> None:
        model, options = _modelled(case, view, how, formats=True)
        arguments = [value_for(case, value, model) for value in values]
        case.call(f"torch.{name}_like", model, *arguments, **options)

    @feed(
        f"new_{name}", dtypes=STORABLE, required=required, weight=weight / 5, whole="", **modelled
    )
    def new(case: Builder, view: Layout, how: str, *values: Argument) -> None:
        model, options = _modelled(case, dense(2), how, formats=False)
        arguments = [value_for(case, value, model) for value in values]
        case.call(f".new_{name}()", model, view.shape, *arguments, **options)


_declare("full", 5, value=VALUES)
_declare("zeros", 1)
_declare("ones", 0.8)


@feed(
    "empty", dtypes=NUMERIC, weight=0.1, shape=choice((), (1,), (3,)), part=choice(..., 0, core=2)
)
def empty(case: Builder, shape: tuple[int, ...], part: Argument) -> None:
    tensor = case.call("torch.empty", shape, dtype=symbol(case.dtype))
    case.call("[]=", tensor, part, 1)


@feed("scalar_tensor", dtypes=EVERY, required=NUMERIC, weight=1.5, value=VALUES)
def scalar_tensor(case: Builder, value: Argument) -> None:
    case.call("torch.scalar_tensor", value_for(case, value), dtype=symbol(case.dtype))


def _constructor(name: str, weight: float) -> None:
    @feed(
        name, dtypes=EVERY, required=NUMERIC, weight=weight, value=VALUES, nesting=choice(0, 1, 2)
    )
    def build(case: Builder, value: Argument, nesting: int) -> None:
        if type(value) is TensorInput and not case.dtype.is_numeric:
            return
        data = value_for(case, value)
        if nesting and type(value) is not TensorInput:
            data = ListOf((data,) if nesting == 1 else (ListOf((1, data)),))
        case.call(f"torch.{name}", data, dtype=symbol(case.dtype))


_constructor("tensor", 2)
_constructor("as_tensor", 0.5)


def _inferring(name: str, *sizes: Argument, valued: bool = True) -> None:
    """Without a dtype. The cell's dtype only chooses the boundaries."""

    def build(case: Builder, default: str, *values: Argument) -> None:
        case.default_dtype = default
        case.call(f"torch.{name}", *sizes, *(value_for(case, value) for value in values))

    if valued:
        feed(name, weight=0.4, default=DEFAULT_DTYPES, value=VALUES)(build)
    else:
        feed(name, dtypes=(FLOAT32,), weight=0.4, default=DEFAULT_DTYPES)(build)


_inferring("full", (2,))
_inferring("full", ())
_inferring("tensor")
_inferring("as_tensor")
_inferring("scalar_tensor")
_inferring("zeros", (), valued=False)
_inferring("ones", 2, 1, valued=False)


@feed("full", dtypes=(FLOAT32,), weight=0.05, size=choice((-1,), (2, -3)))
def negative_size(case: Builder, size: tuple[int, ...]) -> None:
    case.call("torch.full", size, 1)


@feed("eye", weight=0.07, sizes=choice((1,), (3,), (2, 3), (0,)))
def eye(case: Builder, sizes: tuple[int, ...]) -> None:
    case.call("torch.eye", *sizes, dtype=symbol(case.dtype))
