"""Boundary values, layouts, the fixed matrix and Hypothesis strategies."""

import zerodim.strategies.feeds  # noqa: F401  (registers the feeds)
from zerodim.strategies.public import cases, dtypes, layouts, numbers

__all__ = ["cases", "dtypes", "layouts", "numbers"]
