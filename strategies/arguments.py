"""Arguments for an operator that is known only by its schema."""

import re
from collections.abc import Sequence

from zerodim.reference.case import Argument, ListOf, NumpyScalar, Symbol, TensorInput, window_of
from zerodim.reference.numeric.dtypes import BOOL, DTYPES, INT64, NUMBERS, DType, Number
from zerodim.reference.semantics import buffers, layout
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.signature import Parameter, Takes
from zerodim.strategies.boundaries import INF, held_by
from zerodim.strategies.tensors import background, dense, listed, rotated, tensor_of, zero_dim

_INDICES = re.compile(r"ind(ex|ices)$|^(offsets|lengths|repeats|pivots|LU_pivots|reverse_indices)$")
_MASKS = ("mask", "condition")
_RANKS = {"mat": 2, "vec": 1, "batch": 3, "boundaries": 1, "sorted_sequence": 1}
_COUNTS = ("n",)
"""A polynomial's degree. The time that a call takes grows with it, rightly."""
_MOST_COUNT = 64
_WORDS = {
    "approximate": ("none", "tanh"),
    "reduce": ("mean", "prod"),
    "interpolation": ("linear", "nearest"),
}


def is_operand(parameter: Parameter) -> bool:
    """Whether a value of the cell's dtype belongs there."""
    selects = _INDICES.search(parameter.name) or parameter.name in _MASKS
    takes_value = parameter.takes & {Takes.TENSOR, Takes.SCALAR, Takes.FLOAT}
    return bool(takes_value) and not selects and not parameter.is_output


def is_one_number(value: Argument) -> bool:
    if type(value) is TensorInput:
        return DTYPES[value.dtype].is_numeric and set(value.shape) <= {1}
    return type(value) in (*NUMBERS, NumpyScalar)


def number_in(value: Argument) -> Number:
    if type(value) is TensorInput:
        assert isinstance(value.data, bytes)
        dtype = DTYPES[value.dtype]
        value = dtype.unpack(value.data[value.offset * dtype.size :][: dtype.size])
    number = value.value if type(value) is NumpyScalar else value
    assert isinstance(number, NUMBERS)
    return number


def elements_in(tensor: TensorInput) -> list[Number]:
    assert isinstance(tensor.data, bytes)
    dtype = DTYPES[tensor.dtype]
    units = buffers.units_of(tensor.data, dtype.size) if tensor.data else []
    return [dtype.unpack(units[at]) for at in layout.offsets(*window_of(tensor))]


def operand(parameter: Parameter, value: Argument, dtype: DType, converts: bool) -> Argument:
    """The value as the parameter takes it, or None. Python's functions take more for a number."""
    if takes_too_long(parameter, value):
        return None
    if Takes.TENSOR in parameter.takes:
        if type(value) is TensorInput:
            return value
        element = held_by(dtype, number_in(value))
        return None if element is None else zero_dim(dtype, element)
    if not parameter.takes & {Takes.SCALAR, Takes.SCALARS}:
        number = number_in(value)
        return None if type(number) is complex or 1e300 < abs(number) < INF else float(number.real)
    is_scalar = type(value) is not TensorInput or not value.shape
    return value if type(value) in NUMBERS or (converts and is_scalar) else number_in(value)


def takes_too_long(parameter: Parameter, value: Argument) -> bool:
    if parameter.name not in _COUNTS:
        return False
    numbers = elements_in(value) if type(value) is TensorInput else [number_in(value)]
    return any(abs(number.real) > _MOST_COUNT for number in numbers)


def companion(parameter: Parameter, shape: Shape, dtype: DType, turn: int) -> Argument:
    """A tame tensor for a call whose main operand has this shape."""
    if parameter.name in _MASKS:
        return listed(BOOL, shape, [True, False, True])
    if _INDICES.search(parameter.name):
        return listed(INT64, shape[:1], [0])
    rank = next((_RANKS[key] for key in _RANKS if parameter.name.startswith(key)), None)
    if rank is not None:
        shape = (shape[-1] if shape else 1,) * rank
    return tensor_of(dtype, dense(*shape), rotated(background(dtype), turn % 3))


def settings(parameter: Parameter) -> Sequence[Argument]:
    """For what is no operand. Sizes stay tame: a zero-dim tensor is what is being tried."""
    takes, name = parameter.takes, parameter.name
    is_dim = bool(re.match(r"dims?\d?$|axis", name))
    if Takes.BOOL in takes and name != "pin_memory":
        return (False,) if name in ("unsafe", "pin_memory") else (False, True)
    if Takes.BOOLS in takes:
        return [ListOf((True, True, True))]
    if Takes.DTYPE in takes:
        return [Symbol(dtype) for dtype in ("float32", "float64", "float16")]
    if name == "lengths" and Takes.TENSOR in takes:
        return [listed(INT64, (1,), [1])]
    if Takes.INT in takes:
        return (0, -1) if is_dim else (1, 2, 0) if name in ("n", "decimals", "reduction") else (1,)
    if Takes.INTS in takes:
        return [ListOf((setting,)) for setting in ((0, -1) if is_dim else (1,))]
    return _WORDS.get(name, ()) if Takes.STR in takes else ()
