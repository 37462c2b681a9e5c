"""The calls with which a program builds a value to compare with, or looks at one."""

from math import inf, nan

from zerodim.reference.case import Symbol
from zerodim.reference.numeric.dtypes import COMPLEX64, FLOAT32, INT8, QUANTIZED, DType, Number
from zerodim.strategies.feed import Builder, choice, feed
from zerodim.strategies.tensors import dense, listed, zero_dim

_TELLING: dict[DType, tuple[Number, ...]] = {
    FLOAT32: (nan, -inf, -0.0, 0.0, -1.5),
    COMPLEX64: (complex(1, nan), complex(inf, nan), complex(0, -inf), 1j),
    INT8: (-128, 0, 1),
}


@feed(
    "classify",
    dtypes=tuple(_TELLING),
    weight=0.2,
    call=choice(".isnan()", "torch.isinf", ".isfinite()", "torch.signbit"),
    alone=choice(False, True, core=2),
)
def classify(case: Builder, call: str, alone: bool) -> None:
    dtype, values = case.dtype, _TELLING[case.dtype]
    tensor = zero_dim(dtype, values[0]) if alone else listed(dtype, (len(values),), values)
    case.call(call, case.given(tensor))


@feed("dequantize", dtypes=QUANTIZED, required=QUANTIZED, weight=0.05, shape=choice((), (3,)))
def round_trip(case: Builder, shape: tuple[int, ...]) -> None:
    values = case.given(listed(FLOAT32, shape, [1.25, -3.0, 1e3]))
    quantized = case.call("torch.quantize_per_tensor", values, 0.5, 3, Symbol(case.dtype.name))
    case.call(".int_repr()", quantized)
    case.call(".dequantize()", quantized)


@feed("tensor", dtypes=(FLOAT32, INT8), weight=0.03, value=choice(2, 1.5))
def new_tensor(case: Builder, value: Number) -> None:
    case.call(".new_tensor()", case.destination(dense(2)), value)


@feed("empty", dtypes=(FLOAT32, INT8), weight=0.03, like=choice(True, False))
def empty_from_model(case: Builder, like: bool) -> None:
    model = case.destination(dense())
    made = case.call("torch.empty_like", model) if like else case.call(".new_empty()", model, ())
    case.call(".fill_()", made, 1)
