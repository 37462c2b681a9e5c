"""Decides whether runs may be merged, and describes the run that they make together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

from zerodim.reference.errors import BadInput
from zerodim.reports.columns import Column, column_of, columns
from zerodim.reports.coverage import UNDEALT
from zerodim.reports.results import Results, Run
from zerodim.reports.text import one_line

Name = TypeVar("Name", bound=str)

_MISSING = "missing shard"


@dataclass
class _Collection:
    """The shards that have been given for one column."""

    column: Column
    first: Run
    first_origin: str
    settings: dict[str, object] = field(default_factory=dict)
    origins: dict[int, str] = field(default_factory=dict)
    seeds: set[int] = field(default_factory=set)

    def add(self, results: Results, origin: str) -> None:
        run = results.run
        for name, found in _settings(results, self.column).items():
            if found != (expected := self.settings.setdefault(name, found)):
                raise BadInput(
                    f"{self.first_origin} and {origin} both hold {one_line(str(self.column))}, but "
                    f"are not shards of one run: the {name} is {expected!r} in one and {found!r} "
                    "in the other; to compare two runs, use `zerodim diff`"
                )
        for shard in run.shards:
            if shard in self.origins:
                part = f"shard {shard}/{run.shard_count} of " if run.shard_count > 1 else ""
                raise BadInput(
                    f"{self.origins[shard]} and {origin} both hold {part}"
                    f"{one_line(str(self.column))}, so its cases would be counted twice; "
                    "to compare two runs, use `zerodim diff`"
                )
            self.origins[shard] = origin
        self.seeds.add(run.seed)

    def gap(self) -> str:
        count = self.first.shard_count
        absent = count - len(self.origins)
        if not absent:
            return ""
        numbers = (shard for shard in range(1, count + 1) if shard not in self.origins)
        named = ", ".join(f"{shard}/{count}" for shard in islice(numbers, 8))
        more = f" and {absent - 8} more" if absent > 8 else ""
        return f"{_MISSING}{'s' if absent > 1 else ''} {named}{more} of {self.column}"

    def sample(self) -> str:
        seeds = ", ".join(map(str, sorted(self.seeds)))
        return f"Run with profile {self.first.profile} and seed {seeds}."


def _settings(results: Results, column: Column) -> dict[str, object]:
    """All that can change a verdict."""
    run = results.run
    settings: dict[str, object] = {
        "number of shards": run.shard_count,
        "zerodim version": run.version,
        "profile": run.profile,
        "choice of operations": sorted(run.ops),
        "choice of dtypes": sorted(run.dtypes),
        # Each machine draws its own fresh seed at night, and the cells are split regardless.
        "seed": None if run.profile == "nightly" else run.seed,
        "baseline's digest": run.baseline,
        "--strict": run.strict,
        "--fail-on": sorted(run.fail_on),
        "--time": run.time_limit,
        "version of Hypothesis": run.hypothesis,
    }
    for environment in (where for where in results.environments if column_of(where) == column):
        settings |= {
            "--import": environment.imports,
            "platform": environment.platform,
            "CPU capability": environment.capability,
            "presence of NumPy": environment.numpy,
            "declaration": (environment.declared_ops, environment.declared_dtypes),
            "caveat": environment.caveat,
        }
    return settings


def combine(runs: Sequence[Results], origins: Sequence[str]) -> tuple[Run, dict[Column, str]]:
    """The merged run, and a note for each column where one profile and seed do not say it all."""
    collections: dict[Column, _Collection] = {}
    everywhere = sorted({column for results in runs for column in columns(results)})
    for results, origin in zip(runs, origins, strict=True):
        # A shard that was dealt no cell names no target, and still is not missing.
        for column in columns(results) or (everywhere if results.run.shard_count > 1 else []):
            collections.setdefault(column, _Collection(column, results.run, origin))
            collections[column].add(results, origin)

    parts = [results.run for results in runs]
    merged = Run(
        version=_joined(run.version for run in parts),
        profile=_joined(run.profile for run in parts),
        seed=min((run.seed for run in parts), default=0),
        strict=any(run.strict for run in parts),
        ops=_selection([run.ops for run in parts]),
        dtypes=_selection([run.dtypes for run in parts]),
        started=min((run.started for run in parts if run.started), default=""),
        seconds=sum(sorted(run.seconds for run in parts)),
        incomplete=_reasons(parts, collections.values()),
        fail_on=_selection([run.fail_on for run in parts]),
        hypothesis=_joined(run.hypothesis for run in parts),
        baseline=_joined(run.baseline for run in parts),
        time_limit=max((run.time_limit for run in parts), default=0.0),
    )
    coverage = {
        (collection.first.shard_count, tuple(sorted(collection.origins)))
        for collection in collections.values()
    }
    if len(coverage) == 1:
        merged.shard_count, held = coverage.pop()
        merged.shards = list(held)
    if len({(run.profile, run.seed) for run in parts}) == 1:
        return merged, {}
    return merged, {column: collection.sample() for column, collection in collections.items()}


def _reasons(parts: Sequence[Run], collections: Iterable[_Collection]) -> list[str]:
    reasons = {collection.gap() for collection in collections} - {""}
    for run in parts:
        # An earlier merge's gaps were worked out again above, and may have been filled since.
        reasons.update(
            reason
            for reason in run.incomplete
            if not (run.shard_count > 1 and reason.startswith((_MISSING, UNDEALT)))
        )
    return sorted(reasons)


def _joined(names: Iterable[str]) -> str:
    return ", ".join(sorted(set(names) - {""}))


def _selection(choices: Sequence[list[Name]]) -> list[Name]:
    """The union of `--op` or `--dtype` choices, where an empty choice means everything."""
    return sorted({name for choice in choices for name in choice}) if all(choices) else []
