"""The fast path of the exhaustive profile.

It only ever clears a call, by the reference's own conversion rules. A call that it cannot clear
becomes an ordinary case, so that every finding and every known deviation is the judge's.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from zerodim.conformance.executor.client import Executor
from zerodim.conformance.executor.protocol import Raised
from zerodim.conformance.judge.causes import causes_of
from zerodim.reference import interpreter
from zerodim.reference.case import Case, TensorInput
from zerodim.reference.conversion import cast, checked
from zerodim.reference.editions import edition_of
from zerodim.reference.latitude import ANYTHING, Loose, admits, identical
from zerodim.reference.machine import Cause, Refusal
from zerodim.reference.quantization import quantize
from zerodim.strategies.sweeps import LENGTHS, Sweep

_REFUSED = object()
_EXTRACTED: dict[str, Any] = {"int": int, "float": float, "complex": complex, "bool": bool}


class Screen:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._edition = edition_of(executor.facts.torch)
        self.cleared: Counter[str] = Counter()
        """Calls by outcome."""

    def suspects(self, sweeps: Iterable[Sweep]) -> Iterator[Case]:
        for sweep in sweeps:
            for unit, length, outcome in self.outcomes(sweep):
                if outcome:
                    self.cleared[outcome] += 1
                else:
                    yield sweep.case(unit, length)

    def outcomes(self, sweep: Sweep) -> Iterator[tuple[bytes, int, str]]:
        """Each value and destination length with its outcome, or none if the judge must look."""
        numbers = [sweep.source.unpack(unit) for unit in sweep.units]
        stored = b"" if sweep.as_number else b"".join(sweep.units)
        vector = sweep.holding(stored, len(numbers))
        expected = self._conversions(sweep, numbers) if sweep.destination else numbers
        for length in LENGTHS if sweep.destination else (0,):
            rows = _rows(sweep, length) if length else None
            values = numbers if sweep.as_number else vector
            reply = self._executor.ask_once("sweep", sweep.call, values, rows)
            if reply is None or reply[2] != stored or sweep.source.is_quantized:
                found: Iterable[str] = [""] * len(numbers)
            elif length:
                found = _filled(sweep, length, expected, reply[0], reply[1])
            else:
                found = (
                    _extracted(sweep.call, *pair) for pair in zip(numbers, reply[0], strict=True)
                )
            for unit, outcome in zip(sweep.units, found, strict=True):
                yield unit, length, outcome

    def _conversions(self, sweep: Sweep, numbers: list[Any]) -> list[Any]:
        assert sweep.destination
        convert = checked if sweep.as_number else cast
        machine = interpreter.start(Case((), ()), self._edition, "cpu")
        if sweep.destination.is_quantized:
            tensor = interpreter.load(machine, sweep.blank(1))
            return [quantize(machine, number, tensor) for number in numbers]
        elements = []
        for number in numbers:
            try:
                element = convert(machine, number, sweep.destination)
            except Refusal:
                element = _REFUSED
            elements.append(_REFUSED if machine.refusals else element)
            if machine.refusals:
                machine = interpreter.start(Case((), ()), self._edition, "cpu")
        return elements


def _rows(sweep: Sweep, length: int) -> TensorInput:
    blank, count = sweep.blank(length), len(sweep.units)
    assert type(blank.data) is bytes
    return blank._replace(data=blank.data * count, shape=(count, length), strides=(length, 1))


def _filled(
    sweep: Sweep, length: int, expected: list[Any], results: list[Any], data: bytes
) -> Iterator[str]:
    dtype, blank = sweep.destination, sweep.blank(length).data
    assert dtype
    size, width = dtype.size, dtype.size * length
    for position, (element, result) in enumerate(zip(expected, results, strict=True)):
        row = data[position * width : (position + 1) * width]
        if element is _REFUSED:
            right = type(result) is Raised and _is_overflow(result) and row == blank
        elif result is not None:
            right = False
        elif element is ANYTHING:
            yield "unspecified"
            continue
        else:
            first = row[:size]
            same = admits if isinstance(element, Loose) else identical
            right = row == first * length and same(element, dtype.unpack(first))
        yield "pass" if right else ""


@lru_cache(maxsize=64)
def _is_overflow(error: Raised) -> bool:
    return Cause.OVERFLOW in causes_of(error)


def _extracted(call: str, number: Any, result: Any) -> str:
    try:
        expected = _EXTRACTED[call](number) if call in _EXTRACTED else number
    except (ValueError, OverflowError):
        return ""
    return "pass" if type(result) is type(expected) and identical(expected, result) else ""
