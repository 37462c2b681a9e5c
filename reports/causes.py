"""Decides whether two things have the same cause. Nothing else does.

A failure is matched by its signature. A finding, a known defect's pattern and a baseline's entry
each have a symptom, a way of failing and a condition.
"""

from collections.abc import Iterator
from typing import NamedTuple

from zerodim.reports.conditions import Condition, Traits, disjoint_traits, lies_within, meets
from zerodim.reports.results import Finding, Symptom

WHERE = ("ops", "dtypes")
"""The traits that say where a failure shows, and not what it needs."""

_IN_ELEMENTS = {Symptom.STRAY_WRITE, Symptom.WRONG_VALUE, Symptom.ROUNDING}
_WITH_TEXT = {
    Symptom.INTERNAL_ASSERTION,
    Symptom.SPURIOUS_ERROR,
    Symptom.WRONG_ERROR,
    Symptom.LOST_COVERAGE,
}
"""Their way of failing is an error's own words, which tell where it comes from."""
_FILLS = {"fill", "factory"}
"""The families that are one kernel under several names."""
_STORING = {*_FILLS, "construct", "pad", "diagonal", "assignment", "selective-fill", "copy"}
"""Those that convert a value and store it, and compute nothing."""


class WrongAnswer(NamedTuple):
    op: str
    family: str
    marks: frozenset[object] = frozenset()
    """What was due and what came instead, and at which places. Nothing, for a crash or an error."""


def origin_of(symptom: Symptom, op: str) -> str:
    """Failures of one symptom and way, on like input, have one cause if they have one origin."""
    return "" if symptom in _WITH_TEXT else op.removeprefix("_foreach_").strip("_")


def could_be_related(symptom: Symptom, one: WrongAnswer, other: WrongAnswer) -> bool:
    """Whether any answer of the two operations could show one cause."""
    same_origin = origin_of(symptom, one.op) == origin_of(symptom, other.op)
    return same_origin or {one.family, other.family} <= _STORING


def are_related(symptom: Symptom, one: WrongAnswer, other: WrongAnswer) -> bool:
    """Of failures in the same way, on like input. That both fail is no evidence of one cause."""
    if origin_of(symptom, one.op) == origin_of(symptom, other.op):
        return True
    if one.marks or other.marks:
        return {one.family, other.family} <= _STORING and bool(one.marks & other.marks)
    return {one.family, other.family} <= _FILLS


class FailureSignature(NamedTuple):
    """All that decides which finding, pattern or baseline entry a failure belongs to."""

    id_prefix: str
    """How the finding's id starts: the family, the symptom and the rule."""
    symptom: Symptom
    ways: tuple[str, ...]
    traits: Traits
    alternative: "FailureSignature | None" = None
    """That of the underlying failure, or of another step of the program that may be to blame."""
    is_direct: bool = True
    """Whether the step that has these traits gave the wrong result, or only led to it."""

    def fits(
        self, symptom: Symptom, way: str, condition: Condition, directly: bool = False
    ) -> bool:
        alike = symptom == self.symptom and any(fits_way(own, way) for own in self.ways)
        if alike and (self.is_direct or not directly) and meets(self.traits, condition):
            return True
        return bool(self.alternative and self.alternative.fits(symptom, way, condition, directly))

    def belongs_to(self, finding: Finding) -> bool:
        return self.fits(finding.kind, finding.way, finding.condition)


def fits_way(way: str, pattern: str) -> bool:
    """Only `*` is special in a pattern."""
    first, *rest = pattern.split("*")
    if not rest:
        return way == pattern
    position = len(first) if way.startswith(first) else -1
    for part in rest[:-1]:
        found = way.find(part, position) if position >= 0 else -1
        position = found + len(part) if found >= 0 else -1
    return position >= 0 and way[position:].endswith(rest[-1])


def finding_fits(finding: Finding, symptom: Symptom, way: str, condition: Condition) -> bool:
    """Whether all of its failures would fit, in whichever operation and dtype they show."""
    alike = finding.kind == symptom and fits_way(finding.way, way)
    return alike and lies_within(finding.condition, condition, WHERE)


def is_another_call(traits: Traits, condition: Condition) -> bool:
    """Whether a case has all that the condition needs, apart from its operation and form."""
    held = {trait for trait, value in traits.items() if value != "absent"} - {"ops", "form"}
    return meets(traits, {trait: condition[trait] for trait in held & condition.keys()})


def are_one_condition(one: Condition, other: Condition) -> bool:
    """Whether two conditions, of the same way of failing, have found the same cause."""
    disjoint = disjoint_traits(one, other)
    if "ops" in disjoint:
        return False
    if lies_within(one, other, WHERE) or lies_within(other, one, WHERE):
        return not disjoint or one.keys() == other.keys()
    return one.keys() - WHERE == other.keys() - WHERE and len(disjoint) < 2


def share_a_cause(one: Finding, other: Finding) -> bool:
    if (one.kind, one.way) != (other.kind, other.way) or not (one.condition and other.condition):
        return False
    return are_one_condition(one.condition, other.condition)


def cause_keys(finding: Finding) -> Iterator[object]:
    """Findings that share a cause share one of these, so that few pairs need comparing."""
    for op in finding.condition.get("ops", [finding.op]):
        yield finding.kind, finding.way, op


def problem_keys(finding: Finding) -> Iterator[object]:
    """As `cause_keys`, for `are_one_problem`."""
    yield from cause_keys(finding)
    if assertion := assertion_of(finding):
        yield assertion
    if finding.kind in _IN_ELEMENTS:
        for op in finding.condition.get("ops", [finding.op]):
            yield op, repr(_needs(finding.condition))


def explains(inner: Finding, outer: Finding) -> bool:
    """Whether a call of the first, made inside the second, was seen to account for that."""
    is_element = inner.kind in _IN_ELEMENTS
    return is_element and bool(outer.inner_call) and meets(outer.inner_call, inner.condition)


def are_one_problem(one: Finding, other: Finding) -> bool:
    if assertion_of(one) and assertion_of(one) == assertion_of(other):
        return True
    # One wrong write is gross for some values, and off by a sign or a last place for others.
    in_elements = {one.kind, other.kind} <= _IN_ELEMENTS
    if in_elements and _needs(one.condition) == _needs(other.condition):
        return not disjoint_traits(one.condition, other.condition) or share_a_cause(one, other)
    return share_a_cause(one, other)


def assertion_of(finding: Finding) -> str:
    """The text of an internal one, which names its line of PyTorch's source."""
    text = finding.error or finding.observed
    return text if "INTERNAL ASSERT" in text else ""


def _needs(condition: Condition) -> list[tuple[str, list[str]]]:
    return sorted(need for need in condition.items() if need[0] not in (*WHERE, "type"))
