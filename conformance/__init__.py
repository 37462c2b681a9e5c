"""Runs cases on a target and judges what it did."""

from zerodim.conformance.backend import Backend

__all__ = ["Backend"]
__version__ = "0.1.0"
