"""How an operation declares what to feed it. The matrix and the fuzzer both read this."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, overload

from zerodim.reference.case import Argument, Case, Ref, Step, TensorInput
from zerodim.reference.numeric.dtypes import DTYPES, STANDARD, DType
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue, placed
from zerodim.strategies.tensors import Layout, destination

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

SMOKE_BUDGET = 70
"""The matrix's budget in `smoke`, where a case costs one kernel."""


class Context(NamedTuple):
    """The cell's dtype, and what the target can be given."""

    dtype: DType
    available: frozenset[DType] = frozenset(DTYPES.values())
    on_device: bool = False
    """Whether operands can be split between the CPU and another device."""
    has_numpy: bool = True
    huge: bool = False
    catalogue: Catalogue = SNAPSHOT
    optimizers: frozenset[str] = frozenset()
    """As in `Facts`. Empty where no build is known."""

    def among(self, dtypes: Sequence[DType]) -> list[DType]:
        return [dtype for dtype in dtypes if dtype in self.available]


class Points(NamedTuple):
    """The constructed values of an axis, the plainest first."""

    common: Sequence[object]
    core: int = 2
    """How many of the first are met by every point of every other axis."""
    costly: Sequence[object] = ()
    """Met once or twice, and left out of random mixtures."""
    crossed: int = 0
    """In a pairwise feed, how many after the core meet every core point, though they hide some."""


class Axis:
    """One thing that varies from case to case."""

    def __init__(
        self,
        points: Callable[[Context], Points],
        draws: Callable[[Context], SearchStrategy[object]] | None = None,
    ) -> None:
        self.points = lru_cache(maxsize=256)(points)
        self.draws = draws and lru_cache(maxsize=256)(draws)


def choice(*options: object, core: int = 1, crossed: int = 0) -> Axis:
    return Axis(lambda context: Points(options, core, crossed=crossed))


class Builder:
    """Collects a case. Declare every input before the first call."""

    __slots__ = ("context", "default_dtype", "dtype", "dynamic", "earlier", "inputs", "steps")

    def __init__(self, context: Context) -> None:
        self.context = context
        self.dtype = context.dtype
        self.inputs: list[Argument] = []
        self.steps: list[Step] = []
        self.default_dtype = "float32"
        self.earlier: tuple[tuple[Argument, ...], ...] = ()
        self.dynamic = False

    @overload
    def given(self, value: TensorInput) -> Ref: ...
    @overload
    def given(self, value: Argument) -> Argument: ...
    def given(self, value: Argument) -> Argument:
        """Makes a tensor an input. Anything else stays a literal."""
        if type(value) is not TensorInput:
            return value
        assert not self.steps, "inputs are numbered before steps"
        self.inputs.append(value)
        return Ref(len(self.inputs) - 1)

    def destination(self, view: Layout) -> Ref:
        """An input of the cell's dtype, whose elements are hostile."""
        return self.given(destination(self.dtype, view))

    def call(self, call: str, *args: Argument, **kwargs: Argument) -> Ref:
        if "device" in kwargs:  # Last, where reading the printed call puts it.
            kwargs["device"] = kwargs.pop("device")
        self.steps.append(placed(Step(call, args, tuple(kwargs.items()))))
        return Ref(len(self.inputs) + len(self.steps) - 1)

    def built(self) -> Case | None:
        if not self.steps:
            return None
        return Case(
            tuple(self.inputs), tuple(self.steps), self.default_dtype, self.earlier, self.dynamic
        )


@dataclass(frozen=True)
class Feed:
    op: str
    build: Callable[..., None]
    axes: dict[str, Axis]
    dtypes: Collection[DType]
    required: Collection[DType]
    weight: float
    whole: str
    """What has been tried in full, once every point of the product has been."""
    is_pairwise: bool = False
    """Whether the matrix meets every pair of points. The `required` dtypes share the first pass."""

    def case(self, context: Context, point: Sequence[object]) -> Case | None:
        """The case for one value of each axis, or None if those values do not go together."""
        builder = Builder(context)
        self.build(builder, *point)
        return builder.built()

    def share(self, dtype: DType, budget: int) -> int:
        """Dtypes that an operation mostly refuses need few cases."""
        return max(round(budget * self.weight * (1 if dtype in self.required else 0.08)), 2)


HANDWRITTEN_FEEDS: dict[str, list[Feed]] = {}


def feed(
    op: str,
    *,
    dtypes: Collection[DType] = STANDARD,
    required: Collection[DType] = STANDARD,
    weight: float = 1.0,
    whole: str = "",
    **axes: Axis,
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds cases to those of `op`. The function takes a `Builder` and a value of each axis.

    Its annotations say what each axis gives, which mypy cannot check.
    """

    def declare(build: Callable[..., None]) -> Callable[..., None]:
        declared = Feed(op, build, axes, dtypes, required, weight, whole)
        HANDWRITTEN_FEEDS.setdefault(op, []).append(declared)
        return build

    return declare
