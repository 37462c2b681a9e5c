"""The kernels that each release is known to have, beyond those that the reference requires."""

import json
from functools import cache
from pathlib import Path

from zerodim.conformance.targets.target import Target
from zerodim.reference.editions import release_of
from zerodim.reports.columns import Place

TABLE = Path(__file__).with_name("kernels.json")
"""By device, range of releases and operation, the dtypes. `make kernels` writes it."""


def kernels_of(target: Target) -> set[Place]:
    facts, found = target.facts, set[Place]()
    name = "cpu" if target.is_eager_cpu else facts.target.partition(":")[0]
    release = release_of(facts.torch)
    for releases, ops in _table().get(name, {}).items():
        first, _, last = releases.partition(" to ")
        if release_of(first) <= release and (not last or release <= release_of(last)):
            found.update((op, dtype) for op, dtypes in ops.items() for dtype in dtypes.split())
    return found


@cache
def _table() -> dict[str, dict[str, dict[str, str]]]:
    return dict(json.loads(TABLE.read_bytes()))
