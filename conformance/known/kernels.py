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
from zerodim.strategies.feeds.lawful import Recipe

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
    release, listed = release_of(facts.torch), _returning(_name(facts))
    found = listed.get(release, set())
    if re.search(r"\d(a|\.dev)\d", facts.torch.partition("+")[0]):
        # A nightly build lies between two releases.
        found = found & listed.get((release[0], release[1] - 1), set())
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
