"""Gives each new cause one finding, with a title and an id that come from its condition."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from zerodim.reports.columns import column_of
from zerodim.reports.conditions import Condition, are_one, in_words, union
from zerodim.reports.results import Finding, Outcome, Reach, Symptom

_SHORT_WAY = 24


def title_for(kind: Symptom, way: str, condition: Condition) -> str:
    how = f" ({way})" if 0 < len(way) <= _SHORT_WAY else ""
    return f"{kind.replace('-', ' ').capitalize()}{how}: {in_words(condition)}"


def share_a_cause(one: Finding, other: Finding) -> bool:
    alike = (one.kind, one.way) == (other.kind, other.way)
    return (
        alike
        and bool(one.condition and other.condition)
        and are_one(one.condition, other.condition)
    )


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    """The result does not depend on their order, and is its own result."""
    settled, causes = [], list[Finding]()
    for finding in sorted(findings, key=lambda each: (each.rank, each.case, repr(each.condition))):
        if finding.status != Outcome.NEW or not finding.condition:
            settled.append(finding)
            continue
        while twin := next((each for each in causes if _are_twins(each, finding)), None):
            causes.remove(twin)
            finding = _joined(twin, finding)
        causes.append(finding)
    # Where a fault shows changes with the selection and the seed, so an id leaves it out if it can.
    short = [_id(each, ("ops", "dtypes")) for each in causes]
    uses = Counter((each.id, each.torch) for each in settled)
    uses.update(zip(short, (each.torch for each in causes), strict=True))
    return settled + [
        replace(
            each,
            id=name if uses[name, each.torch] == 1 else _id(each, ()),
            title=title_for(each.kind, each.way, each.condition),
        )
        for name, each in zip(short, causes, strict=True)
    ]


def _are_twins(one: Finding, other: Finding) -> bool:
    return column_of(one) == column_of(other) and share_a_cause(one, other)


def _joined(one: Finding, other: Finding) -> Finding:
    counts: Counter[tuple[str, str]] = Counter()
    for reach in (*one.reach, *other.reach):
        counts[reach.op, reach.dtype] += reach.count
    return replace(
        min(one, other, key=lambda each: (each.rank, each.case)),
        count=one.count + other.count,
        reach=[Reach(*place, count) for place, count in sorted(counts.items())],
        condition=union(one.condition, other.condition),
    )


def stem_of(finding: Finding) -> str:
    return f"{finding.family}.{finding.kind}.{finding.rule}"


def _id(finding: Finding, left_out: tuple[str, ...]) -> str:
    needs = sorted(each for each in finding.condition.items() if each[0] not in left_out)
    digest = hashlib.sha256(ascii((finding.way, needs)).encode()).hexdigest()
    return f"{stem_of(finding)}.{digest[:6]}@{finding.target}"
