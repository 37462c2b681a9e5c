"""Named requirements, each with its ground."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from functools import partial
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar  # noqa: TID251

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

RULES: dict[str, Rule] = {}


class Evidence(Enum):
    """How a statement about CUDA is known."""

    SOURCE = "read from source"
    HOST_CODE = "run on host code, without a GPU"
    INTERPRETED = "run on the interpreted kernels of torch 2.10, without a GPU"
    GPU = "run on a GPU"


class GroundKind(Enum):
    DOCUMENTED = "documented"
    STANDARD = "a standard"
    AGREEMENT = "calls that must agree"
    OBSERVED = "only observed"
    """Such a rule states the natural answer, or is a latitude that admits it."""


class Ground(NamedTuple):
    basis: GroundKind
    text: str

    def __str__(self) -> str:
        return f"{self.basis.value}. {self.text}"


documented = partial(Ground, GroundKind.DOCUMENTED)
standard = partial(Ground, GroundKind.STANDARD)
agreement = partial(Ground, GroundKind.AGREEMENT)
observed = partial(Ground, GroundKind.OBSERVED)


class Rule:
    kind = "rule"

    def __init__(
        self, id: str, statement: str, ground: Ground, evidence: Evidence | None = None
    ) -> None:
        if id.startswith("cuda.") and evidence is None:
            raise ValueError(f"{id} does not say how it is known")
        if id in RULES:
            raise ValueError(f"two rules are called {id}")
        self.id = id
        self.statement = statement
        self.ground = ground
        self.evidence = evidence
        self.note = evidence.value if evidence else ""
        RULES[id] = self

    def __repr__(self) -> str:
        return self.id


class Latitude(Rule):
    """Allows more than one outcome."""

    kind = "latitude"


class Implemented(Rule, Generic[Arguments, Returned]):
    """A rule with the function that carries it out. A known deviation can swap that function."""

    right: Callable[Arguments, Returned]
    """Its first argument is the machine."""

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        machine: Any = args[0]  # A `Machine`, whose module imports this one.
        machine.consulted.append(self)
        if machine.intercept is None:
            return self.right(*args, **kwargs)
        result: Returned = machine.intercept(self, args, kwargs)
        return result


def rule(
    id: str, statement: str, ground: Ground, evidence: Evidence | None = None
) -> Callable[[Callable[Arguments, Returned]], Implemented[Arguments, Returned]]:
    def declare(function: Callable[Arguments, Returned]) -> Implemented[Arguments, Returned]:
        implemented: Implemented[Arguments, Returned] = Implemented(id, statement, ground, evidence)
        implemented.right = function
        return implemented

    return declare


NO_CRASH = Rule(
    "safety.no-crash",
    "A call returns or raises. It never kills the process and never hangs.",
    standard("A Python program cannot catch either."),
)
CLEAN_REFUSAL = Rule(
    "safety.clean-refusal",
    "A call that cannot be done raises an ordinary error, never an internal assertion.",
    documented("The assertion's own text asks for a bug report."),
)
JUDGEABLE = Rule(
    "safety.judgeable",
    "A target runs what it is given: tensors reach it and come back unchanged, a compiler does not "
    "fall back to eager, and a kernel that it is known to have does not turn unsupported.",
    agreement("Otherwise a run that judged nothing would pass."),
)
UNTOUCHED = Rule(
    "safety.untouched-bytes",
    "Every byte that a call has no reason to write keeps its value, also when the call raises.",
    agreement("Other views of the same storage own those bytes."),
)
