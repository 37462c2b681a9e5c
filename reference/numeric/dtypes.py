"""Every dtype, and how one element of it is laid out in bytes."""

from __future__ import annotations

from enum import IntEnum
from typing import final

from zerodim.reference.errors import unknown_name
from zerodim.reference.numeric import formats
from zerodim.reference.numeric.fast import pack_float, unpack_float
from zerodim.reference.numeric.formats import FloatFormat

NUMBERS = (bool, int, float, complex)
Number = bool | int | float | complex


class Kind(IntEnum):
    """The first four are the categories of type promotion, in order."""

    BOOL = 0
    INTEGER = 1
    FLOAT = 2
    COMPLEX = 3
    QUANTIZED = 4
    OPAQUE = 5
    """Bits with no arithmetic meaning to PyTorch."""


DTYPES: dict[str, DType] = {}


@final
class DType:
    """An element is a bool, an int (a raw code if quantized or opaque), a float or a complex."""

    form: FloatFormat
    """Floats and complex numbers only: the format of each component."""

    def __init__(
        self, name: str, kind: Kind, size: int, signed: bool = True, form: FloatFormat | None = None
    ) -> None:
        self.name = name
        self.kind = kind
        self.size = size
        self.signed = signed
        self.is_bool = kind is Kind.BOOL
        self.is_integer = kind is Kind.INTEGER
        self.is_float = kind is Kind.FLOAT
        self.is_complex = kind is Kind.COMPLEX
        self.is_quantized = kind is Kind.QUANTIZED
        self.is_opaque = kind is Kind.OPAQUE
        self.is_inexact = form is not None
        self.is_numeric = kind <= Kind.COMPLEX
        self.lowest = -(1 << (8 * size - 1)) if signed else 0
        self.highest = 1 if self.is_bool else self.lowest + (1 << (8 * size)) - 1
        self.real: DType = self
        if form:
            self.form = form
            self.real = DTYPES.get(form.name, self)
        DTYPES[name] = self

    def pack(self, element: Number) -> bytes:
        if self.is_float:
            return pack_float(element.real, self.form)
        if self.is_complex:
            return pack_float(element.real, self.form) + pack_float(element.imag, self.form)
        assert isinstance(element, int)
        return element.to_bytes(self.size, "little", signed=self.signed)

    def unpack(self, data: bytes) -> Number:
        if self.is_float:
            return unpack_float(data, self.form)
        if self.is_complex:
            half = self.size // 2
            real, imaginary = data[:half], data[half:]
            return complex(unpack_float(real, self.form), unpack_float(imaginary, self.form))
        code = int.from_bytes(data, "little", signed=self.signed)
        # A bool's byte above 1 stays a number, so that it equals neither True nor False.
        return bool(code) if self.is_bool and code <= 1 else code

    def wrap(self, integer: int) -> int:
        return (integer - self.lowest) % (1 << (8 * self.size)) + self.lowest

    def __repr__(self) -> str:
        return f"torch.{self.name}"


BOOL = DType("bool", Kind.BOOL, 1, signed=False)
INT8, INT16, INT32, INT64 = (DType(f"int{8 * n}", Kind.INTEGER, n) for n in (1, 2, 4, 8))
UINT8, UINT16, UINT32, UINT64 = (
    DType(f"uint{8 * n}", Kind.INTEGER, n, signed=False) for n in (1, 2, 4, 8)
)
FLOAT64, FLOAT32, FLOAT16, BFLOAT16, E5M2, E4M3FN, E5M2FNUZ, E4M3FNUZ, E8M0FNU, E5M3FNU = (
    DType(form.name, Kind.FLOAT, form.bits // 8, bool(form.sign_bits), form)
    for form in formats.FORMATS
)
COMPLEX128 = DType("complex128", Kind.COMPLEX, 16, form=formats.DOUBLE)
COMPLEX64 = DType("complex64", Kind.COMPLEX, 8, form=formats.SINGLE)
COMPLEX32 = DType("complex32", Kind.COMPLEX, 4, form=formats.HALF)
BCOMPLEX32 = DType("bcomplex32", Kind.COMPLEX, 4, form=formats.BRAIN)
QINT8 = DType("qint8", Kind.QUANTIZED, 1)
QUINT8 = DType("quint8", Kind.QUANTIZED, 1, signed=False)
QINT32 = DType("qint32", Kind.QUANTIZED, 4)
PACKED_QUANTIZED = tuple(DType(name, Kind.OPAQUE, 1, False) for name in ("quint4x2", "quint2x4"))
BITS = tuple(
    DType(name, Kind.OPAQUE, 2 if name == "bits16" else 1, signed=False)
    for name in (
        *("bits8", "bits16", "bits1x8", "bits2x4", "bits4x2", "float4_e2m1fn_x2"),
        *(f"{prefix}{width}" for prefix in ("int", "uint") for width in range(1, 8)),
    )
)

INTEGERS = (INT64, INT32, INT16, INT8, UINT8)
FLOATS = (FLOAT32, FLOAT64, FLOAT16, BFLOAT16)
ORDERED = (*FLOATS, *INTEGERS)
INEXACT = (*FLOATS, COMPLEX64, COMPLEX128)
REAL = (*ORDERED, BOOL)
STANDARD = (*REAL, COMPLEX64, COMPLEX128)
"""The twelve dtypes that nearly every operation takes."""
ARITHMETIC = (*ORDERED, COMPLEX64, COMPLEX128)
WIDEST = {bool: BOOL, int: INT64, float: FLOAT64, complex: COMPLEX128}
"""For each type of Python number, the dtype that holds the most of its values."""
WIDE_UNSIGNED = (UINT16, UINT32, UINT64)
FLOAT8 = (E4M3FN, E5M2, E4M3FNUZ, E5M2FNUZ, E8M0FNU, E5M3FNU)
NUMERIC = (*STANDARD, COMPLEX32, BCOMPLEX32, *WIDE_UNSIGNED, *FLOAT8)
QUANTIZED = (QUINT8, QINT8, QINT32)
EVERY = (*NUMERIC, *QUANTIZED, *PACKED_QUANTIZED, *BITS)

ALIASES = {
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "chalf": "complex32",
    "cfloat": "complex64",
    "cdouble": "complex128",
    "bit": "uint1",
}


def dtype_named(spelling: str) -> DType:
    """Takes `half`, `torch.float16` and `FLOAT16` alike."""
    name = spelling.strip().lower().removeprefix("torch.")
    name = ALIASES.get(name, name)
    if name not in DTYPES:
        raise unknown_name("dtype", spelling.removeprefix("torch."), [*DTYPES, *ALIASES])
    return DTYPES[name]
