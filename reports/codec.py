"""Dataclasses to JSON values and back, checked against their annotations."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

Decoder = Callable[[Any], Any]

_EXPECTED = {
    str: "a string",
    int: "an integer",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}
_ATOMS = frozenset({str, int, float, bool})


class Malformed(Exception):
    """A value of the wrong form. The path is added on the way out, so good data never pays."""

    def __init__(self, cause: str, path: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.path = path


def encode(value: Any) -> Any:
    if type(value) in _ATOMS:
        return value
    if isinstance(value, (list, tuple)):
        return [encode(entry) for entry in value]
    entries = value if isinstance(value, dict) else vars(value)
    return {
        name: entry if type(entry) in _ATOMS else encode(entry) for name, entry in entries.items()
    }


@cache
def decoder(annotation: Any) -> Decoder:
    if is_dataclass(annotation):
        return _record_decoder(annotation)
    if get_origin(annotation) is list:
        return _list_decoder(decoder(get_args(annotation)[0]))
    if get_origin(annotation) is dict:
        return _mapping_decoder(decoder(get_args(annotation)[1]))
    if annotation is float:
        return _decode_number
    return lambda value: _require(annotation, value)


def _unexpected(expected: str, value: Any) -> Malformed:
    found = _EXPECTED[type(value)] if type(value) in (list, dict) else json.dumps(value)[:60]
    return Malformed(f"expected {expected}, found {found}")


def _require(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise _unexpected(_EXPECTED[kind], value)
    return value


def _decode_number(value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) < 1e300:
        raise _unexpected("a finite number", value)
    return float(value)


def _list_decoder(decode_entry: Decoder) -> Decoder:
    def decode(value: Any) -> list[Any]:
        decoded: list[Any] = []
        for entry in _require(list, value):
            try:
                decoded.append(decode_entry(entry))
            except Malformed as error:
                raise Malformed(error.cause, f"[{len(decoded)}]{error.path}") from None
        return decoded

    return decode


def _mapping_decoder(decode_entry: Decoder) -> Decoder:
    def decode(value: Any) -> dict[str, Any]:
        decoded = {}
        for name, entry in _require(dict, value).items():
            try:
                decoded[name] = decode_entry(entry)
            except Malformed as error:
                raise Malformed(error.cause, f".{name}{error.path}") from None
        return decoded

    return decode


def _record_decoder(record: Any) -> Decoder:
    hints = get_type_hints(record)
    decoders = {name: decoder(hint) for name, hint in hints.items()}
    required = {
        field.name
        for field in fields(record)
        if field.default is MISSING and field.default_factory is MISSING
    }

    def decode(value: Any) -> Any:
        arguments = {}
        for name, entry in _require(dict, value).items():
            # Unknown names are skipped, so a format can gain fields without a new number.
            if name in decoders:
                try:
                    arguments[name] = decoders[name](entry)
                except Malformed as error:
                    raise Malformed(error.cause, f".{name}{error.path}") from None
        if missing := required - arguments.keys():
            raise Malformed(f"lacks {', '.join(sorted(missing))}")
        return record(**arguments)

    return decode
