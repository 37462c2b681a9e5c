"""A finding's title: the call, what is wrong with it, and when."""

from collections.abc import Iterator

from zerodim.reports.causes import WHERE
from zerodim.reports.conditions import TRAITS, Condition, in_words, need_in_words, values_of
from zerodim.reports.results import Finding, Symptom
from zerodim.reports.text import one_line

LONGEST = 100

WRONG = {
    Symptom.CRASH: "kills the process",
    Symptom.HANG: "hangs",
    Symptom.STRAY_WRITE: "writes where it should not",
    Symptom.WRONG_VALUE: "gives a wrong value",
    Symptom.WRONG_DTYPE: "gives the wrong dtype",
    Symptom.WRONG_SHAPE: "gives the wrong shape",
    Symptom.WRONG_DEVICE: "gives a result on the wrong device",
    Symptom.WRONG_LAYOUT: "gives the wrong layout",
    Symptom.MISSING_ERROR: "should raise, and does not",
    Symptom.INTERNAL_ASSERTION: "trips an internal assertion",
    Symptom.SPURIOUS_ERROR: "raises on valid input",
    Symptom.WRONG_ERROR: "raises for the wrong reason",
    Symptom.LOST_COVERAGE: "can no longer be judged",
    Symptom.ROUNDING: "is wrong in the last place",
}

_USUAL = {"absent", "plain", "a plain call", "one", "float32", "right", "number", "contiguous"}
_MOST_NAMED = 2
_LAST = ("type", "form", "rank")


def title_of(finding: Finding) -> str:
    return finding.title or title_for(finding)


def tag_of(target: str) -> str:
    """What a draft puts before the title. The path of a user's target would tell nothing."""
    return "" if target == "cpu" or ":" in target else f"{target}: "


def title_for(finding: Finding) -> str:
    """It has as much of the condition as fits. Reports show the whole beside it."""
    title = one_line(finding.summary or f"`{finding.op}` {WRONG[finding.kind]}", LONGEST)
    room = LONGEST - len(tag_of(finding.target))
    if not finding.examined:
        return title
    dtypes = finding.condition.get("dtypes", [])
    place = f" in {' and '.join(dtypes)}" if _is_short_list(dtypes) else ""
    if len(title + place) <= room and not all(dtype in title for dtype in dtypes):
        title += place
    word = "when"
    for need in _telling(finding.condition, title):
        if len(longer := f"{title} {word} {need}") <= room:
            title, word = longer, "and"
    return title


def when(finding: Finding) -> str:
    """The whole condition, but for its operations."""
    needs = {trait: allowed for trait, allowed in finding.condition.items() if trait != "ops"}
    return in_words(needs) if finding.condition else ""


def _telling(condition: Condition, title: str) -> Iterator[str]:
    """The needs that exclude much, and that the call does not show."""
    for trait in sorted(TRAITS, key=lambda trait: trait in _LAST):
        allowed = condition.get(trait)
        if allowed is None or trait in WHERE:
            continue
        if trait == "size":
            if allowed != ["1 or more"]:
                yield need_in_words(trait, allowed)
            continue
        if TRAITS[trait].values:
            allowed = sorted(values_of(trait, allowed), key=TRAITS[trait].values.index)
        is_usual = _is_usual(trait, allowed)
        is_shown = trait in ("value", "options") and all(_has(title, name) for name in allowed)
        if _is_short_list(allowed) and not (is_usual or is_shown or allowed == ["absent"]):
            yield need_in_words(trait, allowed)
        elif trait == "layout" and "contiguous" not in allowed:
            yield "the tensor is not contiguous"


def _is_usual(trait: str, allowed: list[str]) -> bool:
    """Whether most calls meet the need."""
    if trait in ("value", "element"):
        return "positive" in allowed
    if trait == "type":
        return len(allowed) > 1 and not {"int", "float"}.isdisjoint(allowed)
    return not _USUAL.isdisjoint(allowed)


def _has(title: str, value: str) -> bool:
    """Whether the call spells it out, as it does -0.0, NaN and a keyword."""
    arguments = title.replace("'", "").replace('"', "").partition("(")[2].partition("`")[0]
    return value.lower() in arguments


def _is_short_list(allowed: list[str]) -> bool:
    return 0 < len(allowed) <= _MOST_NAMED and not allowed[0].startswith("not ")
