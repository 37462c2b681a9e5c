"""Runs cases on a target and judges what it did."""

__version__ = "0.1.0"
