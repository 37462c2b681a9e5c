"""PyTorch's operators, from a snapshot of its schemas. `make schemas` takes a new one."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TypedDict

from zerodim.reference.operators.samples import Described, Sample, sample_of
from zerodim.reference.signature import Overload, Parameter, Takes


class _Samples(TypedDict, total=False):
    samples: list[Described]


class Schemas(_Samples):
    """Of one operator, as the executor reads them from a build."""

    bindings: list[str]
    tags: list[str]
    overloads: dict[str, str]


Changes = tuple[tuple[str, str], ...]
"""How a build differs from the snapshot: by operator, its schemas as JSON, or `null` if absent."""

SNAPSHOT_FILE = Path(__file__).with_name("schemas.json")
SCHEMAS: Mapping[str, Schemas] = json.loads(SNAPSHOT_FILE.read_bytes())["operators"]

_KINDS = {kind.value: kind for kind in Takes}
_IN_CASES = set(Takes) - {Takes.STR, Takes.DEVICE, Takes.MEMORY_FORMAT, Takes.BOOLS, Takes.ANYTHING}


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    """ATen's own, or `namespace::name`."""
    bindings: tuple[str, ...] = ()
    """Where Python has it: as a `function`, a `method`, in a `module` or as `functional`."""
    tags: frozenset[str] = frozenset()
    overloads: tuple[Overload, ...] = ()
    samples: tuple[Sample, ...] = ()

    @property
    def is_aten(self) -> bool:
        return "::" not in self.name

    @property
    def path(self) -> str:
        qualified = f"aten::{self.name}" if self.is_aten else self.name
        return f"torch.ops.{qualified.replace('::', '.')}"

    @property
    def label(self) -> str:
        """Its name as an operation. A `::` tells a reader that only a build can vouch for it."""
        if self.is_aten and self.name not in SCHEMAS:
            return f"aten::{self.name}"
        # Python's own `complex` has that name.
        return "complex_tensor" if self.name == "complex" else self.name

    @property
    def in_place_name(self) -> str:
        return f"__i{self.name[2:]}" if self.name.endswith("__") else f"{self.name}_"

    @property
    def foreach_name(self) -> str:
        return f"_foreach_{self.name.removeprefix('linalg__')}"

    @property
    def takes_scalar(self) -> bool:
        return not kinds_taken(self.overloads).isdisjoint((Takes.SCALAR, Takes.SCALARS))

    @cached_property
    def functional(self) -> list[Overload]:
        """The overloads that write nothing, and whose arguments can be made."""
        return [overload for overload in self.callable if not overload.written]

    @cached_property
    def mutating(self) -> list[Overload]:
        """Those that write operands, and that no functional overload stands for."""
        return [
            overload
            for overload in self.callable
            if overload.written
            and (self.stands_alone or not any(own.is_output for own in overload.written))
        ]

    @property
    def stands_alone(self) -> bool:
        """Whether it is a user's, and ATen's conventions for `out=` and in place do not hold."""
        is_unlike = "mutating" in self.tags or bool(self.samples) or not self.functional
        return is_unlike and not self.is_aten

    def may_follow(self, functional: "Operator") -> bool:
        """Whether it is held to that operator, if it is named as its in-place form."""
        is_unlike = "mutating" in self.tags or self.samples or functional.stands_alone
        return self.is_aten or not is_unlike

    def has_reference(self, overload: Overload) -> bool:
        return any(own.has_reference for own in self.samples if own.overload == overload.name)

    @cached_property
    def primary(self) -> list[Overload]:
        """Those that stand for the operator."""
        return self.functional or self.mutating

    @cached_property
    def callable(self) -> list[Overload]:
        """The overloads for which a case can have every argument that is needed."""
        return [
            overload
            for overload in self.overloads
            if any(sample.overload == overload.name for sample in self.samples)
            or all(
                parameter.has_default or parameter.takes & _IN_CASES or self._has_role(parameter)
                for parameter in overload.parameters
            )
        ]

    def _has_role(self, parameter: Parameter) -> bool:
        """Whether the feeds have values for it, though its type does not say which are valid."""
        is_mask = parameter.name == "output_mask" and "batch_norm" in self.name
        return is_mask or parameter.name == "reduce"


def kinds_taken(overloads: Iterable[Overload]) -> set[Takes]:
    parameters = (parameter for overload in overloads for parameter in overload.parameters)
    return {kind for parameter in parameters for kind in parameter.takes}


def changes_in(build: Mapping[str, Schemas]) -> Changes:
    """Older releases have fewer tags. A binding that is new could not be read without the build."""
    changes = []
    for name in sorted({*build, *SCHEMAS}):
        own, known = build.get(name), SCHEMAS.get(name)
        if own:
            tags, bindings = (known["tags"], known["bindings"]) if known else ([], [])
            own = Schemas(
                bindings=[binding for binding in bindings if binding in own["bindings"]],
                tags=sorted({*own["tags"], *tags}),
                overloads=own["overloads"],
            )
            if samples := build[name].get("samples"):
                own["samples"] = samples
        if own != known:
            changes.append((name, json.dumps(own)))
    return tuple(changes)


@cache
def operators_of(changes: Changes) -> Mapping[str, Operator]:
    build = {**SCHEMAS, **{name: json.loads(text) for name, text in changes}}
    return {name: _operator(name, schemas) for name, schemas in build.items() if schemas}


def _operator(name: str, schemas: Schemas) -> Operator:
    overloads = (Overload(own, _parsed(text)) for own, text in schemas["overloads"].items())
    samples = tuple(map(sample_of, schemas.get("samples", ())))
    if samples:
        overloads = (Overload(own.name, tuple(map(_open, own.parameters))) for own in overloads)
    bindings, tags = tuple(schemas["bindings"]), frozenset(schemas["tags"])
    return Operator(name, bindings, tags, tuple(overloads), samples)


def _open(parameter: Parameter) -> Parameter:
    """A sample shows what a parameter takes, where zerodim does not know its type."""
    is_known = parameter.takes - {Takes.NONE}
    return parameter if is_known else parameter._replace(takes=parameter.takes | {Takes.ANYTHING})


@cache
def _parsed(text: str) -> tuple[Parameter, ...]:
    parameters, keyword_only = [], False
    for word in filter(None, text.split(", ")):
        if word == "*":
            keyword_only = True
            continue
        kind, _, name = word.rpartition(" ")
        is_written, kind = kind.endswith("!"), kind.removesuffix("!")
        kinds = {kind.replace("?", ""), "None"} if kind.endswith("?") else {kind.replace("?", "")}
        takes = frozenset(_KINDS[known] for known in kinds & _KINDS.keys())
        parameters.append(Parameter(name.rstrip("="), takes, "=" in name, keyword_only, is_written))
    return tuple(parameters)
