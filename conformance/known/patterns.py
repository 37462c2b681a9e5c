"""Reads `patterns.toml` and its like: the failures of known defects that no twin predicts."""

import sys
from pathlib import Path
from typing import Any

from zerodim.conformance.known.registry import (
    DEVIATIONS,
    OLDEST_OF_KINDS,
    OLDEST_OF_LAYERS,
    Deviation,
    Pattern,
)
from zerodim.reference.editions import OLDEST, Release, release_of
from zerodim.reports.results import Severity, Symptom

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def register() -> None:
    _register("patterns.toml", OLDEST_OF_LAYERS)
    _register("wrapped_patterns.toml", OLDEST_OF_KINDS)


def _register(file: str, oldest: Release) -> None:
    text = Path(__file__).with_name(file).read_text(encoding="utf-8")
    for name, table in tomllib.loads(text).items():
        patterns = [_pattern(**fields) for fields in table.pop("pattern")]
        if table:
            _declare(name, patterns, oldest, **table)
        else:
            # A defect that has twins too is declared beside those.
            DEVIATIONS[name].patterns += patterns


def _declare(
    name: str,
    patterns: list[Pattern],
    oldest: Release,
    title: str,
    why: str,
    severity: str,
    link: str = "",
    by_chance: bool = False,
) -> None:
    fixes = [pattern.fixed for pattern in patterns if pattern.fixed]
    Deviation(
        name,
        title,
        why,
        patterns[0].source,
        link,
        severity=Severity(severity),
        since=min(pattern.since or OLDEST for pattern in patterns),
        tried_from=oldest,
        fixed=max(fixes) if len(fixes) == len(patterns) else None,
        by_chance=by_chance,
        patterns=patterns,
    )


def _pattern(
    targets: list[str],
    symptom: str,
    case: str,
    how: str = "*",
    gives: tuple[str, ...] = (),
    since: str = "",
    fixed: str = "",
    **condition: Any,
) -> Pattern:
    return Pattern(
        targets=tuple(targets),
        symptom=Symptom(symptom),
        way=how,
        condition=condition,
        source=case.strip(),
        gives=gives,
        since=release_of(since) if since else None,
        fixed=release_of(fixed) if fixed else None,
    )
