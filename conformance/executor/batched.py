"""Runs a case under torch.vmap."""

from __future__ import annotations

import re
from typing import Any

import torch

from zerodim.conformance.executor.catalogue import batch_dims
from zerodim.conformance.executor.eager import EagerRunner, raised
from zerodim.conformance.executor.host import HostMemory
from zerodim.conformance.executor.lanes import in_a_batch
from zerodim.conformance.executor.programs import Program, final_snapshot
from zerodim.conformance.executor.protocol import CannotRun, Observation, Snapshot
from zerodim.reference.case import Case, TensorInput

_NO_RULE = re.compile(r"vmap fallback|Batching rule not implemented")
_STATED_LIMIT = re.compile(
    r"^vmap|in(side)? (of )?vmap|functorch transform|doesn't have storage|Cannot access storage"
)


class Lane(HostMemory):
    """A lane's strides and storage are those of the whole batch."""

    shows_storage = False


class VmapRunner(EagerRunner):
    def __init__(self) -> None:
        super().__init__("cpu", Lane())
        # The fallback loops over eager kernels. Without it, a missing rule raises.
        torch._C._functorch._set_vmap_fallback_enabled(False)

    def observe(self, case: Case, progress: Any, position: int) -> Observation:
        progress.at(position, len(case.steps) - 1)
        dims = batch_dims(case)
        if 0 not in dims:
            raise CannotRun("the case has no tensor to batch")
        tracked = any(type(given) is TensorInput and given.requires_grad for given in case.inputs)
        if tracked or any(step.call == "._version" for step in case.steps):
            raise CannotRun("autograd is not driven from inside vmap")
        scene, program = self.scene_of(case), Program([case], "cpu")
        try:
            results = in_a_batch(program.function, scene.variables, dims)
        except Exception as error:
            if not program.runs_in_python:
                raise CannotRun("no batch can be made of this dtype") from None
            if _NO_RULE.search(str(error)):
                raise CannotRun("there is no batching rule, so vmap would loop") from None
            if _STATED_LIMIT.search(str(error)):
                raise CannotRun(f"a stated limit: {str(error)[:80]}") from None
            changed = scene.changes() if len(case.steps) == 1 else None
            return [Snapshot(len(case.steps) - 1, raised(error), changed)]
        if any(map(_holds_tensors, results)):
            raise CannotRun("a sequence of tensors cannot leave the batch")
        return [final_snapshot(scene, results)]


def _holds_tensors(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and any(map(torch.is_tensor, value))
