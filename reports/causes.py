"""Decides whether two things have the same cause. Nothing else does.

A failure is matched by its signature. A finding, a known defect's pattern and a baseline's entry
each have a symptom, a way of failing and a condition.
"""

from typing import NamedTuple

from zerodim.reports.conditions import Condition, Traits, disjoint_traits, lies_within, meets
from zerodim.reports.results import Finding, Symptom

WHERE = ("ops", "dtypes")
"""The traits that say where a failure shows, and not what it needs."""

_IN_ELEMENTS = {Symptom.STRAY_WRITE, Symptom.WRONG_VALUE, Symptom.ROUNDING}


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


def are_one_problem(one: Finding, other: Finding) -> bool:
    if one.kind in _IN_ELEMENTS and other.inner_call and meets(other.inner_call, one.condition):
        return True
    # The text of such an assertion names its line of PyTorch's source.
    text = one.error or one.observed
    if "INTERNAL ASSERT" in text and text == (other.error or other.observed):
        return True
    if (one.kind, one.way) == (other.kind, other.way) and _differ_in_the_pair(
        one.condition, other.condition
    ):
        return True
    # One wrong write is gross for some values, and off by a sign or a last place for others.
    in_elements = {one.kind, other.kind} <= _IN_ELEMENTS
    return share_a_cause(one, other) or (
        in_elements and _need_the_same(one.condition, other.condition)
    )


def _differ_in_the_pair(one: Condition, other: Condition) -> bool:
    """No trait relates the value to the element, so a need such as a tie splits by their kinds.

    They must share an operation, and exclude each other in nothing else. If they differ in both
    kinds, they must also need the same options and be alike in all else.
    """
    needs = one.keys() & other.keys()
    if not {"value", "element"} <= needs:
        return False
    if disjoint_traits(one, other) in (set(), {"value"}, {"element"}):
        return True
    if "options" not in needs:
        return False
    is_one_call = one.get("ops") == other.get("ops") and one["options"] != ["absent"]
    return is_one_call and _need_the_same(one, other | {"value": one["value"]})


def _need_the_same(one: Condition, other: Condition) -> bool:
    incidental = (*WHERE, "type", "element", "view")
    within = lies_within(one, other, incidental) and lies_within(other, one, incidental)
    return within and disjoint_traits(one, other).isdisjoint((*WHERE, "type"))
