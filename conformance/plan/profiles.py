"""The profiles. Hypothesis imports this in every project, so it stays light."""

from typing import NamedTuple


class Profile(NamedTuple):
    examples: int
    """`max_examples`, for users' own tests. A run's counts are in `targets/budgets.py`."""
    repeatable: bool = True


PROFILES = {
    "smoke": Profile(25),
    "ci": Profile(200),
    "nightly": Profile(2000, repeatable=False),
    "exhaustive": Profile(2000),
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
