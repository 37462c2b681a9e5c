"""Finds a failure's condition: runs its variations, and keeps the traits that tell them apart."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from zerodim.conformance.conditions.trainings import TrainingVariations
from zerodim.conformance.conditions.variations import Variations
from zerodim.reference.case import Case, key_of
from zerodim.reports.causes import are_one_condition, is_another_call
from zerodim.reports.conditions import (
    BOTH,
    ONE_STEP,
    TRAITS,
    Condition,
    Traits,
    allows,
    hull,
    meets,
    spell_all_but,
    spell_range,
    spell_values,
    union,
)

Trying = Callable[[Sequence[Case]], Iterable[tuple[Traits, bool]]]
"""Runs cases, and says of each that is evidence what it is like, and whether it fails alike."""

_HALVINGS = 16
_INCIDENTAL = {"size", "rank", "element", "holder"}
"""These change along with other traits, so a case is seldom like another in them too."""


def as_seen(failing: Sequence[Traits]) -> Condition:
    """Where nothing can be run, a condition holds little more than what has been seen."""
    seen = _seen(failing)
    condition = {trait: spell_values(trait, seen[trait]) for trait in ("ops", "dtypes", "value")}
    condition["size"] = [spell_range(*hull(seen["size"]))]
    return {trait: allowed for trait, allowed in condition.items() if allowed}


def narrowed(
    traits: Traits,
    variations: Variations | TrainingVariations,
    trying: Trying,
    budget: int,
    suspected: Collection[str],
    earlier: Sequence[Condition],
) -> Condition:
    failing, passing = [traits], list[Traits]()

    def run(cases: Iterable[Case]) -> None:
        for found, fails in trying(list(cases)):
            (failing if fails else passing).append(found)

    run(islice(_in_turn(variations.axes(suspected)), budget))
    tried: set[int] = set()
    for _ in range(min(_HALVINGS, budget // 16)):
        # Closes in on each end of the sizes that fail.
        gaps = _gaps(failing, _telling_of_size(failing, passing))
        middles = {(low + high) // 2 for low, high in gaps if high - low > 1} - tried
        tried |= middles
        run(map(variations.resized, sorted(middles)))
    for other in earlier:
        if is_another_call(traits, other) and any(meets(failed, other) for failed in failing):
            return _extended(other, traits)
    whole = _separating(failing, passing)
    if not earlier or any(are_one_condition(whole, other) for other in earlier):
        return whole
    # A variation that has run into another cause says nothing about this one.
    own = (failed for failed in failing[1:] if not any(meets(failed, other) for other in earlier))
    return _separating([traits, *own], passing)


def _extended(condition: Condition, traits: Traits) -> Condition:
    own = {
        trait: allowed if meets(traits, {trait: allowed}) else traits[trait].split(BOTH)
        for trait, allowed in condition.items()
        if trait in traits
    }
    return union(condition, own)


def _in_turn(axes: Sequence[Iterator[Case]]) -> Iterator[Case]:
    """So that a small budget still meets every axis."""
    met = set()
    for case in filter(None, chain.from_iterable(zip_longest(*axes))):
        if (key := key_of(case)) not in met:
            met.add(key)
            yield case


def _seen(failing: Sequence[Traits]) -> dict[str, set[str]]:
    """Of a case with two values, both count only if neither has been seen alone."""
    seen = {}
    for trait in TRAITS:
        values = {failed[trait] for failed in failing if trait in failed}
        mixed = (value.split(BOTH) for value in values if BOTH in value)
        unmet = {part for parts in mixed if values.isdisjoint(parts) for part in parts}
        seen[trait] = {value for value in values if BOTH not in value} | unmet
    return seen


def _outside(traits: Traits, seen: dict[str, set[str]]) -> set[str]:
    """The traits, but for the size, in which a case is like none that failed."""
    own = ((trait, value.split(BOTH)) for trait, value in traits.items() if trait != "size")
    return {trait for trait, values in own if seen[trait] and seen[trait].isdisjoint(values)}


def _telling_of_size(failing: Sequence[Traits], passing: Sequence[Traits]) -> list[int]:
    seen = _seen(failing)
    return sorted({int(passed["size"]) for passed in passing if not _outside(passed, seen)})


def _gaps(failing: Sequence[Traits], passed: Sequence[int]) -> Iterator[tuple[int, int]]:
    sizes = [int(failed["size"]) for failed in failing]
    below, above = (
        [at for at in passed if at < min(sizes)],
        [at for at in passed if at > max(sizes)],
    )
    if below:
        yield below[-1], min(sizes)
    if above and above[-1] > 4 * max(sizes):
        yield max(sizes), above[0]


def _size_range(failing: Sequence[Traits], passing: Sequence[Traits]) -> str:
    """A ragged tail fails at some sizes only, so the range ends only if far larger ones pass."""
    low, high, smallest = 0, math.inf, min(int(failed["size"]) for failed in failing)
    for start, end in _gaps(failing, _telling_of_size(failing, passing)):
        low, high = (start + 1, high) if end == smallest else (low, end - 1)
    return spell_range(low, high)


def _is_controlled(passed: Traits, outside: set[str], failing: Sequence[Traits]) -> bool:
    """Whether a case failed that is like it in all else. If none did, the rest may be why."""
    rest = [(trait, value) for trait, value in passed.items() if trait not in outside | _INCIDENTAL]
    return any(
        all(failed.get(trait, value) == value for trait, value in rest) for failed in failing
    )


def _separating(failing: Sequence[Traits], passing: Sequence[Traits]) -> Condition:
    """The fewest traits that leave out each passing case that any trait can leave out."""
    # Another operation may share the faulty code in some of its calls only.
    passing = [passed for passed in passing if passed["ops"] == failing[0]["ops"]]
    seen, sizes = _seen(failing), [_size_range(failing, passing)]
    failing = list({tuple(failed.items()): failed for failed in failing}.values())
    evidence = []
    for case in passing:
        out = _outside(case, seen) | (set() if allows("size", sizes, case["size"]) else {"size"})
        if out and _is_controlled(case, out, failing):
            evidence.append((case, out))
    needed = {"ops", *(trait for _, out in evidence if len(out) == 1 for trait in out)}
    # No step could be shrunk away, so the program is taken to need them all.
    needed |= {"steps"} if ONE_STEP not in seen["steps"] else set()
    while unexplained := [out for _, out in evidence if not out & needed]:
        counts = Counter(trait for out in unexplained for trait in out)
        needed.add(max(TRAITS, key=counts.__getitem__))
    condition = {}
    # The failure does not need a trait that its own case lacks.
    for trait in (name for name in TRAITS if name in needed and name in failing[0]):
        passed = (case[trait] for case, out in evidence if out & needed == {trait})
        ruled_out = {value for values in passed for value in values.split(BOTH)}
        if trait == "size":
            condition[trait] = sizes
        elif len(seen[trait]) > len(ruled_out) > 0 and len(seen[trait]) > 2:
            # Where most values fail, those that could not be tried are taken to fail too.
            condition[trait] = spell_all_but(trait, ruled_out)
        elif trait != "holder" or len(ruled_out) > len(seen[trait]):
            # Few dtypes can hold the value, so only a clear majority says that its holder matters.
            condition[trait] = spell_values(trait, seen[trait])
    return {trait: allowed for trait, allowed in condition.items() if allowed}
