"""The axes that many operations share: values, destinations and dtypes."""

from functools import lru_cache

from hypothesis import strategies as st

from zerodim.reference.case import Argument, NumpyScalar, Ref, Symbol, TensorInput
from zerodim.reference.numeric.dtypes import (
    BCOMPLEX32,
    BFLOAT16,
    FLOAT32,
    FLOAT64,
    NUMERIC,
    STANDARD,
    WIDE_UNSIGNED,
    DType,
    Number,
)
from zerodim.strategies import boundaries, draws, tensors
from zerodim.strategies.feed import Axis, Builder, Context, Points, choice
from zerodim.strategies.tensors import Layout, guarded, listed, tensor_of, wrapping, zero_dim

NUMPY_DTYPES = tuple(dtype for dtype in (*STANDARD, *WIDE_UNSIGNED) if dtype is not BFLOAT16)

OWN_ELEMENT = "an element of the destination"


def carriers(context: Context) -> list[DType]:
    dtypes = context.among(NUMERIC)
    return [dtype for dtype in dtypes if dtype is not BCOMPLEX32 or dtype is context.dtype]


def _telling(source: DType, wanted: DType, count: int) -> list[Number]:
    """A few elements of `source` that try a conversion to `wanted`, others for each pair."""
    pools = (
        boundaries.all_held(source, boundaries.own_boundaries(wanted)),
        boundaries.elements(source),
    )
    phase = len(source.name) + 3 * source.size + 5 * wanted.size
    spread = [
        pool[(phase + turn * len(pool) // count) % len(pool)]
        for pool in pools
        if pool
        for turn in range(count)
    ]
    return [boundaries.nearest_element(source, 1 + 2j if source.is_complex else 1), *spread]


def zero_dim_values(context: Context) -> list[TensorInput]:
    dtype = context.dtype
    found = [
        zero_dim(source, element)
        for source in carriers(context)
        for element in _telling(source, dtype, 2)
    ]
    widest = boundaries.all_held(FLOAT64, boundaries.own_boundaries(dtype)[::3])
    found += [zero_dim(FLOAT64, element) for element in widest]
    own = dtype if dtype.is_numeric else FLOAT32
    found += [zero_dim(own, element) for element in boundaries.elements(own)[::4]]
    # A value that is itself a view: offset into its storage, conjugate or negative.
    views = [guarded(), *(view for view in tensors.lazy_layouts(own) if not view.shape)]
    found += [tensor_of(own, view, tensors.background(own)[::-1]) for view in views]
    if context.on_device:
        found += [value._replace(on_cpu=True) for value in found[::3]]
    return found


def numpy_values(context: Context) -> list[NumpyScalar]:
    sources = NUMPY_DTYPES if context.has_numpy else ()
    return [
        NumpyScalar(source.name, element)
        for source in sources
        for element in _telling(source, context.dtype, 1)
    ]


@lru_cache(maxsize=256)
def values(context: Context) -> tuple[Argument, ...]:
    dtype = context.dtype
    if dtype.is_opaque:
        return 1, 1.5, zero_dim(FLOAT32, 1.0)
    own = dtype if dtype.is_numeric else FLOAT32
    plain = 2 - 3j if dtype.is_complex else 2 if not dtype.is_bool else True
    core: tuple[Argument, ...] = (plain, wrapping(own, plain), 0)
    wrong: tuple[Argument, ...] = (
        None,
        "1",
        listed(own, (1,), [boundaries.nearest_element(own, 1)]),
        listed(FLOAT32, (2,), [1.0]),
    )
    carried: list[Argument] = [*zero_dim_values(context), *numpy_values(context), OWN_ELEMENT]
    return boundaries.distinct((*core, *boundaries.boundaries(dtype), *carried, *wrong))


@lru_cache(maxsize=256)
def value_draws(context: Context) -> st.SearchStrategy[Argument]:
    def carry(number: Number, source: DType | None, as_numpy: bool) -> Argument:
        element = None if source is None else boundaries.held_by(source, number)
        if source is None or element is None:
            return number
        if as_numpy and context.has_numpy and source in NUMPY_DTYPES:
            return NumpyScalar(source.name, element)
        return zero_dim(source, element, on_cpu=as_numpy and context.on_device)

    sources = st.none() | st.sampled_from(carriers(context))
    return st.builds(carry, draws.numbers(context.dtype), sources, st.booleans())


def _destinations(context: Context, large: tuple[Layout, ...], huge: bool) -> Points:
    extra = [tensors.huge(context.dtype)] if huge and context.dtype in STANDARD else []
    return Points(tensors.small_layouts(context.dtype), core=4, costly=(*large, *extra))


def _layout_draws(context: Context) -> st.SearchStrategy[Layout]:
    return draws.layouts(context.dtype)


VALUES = Axis(
    lambda context: Points(values(context), core=2 if context.dtype.is_opaque else 3), value_draws
)
DESTINATIONS = Axis(
    lambda context: _destinations(context, tensors.LARGE, context.huge), _layout_draws
)
SELECTED_FROM = Axis(
    lambda context: _destinations(context, tensors.LARGE[2:4], False), _layout_draws
)
"""For operations that the reference follows element by element, so with fewer large layouts."""
SMALL_DESTINATIONS = Axis(lambda context: _destinations(context, (), False), _layout_draws)
DEFAULT_DTYPES = choice("float32", "float64", "float16", "bfloat16")
OTHER_DTYPES = Axis(lambda context: Points(carriers(context), core=1))


def symbol(dtype: DType) -> Symbol:
    return Symbol(dtype.name)


def value_for(case: Builder, value: Argument, tensor: Argument = None) -> Argument:
    """The argument that carries `value`. It may add a step, so it comes after all other inputs."""
    if value is not OWN_ELEMENT:
        return case.given(value)
    given = case.inputs[tensor.number] if type(tensor) is Ref else None
    if type(given) is not TensorInput or 0 in given.shape or given.quantization:
        return 1
    return case.call("[]", tensor, (-1,) * len(given.shape)) if given.shape else tensor
