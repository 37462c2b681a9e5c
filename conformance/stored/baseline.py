"""Baselines: findings that people have accepted for now, in a TOML file that they edit."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from zerodim.conformance.conditions.implied import implied_by
from zerodim.conformance.conditions.signatures import Sign
from zerodim.conformance.known.registry import Pattern
from zerodim.conformance.stored.files import read_text, require_format, stored_case
from zerodim.reference.case import Case
from zerodim.reference.editions import release_of
from zerodim.reference.errors import BadInput, unknown_name
from zerodim.reference.numeric.dtypes import DTYPES, dtype_named
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue
from zerodim.reports.columns import Place
from zerodim.reports.conditions import TRAITS, allows, range_of
from zerodim.reports.results import KINDS, Symptom
from zerodim.strategies.feeding import all_feeds, feeds_of

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

Item = TypeVar("Item")

FORMAT = 2

_REQUIRED = ("id", "symptom", "case")
_TEXTS = (*_REQUIRED, "reason", "link", "since", "fixed")
_FORMAT_1_KEYS = (*_TEXTS, "ops", "dtypes")
_KEYS = (*_TEXTS, "targets", "how", *TRAITS)
_WAYS = {"wrong-value": ("gross", "sign"), "rounding": ("last place",)}
OPS = {*all_feeds(SNAPSHOT), *(form.op.name for form in SNAPSHOT.forms.values())}


@dataclass(frozen=True, eq=False, kw_only=True)
class Entry(Pattern):
    name: str
    """Its id, without a target. Entries with one name are one defect."""
    case: Case
    reason: str
    link: str
    place: str
    """The file and the entry's number in it."""
    is_implied: bool
    """Whether the file lacks its condition, as in format 1, so that its case has supplied it."""

    def cells(self, catalogue: Catalogue) -> set[Place]:
        ops, dtypes = (
            [name for name in names if allows(trait, self.condition.get(trait, ["*"]), name)]
            for trait, names in (("ops", all_feeds(catalogue)), ("dtypes", DTYPES))
        )
        return {
            (op, dtype) for op in ops for dtype in dtypes if feeds_of(op, DTYPES[dtype], catalogue)
        }

    def covers(self, sign: Sign) -> bool:
        return sign.fits(self.symptom, self.way, self.condition)


class Kernels(NamedTuple):
    """Calls that a target has been seen to implement."""

    target: str
    cells: set[Place]


class Baseline(NamedTuple):
    entries: tuple[Entry, ...] = ()
    kernels: tuple[Kernels, ...] = ()

    def kernels_of(self, target: str) -> set[Place]:
        return {cell for each in self.kernels if each.target == target for cell in each.cells}

    def covering(self, sign: Sign) -> Entry | None:
        return next((entry for entry in self.entries if entry.covers(sign)), None)


@cache
def in_force(target: str, version: str, text: str, origin: str) -> Baseline:
    """The part of a baseline that is for one target and release."""
    whole = parse(text, origin)
    entries = (entry for entry in whole.entries if entry.applies_to(target, version))
    return whole._replace(entries=tuple(entries))


def document_of(text: str, origin: str) -> TOMLDocument:
    # Imported here, so that a run without a baseline works where tomlkit is not installed.
    try:
        import tomlkit
        from tomlkit.exceptions import TOMLKitError
    except ImportError:
        raise BadInput(f"{origin}: reading a baseline needs the package tomlkit") from None
    try:
        return tomlkit.parse(text)
    except (TOMLKitError, ValueError, RecursionError) as error:
        raise BadInput(f"{origin}: damaged TOML: {error}") from None


def read(path: str | Path) -> str:
    """The TOML in a file, also where it was pasted with a Markdown fence around it."""
    text = read_text(path, "baseline").rstrip("\x1a").replace("\xa0", " ")
    fenced = re.fullmatch(r"(\s*)```\w* *(\n.*\n)[ \t]*```\s*", text, re.DOTALL)
    return fenced[1] + fenced[2] if fenced else text


@cache
def parse(text: str, origin: str) -> Baseline:
    if not text.strip():
        return Baseline()
    content = document_of(text, origin).unwrap()
    require_format(content, FORMAT, origin, "baseline")
    is_old = content["format"] == 1
    sections = ("format", "entry", "kernels")[: 3 - is_old]
    for key in content.keys() - sections:
        raise BadInput(f"{origin}: {unknown_name('key', key, sections)}")
    entries = _each(content, "entry", origin, lambda table, place: _entry(table, place, is_old))
    explained = {each.name: each for each in reversed(entries) if each.reason}
    for at, entry in enumerate(entries):
        if not entry.reason and (first := explained.get(entry.name)):
            entries[at] = replace(entry, reason=first.reason, link=entry.link or first.link)
    kernels = _each(content, "kernels", origin, lambda table, _: _kernels(table))
    return Baseline(tuple(entries), tuple(kernels))


def _each(
    content: dict[str, Any], section: str, origin: str, read: Callable[[dict[str, Any], str], Item]
) -> list[Item]:
    tables, items = content.get(section, []), []
    if type(tables) is not list or not all(type(table) is dict for table in tables):
        raise BadInput(f"{origin}: each {section} must start with [[{section}]]")
    for number, table in enumerate(tables, 1):
        place = f"{origin}, {section} {number}"
        try:
            items.append(read(table, place))
        except BadInput as error:
            name = f" ({table['id']})" if type(table.get("id")) is str else ""
            raise BadInput(f"{place}{name}: {error}") from None
    return items


def _require_keys(table: dict[str, Any], known: Collection[str], required: Iterable[str]) -> None:
    for key, value in table.items():
        if key not in known:
            raise unknown_name("key", key, known)
        if key in (*_TEXTS, "how", "target") and type(value) is not str:
            raise BadInput(f"{key} must be a string, in quotes")
    if missing := [key for key in required if key not in table]:
        raise BadInput(f"it lacks {', '.join(missing)}")


def _kernels(table: dict[str, Any]) -> Kernels:
    _require_keys(table, *[("target", "ops", "dtypes")] * 2)
    # A user's operator has no feed until its target is open.
    foreign = [name for name in _allowed(table, "ops") if "::" in name]
    ops, dtypes = (
        [name for name in names if allows(trait, allowed, name)]
        for trait, names in (("ops", [*all_feeds(SNAPSHOT), *foreign]), ("dtypes", DTYPES))
        for allowed in [_allowed(table, trait)]
    )
    return Kernels(table["target"].strip(), {(op, dtype) for op in ops for dtype in dtypes})


def _entry(table: dict[str, Any], place: str, is_old: bool) -> Entry:
    # In format 2, `broad` marks an entry that is still written as in format 1.
    is_implied = is_old or table.pop("broad", False)
    if type(is_implied) is not bool:
        raise BadInput("broad must be true or false")
    if is_implied:
        _require_keys(table, _FORMAT_1_KEYS, (*_REQUIRED, "ops", "dtypes"))
    else:
        _require_keys(table, _KEYS, _REQUIRED)
    name, _, target = table["id"].strip().partition("@")
    if not name or bool(target) == ("targets" in table):
        raise BadInput(
            "id must be a finding's id, which ends in @ and its target unless targets are listed"
        )
    symptom = table["symptom"].strip().lower()
    if symptom not in KINDS:
        raise unknown_name("symptom", symptom, KINDS)
    since, fixed = (release_of(table[key]) if key in table else None for key in ("since", "fixed"))
    if since and fixed and fixed <= since:
        raise BadInput("fixed must be a later release than since")
    way = _way(symptom, table.get("how", "*").strip())
    condition = {trait: _allowed(table, trait) for trait in TRAITS if trait in table}
    case = stored_case(table["case"], "case")
    if is_implied:
        way, condition = implied_by(case, Symptom(symptom), condition)
    return Entry(
        name=name,
        targets=(target,) if target else tuple(_names(table, "targets")),
        symptom=Symptom(symptom),
        way=way,
        condition=condition,
        is_implied=is_implied,
        source=table["case"],
        case=case,
        reason=table.get("reason", ""),
        link=table.get("link", ""),
        since=since,
        fixed=fixed,
        place=place,
    )


def _way(symptom: str, given: str) -> str:
    """An error's text can be anything, but a value is wrong in one of a few ways."""
    if symptom not in _WAYS or "*" in given:
        return given
    if given.lower() not in _WAYS[symptom]:
        raise unknown_name("way of failing", given, _WAYS[symptom])
    return given.lower()


def _names(table: dict[str, Any], key: str) -> list[str]:
    names = table[key] if type(table[key]) is list else [table[key]]
    if not names or not all(type(name) in (str, int) for name in names):
        raise BadInput(f"{key} must be a list of one or more names")
    return [" ".join(str(name).split()) for name in names]


def _allowed(table: dict[str, Any], trait: str) -> list[str]:
    names = _names(table, trait)
    if trait == "size":
        if not all(map(range_of, names)):
            raise BadInput('size must be such as 3, "2 to 16" or "17 or more"')
        return names
    negations = {name.lower().startswith("not ") for name in names}
    if len(negations) > 1:
        raise BadInput(f'{trait} must have "not" before every value, or before none')
    prefix = "not " * negations.pop()
    return [prefix + _spelled(trait, name[len(prefix) :]) for name in names]


def _spelled(trait: str, given: str) -> str:
    """As a case's traits have it."""
    names = OPS if trait == "ops" else TRAITS[trait].values
    name = given.lower().removeprefix("torch.")
    # Only a target knows the operators that a later release, or a user, has added.
    if not names or given in names or (trait == "ops" and "::" in given):
        return given
    if trait == "dtypes" and not re.search(r"[*?[]", name):
        return dtype_named(name).name
    if not any(fnmatchcase(each.lower(), name) for each in names):
        raise unknown_name({"ops": "operation", "dtypes": "dtype"}.get(trait, trait), name, names)
    return next((each for each in names if each.lower() == name), name)
