"""Writes a baseline's tables, and edits them so that all else in the file stays as it is."""

import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tomlkit
from tomlkit.items import AoT, Item

from zerodim.conformance.stored import baseline
from zerodim.reference.errors import BadInput
from zerodim.reports.columns import Place
from zerodim.reports.text import plain

Fields = Mapping[str, str | bool | Sequence[str]]

_NEW_FILE = f"""\
# A zerodim baseline: findings that do not fail the run. Give each entry a reason.
format = {baseline.FORMAT}
"""
_WIDTH = 88


class Editor:
    def __init__(self, text: str, origin: str) -> None:
        self._document = baseline.document_of(text if text.strip() else _NEW_FILE, origin)
        self._document["format"] = baseline.FORMAT
        sections = [self._document.get(name, tomlkit.aot()) for name in ("entry", "kernels")]
        if not all(isinstance(section, AoT) for section in sections):
            raise BadInput(f"{origin}: to be updated, each entry must start with [[entry]]")
        self._tables: Any = sections[0]
        self._mark = secrets.token_hex(8)
        self._inserted: dict[int, str] = defaultdict(str)
        self._appended = ""

    def set(self, number: int, fields: Fields) -> None:
        table = self._tables[number]
        for key, value in fields.items():
            if key not in table:
                self._inserted[number] += lines({key: value})
                continue
            if not isinstance(table[key], str):
                comments = re.findall("#.*", table[key].as_string())
                self._inserted[number] += "".join(f"{comment}\n" for comment in comments)
            table[key] = _item(key, value)

    def unset(self, number: int, key: str) -> None:
        self._tables[number].pop(key, None)

    def names(self, number: int, key: str) -> list[str]:
        table = self._tables[number]
        return [str(table[key])] if isinstance(table[key], str) else list(table[key])

    def extend(self, number: int, key: str, names: Iterable[str]) -> None:
        table = self._tables[number]
        if isinstance(table[key], str):
            table[key] = self.names(number, key)
        table[key].extend(names)

    def remove(self, number: int) -> None:
        """Dropping the whole table would take along the comments above the next entry."""
        table = self._tables[number]
        for key in list(table):
            del table[key]
        table.comment(f"{self._mark}-removed")

    def append(self, section: str, fields: Fields) -> None:
        self._appended += f"\n[[{section}]]\n{lines(fields)}"

    def text(self) -> str:
        # tomlkit would put a new key below the comments that belong to the next entry.
        for number in self._inserted:
            table = self._tables[number]
            table["symptom"] = f"{table['symptom'].strip()}{self._mark}-{number}"
        text = re.sub(rf"(?m)^.*{self._mark}-removed.*\n*", "", tomlkit.dumps(self._document))
        text = re.sub(
            rf"{self._mark}-(\d+)(.*)\n?",
            lambda found: f"{found[2]}\n{self._inserted[int(found[1])]}",
            text,
        )
        return f"{text.rstrip()}\n{self._appended}" if self._appended else text


def lines(fields: Fields) -> str:
    return "".join(f"{key} = {_item(key, value).as_string()}\n" for key, value in fields.items())


def _item(key: str, value: str | bool | Sequence[str]) -> Item:
    if isinstance(value, bool):
        return tomlkit.item(value)
    if isinstance(value, str):
        fits = key == "case" and "'''" not in value and plain(value) == value
        return tomlkit.value(f"'''\n{value}\n'''") if fits else tomlkit.string(value)
    rows = [""]
    for name in (tomlkit.string(item).as_string() for item in value):
        if len(rows[-1]) + len(name) > _WIDTH:
            rows.append("")
        rows[-1] += f" {name},"
    wrapped = "".join(f"\n {row}" for row in rows) + "\n"
    return tomlkit.value(f"[{wrapped if rows[1:] else rows[0].strip(' ,')}]")


def blocks(cells: Iterable[Place]) -> list[Fields]:
    """The operations that have the same dtypes, together."""
    dtypes, ops = defaultdict(list), defaultdict(list)
    for op, dtype in sorted(cells):
        dtypes[op].append(dtype)
    for op, names in dtypes.items():
        ops[tuple(names)].append(op)
    return [{"ops": own, "dtypes": names} for names, own in ops.items()]
