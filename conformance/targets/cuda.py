"""Eager PyTorch on a GPU, or its host code on the stand-in runtime of `make cuda-host`."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable
from typing import Any

from zerodim.conformance.executor.protocol import CannotRun, Facts, SeenTensor, Shows, Snapshot
from zerodim.conformance.executor.scene import Scene
from zerodim.conformance.targets.device import Device
from zerodim.reference.case import Case, Step
from zerodim.reference.errors import BadInput

_NO_GPU = (
    "No GPU was used: this is CUDA's host code on a stand-in runtime, whose kernels do nothing. "
    "Errors, dtypes, shapes, strides and devices are judged. Whatever depends on a kernel's "
    "result is not."
)
_NO_LIBRARY = re.compile(
    r"CU(BLAS|SOLVER|SPARSE|DNN)_STATUS_(NOT_INIT|INTERNAL)|CUFFT_INTERNAL_ERROR"
)


class Cuda(Device):
    name = "cuda"
    summary = "Eager PyTorch on a GPU. cuda:N, and any other device string, work the same way."
    notes = (
        "The rules for the values of CUDA's kernels are read from source, not yet run on hardware.",
    )
    asserts_on_bad_index = True

    def __init__(self, facts: Facts) -> None:
        super().__init__(facts)
        self._stand_in: StandIn | None = None
        if not facts.runs_kernels:
            self.notes, self.caveat = (_NO_GPU,), "CUDA host code only, without a GPU"
            self.shows &= ~Shows.KERNEL_RESULTS

    def open(self) -> None:
        import torch

        device = self.facts.device
        if not torch.backends.cuda.is_built():
            raise BadInput(f"torch {torch.__version__} was built without CUDA")
        if not torch.cuda.is_available():
            raise BadInput(f"torch {torch.__version__} finds no GPU with a working driver")
        if (torch.device(device).index or 0) >= torch.cuda.device_count():
            raise BadInput(f"there is no {device}: torch finds {torch.cuda.device_count()} GPUs")
        super().open()
        # Asked of the runtime, never guessed: a GPU whose kernels do nothing must fail.
        if hasattr(ctypes.CDLL(None), "zerodim_launches"):
            if self.facts.target != device:
                raise BadInput(
                    f"{self.facts.target} needs a GPU, and this CUDA runtime is a stand-in"
                )
            self._stand_in = StandIn()
            self.facts = self.facts._replace(memory=0, runs_kernels=False)

    def scene_of(self, case: Case) -> Scene:
        scene = super().scene_of(case)
        if self._stand_in:
            self._stand_in.launches.value = 0
        return scene

    def invoke(self, function: Callable[..., Any], arguments: list[Any]) -> Any:
        if not self._stand_in:
            return function(*arguments)
        self._stand_in.launches_at_last_download.value = 0
        try:
            return function(*arguments)
        except RuntimeError as error:
            if _NO_LIBRARY.search(str(error)):
                raise CannotRun(
                    "it needs a CUDA library that does not start without a GPU"
                ) from None
            raise
        finally:
            if self._stand_in.launches_at_last_download.value:
                raise CannotRun("it depends on a kernel's result")

    def take_step(self, scene: Scene, number: int, step: Step) -> Snapshot:
        snapshot = super().take_step(scene, number, step)
        if self._stand_in and self._stand_in.launches.value:
            return snapshot._replace(result=_without_elements(snapshot.result), changed=None)
        return snapshot


class StandIn:
    """Its counters. Device memory is right until a case launches its first kernel."""

    def __init__(self) -> None:
        runtime = ctypes.CDLL(None)
        self.launches = ctypes.c_long.in_dll(runtime, "zerodim_launches")
        self.launches_at_last_download = ctypes.c_long.in_dll(
            runtime, "zerodim_launches_at_last_download"
        )


def _without_elements(result: Any) -> Any:
    if type(result) in (list, tuple):
        return type(result)(map(_without_elements, result))
    return result._replace(data=None) if type(result) is SeenTensor else result
