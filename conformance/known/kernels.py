"""The kernels that each release is known to have, beyond those that the reference requires."""

import json
import re
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from zerodim.conformance.executor.protocol import Facts
from zerodim.conformance.targets.target import Target
from zerodim.reference.editions import Release, release_of
from zerodim.reference.numeric.dtypes import STANDARD
from zerodim.reports.columns import Place
from zerodim.strategies.feeds.generated import Recipe

TABLE = Path(__file__).with_name("kernels.json")
"""`make kernels` writes it, and tests/tools/kernel_table.py describes it."""


def kernels_of(target: Target) -> set[Place]:
    """The cells in which every plain call has a kernel."""
    found, release = set[Place](), release_of(target.facts.torch)
    for releases, ops in _table()["every plain call"].get(_name(target.facts), {}).items():
        first, _, last = releases.partition(" to ")
        if release_of(first) <= release and (not last or release <= release_of(last)):
            found.update((op, dtype) for op, dtypes in ops.items() for dtype in dtypes.split())
    return found


@lru_cache(maxsize=16)
def promised_by(facts: Facts) -> frozenset[Place]:
    """The cells whose plainest call must return: it did on this release, or it is declared."""
    release, found = release_of(facts.torch), _in_force(facts)
    if facts.declared_ops is None:
        return frozenset(found)
    on_cpu = _returning("cpu")
    nearest = max((known for known in on_cpu if known <= release), default=min(on_cpu))
    dtypes = facts.declared_dtypes or [dtype.name for dtype in STANDARD]
    return frozenset(found).union(
        (op, dtype)
        for op, dtype in on_cpu[nearest]
        if dtype in dtypes and any(fnmatchcase(op, pattern) for pattern in facts.declared_ops)
    )


@lru_cache(maxsize=16)
def noted_calls(facts: Facts) -> frozenset[tuple[str, str, str]]:
    """Other calls that must return, where no plainest call shows a kernel: cell and source.

    Some are odd enough for a later release to refuse, so they hold only where they were seen.
    """
    return frozenset(
        (op, dtype, source)
        for releases, calls in _table()["noted calls"].get(_name(facts), {}).items()
        if release_of(facts.torch) in map(release_of, releases.split()) and not _is_nightly(facts)
        for op, dtype, source in calls
    )


def _in_force(facts: Facts) -> set[Place]:
    """A release that is not listed keeps what its neighbours share, or what the newest has."""
    release, listed, on_cpu = release_of(facts.torch), _returning(_name(facts)), _returning("cpu")
    earlier = [known for known in listed if known < release]
    if release in listed and not _is_nightly(facts):
        return listed[release]
    if not earlier:
        return set()
    if later := [known for known in listed if known >= release]:
        return listed[max(earlier)] & listed[min(later)]
    removed_since = on_cpu[max(earlier)] - on_cpu[min(release, max(on_cpu))]
    return listed[max(earlier)] - removed_since


def _is_nightly(facts: Facts) -> bool:
    """Such a build lies between two releases."""
    return bool(re.search(r"\d(a|\.dev)\d", facts.torch.partition("+")[0]))


def recipe_of(op: str, dtype: str) -> Recipe:
    recipes = _table()["recipes"]
    return Recipe(**recipes.get(f"{op} {dtype}", recipes.get(op, {})))


def _name(facts: Facts) -> str:
    return facts.target.partition(":")[0]


@cache
def _returning(target: str) -> dict[Release, set[Place]]:
    found: dict[Release, set[Place]] = {}
    for releases, groups in _table()["the plainest call"].get(target, {}).items():
        places = {
            (op, dtype)
            for dtypes, ops in groups.items()
            for op in ops.split()
            for dtype in dtypes.split()
        }
        for release in releases.split():
            found.setdefault(release_of(release), set()).update(places)
    return found


@cache
def _table() -> dict[str, Any]:
    return dict(json.loads(TABLE.read_bytes()))
