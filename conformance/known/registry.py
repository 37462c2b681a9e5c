"""Known deviations: defects of PyTorch. Twins predict their outcomes, or patterns describe them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from typing import NamedTuple, TypeVar

from zerodim.conformance.executor.protocol import Shows
from zerodim.conformance.targets.target import Target
from zerodim.reference.editions import OLDEST, Release, edition_of, release_of, spell
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.rules import Evidence, GroundKind, Rule
from zerodim.reference.semantics.devices import step_is_on_cpu
from zerodim.reference.tensor import Tensor
from zerodim.reports.conditions import Condition
from zerodim.reports.results import FATAL, Severity, Symptom

TwinFunction = TypeVar("TwinFunction", bound=Callable[..., object])

DEVIATIONS: dict[str, Deviation] = {}


class Site(NamedTuple):
    """Where the faulty code runs."""

    on_cpu: bool
    """Whether for CPU tensors. A device other than CUDA may hand its work to the same code."""
    on_cuda: Evidence | None
    """How it is known to run for CUDA tensors, if it does."""

    def reached(self, machine: Machine, arguments: Sequence[object]) -> bool:
        """A rule's own tensors tell the device, or else the step's. A copy can have both."""
        if machine.device != "cuda":
            return self.on_cpu
        places = [argument.on_cpu for argument in arguments if type(argument) is Tensor]
        places = places or [step_is_on_cpu(machine)]
        return any(self.on_cpu if on_cpu else self.on_cuda for on_cpu in places)

    def __str__(self) -> str:
        if self.on_cuda is None:
            return "CPU tensors only"
        devices = "every device; for CUDA" if self.on_cpu else "CUDA tensors only;"
        return f"{devices} {self.on_cuda.value}"


CPU_ONLY = Site(True, None)
SHARED_AS_READ = Site(True, Evidence.SOURCE)
SHARED_AS_RUN = Site(True, Evidence.HOST_CODE)
SHARED_AS_INTERPRETED = Site(True, Evidence.INTERPRETED)
CUDA_AS_READ = Site(False, Evidence.SOURCE)
CUDA_AS_RUN = Site(False, Evidence.HOST_CODE)
CUDA_AS_INTERPRETED = Site(False, Evidence.INTERPRETED)

HIGH, MEDIUM, LOW, INTENDED = Severity

SHAPE_CHECKS = " Upstream tracks such missing checks of shapes under pytorch/pytorch#195547."

X86 = ("x86-64",)

_OLDEST_ON_CUDA: Release = (2, 10)
OLDEST_OF_LAYERS: Release = (2, 13)
"""Most defects of compilers and other layers were not looked for in earlier releases."""
OLDEST_OF_KINDS: Release = (2, 8)
"""Nor those of sparse, nested and distributed tensors."""


class Twin(NamedTuple):
    """A faulty stand-in for a rule's function. Both functions take what the rule takes."""

    deviation: Deviation
    applies: Callable[..., object]
    function: Callable[..., object]
    targets: tuple[str, ...] = ()
    """Those of the deviation's targets that go wrong in this way, unless all do."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Pattern:
    """One way of failing, and what a case needs in order to fail so."""

    targets: tuple[str, ...]
    symptom: Symptom
    way: str
    condition: Condition
    source: str
    """PyTorch source of a case that fails in this way."""
    gives: Sequence[str] = ()
    """All that may be wrong with a result, in the words of `conditions/wrong_results.py`."""
    since: Release | None = None
    fixed: Release | None = None
    """The first release that it no longer covers."""

    @property
    def releases(self) -> str:
        bounds = (("from", self.since), ("fixed in", self.fixed))
        return ", ".join(f"{word} {spell(release)}" for word, release in bounds if release)

    def applies_to(self, target: str, version: str) -> bool:
        release = release_of(version)
        begun = self.since is None or self.since <= release
        return target in self.targets and begun and (self.fixed is None or release < self.fixed)


@dataclass(eq=False)
class Deviation:
    id: str
    title: str
    why: str
    """Why this is wrong, and not merely surprising."""
    example: str
    """PyTorch source that shows the defect. When it passes, the defect is reported as fixed."""
    link: str = ""
    _: KW_ONLY
    severity: Severity
    since: Release = OLDEST
    tried_from: Release = OLDEST
    """The oldest release in which it was looked for."""
    since_on_cuda: Release | None = None
    """The first release with the defect on CUDA, if that is earlier than `since`."""
    fixed: Release | None = None
    site: Site | None = None
    """Set for a defect of eager PyTorch, which any target can inherit."""
    targets: tuple[str, ...] = ()
    """For any other defect, the built-in targets that its twins are for, on any device."""
    examples: Mapping[str, str] = field(default_factory=dict)
    """By target, where the defect needs another one."""
    device: str = ""
    """The one type of device on which those targets have it, if it lies in that device's code."""
    processors: tuple[str, ...] = ()
    """The processors that have the defect. Empty if all do."""
    vectorized: bool = False
    """Whether it depends on the CPU's vector instructions."""
    by_chance: bool = False
    """Whether its example can pass, by what memory held or by a library's choice of kernel."""
    undefined: bool = False
    """Whether its example reaches undefined behaviour, for which alone any value is admitted."""
    searched: bool = False
    """Whether a search of upstream issues was made for it. Only matters without a `link`."""
    ends_the_case: bool = False
    """Whether its twins give no tensor where one is due, so that no later step can be judged."""
    twins: list[tuple[Rule, Twin]] = field(default_factory=list, repr=False)
    patterns: list[Pattern] = field(default_factory=list, repr=False)
    """For failures that no twin predicts. Each names its own targets and releases."""

    def __post_init__(self) -> None:
        if (self.site is None) != bool(self.targets or self.patterns):
            raise ValueError(f"{self.id} needs either a site, or targets or patterns")
        if DEVIATIONS.setdefault(self.id, self) is not self:
            raise ValueError(f"two defects are called {self.id}")

    def swaps(
        self, rule: Rule, when: Callable[..., object], on: tuple[str, ...] = ()
    ) -> Callable[[TwinFunction], TwinFunction]:
        """Declares the rule's faulty twin. `when` takes the same arguments as the rule.

        Either may declare the kinds that it is reached with, such as `float`. mypy cannot check it.
        """

        def applies(machine: Machine, *args: object, **kwargs: object) -> object:
            reached = self.site is None or self.site.reached(machine, args)
            if self.device == "cuda":
                # A twin of the whole program's inputs comes before any step.
                reached = not (machine.operands and step_is_on_cpu(machine))
            return reached and when(machine, *args, **kwargs)

        def declare(function: TwinFunction) -> TwinFunction:
            self.twins.append((rule, Twin(self, applies, function, on)))
            return function

        return declare

    def gives(self, rule: Rule, result: object, when: Callable[..., object]) -> None:
        """Declares a twin whose result is always the same."""
        self.swaps(rule, when)(lambda *_, **__: result)

    def refuses(self, rule: Rule, cause: Cause, when: Callable[..., object]) -> None:
        """Declares a twin that does nothing but raise."""

        @self.swaps(rule, when)
        def twin(*args: object, **kwargs: object) -> None:
            raise Refusal(rule, cause, self.title)

    def affects(self, target: Target) -> bool:
        """Whether its twins apply."""
        facts = target.facts
        release = edition_of(facts.torch).release
        since = self.since_on_cuda if facts.device_type == "cuda" else None
        if (since or self.since) > max(release, OLDEST) or (self.fixed and self.fixed <= release):
            return False
        if self.processors and facts.processor not in self.processors:
            return False
        if self.site is None:
            is_there = self.device in ("", facts.device_type)
            return is_there and facts.target.partition("@")[0] in self.targets
        return self.site.on_cpu or (facts.device_type == "cuda" and Shows.VALUES in target.shows)

    def example_on(self, target: str) -> str:
        return self.examples.get(target.partition("@")[0], self.example)

    def has_example_on(self, target: Target) -> bool:
        """Whether an example that passes on this target means that the defect is fixed."""
        if self.site is None or self.site.on_cpu:
            return self.is_eager == target.is_eager_cpu and not (self.vectorized or self.by_chance)
        shows = Shows.KERNEL_RESULTS in target.shows or self.site.on_cuda is Evidence.HOST_CODE
        return shows and not target.compiles

    @property
    def is_eager(self) -> bool:
        return self.site is not None

    @property
    def home(self) -> str:
        """A target on which its example shows it."""
        if self.site:
            return "cpu" if self.site.on_cpu else "cuda"
        if not self.targets:
            own = (pattern for pattern in self.patterns if pattern.source == self.example)
            return next(own, self.patterns[0]).targets[0]
        return self.targets[0] + ("@cuda" if self.device == "cuda" else "")

    @property
    def place(self) -> str:
        where = str(self.site or ", ".join(self.targets))
        if self.device:
            where += f", for {self.device.upper()} tensors only"
        if self.processors:
            where += f", on {' and '.join(self.processors)}"
        others = (target for pattern in self.patterns for target in pattern.targets)
        listed = ", ".join(name for name in dict.fromkeys(others) if name not in self.targets)
        return "; also ".join(filter(None, (where, listed)))

    @property
    def releases(self) -> str:
        places = {target for pattern in self.patterns for target in pattern.targets}
        if self.device == "cuda" or (not self.twins and all("@cuda" in name for name in places)):
            return f"seen on {spell(_OLDEST_ON_CUDA)}, and no other release was run"
        tried = _OLDEST_ON_CUDA if self.site and not self.site.on_cpu else self.tried_from
        if not self.site and tried == self.since == OLDEST and not self.fixed:
            tried = OLDEST_OF_LAYERS
        start = (
            f"from {spell(tried)} or earlier"
            if self.since <= tried
            else f"from {spell(self.since)}"
        )
        if self.since_on_cuda:
            start += f" (on CUDA, from {spell(self.since_on_cuda)} or earlier)"
        return f"{start}, fixed in {spell(self.fixed)}" if self.fixed else f"{start}, not fixed"


def most_convincing_first(deviations: Iterable[Deviation]) -> list[Deviation]:
    """Those lead that are worth a report, by severity, and then those that anyone can confirm."""

    def order(deviation: Deviation) -> tuple[object, ...]:
        bases = [rule.ground.basis for rule, _ in deviation.twins]
        if any(pattern.symptom in FATAL for pattern in deviation.patterns):
            bases.append(GroundKind.STANDARD)
        # A pattern is a disagreement with eager PyTorch.
        firmness = min(map(list(GroundKind).index, bases or [GroundKind.AGREEMENT]))
        severity = list(Severity).index(deviation.severity)
        return (
            deviation.severity is INTENDED,
            deviation.fixed is not None,
            SHAPE_CHECKS in deviation.why,
            severity,
            "cuda" in deviation.home,
            not deviation.is_eager,
            firmness,
            deviation.id,
        )

    return sorted(deviations, key=order)


def twins_of(deviations: Iterable[Deviation], target: str) -> dict[Rule, list[Twin]]:
    twins: dict[Rule, list[Twin]] = {}
    for deviation in deviations:
        for rule, twin in deviation.twins:
            if not twin.targets or target.partition("@")[0] in twin.targets:
                twins.setdefault(rule, []).append(twin)
    return twins


@cache
def patterns_of(target: str, version: str) -> list[tuple[Deviation, Pattern]]:
    # PyTorch has the same defects on a second GPU.
    listed = re.sub(r"(@cuda):\d+$", r"\1", target).removesuffix("@cpu")
    return [
        (deviation, pattern)
        for deviation in DEVIATIONS.values()
        for pattern in deviation.patterns
        if pattern.applies_to(listed, version)
    ]


def upstream(number: int, kind: str = "issues") -> str:
    return f"https://github.com/pytorch/pytorch/{kind}/{number}"
