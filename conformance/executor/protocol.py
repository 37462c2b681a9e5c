"""What the executor reports."""

from __future__ import annotations

import mmap
import struct
from collections.abc import Callable, Sequence
from enum import Enum, Flag, auto
from typing import TYPE_CHECKING, NamedTuple, Union, final

from zerodim.reference.case import Case, Contents

if TYPE_CHECKING:
    from typing import TypeGuard

_PROCESSORS = {"x86_64": "x86-64", "amd64": "x86-64", "aarch64": "Arm", "arm64": "Arm"}

PROGRESS = struct.Struct("<qqq")
"""In shared memory: a count that rises with every step, the case in its batch, and the step."""


DEVICE_ASSERTION = "device-side assert triggered"
"""In the error by which a CUDA kernel refuses its data. The process cannot use the GPU after it."""

IN_EAGER = -1
"""In place of a step: a compiler's case is being tried eagerly, to see if it can share a graph."""


class Shows(Flag):
    """What a target lets be seen, and so what it is judged on."""

    VALUES = auto()
    KERNEL_RESULTS = auto()
    """Whether kernels run at all, so that they can find a bad index."""
    STRIDES = auto()
    ALIASING = auto()
    MUTATION = auto()
    """What a step has written to its inputs and to earlier results."""
    STEPS = auto()
    """Otherwise a case runs as one function of its inputs."""
    WORDING = auto()
    """Whether errors have the words of ATen's kernels, by which their causes are told."""
    STORAGE = STRIDES | ALIASING
    ELEMENTS = VALUES | KERNEL_RESULTS | MUTATION
    ALL = ELEMENTS | STORAGE | STEPS | WORDING


class Facts(NamedTuple):
    """What the executor found when it opened a target."""

    target: str
    device: str
    """As PyTorch source spells it: `cpu`, `cuda:1`."""
    torch: str
    python: str
    platform: str
    hardware: str
    capability: str
    threads: int
    dtypes: tuple[str, ...]
    has_numpy: bool
    timeout: float = 20.0
    """Seconds without progress after which a case has hung."""
    style: str = "eager"
    """`compiled` if a compiler stands in front of the device, and `wrapped` if a subclass does."""
    memory: int = 0
    """The device's, in bytes, if huge tensors can be moved to it."""
    declared_dtypes: tuple[str, ...] | None = None
    declared_ops: tuple[str, ...] | None = None
    raw_storage: bool = True
    """Whether bytes reach the device as they are, and not as typed tensors."""
    hooks: tuple[tuple[str, str], ...] = ()
    """For repros: fields of `Backend`, each with the `module:name` of what it holds."""
    runs_kernels: bool = True
    """False for CUDA's host code on a stand-in runtime, where a kernel is launched in vain."""
    operators: tuple[tuple[str, str], ...] = ()
    """How the build's operators differ from the snapshot, where laws are tried."""
    packages: tuple[tuple[str, str], ...] = ()
    """What the backend loads beside torch, with the versions."""
    adapter: tuple[str, tuple[tuple[str, str], ...]] | None = None
    """The source of a short backend module without its declaration, and each hook's name there."""
    interprets_kernels: bool = False
    """True for CUDA on a stand-in runtime that interprets each kernel's PTX."""
    optimizers: tuple[str, ...] = ()
    """Each argument of the build's optimizers and schedulers, as in `Adam.lr`."""

    @property
    def processor(self) -> str:
        machine = self.platform.rpartition(" ")[2]
        return _PROCESSORS.get(machine.lower(), machine)

    @property
    def device_type(self) -> str:
        return self.device.partition(":")[0]


class Unavailable(NamedTuple):
    """The target, or a module to import, is not there."""

    reason: str


class Broken(NamedTuple):
    """The executor itself raised."""

    traceback: str


@final
class SeenTensor(NamedTuple):
    """A tensor that a step returned. What a target cannot show is None."""

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    offset: int | None
    device: str
    """The device's type, or a description of how the ways of asking for it disagree."""
    conj: bool
    neg: bool
    requires_grad: bool | None
    alias: int | None
    """The first variable with the same storage, or -1 if the storage is new."""
    data: Contents | None
    """The elements in row-major order, as stored. None for a view whose storage is watched."""


@final
class SeenObject(NamedTuple):
    """A result that is no tensor, number or plain sequence: its type's name, and its value."""

    type: str
    value: str | tuple[int, ...]


@final
class Raised(NamedTuple):
    type: str
    message: str
    whole: str = ""
    """For people to read, if `message` is only its start and its last line."""

    @property
    def first_line(self) -> str:
        return self.message.strip().partition("\n")[0]

    @property
    def summary(self) -> str:
        return f"{self.type}: {self.first_line[:160]}"


class Ending(Enum):
    """The ways to lose a worker that has not ended by itself."""

    HANG = "hang"
    LOST_DEVICE = "loss of the device"


@final
class Died(NamedTuple):
    cause: Ending | str
    """The string is the process's status: a signal's name, or `exit status N`."""
    output: str = ""
    is_stray: bool = False
    """Whether it did not happen again, so that no one case can be blamed."""

    @property
    def is_hang(self) -> bool:
        return self.cause is Ending.HANG

    @property
    def how(self) -> str:
        cause = self.cause.value if isinstance(self.cause, Ending) else self.cause
        return f"{cause} that no one case explains" if self.is_stray else cause


class Obstacle(Enum):
    """What kept a case from giving a result."""

    LIMIT = auto()
    """A stated limit of the target or of zerodim."""
    BUILD = auto()
    """The way that torch was built, which says nothing of the case."""
    TARGETS_FAULT = auto()
    """The target should have run it, so this is lost coverage."""
    DECLINED = auto()
    """The backend has raised `Unsupported`."""
    DTYPE_DECLINED = auto()
    """The device has refused to hold one of the dtypes."""
    UNDECLARED = auto()
    """The backend's declaration leaves out an operation or a dtype."""
    FELL_BACK = auto()
    """Some of it ran elsewhere than on the target."""


@final
class NotRun(NamedTuple):
    reason: str
    """For people."""
    obstacle: Obstacle = Obstacle.LIMIT
    failed_call: tuple[int, Raised] | None = None
    """Which of the earlier calls raised, and what."""

    @property
    def is_targets_fault(self) -> bool:
        return self.obstacle is Obstacle.TARGETS_FAULT

    @property
    def is_declined(self) -> bool:
        return self.obstacle in (Obstacle.DECLINED, Obstacle.DTYPE_DECLINED, Obstacle.UNDECLARED)


Result = Union[
    SeenTensor,
    SeenObject,
    Raised,
    Died,
    NotRun,
    complex,
    str,
    None,
    "list[Result]",
    "tuple[Result, ...]",
]
"""What a step gave. `NotRun` stands in a failure for a result that was due and never came."""


def is_sequence(result: Result) -> TypeGuard[Sequence[Result]]:
    """Whether it is a plain list or tuple. The records above are tuples too."""
    return type(result) is list or type(result) is tuple


class Setting(NamedTuple):
    """How an interpreter decides the bits that PTX leaves to the GPU."""

    skew: int = 0
    """The last places that are added to the result of an approximate instruction."""
    fusion: int = 0
    """Which operand of a sum is fused with it, if both are products. With 0, none ever is."""

    def __str__(self) -> str:
        return f"PTX_SKEW={self.skew} PTX_FUSE={self.fusion}"


SETTINGS = tuple(Setting(skew, fusion) for fusion in (0, 1, 2) for skew in (0, 1, -1))


WitnessResult = Union[tuple[Case, Result], tuple[Case, Result, Setting]]
"""A witness and its result. It has a setting if the target ran it, and not eager CPU."""


class Snapshot(NamedTuple):
    """The state after a step. Steps between two snapshots were not visible."""

    step: int
    result: Result
    changed: dict[int, Contents] | None
    """New contents by variable: an input's whole storage, or another tensor's elements.

    None if contents could not be read.
    """
    others: dict[int, SeenTensor] | None = None
    """By variable, the tensors that the invisible steps made, as they are now."""
    witnesses: tuple[WitnessResult, ...] = ()
    """In a first snapshot: the witnesses that lawful calls were held to."""
    stages: tuple[str, ...] = ()
    """The stages of PyTorch's front end, such as Dynamo, that a compiler has used."""
    inherited: str = ""
    """The stage that goes wrong in the same way without the backend, if one does."""
    alternatives: tuple[tuple[tuple[Setting, ...], list[Snapshot]], ...] = ()
    """In a first snapshot: what else the case gave, and with which settings."""
    bystanders: tuple[int, ...] = ()
    """Steps without which the program was seen to raise or die in the same way."""
    other_rank: list[Snapshot] | None = None
    """In a first snapshot: what the second of two ranks saw, if that differs."""
    fell_back: str = ""
    """In a first snapshot: how some of the case came to run elsewhere than on the target."""


class CannotRun(Exception):
    """Raised inside the executor, to end a case as `NotRun`."""

    def __init__(self, reason: str, obstacle: Obstacle = Obstacle.LIMIT) -> None:
        super().__init__(reason)
        self.observation = NotRun(reason, obstacle)


class Unreadable(Exception):
    """A device's own way back to the host raised, with the error as the cause."""


Observation = Union[list[Snapshot], NotRun]


class Spent(NamedTuple):
    """The worker's device is lost. These are the observations of the leading cases."""

    observations: list[Observation]


class Underway(NamedTuple):
    """Comes ahead of a compiler's reply, so that a death costs only the graph that caused it."""

    found: dict[int, Observation]
    """By position, the observations since the last such message."""
    pending: list[list[int]]
    """The positions in each graph that is left. The last is the one that it now begins."""


class Progress:
    """Tells the client where the worker is, in a way that outlives the worker."""

    def __init__(self, descriptor: int, tell: Callable[[Underway], None]) -> None:
        self.tell = tell
        self._memory = mmap.mmap(descriptor, PROGRESS.size)
        self._beats = 0

    def at(self, case: int, step: int) -> None:
        self._beats += 1
        PROGRESS.pack_into(self._memory, 0, self._beats, case, step)
