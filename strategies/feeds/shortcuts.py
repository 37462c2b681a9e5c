"""The scalars for which arithmetic has a shortcut, beside every kind of element at once."""

from functools import cache

from zerodim.reference.case import Argument, TensorInput
from zerodim.reference.numeric.dtypes import ARITHMETIC, ORDERED, REAL, STANDARD, DType, Number
from zerodim.strategies.boundaries import INF, NAN, all_held, distinct, nearest_element
from zerodim.strategies.feed import Axis, Builder, Context, Points, choice, feed
from zerodim.strategies.operands import operand_elements
from zerodim.strategies.paths import telling_numbers
from zerodim.strategies.tensors import dense, guarded, listed, tensor_of, wrapping, zero_dim

_NUMBERS = (0, 0.0, -0.0, 1, 1.0, -1, -1.0, 2, 2.0, 4, -3, 0.5, 0.1, 2 + 0j, NAN, -INF)


def _scalars(context: Context) -> Points:
    dtype = context.dtype
    one, three = nearest_element(dtype, 1), nearest_element(dtype, True if dtype.is_bool else 3)
    wide = telling_numbers(dtype)[:1] if dtype.is_integer else ()
    tensors = (tensor_of(dtype, guarded(), [one, three]), listed(dtype, (1,), [three]))
    return Points((*_NUMBERS, *wide, *tensors), core=1)


@cache
def _elements(dtype: DType) -> tuple[Number, ...]:
    return distinct(element for group in operand_elements(dtype)[:3] for element in group)


def _operand(dtype: DType, scalar: Argument) -> TensorInput:
    """The scalar's own neighbours are among the elements: a comparison turns on them."""
    near = [scalar - 1, scalar, scalar + 1] if type(scalar) is int or type(scalar) is float else []
    return tensor_of(dtype, dense(35), [*all_held(dtype, near), *_elements(dtype)])


def _declare(name: str, dtypes: tuple[DType, ...], weight: float, *keyword: str) -> None:
    @feed(
        name,
        dtypes=dtypes,
        weight=weight,
        scalar=Axis(_scalars),
        form=choice("function", "in place", "float64 by default", "zero-dim in place", core=2),
    )
    def build(case: Builder, scalar: Argument, form: str) -> None:
        dtype = case.dtype
        alone = form == "zero-dim in place"
        tensor = case.given(
            zero_dim(dtype, _elements(dtype)[0]) if alone else _operand(dtype, scalar)
        )
        case.default_dtype = "float64" if form == "float64 by default" else "float32"
        call = f".{name}_()" if form.endswith("in place") else f"torch.{name}"
        if keyword:
            case.call(call, tensor, **{keyword[0]: case.given(scalar)})
        else:
            case.call(call, tensor, case.given(scalar))


for _name in ("add", "mul", "div", "pow"):
    _declare(_name, STANDARD, 0.8)
for _name in ("sub", "eq", "ne"):
    _declare(_name, STANDARD, 0.3)
for _name in ("lt", "le", "gt", "ge"):
    _declare(_name, REAL, 0.3)
for _name in ("floor_divide", "remainder", "fmod"):
    _declare(_name, ORDERED, 0.3)
for _bound in ("min", "max"):
    _declare("clamp", ORDERED, 0.3, _bound)


def _scaled(name: str) -> None:
    @feed(
        name,
        dtypes=ARITHMETIC,
        weight=0.1,
        alpha=choice(2, -1, 0, 2**31, core=1),
        wrapped=choice(False, True, core=2),
    )
    def build(case: Builder, alpha: int, wrapped: bool) -> None:
        dtype = case.dtype
        tensor = case.given(_operand(dtype, None))
        other = case.given(wrapping(dtype, 3) if wrapped else 3)
        case.call(f"torch.{name}", tensor, other, alpha=alpha)


_scaled("add")
_scaled("sub")


def _mixed(name: str) -> None:
    """Each kernel may work out its result's dtype for itself."""

    @feed(name, weight=0.17, partner=choice(*STANDARD), first=choice("zero-dim", "vector", core=2))
    def build(case: Builder, partner: DType, first: str) -> None:
        single = case.given(wrapping(case.dtype, 1))
        vector = case.given(listed(partner, (2,), _elements(partner)[:2]))
        case.call(f"torch.{name}", *((single, vector) if first == "zero-dim" else (vector, single)))


for _name in ("add", "sub", "mul", "div", "pow", "eq", "lt", "maximum", "remainder"):
    _mixed(_name)
