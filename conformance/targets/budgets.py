"""How many cases a cell gets, by profile and by what a case costs on the target."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple


class Cost(Enum):
    KERNEL = auto()
    LAYER = auto()
    """Up to ten times a kernel's."""
    WRAPPER = auto()
    """As much again, to wrap its inputs and to make its results dense."""
    COLLECTIVE = auto()
    """Milliseconds, on each of two ranks."""
    COMPILATION = auto()


class Budget(NamedTuple):
    """The counts are for a cell of weight 1."""

    matrix: int
    fuzzed: int
    rows: int = 0
    """The calls into which a grid puts every constructed value."""
    fuzzed_rows: int = 0
    """And those into which it puts `fuzzed` drawn values."""
    sweeps: bool = False
    """Whether narrow dtypes' bit patterns and midpoints are all tried."""
    huge: bool = False
    """Whether a device also gets fills beyond 2**31 elements."""
    sample: int = 0
    """If not 0, how many of a cell's cases are run."""
    dtypes: int | None = None
    """For each operation, if not all."""
    listed: tuple[str, ...] | None = None
    """The dtypes of the lawful and `_foreach_` cells, unless flags choose others."""
    programs: int = 0
    """The whole programs that a compiler gets."""
    calls: int = 24
    """How often each of those programs is called."""
    refills: int = 0
    """How often a single call is tried again with other contents, once it is compiled."""
    changes: int = 0
    """In how many ways each scalar of an operation is made to differ from call to call."""
    thinning: int = 1
    """Of the programs with changing numbers or with gradients, only one in so many is run."""
    has_outputs: bool = False
    """Whether each telling call is also made with `out=`."""
    lean: int = 0
    """If not 0, the `matrix` of a cell that mostly runs the code of another on the CPU."""
    drawn: int = 0
    """The cases, a draw each, of an operator whose feeds are too light for `fuzzed`."""
    draws_widely: bool = False
    """Whether it gets those in each of the main dtypes, or only in one that the seed picks."""
    wrappings: int = 0
    """In how many ways each generated case is wrapped."""
    main_wrappings: int = 0
    """And in how many more, in the kind's main operations."""


_FEW = ("float32", "int64")
MAIN = (*_FEW, "float64", "float16", "bfloat16", "complex64")

BUDGETS = {
    (Cost.KERNEL, "smoke"): Budget(70, 24, rows=2, listed=MAIN, lean=28, drawn=3),
    (Cost.KERNEL, "ci"): Budget(700, 144, rows=6, fuzzed_rows=3, drawn=6, draws_widely=True),
    (Cost.KERNEL, "nightly"): Budget(700, 500, rows=24, fuzzed_rows=12, huge=True),
    (Cost.KERNEL, "exhaustive"): Budget(700, 0, rows=24, sweeps=True),
    (Cost.LAYER, "smoke"): Budget(20, 6, listed=_FEW),
    (Cost.LAYER, "ci"): Budget(70, 24, listed=MAIN),
    (Cost.LAYER, "nightly"): Budget(700, 500),
    (Cost.LAYER, "exhaustive"): Budget(700, 0),
    (Cost.WRAPPER, "smoke"): Budget(
        12, 0, dtypes=2, listed=("float32",), wrappings=1, main_wrappings=1
    ),
    (Cost.WRAPPER, "ci"): Budget(70, 24, listed=MAIN, wrappings=1),
    (Cost.WRAPPER, "nightly"): Budget(700, 500, wrappings=2),
    (Cost.WRAPPER, "exhaustive"): Budget(700, 0, wrappings=6),
    (Cost.COLLECTIVE, "smoke"): Budget(2, 0, dtypes=1, listed=("float32",), wrappings=1),
    (Cost.COLLECTIVE, "ci"): Budget(20, 6, listed=_FEW, wrappings=1),
    (Cost.COLLECTIVE, "nightly"): Budget(70, 24, listed=MAIN, wrappings=2),
    (Cost.COLLECTIVE, "exhaustive"): Budget(700, 0, wrappings=2),
    # One pool for every profile, so that a larger one repeats the cases of a smaller.
    (Cost.COMPILATION, "smoke"): Budget(
        70, 24, sample=2, dtypes=1, listed=(), programs=10, refills=40, changes=1
    ),
    (Cost.COMPILATION, "ci"): Budget(
        70, 24, sample=3, dtypes=3, listed=(), programs=70, refills=40, changes=3, has_outputs=True
    ),
    (Cost.COMPILATION, "nightly"): Budget(
        70, 24, sample=8, listed=_FEW, programs=150, refills=40, changes=4, has_outputs=True
    ),
    (Cost.COMPILATION, "exhaustive"): Budget(
        70, 24, sample=24, listed=MAIN, programs=400, refills=40, changes=4, has_outputs=True
    ),
}

TRAINING = {
    "smoke": Budget(70, 0),
    "ci": Budget(70, 3),
    "nightly": Budget(70, 40),
    "exhaustive": Budget(70, 0),
}
"""For training runs, each of which costs a hundred calls."""
