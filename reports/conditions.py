"""A condition: what a failure needs of a case. It is a finding's identity and an entry's reach."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from zerodim.reference.numeric.dtypes import DTYPES, FLOATS, INTEGERS, STANDARD

Traits = Mapping[str, str]
"""What a case is like. A trait that it does not have meets no condition on that trait."""
BOTH = " & "
"""Between a case's values of one trait, as in `expanded & strided`. Either may meet a condition."""
ONE_STEP = "one"
"""What `steps` is for all but a program with hidden results."""
Condition = dict[str, list[str]]
"""By trait, the values allowed, or those ruled out, each after `not`. Sizes are ranges."""


class Wording(NamedTuple):
    sentence: str
    values: Sequence[str] = ()
    """All that there are, unless any text can be one."""


VALUE_KINDS = (
    *("NaN", "infinite", "-0.0", "zero", "out of range", "subnormal", "inexact", "large"),
    *("one", "negative", "positive", "no number"),
)
LAYOUTS = ("contiguous", "offset", "strided", "transposed", "expanded", "overlapping")
OPERANDS = ("number", "NumPy scalar", "zero-dim tensor", "zero-dim CPU tensor", "longer tensor")
TRAITS = {
    "ops": Wording("in {}"),
    "dtypes": Wording("{}", tuple(DTYPES)),
    "optimizer": Wording("the optimizer is {}"),
    "scheduler": Wording("the scheduler is {}"),
    "implementation": Wording("the implementation is {}"),
    "addition": Wording("the run has {}"),
    "hyperparameter": Wording("the hyperparameter in a tensor is {}"),
    "held": Wording("that tensor is {}"),
    "value": Wording("the value is {}", (*VALUE_KINDS, "absent")),
    "type": Wording("the value's type is {}", ("bool", "int", "float", "complex", "absent")),
    "operand": Wording("the value comes as {}", (*OPERANDS, "absent")),
    "source": Wording(
        "the value's tensor is {}", ("plain", "at an offset", "conjugate or negative")
    ),
    "holder": Wording("the value's tensor is of {}", tuple(DTYPES)),
    "side": Wording("the value is on the {}", ("left", "right")),
    "rank": Wording("the rank is {}", ("0", "1", "2 or more")),
    "size": Wording("there are {} elements"),
    "layout": Wording("the tensor is {}", LAYOUTS),
    "view": Wording("the view is {}", ("plain", "conjugate", "negative", "conjugate and negative")),
    "wrapping": Wording("the tensor's kind is {}"),
    "beside": Wording("the other tensors' kinds are {}"),
    "element": Wording("the element is {}", ("NaN", "infinite", "zero", "negative", "positive")),
    "selector": Wording("the mask or index is {}"),
    "index": Wording("the index is {}", ("negative", "zero or more")),
    "form": Wording("the call is {}", ("plain", "in place", "with out=", "on lists")),
    "options": Wording("the call has {}"),
    "default": Wording("the default dtype is {}", ("float32", "float64", "float16", "bfloat16")),
    "context": Wording("it is {}", ("a plain call", "differentiated", "a later call")),
    "steps": Wording("the steps are {}"),
}

_OWN_SENTENCES: dict[tuple[str, ...], str] = {
    ("size", "0"): "the tensor is empty",
    ("size", "1"): "there is one element",
    ("size", "0 to 1"): "there is at most one element",
    ("rank", "not 0"): "the rank is 1 or more",
    ("rank", "1", "2 or more"): "the rank is 1 or more",
    ("rank", "not 2 or more"): "the rank is 0 or 1",
    ("options", "absent"): "the call has no option",
    ("options", "not absent"): "the call has an option",
    ("selector", "absent"): "the call has no mask or index",
    ("selector", "not absent"): "the call has a mask or an index",
    **{(trait, "absent"): "the call has no scalar" for trait in ("value", "type", "operand")},
    **{(trait, "not absent"): "the call has a scalar" for trait in ("value", "type", "operand")},
}
"""For the needs that their trait's wording would garble."""

_RANGE = re.compile(r"(\d{1,15})(?: to (\d{1,15})|( or more))?")
_UNNAMED = ""
"""Stands for every value that no condition names."""
_FAMILIES = {
    "every standard dtype": STANDARD,
    "every float dtype": FLOATS,
    "every integer dtype": INTEGERS,
}


def range_of(text: str) -> tuple[int, float] | None:
    match = _RANGE.fullmatch(text)
    return match and (int(match[1]), math.inf if match[3] else int(match[2] or match[1]))


def spell_range(low: int, high: float) -> str:
    return f"{low} or more" if high == math.inf else f"{low} to {high}" if high > low else str(low)


def hull(ranges: Iterable[str]) -> tuple[int, float]:
    lows, highs = zip(*filter(None, map(range_of, ranges)), strict=True)
    return min(lows), max(highs)


def allows(trait: str, allowed: Sequence[str], value: str) -> bool:
    if trait == "size":
        ranges = filter(None, map(range_of, allowed))
        return any(low <= int(value) <= high for low, high in ranges)
    if BOTH in value:
        return any(allows(trait, allowed, part) for part in value.split(BOTH))
    negated = allowed[0].startswith("not ")
    patterns = [entry.removeprefix("not ") for entry in allowed]
    return negated != (
        value in patterns or any(fnmatchcase(value, pattern) for pattern in patterns)
    )


def meets(traits: Traits, condition: Condition) -> bool:
    return all(
        trait in traits and allows(trait, allowed, traits[trait])
        for trait, allowed in condition.items()
    )


def values_of(trait: str, allowed: Sequence[str], among: Iterable[str] = ()) -> set[str]:
    """A trait that any text can be a value of has those that are named, here or in `among`."""
    named = {entry.removeprefix("not ") for entry in (*allowed, *among)} | {_UNNAMED}
    return {value for value in TRAITS[trait].values or named if allows(trait, allowed, value)}


def spell_values(trait: str, values: Collection[str]) -> list[str]:
    """In the shorter way. Nothing, if they are all that there are."""
    every = TRAITS[trait].values
    others = [f"not {value}" for value in every if value not in values]
    if every and len(others) < len(values):
        return others
    return [value for value in every if value in values] or sorted(values)


def spell_all_but(trait: str, values: Collection[str]) -> list[str]:
    if every := TRAITS[trait].values:
        return spell_values(trait, set(every).difference(values))
    return [f"not {value}" for value in sorted(values)]


@lru_cache(maxsize=1 << 16)
def _relation(trait: str, one: tuple[str, ...], other: tuple[str, ...]) -> tuple[bool, bool]:
    """Whether the first lies within the second, and whether they share a value."""
    if trait == "size":
        (low, high), (other_low, other_high) = hull(one), hull(other)
        return other_low <= low and high <= other_high, low <= other_high and other_low <= high
    own, others = values_of(trait, one, other), values_of(trait, other, one)
    return own <= others, not own.isdisjoint(others)


def lies_within(inner: Condition, outer: Condition, ignoring: Collection[str]) -> bool:
    return all(
        trait in inner and _relation(trait, tuple(inner[trait]), tuple(outer[trait]))[0]
        for trait in outer.keys() - ignoring
    )


def disjoint_traits(one: Condition, other: Condition) -> set[str]:
    shared = one.keys() & other.keys()
    return {
        trait for trait in shared if not _relation(trait, tuple(one[trait]), tuple(other[trait]))[1]
    }


def union(one: Condition, other: Condition) -> Condition:
    """The narrowest condition that holds wherever either does."""
    joined = {}
    for trait in (name for name in one if name in other):
        if trait == "size":
            joined[trait] = [spell_range(*hull([*one[trait], *other[trait]]))]
        else:
            both = [*one[trait], *other[trait]]
            values = values_of(trait, one[trait], both) | values_of(trait, other[trait], both)
            left_out = {entry.removeprefix("not ") for entry in both} - values
            is_open = _UNNAMED in values
            joined[trait] = (
                spell_all_but(trait, left_out) if is_open else spell_values(trait, values)
            )
    return {trait: allowed for trait, allowed in joined.items() if allowed}


def in_words(condition: Condition) -> str:
    """Such as `the value is -0.0 and there are 2 or more elements; every float dtype`."""
    needs = dict.fromkeys(
        need_in_words(trait, condition[trait])
        for trait in TRAITS
        if trait in condition and trait not in ("ops", "dtypes")
    )
    dtypes = _dtypes_in_words(condition["dtypes"]) if "dtypes" in condition else "any dtype"
    ops = f"through {', '.join(condition['ops'])}" if "ops" in condition else ""
    return "; ".join(filter(None, (" and ".join(needs), dtypes, ops)))


def need_in_words(trait: str, allowed: Sequence[str]) -> str:
    if sentence := _OWN_SENTENCES.get((trait, *allowed)):
        return sentence
    if trait == "operand":
        allowed = [re.sub(r"^(not )?(?!not |absent)", r"\1a ", entry) for entry in allowed]
    return TRAITS[trait].sentence.format(_either(allowed))


def _either(allowed: Sequence[str]) -> str:
    *names, last = (entry.removeprefix("not ") for entry in allowed)
    text = f"{', '.join(names)} or {last}" if names else last
    return f"anything but {text}" if allowed[0].startswith("not ") else text


def _dtypes_in_words(allowed: list[str]) -> str:
    if allowed[0].startswith("not "):
        return f"any dtype but {', '.join(entry.removeprefix('not ') for entry in allowed)}"
    words, rest = list[str](), allowed
    for family, members in _FAMILIES.items():
        names = {dtype.name for dtype in members}
        if names <= set(rest):
            words, rest = [*words, family], [name for name in rest if name not in names]
    return ", ".join([*words, *rest])
