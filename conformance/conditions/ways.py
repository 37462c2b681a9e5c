"""How a case fails, in terms that do not depend on its values, sizes and dtypes."""

import re

from zerodim.conformance.executor.protocol import Died, NotRun, Raised
from zerodim.conformance.judge.elements import were_left
from zerodim.conformance.judge.mismatch import Aspect
from zerodim.conformance.judge.verdict import Failure
from zerodim.reference.allowed import Loose, identical, sample
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DTYPES, NUMBERS
from zerodim.reference.training import TRAIN, training_of
from zerodim.reports.results import Symptom
from zerodim.reports.text import one_line

_DTYPE_NAMES = (
    *DTYPES,
    *("Bool", "Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double", "BFloat16"),
    *(r"Complex\w+", r"BComplex\w+", r"Float[48]_\w+", r"Q?U?Int\d\w*", r"Bits\w+"),
    *(r"u?int\d+_t", "int", "long", "short", "char", "float", "double", "complex"),
)
_VARYING = re.compile(
    r"\b0x[0-9a-f]{5,}|(?:/[\w.+-]+){2,}|\[[^\]\[]*\]|c10::complex<[^>]*>"
    rf"|(?:torch\.|c10::|at::)?\b(?:{'|'.join(_DTYPE_NAMES)})\b"
    r"|(?<![\w.])-?(?:\d[\d.]*(?:e[-+]?\d+)?j?|inf|nan)\b|\b[a-z]{1,4}\d+\b"
)
_WRAPPED = re.compile(r"(?<=\n)\w+(?:Error|Exception): .*")
"""An interpreter or a compiler quotes the error that it met below words of its own."""
_OVERFLOW = "RecursionError: maximum recursion depth exceeded"
"""Python goes on to say where the stack ran out, which depends on how deep it began."""
_LONGEST = 110
_LAYOUT_WAYS = {
    Aspect.ALIASING: "aliasing",
    Aspect.STRIDE: "strides",
    Aspect.OFFSET: "offset",
    Aspect.STORAGE_SIZE: "storage",
}


def ways_of(failure: Failure) -> tuple[str, ...]:
    """Mostly one. A call that should have raised for two reasons has missed both."""
    kind, result = failure.mismatch.kind, failure.snapshot.result
    if kind == Symptom.MISSING_ERROR:
        return refusal_ways(failure.right)
    if type(result) is Died:
        return (result.how,)
    if type(result) is NotRun:
        return (_pattern(result.reason),)
    if type(result) is Raised and failure.mismatch.variable < 0:
        wrapped = _WRAPPED.findall(result.message)
        way = _pattern(wrapped[-1] if wrapped else f"{result.type}: {result.first_line}")
        return (f"{_OVERFLOW}*", way) if way.startswith(_OVERFLOW) else (way,)
    if kind == Symptom.WRONG_LAYOUT:
        return (_LAYOUT_WAYS[failure.mismatch.probe.aspect],)
    if kind == Symptom.WRONG_VALUE and failure.step.call == TRAIN and not failure.mismatch.elements:
        report = training_of(failure.step).report
        if report == "sharing" and type(result) is list:
            return (_pattern(f"sharing: {', '.join(map(str, result))}"),)
        return (report,)
    if kind == Symptom.WRONG_VALUE:
        return ("sign" if _only_signs_differ(failure) else "gross",)
    return ("last place" if kind == Symptom.ROUNDING else "",)


def refusal_ways(machine: Machine) -> tuple[str, ...]:
    return tuple(
        dict.fromkeys(f"{refusal.rule.id} ({refusal.cause.value})" for refusal in machine.refusals)
    )


def _pattern(text: str) -> str:
    """With `*` for whatever differs from case to case."""
    masked = re.sub(r"\*(?:[ ,+*-]*\*)+", "*", _VARYING.sub("*", one_line(text, 400)))
    return masked if len(masked) <= _LONGEST else masked[:_LONGEST] + "*"


def _only_signs_differ(failure: Failure) -> bool:
    wrong, mismatch = failure.mismatch.elements, failure.mismatch
    if wrong is None:
        expected = mismatch.expected
        return _mirrors(
            expected.sample if isinstance(expected, Loose) else expected, mismatch.observed
        )
    mirrored = all(
        _mirrors(sample(wrong.allowed(failure.right, at)), wrong.seen(at))
        for at in wrong.positions[:8]
    )
    return mirrored and not were_left(failure.before, wrong)


def _mirrors(right: object, seen: object) -> bool:
    if not (isinstance(right, NUMBERS) and isinstance(seen, NUMBERS)):
        return False
    pairs = (right.real, seen.real), (right.imag, seen.imag)
    return all(identical(abs(one), abs(other)) for one, other in pairs)
