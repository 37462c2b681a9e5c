"""Guesses why a call raised. Wording that is not recognised is never held against a target."""

import re
from functools import lru_cache

from zerodim.conformance.executor.protocol import Raised
from zerodim.reference.machine import Cause

_ASSERTION = re.compile(
    r"INTERNAL ASSERT FAILED|please report a bug to PyTorch|^SystemError"
    # The host has launched a kernel with arguments that it should have checked.
    r"|CUDA error: invalid (configuration )?argument",
    re.I,
)

_WORDING = {
    Cause.OVERFLOW: (
        r"overflow|too (big|large)|cannot convert float|negative int to unsigned"
        r"|representable range|out of range for"
    ),
    Cause.UNSUPPORTED: (
        r"not implemented|NotImplementedError|not supported|unsupported|does ?n[o']t support"
        r"|only works with|only supported for|currently support|invalid default scalar type"
        r"|could not run|unknown (complex )?scalar ?type|invalid type"
        r"|not (yet )?(defined|available|handled)"
    ),
    Cause.RANK: r"dimension|\b[01]-?d\b|[01]-dim|zero-dim|rank|vector|invalid combination|must be",
    # oneDNN "could not create a primitive descriptor" for operands that do not broadcast.
    Cause.SHAPE: r"shape|size|broadcast|length|element|numel|dimension|ambiguous|descriptor",
    Cause.DTYPE: r"dtype|type|complex|bool|integ|cast|expected .* but (got|found)",
    Cause.DEVICE: r"device|on cpu",
    Cause.INDEX: r"IndexError|out of (range|bounds)|ind(ex|ices)|exceeds|multiple times",
    # "call numpy": an operator left its operand to NumPy, which cannot view the tensor.
    Cause.ARGUMENT: r"TypeError|ValueError|argument|must be|at least one|call numpy",
    Cause.OVERLAP: r"single memory location|overlap",
    Cause.AUTOGRAD: r"grad|leaf|in-?place|differentia|invalid combination|must be",
    Cause.DOMAIN: r"ZeroDivision|division|negative integer powers",
}
_PATTERNS = {cause: re.compile(wording, re.I) for cause, wording in _WORDING.items()}


@lru_cache(maxsize=4096)
def causes_of(error: Raised) -> frozenset[Cause]:
    """Every cause that the error could be stating; none if its wording is unknown."""
    text = f"{error.type}: {error.message}"
    if _ASSERTION.search(text):
        return frozenset([Cause.ASSERTION])
    if "forward gradient that has a different size" in text:
        # It goes on to say that this "is not supported", but a derivative's formula is at fault.
        return frozenset([Cause.SHAPE])
    return frozenset(cause for cause, pattern in _PATTERNS.items() if pattern.search(text))


_UNMISTAKABLE = re.compile(
    r"without overflow|out of (range|bounds)|same device|not implemented for|ZeroDivision"
    r"|single memory location|requires? grad|can't be cast"
)


def names_a_cause(error: Raised) -> bool:
    """Whether the wording is clear enough to contradict the cause that a rule gives."""
    return bool(_UNMISTAKABLE.search(error.message))
