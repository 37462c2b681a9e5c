"""What every target has: what it shows, its budget, how it runs a case and how a repro does."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from zerodim.conformance.executor.calling import prepare
from zerodim.conformance.executor.protocol import (
    CannotRun,
    Died,
    Facts,
    Observation,
    Progress,
    Raised,
    Shows,
    Snapshot,
)
from zerodim.conformance.executor.scene import Scene, dtype_name, raised
from zerodim.conformance.targets.budgets import BUDGETS, Budget, Cost
from zerodim.reference.case import Case, Step

BUILT_IN: dict[str, type[Target]] = {}
FELL_BACK = "the backend says that it fell back"


class ReproStyle(NamedTuple):
    """How a repro runs a case as the target does. In each template, `{}` is the operand."""

    modules: Sequence[str] = ()
    """The user's own, to import."""
    setup: Sequence[str] = ()
    step: str = "{}"
    compile: str = ""
    """Makes `compiled` of the case as a function."""
    call: str = "compiled({})"
    """Calls that function on the inputs."""
    to_device: str = ""
    to_host: str = ""
    """Both are empty where tensors are made and read in place."""
    wrap: str = ""
    """Takes an input with its wrapping's name and cuts. A case that has one needs no `step`."""
    wait: Sequence[str] = ()
    """Raises any error that a step has left behind."""
    loses_context: bool = True
    """Whether waiting once more tells an error that took the device along from one that did not."""
    forks: bool = False
    """Whether `setup` hands the rest to new processes, and ends this one as they end."""


def quoted(*functions: Callable[..., Any]) -> list[str]:
    """The code that the executor runs, for a repro. It may use `Any` in annotations."""
    lines = ["from typing import Any", "", ""]
    for function in functions:
        lines += [*inspect.getsource(function).splitlines(), "", ""]
    return lines


class Target:
    """By default it runs a case step by step on the CPU. A `name` makes a subclass built in."""

    name = ""
    summary = ""
    notes: Sequence[str] = ()
    """What a reader of the report must know."""
    caveat = ""
    device = "cpu"
    shows = Shows.ALL
    cost = Cost.KERNEL
    timeout = 20.0
    """Seconds without progress after which a case has hung."""
    preloads: Sequence[str] = ()
    """Modules that are slow to import, and `module:function`s, for the fork server to run once."""
    packages: Sequence[str] = ()
    """Those beside torch whose versions a report needs."""
    shrinks_new = shrinks_known = 200
    """How many candidates may be tried to shrink a finding."""
    probes = 1500
    """How many variations of a finding may be tried to find its condition."""
    compiles_kernels = False
    """Whether an eager call of a new kind costs a compilation, and perhaps its tuning."""
    listed_repros: int | None = None
    """How many repros of known and baselined findings are tried in a run, if not all."""
    is_eager_cpu = False
    """Only eager CPU runs grids, and other targets' findings are compared with it."""
    has_forward_mode = False
    """Whether it is given calls of torch.func.jvp, which wraps a device's own plain tensors."""
    stands_for_the_cpu = False
    """Whether it runs fake kernels, which must foretell the layouts that the CPU gives."""
    compiles = False
    exports = False
    """Whether what it compiles has no gradients, and no dynamic shapes unless it is asked."""
    stage = ""
    """What it is called where it is blamed for a compiler's finding."""
    is_offered = True
    shares_graphs = False
    """Whether the cases of a batch are compiled together, and so can interfere."""
    keeps_state = False
    """Whether a case can spoil a later one in the same process."""
    time_is_short = False
    """Whether a run is likely to be cut short, and so should meet everything early."""
    asserts_on_bad_index = False
    """Whether a bad index makes a kernel assert, after which the process is of no use."""
    wrappings: Sequence[str] = ()
    """The names of the ways in which it can wrap an input, the plainest first."""
    pads_rows = False
    """Whether it has nested tensors, and so the operation that pads their rows."""

    def __init_subclass__(cls) -> None:
        if vars(cls).get("name") and BUILT_IN.setdefault(cls.name, cls) is not cls:
            raise ValueError(f"two targets are called {cls.name}")

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.spent = False
        """Whether the device is lost, so that the next case needs a fresh process."""
        self.fallbacks: Sequence[Callable[[], int]] = ()
        """The `fallbacks` of each backend that it is made of."""

    @property
    def answers_witnesses(self) -> bool:
        """Whether a lawful call is also held to the plainer calls that this target makes."""
        return False

    @property
    def trains(self) -> bool:
        """Whether it can take training runs, which need eager kernels."""
        return self.cost is Cost.KERNEL and Shows.KERNEL_RESULTS | Shows.STEPS in self.shows

    def budget(self, profile: str) -> Budget:
        return BUDGETS[self.cost, profile]

    def declines(self, error: Raised) -> bool:
        """Whether the error says that this target does not implement the call."""
        return False

    def repro_style(self) -> ReproStyle:
        return ReproStyle()

    # The rest runs in the executor.

    def open(self) -> None:
        """Sets `memory`, and adds to `facts` what it finds."""
        from zerodim.conformance.executor.host import HostMemory

        self.memory: Any = HostMemory()

    def run(self, cases: list[Case], progress: Progress) -> list[Observation]:
        import torch

        observations: list[Observation] = []
        self.memory.stage(cases)
        for position, case in enumerate(cases):
            if dtype_name(torch.get_default_dtype()) != case.default_dtype:
                torch.set_default_dtype(getattr(torch, case.default_dtype))
            try:
                for inputs in case.earlier:
                    self.observe(case._replace(inputs=inputs), progress, position)
                observations.append(self.observe(case, progress, position))
            except CannotRun as error:
                observations.append(error.observation)
            if self.spent:
                break
        return observations

    def observe(self, case: Case, progress: Progress, position: int) -> list[Snapshot]:
        progress.at(position, 0)
        scene = self.scene_of(case)
        snapshots, before = [], self.fallback_counts()
        for number, step in enumerate(case.steps):
            if number:
                progress.at(position, number)
            snapshots.append(self.take_step(scene, number, step))
            if type(snapshots[-1].result) in (Raised, Died):
                break
        if before and self.fallback_counts() != before:
            snapshots[0] = snapshots[0]._replace(fell_back=FELL_BACK)
        return snapshots

    def fallback_counts(self) -> list[int]:
        return [count() for count in self.fallbacks]

    def scene_of(self, case: Case) -> Scene:
        return Scene(self.memory, case.inputs, self.facts.device, self.shows)

    def take_step(self, scene: Scene, number: int, step: Step) -> Snapshot:
        function, arguments = prepare(step, scene.variables, self.facts.device)
        try:
            value = self.invoke(function, arguments)
            self.memory.synchronize()
        except Exception as error:
            return self.refusal(scene, number, error)
        return self.snapshot_of(scene, number, value)

    def snapshot_of(self, scene: Scene, number: int, value: Any) -> Snapshot:
        changed = scene.changes()
        return Snapshot(number, scene.add(value), changed)

    def invoke(self, function: Callable[..., Any], arguments: list[Any]) -> Any:
        return function(*arguments)

    def refusal(self, scene: Scene, number: int, error: Exception) -> Snapshot:
        return Snapshot(number, raised(error), scene.changes())
