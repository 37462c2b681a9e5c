"""Meta tensors, which have metadata and nothing else."""

from __future__ import annotations

import re

from zerodim.conformance.executor.protocol import CannotRun, Shows, Snapshot
from zerodim.conformance.executor.scene import Scene, raised
from zerodim.conformance.targets.budgets import Cost
from zerodim.conformance.targets.target import Target
from zerodim.reference.case import Case

_NEEDS_VALUES = re.compile(
    r"DataDependent|DynamicOutputShape|cannot be called on meta|copy out of meta|data.dependent"
    r"|data-independent|_local_scalar_dense|Cannot access data pointer|not supported for tensor sub"
    r"|with Meta tensors|without output_size|data is not allocated|get_ctx|no fake impl",
    re.I,
)


class Meta(Target):
    name = device = "meta"
    summary = "Meta tensors: no values, so judged on metadata and on the errors that need none."
    notes = ("Meta tensors have no values: only metadata and value-free errors are judged.",)
    shows = Shows.STORAGE | Shows.STEPS
    cost = Cost.LAYER
    timeout = 60.0
    preloads = ("torch._dynamo",)
    real_cpu_tensors = stands_for_the_cpu = True

    def open(self) -> None:
        from zerodim.conformance.executor.transports import NoMemory

        self.memory = NoMemory(self.device, self.real_cpu_tensors)

    def scene_of(self, case: Case) -> Scene:
        try:
            return super().scene_of(case)
        except (RuntimeError, AssertionError) as error:
            raise CannotRun(f"an input could not be made: {raised(error).summary}") from None

    def refusal(self, scene: Scene, number: int, error: Exception) -> Snapshot:
        if _NEEDS_VALUES.search(f"{type(error).__name__}: {error}"):
            raise CannotRun("the call needs values")
        return super().refusal(scene, number, error)
