"""Eager PyTorch on the CPU."""

from __future__ import annotations

from zerodim.conformance.targets.target import Target


class Cpu(Target):
    name = "cpu"
    summary = "Eager PyTorch on the CPU."
    is_eager_cpu = has_forward_mode = True
    stage = "eager PyTorch"
