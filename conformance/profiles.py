"""How much a run does. Hypothesis imports this in every project, so it stays light."""

from __future__ import annotations

from typing import NamedTuple


class Profile(NamedTuple):
    matrix: int
    """Constructed cases for a cell of weight 1."""
    fuzzed: int
    rows: int
    """For a cell of weight 1, the calls into which a grid puts every constructed value."""
    fuzzed_rows: int
    """And those into which it puts `fuzzed` drawn values."""
    examples: int
    """`max_examples`, for users' own tests that load the profile."""
    repeatable: bool = True
    huge: bool = False
    """Whether a device also gets fills beyond 2**31 elements."""
    sweeps: bool = False
    """Whether narrow dtypes' bit patterns and midpoints are all tried."""


PROFILES = {
    "smoke": Profile(matrix=70, fuzzed=24, rows=2, fuzzed_rows=0, examples=25),
    "ci": Profile(matrix=700, fuzzed=144, rows=24, fuzzed_rows=12, examples=200),
    "nightly": Profile(
        matrix=700, fuzzed=500, rows=24, fuzzed_rows=12, examples=2000, repeatable=False, huge=True
    ),
    "exhaustive": Profile(matrix=700, fuzzed=0, rows=24, fuzzed_rows=0, examples=2000, sweeps=True),
}

PREFIX = "zerodim-"


def register_with_hypothesis() -> None:
    """Loads none of them. Each setting is explicit, or `CI` in the environment would change it."""
    from hypothesis import HealthCheck, settings

    for name, profile in PROFILES.items():
        settings.register_profile(
            PREFIX + name,
            max_examples=profile.examples,
            derandomize=profile.repeatable,
            database=None,
            deadline=None,
            print_blob=True,
            suppress_health_check=[HealthCheck.too_slow],
        )
