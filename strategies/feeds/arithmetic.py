"""Arithmetic, comparisons and choices, each with a scalar."""

from collections.abc import Collection

from zerodim.reference.case import Argument, NumpyScalar, TensorInput
from zerodim.reference.numeric.dtypes import (
    BOOL,
    FLOAT64,
    FLOATS,
    INT32,
    INT64,
    INTEGERS,
    NUMBERS,
    NUMERIC,
    ORDERED,
    REAL,
    STANDARD,
    UINT8,
    DType,
)
from zerodim.reference.source.calls import COMPARISONS
from zerodim.strategies.boundaries import NAN, held_by
from zerodim.strategies.feed import Axis, Builder, choice, feed
from zerodim.strategies.feeds.selective import mask_for
from zerodim.strategies.operands import SCALARS, TENSORS
from zerodim.strategies.tensors import dense, listed, tame, wrapping, zero_dim
from zerodim.strategies.ways import OUTS, Way, common_ways, output_of, with_outputs

_BITS = (*INTEGERS, BOOL)


def _binary(
    name: str, symbol: str, required: Collection[DType], weight: float, in_place: bool = True
) -> None:
    forms = choice(*common_ways(name, symbol, in_place), core=2)

    @feed(
        name,
        dtypes=NUMERIC,
        required=required,
        weight=weight,
        tensor=TENSORS,
        scalar=SCALARS,
        form=forms,
    )
    def build(case: Builder, tensor: TensorInput, scalar: Argument, form: Way) -> None:
        # With a NumPy scalar on the left of an operator, it is NumPy that answers.
        if not (type(scalar) is NumpyScalar and form.swapped and form.call == symbol):
            form.write(case, tensor, scalar)


def _with_option(
    name: str, option: str, values: Axis, required: Collection[DType], weight: float
) -> None:
    forms = choice(*(common_ways(name) if name != "rsub" else [Way("torch.rsub")]), core=2)

    @feed(
        name,
        dtypes=NUMERIC,
        required=required,
        weight=weight,
        tensor=TENSORS,
        scalar=SCALARS,
        form=forms,
        option=values,
    )
    def build(
        case: Builder, tensor: TensorInput, scalar: Argument, form: Way, value: Argument
    ) -> None:
        form.write(case, tensor, scalar, **{option: value})


def _agreeing(name: str, required: Collection[DType], **options: Argument) -> None:
    @feed(name, dtypes=required, weight=0.15, tensor=TENSORS, scalar=SCALARS)
    def build(case: Builder, tensor: TensorInput, scalar: Argument) -> None:
        """The same call with a number, and with the zero-dim tensor that wraps it."""
        element = held_by(case.dtype, scalar) if isinstance(scalar, NUMBERS) else None
        if element is not None and type(scalar) is not bool:
            operand, wrapped = case.given(tensor), case.given(zero_dim(case.dtype, element))
            case.call(f"torch.{name}", operand, element, **options)
            case.call(f"torch.{name}", operand, wrapped, **options)


_binary("add", "+", STANDARD, 1.2)
_binary("sub", "-", STANDARD, 0.7)
_binary("mul", "*", STANDARD, 1.5)
_binary("div", "/", STANDARD, 1.5)
_binary("floor_divide", "//", ORDERED, 1)
_binary("remainder", "%", ORDERED, 1.2)
_binary("fmod", "", ORDERED, 0.8)
_binary("pow", "**", STANDARD, 1.2)
for _symbol, _name in COMPARISONS.items():
    _binary(_name, _symbol, STANDARD if _name in ("eq", "ne") else REAL, 0.6)
_BITWISE = {"and": "&", "or": "|", "xor": "^", "left_shift": "<<", "right_shift": ">>"}
for _name, _symbol in _BITWISE.items():
    _binary(f"bitwise_{_name}", _symbol, _BITS, 0.7)
_binary("maximum", "", REAL, 0.7, in_place=False)
_binary("minimum", "", REAL, 0.7, in_place=False)

_ALPHAS = choice(
    2, 1, -1, 0, 0.1, -3.5, 300, -128, 1e5, 1e39, True, 1j, NAN, zero_dim(FLOAT64, 1e5), core=2
)
for _name in ("add", "sub", "rsub"):
    _with_option(_name, "alpha", _ALPHAS, STANDARD, 0.5)
for _mode in ("trunc", "floor"):
    _with_option("div", "rounding_mode", choice(_mode), ORDERED, 0.8)
for _name in ("mul", "div", "pow"):
    _agreeing(_name, STANDARD)
_agreeing("add", STANDARD, alpha=3)
_agreeing("floor_divide", ORDERED)
_agreeing("remainder", ORDERED)


def _dividing_limits(name: str, **options: Argument) -> None:
    @feed(name, dtypes=INTEGERS, weight=0.06, divisor=choice(-1, 1), wrapped=choice(False, True))
    def build(case: Builder, divisor: int, wrapped: bool) -> None:
        """The one quotient that overflows. Processors trap on it."""
        dtype = case.dtype
        lowest = case.given(zero_dim(dtype, dtype.lowest))
        other = case.given(zero_dim(dtype, dtype.wrap(divisor))) if wrapped else divisor
        case.call(f"torch.{name}", lowest, other, **options)


for _name in ("floor_divide", "remainder", "fmod"):
    _dividing_limits(_name)
_dividing_limits("div", rounding_mode="trunc")


def _unary(name: str, symbol: str, required: Collection[DType]) -> None:
    forms = Way(f"torch.{name}"), Way(symbol), Way(f".{name}_()"), *with_outputs(f"torch.{name}")

    @feed(name, dtypes=NUMERIC, required=required, weight=0.4, tensor=TENSORS, form=choice(*forms))
    def build(case: Builder, tensor: TensorInput, form: Way) -> None:
        form.write(case, tensor)


_unary("neg", "-x", STANDARD)
_unary("bitwise_not", "~x", _BITS)


@feed(
    "where",
    dtypes=NUMERIC,
    tensor=TENSORS,
    scalar=SCALARS,
    form=choice("second", "first", "both", "method", *OUTS, core=2),
    mask=choice("some", "zero-dim", "none", "larger", "cpu"),
)
def where(case: Builder, tensor: TensorInput, scalar: Argument, form: str, mask: str) -> None:
    out = output_of(case, case.dtype, tensor.shape, form if form in OUTS else "")
    condition = case.given(mask_for(tensor.shape, mask, case.context.on_device))
    operand, other = 2 if form == "both" else case.given(tensor), case.given(scalar)
    if form == "method":
        case.call(".where()", operand, condition, other)
    else:
        values = (other, operand) if form == "first" else (operand, other)
        case.call("torch.where", condition, *values, **out)


@feed("where", weight=0.03, kind=choice(UINT8, INT64), shape=choice((), (3,)))
def where_by_numbers(case: Builder, kind: DType, shape: tuple[int, ...]) -> None:
    condition = case.given(listed(kind, shape, [2, 0]))
    case.call("torch.where", condition, case.destination(dense(3)), 1)


_CLAMPS = (Way("torch.clamp"), Way(".clamp_()"), *with_outputs("torch.clamp"))


@feed(
    "clamp",
    dtypes=NUMERIC,
    required=ORDERED,
    weight=1.5,
    tensor=TENSORS,
    scalar=SCALARS,
    bounds=choice(
        "min", "max", "both", "crossed", "tensors", "clamp_min", "clamp_max", "neither", core=2
    ),
    form=choice(*_CLAMPS),
)
def clamp(case: Builder, tensor: TensorInput, scalar: Argument, bounds: str, form: Way) -> None:
    if bounds.startswith("clamp"):
        case.call(f".{bounds}()", case.given(tensor), case.given(scalar))
        return
    options = {
        "both": {"min": -2, "max": scalar},
        "crossed": {"min": scalar, "max": 1},
        "tensors": {"min": scalar, "max": wrapping(case.dtype, 1)},
        "neither": {},
    }.get(bounds, {bounds: scalar})
    form.write(case, tensor, **options)


@feed(
    "leaky_relu",
    dtypes=NUMERIC,
    required=FLOATS,
    weight=0.5,
    tensor=TENSORS,
    slope=SCALARS,
    in_place=choice(False, True),
)
def leaky_relu(case: Builder, tensor: TensorInput, slope: Argument, in_place: bool) -> None:
    options = {"inplace": True} if in_place else {}
    case.call("F.leaky_relu", case.given(tensor), case.given(slope), **options)


@feed(
    "rrelu",
    dtypes=NUMERIC,
    required=FLOATS,
    tensor=TENSORS,
    bound=SCALARS,
    other=choice(None, 0.1, 3, core=2),
)
def rrelu(case: Builder, tensor: TensorInput, bound: Argument, other: float | None) -> None:
    if type(bound) is int or type(bound) is float:
        lower, upper = (bound, bound) if other is None else sorted((bound, other))
        case.call("F.rrelu", case.given(tensor), lower, upper)


@feed("rrelu", dtypes=FLOATS, weight=0.1, tensor=TENSORS, lower=choice(0.125, -2.0, 1e-5))
def with_noise(case: Builder, tensor: TensorInput, lower: float) -> None:
    operands = case.given(tensor), case.given(tame(case.dtype, dense(*tensor.shape)))
    case.call("torch.ops.aten.rrelu_with_noise", *operands, lower, 0.5)


def _declare_limits(name: str) -> None:
    @feed(name, dtypes=(INT32, INT64), weight=0.03, is_beside_highest=choice(True, False))
    def build(case: Builder, is_beside_highest: bool) -> None:
        """The least integer has no magnitude, which Euclid's algorithm starts from."""
        other = case.dtype.highest if is_beside_highest else 6
        operands = (zero_dim(case.dtype, number) for number in (case.dtype.lowest, other))
        case.call(f"torch.{name}", *map(case.given, operands))


_declare_limits("gcd")
_declare_limits("lcm")
