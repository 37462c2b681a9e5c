"""From a target's name to the runner that executes cases on it."""

from __future__ import annotations

import importlib.util
import platform
from typing import Any

import torch

from zerodim.conformance.executor.eager import DTYPE_NAMES, EagerRunner
from zerodim.conformance.executor.host import HostMemory
from zerodim.conformance.executor.protocol import Facts, Unavailable

THREADS = 2
"""Pinned, and more than one, so that large tensors take the parallel path on every machine."""


def open_target(name: str) -> tuple[Any, Facts | Unavailable]:
    torch.set_num_threads(THREADS)
    if name != "cpu":
        return None, Unavailable(f"unknown target {name!r}")
    return EagerRunner("cpu", HostMemory()), facts_of(name, "cpu")


def facts_of(name: str, device: str) -> Facts:
    return Facts(
        target=name,
        device=device,
        torch=str(torch.__version__),
        python=platform.python_version(),
        platform=f"{platform.system()} {platform.machine()}",
        hardware=platform.machine(),
        capability=torch.backends.cpu.get_cpu_capability(),
        threads=torch.get_num_threads(),
        dtypes=tuple(sorted(DTYPE_NAMES.values())),
        has_numpy=importlib.util.find_spec("numpy") is not None,
    )
