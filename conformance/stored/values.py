"""Cases and observations as JSON and back, bit for bit. Reading builds only plain data.

None, bools, ints and strings stand for themselves. All else is a list that starts with a tag.
"""

import base64
import struct
import zlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from zerodim.conformance.executor import protocol
from zerodim.conformance.stored import endings
from zerodim.reference import case

MOST_INFLATED = 64 << 20

_ATOMS = frozenset({type(None), bool, int, str})
_LONGEST_PLAIN_BYTES = 512
_DOUBLE, _COMPLEX = struct.Struct(">d"), struct.Struct(">dd")

RECORDS: dict[str, Callable[..., object]] = {
    "Case": case.Case,
    "Step": case.Step,
    "TensorInput": case.TensorInput,
    "Repeat": case.Repeat,
    "Wrapping": case.Wrapping,
    "Ref": case.Ref,
    "Symbol": case.Symbol,
    "NumpyScalar": case.NumpyScalar,
    "ListOf": case.ListOf,
    "Slice": case.Slice,
    "Lambda": case.Lambda,
    "Local": case.Local,
    "Snapshot": protocol.Snapshot,
    "SeenTensor": protocol.SeenTensor,
    "SeenObject": protocol.SeenObject,
    "Raised": protocol.Raised,
    "Died": protocol.Died,
    "Setting": protocol.Setting,
    "NotRun": protocol.NotRun,
}
"""The tags and the order of each record's fields are part of the format. Class names are not."""

_TAGS: dict[object, str] = {record: tag for tag, record in RECORDS.items()}
_TAGS |= {tuple: "()", list: "[]"}


def encode(value: Any) -> Any:
    kind = type(value)
    if kind in _ATOMS:
        return value
    if tag := _TAGS.get(kind):
        fields = endings.fields_of(value) if tag in ("Died", "NotRun") else value
        return [tag, *[part if type(part) in _ATOMS else encode(part) for part in fields]]
    if kind is bytes:
        return ["b", value.hex()] if len(value) <= _LONGEST_PLAIN_BYTES else ["z", _deflated(value)]
    if kind is float:
        return ["f", _DOUBLE.pack(value).hex()]
    if kind is complex:
        return ["c", _COMPLEX.pack(value.real, value.imag).hex()]
    if kind is dict:
        return ["{}", *[encode(part) for pair in value.items() for part in pair]]
    if value is Ellipsis:
        return ["..."]
    raise TypeError(f"a {kind.__name__} cannot be recorded")


def decode(data: Any) -> Any:
    """Raises ValueError for anything that `encode` could not have written."""
    try:
        return _decode(data, [MOST_INFLATED])
    except (
        TypeError,
        AttributeError,
        IndexError,
        RecursionError,
        struct.error,
        zlib.error,
    ) as error:
        raise ValueError(f"a malformed value ({error})") from None


def _decode(data: Any, room: list[int]) -> Any:
    """`room` holds how many bytes may still be inflated."""
    if type(data) in _ATOMS:
        return data
    if type(data) is list and data[:1] == ["z"]:
        return _inflated(room, *data[1:])
    build = _BUILDERS.get(data[0]) if type(data) is list else None
    if build is None:
        raise ValueError(f"a value of no known kind: {str(data)[:40]}")
    return build(*[part if type(part) in _ATOMS else _decode(part, room) for part in data[1:]])


@lru_cache(maxsize=16)
def _deflated(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data)).decode()


def _inflated(room: list[int], text: str) -> bytes:
    inflater = zlib.decompressobj()
    data = inflater.decompress(base64.b64decode(text, validate=True), room[0] + 1)
    room[0] -= len(data)
    if room[0] < 0:
        raise ValueError(
            f"storages of more than the limit of {MOST_INFLATED >> 20} MiB in one case"
        )
    if not inflater.eof:
        raise ValueError("a storage that is cut short")
    return data


_BUILDERS: dict[str, Callable[..., Any]] = {
    **RECORDS,
    "Died": endings.death_from,
    "NotRun": endings.not_run_from,
    "()": lambda *parts: parts,
    "[]": lambda *parts: list(parts),
    "{}": lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    "b": bytes.fromhex,
    "f": lambda bits: _DOUBLE.unpack(bytes.fromhex(bits))[0],
    "c": lambda bits: complex(*_COMPLEX.unpack(bytes.fromhex(bits))),
    "...": lambda: Ellipsis,
}
