"""All the feeds of a build: those that its schemas give, and then the handwritten ones."""

from collections.abc import Mapping, Sequence
from functools import cache
from types import MappingProxyType

from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue
from zerodim.strategies.feed import HANDWRITTEN_FEEDS, Feed
from zerodim.strategies.feeds import generated, lists

Feeds = Mapping[str, Sequence[Feed]]
"""By the name of their cells."""


@cache
def generated_feeds(catalogue: Catalogue) -> Feeds:
    return MappingProxyType({**generated.feeds(catalogue), **lists.feeds(catalogue)})


@cache
def all_feeds(catalogue: Catalogue) -> Feeds:
    found = {op: tuple(feeds) for op, feeds in HANDWRITTEN_FEEDS.items()}
    for op, added in generated.of_handwritten(catalogue).items():
        found[op] = (*found.get(op, ()), *added)
    for op, feeds in generated_feeds(catalogue).items():
        found[op] = (*feeds, *found.pop(op, ()))
    # A feed's place seeds its cases, and a formula must not move those of the others.
    return MappingProxyType(
        {op: sorted(feeds, key=lambda feed: feed.is_pairwise) for op, feeds in found.items()}
    )


def feeds_of(op: str, dtype: DType, catalogue: Catalogue = SNAPSHOT) -> list[Feed]:
    return [feed for feed in all_feeds(catalogue).get(op, ()) if dtype in feed.dtypes]
