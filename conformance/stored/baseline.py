"""Baselines: findings that people have accepted for now, in a TOML file that they edit."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zerodim.conformance.stored.files import read_text, require_format, stored_case
from zerodim.reference.case import Case
from zerodim.reference.editions import Release, release_of, spell
from zerodim.reference.errors import BadInput, unknown_name
from zerodim.reference.numeric.dtypes import DTYPES, dtype_named
from zerodim.reports.results import KINDS, Symptom
from zerodim.strategies.feed import FEEDS

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

FORMAT = 1
SHIPPED = Path(__file__).parents[1] / "baselines"

_REQUIRED = ("id", "symptom", "ops", "dtypes", "case")
_KEYS = (*_REQUIRED, "reason", "link", "since", "fixed")


@dataclass(frozen=True, eq=False)
class Entry:
    id: str
    symptom: Symptom
    ops: tuple[str, ...]
    dtypes: tuple[str, ...]
    """Names or globs, like `ops`."""
    source: str
    case: Case
    reason: str
    link: str
    since: Release | None
    fixed: Release | None
    """The first release that the entry no longer covers."""
    place: str
    """The file and the entry's number in it."""

    @property
    def target(self) -> str:
        return self.id.partition("@")[2]

    @property
    def releases(self) -> str:
        bounds = (("from", self.since), ("fixed in", self.fixed))
        return ", ".join(f"{word} {spell(release)}" for word, release in bounds if release)

    def applies_to(self, target: str, version: str) -> bool:
        release = release_of(version)
        begun = self.since is None or self.since <= release
        return target == self.target and begun and (self.fixed is None or release < self.fixed)

    def lists(self, op: str, dtype: str) -> bool:
        return matches(op, self.ops) and matches(dtype, self.dtypes)


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def in_force(target: str, version: str, text: str, origin: str) -> list[Entry]:
    """The entries of the user's baseline, and then of a shipped one, for one target and release."""
    entries = list(entries_of(text, origin))
    for path in SHIPPED.glob("*.toml"):
        if path.stem == target:
            shipped = read_text(path, "baseline")
            if shipped != text:
                entries += entries_of(shipped, f"zerodim's own {path.name}")
    return [entry for entry in entries if entry.applies_to(target, version)]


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
def entries_of(text: str, origin: str) -> tuple[Entry, ...]:
    if not text.strip():
        return ()
    content = document_of(text, origin).unwrap()
    require_format(content, FORMAT, origin, "baseline")
    for key in content.keys() - {"format", "entry"}:
        raise BadInput(f"{origin}: {unknown_name('key', key, ('format', 'entry'))}")
    tables = content.get("entry", [])
    if type(tables) is not list or not all(type(table) is dict for table in tables):
        raise BadInput(f"{origin}: each entry must start with [[entry]]")
    entries = []
    for number, table in enumerate(tables, 1):
        place = f"{origin}, entry {number}"
        try:
            entries.append(_entry(table, place))
        except BadInput as error:
            name = f" ({table['id']})" if type(table.get("id")) is str else ""
            raise BadInput(f"{place}{name}: {error}") from None
    return tuple(entries)


def _entry(table: dict[str, Any], place: str) -> Entry:
    for key, value in table.items():
        if key not in _KEYS:
            raise unknown_name("key", key, _KEYS)
        if key not in ("ops", "dtypes") and type(value) is not str:
            raise BadInput(f"{key} must be a string, in quotes")
    if missing := [key for key in _REQUIRED if key not in table]:
        raise BadInput(f"it lacks {', '.join(missing)}")
    name, symptom = table["id"].strip(), table["symptom"].strip().lower()
    if not re.fullmatch(r"[^@]+@.+", name):
        raise BadInput("id must be a finding's id, which ends in @ and its target")
    if symptom not in KINDS:
        raise unknown_name("symptom", symptom, KINDS)
    since, fixed = (release_of(table[key]) if key in table else None for key in ("since", "fixed"))
    if since and fixed and fixed <= since:
        raise BadInput("fixed must be a later release than since")
    dtypes = [
        each if re.search(r"[*?[]", each) else dtype_named(each).name
        for each in _names(table, "dtypes")
    ]
    return Entry(
        id=name,
        symptom=Symptom(symptom),
        ops=_known("operation", _names(table, "ops"), FEEDS),
        dtypes=_known("dtype", dtypes, DTYPES),
        source=table["case"],
        case=stored_case(table["case"], "case"),
        reason=table.get("reason", ""),
        link=table.get("link", ""),
        since=since,
        fixed=fixed,
        place=place,
    )


def _names(table: dict[str, Any], key: str) -> list[str]:
    names = [table[key]] if type(table[key]) is str else table[key]
    if type(names) is not list or not names or not all(type(name) is str for name in names):
        raise BadInput(f"{key} must be a list of one or more names")
    return [name.strip().lower().removeprefix("torch.") for name in names]


def _known(kind: str, patterns: list[str], names: Collection[str]) -> tuple[str, ...]:
    for pattern in patterns:
        if pattern not in names and not any(fnmatchcase(name, pattern) for name in names):
            raise unknown_name(kind, pattern, names)
    return tuple(patterns)
