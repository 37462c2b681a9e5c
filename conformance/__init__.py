"""Runs cases on a target and judges what it did."""

from typing import Any

from zerodim.conformance.backend import Backend, Unsupported
from zerodim.conformance.samples import sample

__all__ = ["Backend", "Unsupported", "assert_conforms", "sample"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # Imported on demand: pytest and the executor load this package, and need none of the judge.
    if name == "assert_conforms":
        from zerodim.conformance.engine.asserting import assert_conforms

        return assert_conforms
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
