"""Eager PyTorch on a GPU, or on a stand-in runtime that interprets its kernels or skips them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from zerodim.conformance.executor import stand_in
from zerodim.conformance.executor.protocol import Facts, Shows, Snapshot
from zerodim.conformance.executor.scene import Scene
from zerodim.conformance.executor.stand_in import Observe, StandIn
from zerodim.conformance.targets.device import Device
from zerodim.reference.case import Step
from zerodim.reference.errors import BadInput

_HOST_CODE = (
    "No GPU was used: this is CUDA's host code on a stand-in runtime, whose kernels do nothing. "
    "Errors, dtypes, shapes, strides and devices are judged. Whatever depends on a kernel's "
    "result is not."
)
_INTERPRETED = (
    "No GPU was used: CUDA's kernels were interpreted from their PTX. A verdict holds under each "
    "setting of the bits that PTX leaves open. Calls of cuBLAS, cuDNN, cuFFT, cuSOLVER and "
    "cuSPARSE are not run."
)


class Cuda(Device):
    name = "cuda"
    summary = "Eager PyTorch on a GPU. cuda:N, and any other device string, work alike."
    has_forward_mode = True
    notes = ("The rules for CUDA come from interpreted kernels, and are not yet run on hardware.",)
    asserts_on_bad_index = True

    def __init__(self, facts: Facts) -> None:
        super().__init__(facts)
        self._stand_in: StandIn | None = None
        if facts.interprets_kernels:
            self.notes, self.caveat = (_INTERPRETED,), "CUDA kernels interpreted, without a GPU"
        elif not facts.runs_kernels:
            self.notes, self.caveat = (_HOST_CODE,), "CUDA host code only, without a GPU"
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
        self._stand_in = stand_in.loaded()
        if self._stand_in:
            if self.facts.target != device and not self._stand_in.interprets:
                raise BadInput(
                    f"{self.facts.target} needs kernels that run, and this CUDA runtime is a "
                    f"stand-in that finds no PTX in torch {torch.__version__}"
                )
            self.facts = self._stand_in.described(self.facts)

    def watch(self, observe: Observe) -> list[list[Snapshot]]:
        if self._stand_in:
            return self._stand_in.with_every_setting(observe, lambda: self.spent)
        return observe()

    def invoke(self, function: Callable[..., Any], arguments: list[Any]) -> Any:
        if self._stand_in and not self._stand_in.interprets:
            return self._stand_in.unless_it_reads(function, arguments)
        return function(*arguments)

    def take_step(self, scene: Scene, number: int, step: Step) -> Snapshot:
        snapshot = super().take_step(scene, number, step)
        if self._stand_in and not self._stand_in.interprets:
            return self._stand_in.without_results(snapshot)
        return snapshot
