"""Baselines: findings that people have accepted for now, in a TOML file that they edit."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import chain, product
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar, cast

import tomlkit
from msgspec import UNSET, Meta, Struct, UnsetType, defstruct
from tomlkit.exceptions import TOMLKitError

from zerodim.conformance.conditions.implied import implied_by
from zerodim.conformance.known.registry import Pattern
from zerodim.conformance.stored.files import read_text, record_from, require_format, stored_case
from zerodim.reference.case import Case
from zerodim.reference.editions import release_of
from zerodim.reference.errors import BadInput, unknown_name
from zerodim.reference.numeric.dtypes import DTYPES, dtype_named
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue
from zerodim.reports.causes import FailureSignature
from zerodim.reports.columns import Place
from zerodim.reports.conditions import TRAITS, allows, range_of
from zerodim.reports.results import KINDS, Symptom
from zerodim.strategies.feeding import all_feeds, feeds_of

Item = TypeVar("Item")
Table = dict[str, object]
Names = str | int | Annotated[list[str | int], Meta(min_length=1)]

FORMAT = 2

_WAYS = {"wrong-value": ("gross", "sign"), "rounding": ("last place",)}
OPS = {*all_feeds(SNAPSHOT), *(form.op.name for form in SNAPSHOT.forms.values())}


class _Sections(Struct, forbid_unknown_fields=True):
    format: int
    entry: list[Table] = []
    kernels: list[Table] = []


class _KernelsTable(Struct, forbid_unknown_fields=True):
    target: str
    ops: Names
    dtypes: Names


class _EntryTable(Struct, forbid_unknown_fields=True, kw_only=True):
    id: str
    symptom: str
    case: str
    reason: str = ""
    link: str = ""
    since: str | UnsetType = UNSET
    fixed: str | UnsetType = UNSET
    broad: bool = False
    """In format 2, this marks an entry that is still written as in format 1."""


class _Format1Entry(_EntryTable):
    ops: Names
    dtypes: Names


_Format2Entry = defstruct(
    "_Format2Entry",
    [("how", str, "*"), *((key, Names, UNSET) for key in ("targets", *TRAITS))],
    bases=(_EntryTable,),
)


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
        ops = _matching("ops", self.condition.get("ops", ["*"]), all_feeds(catalogue))
        dtypes = _matching("dtypes", self.condition.get("dtypes", ["*"]), DTYPES)
        return {
            (op, dtype) for op in ops for dtype in dtypes if feeds_of(op, DTYPES[dtype], catalogue)
        }

    def covers(self, signature: FailureSignature) -> bool:
        return signature.fits(self.symptom, self.way, self.condition)


class Baseline(NamedTuple):
    entries: tuple[Entry, ...] = ()
    kernels: frozenset[tuple[str, Place]] = frozenset()
    """Each target with a call that it has been seen to implement."""

    def kernels_of(self, target: str) -> set[Place]:
        return {cell for own, cell in self.kernels if own == target}

    def covering(self, signature: FailureSignature) -> Entry | None:
        return next((entry for entry in self.entries if entry.covers(signature)), None)


@cache
def in_force(target: str, version: str, text: str, origin: str) -> Baseline:
    """The part of a baseline that is for one target and release."""
    whole = parse(text, origin)
    entries = (entry for entry in whole.entries if entry.applies_to(target, version))
    return whole._replace(entries=tuple(entries))


def document_of(text: str, origin: str) -> tomlkit.TOMLDocument:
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
    try:
        sections = record_from(content, _Sections)
    except BadInput as error:
        raise BadInput(f"{origin}: {error}") from None
    entries = _read_all(sections.entry, f"{origin}, entry", partial(_entry, sections.format))
    explained = {entry.name: entry for entry in reversed(entries) if entry.reason}
    for at, entry in enumerate(entries):
        if not entry.reason and (first := explained.get(entry.name)):
            entries[at] = replace(entry, reason=first.reason, link=entry.link or first.link)
    kernels = _read_all(sections.kernels, f"{origin}, kernels", lambda table, _: _kernels(table))
    return Baseline(tuple(entries), frozenset(chain(*kernels)))


def _read_all(tables: list[Table], section: str, read: Callable[[Table, str], Item]) -> list[Item]:
    items = []
    for number, table in enumerate(tables, 1):
        place = f"{section} {number}"
        try:
            items.append(read(table, place))
        except BadInput as error:
            name = f" ({table['id']})" if type(table.get("id")) is str else ""
            raise BadInput(f"{place}{name}: {error}") from None
    return items


def _kernels(table: Table) -> list[tuple[str, Place]]:
    given = record_from(table, _KernelsTable)
    ops, dtypes = _allowed("ops", given.ops), _allowed("dtypes", given.dtypes)
    # A user's operator has no feed until its target is open.
    foreign = [name for name in ops if "::" in name]
    cells = product(
        _matching("ops", ops, [*all_feeds(SNAPSHOT), *foreign]), _matching("dtypes", dtypes, DTYPES)
    )
    return [(given.target.strip(), cell) for cell in cells]


def _matching(trait: str, allowed: list[str], names: Iterable[str]) -> list[str]:
    return [name for name in names if allows(trait, allowed, name)]


def _entry(file_format: int, table: Table, place: str) -> Entry:
    is_implied = file_format == 1 or table.get("broad") is True
    given = cast(_EntryTable, record_from(table, _Format1Entry if is_implied else _Format2Entry))
    name, _, target = given.id.strip().partition("@")
    if not name or bool(target) == ("targets" in table):
        raise BadInput(
            "id must be a finding's id, which ends in @ and its target unless targets are listed"
        )
    symptom = given.symptom.strip().lower()
    if symptom not in KINDS:
        raise unknown_name("symptom", symptom, KINDS)
    since, fixed = (
        None if text is UNSET else release_of(text) for text in (given.since, given.fixed)
    )
    if since and fixed and fixed <= since:
        raise BadInput("fixed must be a later release than since")
    way = _way(symptom, getattr(given, "how", "*").strip())
    condition = {
        trait: _allowed(trait, getattr(given, trait)) for trait in TRAITS if trait in table
    }
    case = stored_case(given.case, "case")
    if is_implied:
        way, condition = implied_by(case, Symptom(symptom), condition)
    return Entry(
        name=name,
        targets=tuple(_names(getattr(given, "targets", "") or target)),
        symptom=Symptom(symptom),
        way=way,
        condition=condition,
        is_implied=is_implied,
        source=given.case,
        case=case,
        reason=given.reason,
        link=given.link,
        since=since,
        fixed=fixed,
        place=place,
    )


def _way(symptom: str, given: str) -> str:
    """An error's text can be anything, but a value is wrong in one of a few ways."""
    if symptom not in _WAYS or "*" in given:
        return given
    if given.lower() not in _WAYS[symptom]:
        raise unknown_name("value of `how`", given, _WAYS[symptom])
    return given.lower()


def _names(given: Names) -> list[str]:
    return [" ".join(str(name).split()) for name in (given if type(given) is list else [given])]


def _allowed(trait: str, given: Names) -> list[str]:
    names = _names(given)
    if trait == "size":
        if not all(map(range_of, names)):
            raise BadInput('size must be such as 3, "2 to 16" or "17 or more"')
        return names
    negations = {name.lower().startswith("not ") for name in names}
    if len(negations) > 1:
        raise BadInput(f'{trait} must have "not" before every value, or before none')
    prefix = "not " if negations.pop() else ""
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
    if not any(fnmatchcase(known.lower(), name) for known in names):
        raise unknown_name({"ops": "operation", "dtypes": "dtype"}.get(trait, trait), name, names)
    return next((known for known in names if known.lower() == name), name)
