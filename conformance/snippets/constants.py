"""Works out the parts of a snippet that need no tensor, within limits on their size."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, final

from zerodim.conformance.snippets.sequences import items_of
from zerodim.reference.case import Argument, NumpyScalar, Symbol
from zerodim.reference.errors import NotModelled
from zerodim.reference.numeric.dtypes import ALIASES, DTYPES, NUMBERS, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.semantics.python_numbers import on_numbers
from zerodim.reference.source.calls import ON_NUMBERS

MAX_INTEGER_BITS = 4096

MEMORY_FORMATS = ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d")

_FUNCTIONS: dict[str, Callable[..., Number]] = {
    "float": float,
    "int": int,
    "bool": bool,
    "complex": complex,
    "float.fromhex": float.fromhex,
    "math.pow": math.pow,
    "math.ldexp": math.ldexp,
    "math.nextafter": math.nextafter,
    "math.copysign": math.copysign,
}

_NAMED: dict[str, Argument] = {
    **{
        f"{module}.{name}": getattr(math, name)
        for module in ("math", "torch", "np")
        for name in ("inf", "nan", "pi", "e")
    },
    **{f"torch.{name}": Symbol(ALIASES.get(name, name)) for name in (*DTYPES, *ALIASES)},
    **{f"torch.{name}": Symbol(name) for name in MEMORY_FORMATS},
    "sys.maxsize": 2**63 - 1,
    "sys.float_info.max": DTYPES["float64"].form.largest,
    "sys.float_info.min": 2.0**-1022,
    "sys.float_info.epsilon": 2.0**-52,
    **dict.fromkeys(("torch.__version__", "torch.version.cuda", "np.__version__"), ""),
}

_NUMPY_TYPES = {
    **{f"np.{name}": name for name in ("float16", "float32", "float64", "complex64", "complex128")},
    **{f"np.{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "np.bool_": "bool",
    "np.bool": "bool",
    "np.half": "float16",
    "np.double": "float64",
}


@final
class DottedName(NamedTuple):
    """A module, or something in one, by its usual dotted path."""

    path: str


@final
class Limits(NamedTuple):
    """What torch.finfo or torch.iinfo returns."""

    dtype: DType

    def attribute(self, name: str) -> float:
        dtype = self.dtype
        known: dict[str, float] = {
            "max": dtype.highest,
            "min": dtype.lowest,
            "bits": 8 * dtype.size,
        }
        if dtype.is_inexact:
            form = dtype.form
            tiny = form.smallest_normal
            lowest = -form.largest if form.sign_bits else 0.0 if form.has_zero else tiny
            known = {"max": form.largest, "min": lowest, "eps": form.epsilon, "bits": form.bits}
            known |= {"tiny": tiny, "smallest_normal": tiny}
        if name not in known:
            raise NotModelled(f"the limit {name!r}")
        return known[name]


Meaning = Argument | DottedName | Limits
"""What an expression of a snippet stands for."""


def named(path: str) -> Meaning:
    return _NAMED.get(path, DottedName(path))


def bounded(number: Number) -> Number:
    if type(number) is int:
        _require_few_bits(number.bit_length())
    return number


def _require_few_bits(bits: int) -> None:
    if bits > MAX_INTEGER_BITS:
        raise NotModelled(f"an integer of more than the limit of {MAX_INTEGER_BITS} bits")


def operate(symbol: str, operands: Sequence[object]) -> Number | NumpyScalar:
    if symbol == "-x" and type(operands[0]) is NumpyScalar:
        return _numpy_scalar(operands[0].type, -operands[0].value)
    base, count = (operands[0], operands[-1]) if operands else (None, None)
    if symbol == "round" and operands[1:] and isinstance(count, int):
        _require_few_bits(abs(count))
    if symbol in ("**", "<<") and isinstance(base, int) and isinstance(count, int):
        _require_few_bits(count if symbol == "<<" else count * (abs(base).bit_length() - 1))
    return bounded(on_numbers(symbol, operands))


def call(path: str, args: list[Meaning]) -> Meaning:
    """The value of a call on constants, or None if it is not one of those."""
    plain = [part.value if type(part) is NumpyScalar else part for part in args]
    if path in _FUNCTIONS:
        return _computed(_FUNCTIONS[path], plain)
    if path in ON_NUMBERS:
        return operate(path, plain)
    if path == "torch.cuda.is_available":
        # The branch for a GPU names a device, which stands for the target.
        return True
    if path == "torch.device" and args and type(args[0]) is str:
        return args[0]
    if len(args) != 1:
        return None
    (only,) = args
    if path in _NUMPY_TYPES:
        return _numpy_scalar(
            _NUMPY_TYPES[path], _computed(float, args) if type(only) is str else only
        )
    if path in ("torch.finfo", "torch.iinfo") and type(only) is Symbol and only.name in DTYPES:
        return Limits(DTYPES[only.name])
    return items_of(only) if path == "torch.Size" else None


def _computed(function: Callable[..., Number], args: Sequence[Meaning]) -> Number:
    try:
        return bounded(function(*args))
    except (ArithmeticError, TypeError, ValueError) as error:
        raise NotModelled(f"a constant that Python refuses ({error})") from None


def _numpy_scalar(name: str, value: Meaning) -> NumpyScalar:
    dtype = DTYPES[name]
    if type(value) not in NUMBERS or (type(value) is complex and not dtype.is_complex):
        raise NotModelled(f"np.{name} of this argument")
    if dtype.is_inexact:
        number = _computed(complex, [value])
        real, imag = (round_to(part, dtype.form) for part in (number.real, number.imag))
        return NumpyScalar(name, complex(real, imag) if dtype.is_complex else real)
    integer = _computed(bool if dtype.is_bool else int, [value])
    if not dtype.lowest <= integer.real <= dtype.highest:
        raise NotModelled(f"np.{name}({integer}), which NumPy refuses")
    return NumpyScalar(name, integer)
