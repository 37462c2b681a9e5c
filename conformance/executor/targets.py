"""From a target's name to the runner that executes cases on it."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import platform
from collections.abc import Callable
from typing import Any

import torch

from zerodim.conformance.backend import Backend
from zerodim.conformance.executor.device import DeviceRunner, LazyRunner
from zerodim.conformance.executor.eager import DTYPE_NAMES, EagerRunner, raised
from zerodim.conformance.executor.host import HostMemory
from zerodim.conformance.executor.host_code import HostCodeRunner, StandInMemory, stand_in_is_loaded
from zerodim.conformance.executor.lookup import find
from zerodim.conformance.executor.protocol import Facts, Unavailable
from zerodim.conformance.executor.transports import DeviceMemory, TypedTransfer
from zerodim.conformance.executor.trust import Trust
from zerodim.conformance.executor.valueless import FakeMemory, FakeRunner, NoMemory, ValuelessRunner
from zerodim.reference.errors import BadInput

THREADS = 2
"""Pinned, and more than one, so that large tensors take the parallel path on every machine."""

_MODES = ("meta", "fake-cuda", "decomp", "vmap")

_DEVICE_DTYPES = {
    # Metal has no doubles, and getMPSDataType maps no float8, quantized or opaque dtype.
    "mps": (
        *("bool", "float16", "bfloat16", "float32", "complex32", "complex64"),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    ),
}
"""What a device is known to hold, unless its user declares otherwise."""


def open_target(name: str) -> tuple[Any, Facts | Unavailable]:
    torch.set_num_threads(THREADS)
    try:
        _require_capability()
        return _open_mode(name) if name in _MODES else _open_backend(name)
    except BadInput as error:
        return None, Unavailable(str(error))


def _require_capability() -> None:
    """torch obeys ATEN_CPU_CAPABILITY blindly, and its kernels then die of SIGILL."""
    capability = torch.backends.cpu.get_cpu_capability()
    supported = getattr(torch.cpu, f"_is_{capability.lower()}_supported", None)
    if supported and not supported():
        raise BadInput(f"ATEN_CPU_CAPABILITY asks for {capability}, which this processor lacks")


def _open_mode(name: str) -> tuple[Any, Facts]:
    facts = facts_of(name, {"meta": "meta", "fake-cuda": "cuda"}.get(name, "cpu"))
    facts = facts._replace(style=name, patience=60.0)
    if name == "meta":
        return ValuelessRunner("meta", NoMemory("meta")), facts
    if name == "fake-cuda":
        return FakeRunner("cuda", FakeMemory("cuda")), facts
    if name == "decomp":
        from zerodim.conformance.executor.decomposed import DecompRunner

        return DecompRunner("cpu", HostMemory()), facts
    from zerodim.conformance.executor.batched import VmapRunner

    return VmapRunner(), facts


def _open_backend(name: str) -> tuple[Any, Facts]:
    head, at, tail = name.partition("@")
    if at and (head in _MODES or tail in _MODES):
        raise BadInput(f"{name}: only a compiler and a real device can be joined by @")
    front = find(head)
    place = find(tail) if at else front
    if at and (not front.backend.compile or place.backend.compile):
        raise BadInput(f"{name}: write the compiler first and then the device, as in inductor@cuda")
    parts = [front, place] if at else [front]
    for part in parts:
        try:
            if part.backend.setup:
                part.backend.setup()
        except Exception as error:
            raise BadInput(f"the set-up of {name} failed: {raised(error).summary}") from None
    runner, facts = _open_device(name, place.backend)
    facts = facts._replace(
        hooks=(*facts.hooks, *(hook for part in parts for hook in part.hooks)),
        declared_dtypes=_declared(
            place.backend.dtypes, front.backend.dtypes, _DEVICE_DTYPES.get(facts.device_type)
        ),
        declared_ops=_declared(front.backend.ops, place.backend.ops),
    )
    if front.backend.compile is None:
        return runner, facts
    from zerodim.conformance.executor.compiled import CompiledRunner

    compiled = CompiledRunner(runner, front.backend.compile, facts.shares_graphs)
    return compiled, facts._replace(style="compiled", patience=300.0)


def _declared(*choices: Any) -> tuple[str, ...] | None:
    names = next((each for each in choices if each is not None), None)
    return None if names is None else tuple(sorted(map(str, names)))


def _open_device(name: str, backend: Backend) -> tuple[EagerRunner, Facts]:
    device, kind = backend.device, backend.device.partition(":")[0]
    facts = facts_of(name, device)
    if device == "cpu" and not (backend.to_device or backend.synchronize):
        return EagerRunner("cpu", HostMemory()), facts
    if kind == "cuda":
        _require_gpu(device)
    synchronize, hooks = _start(device)
    synchronize = backend.synchronize or synchronize
    facts = facts._replace(hooks=hooks, patience=120.0)
    if kind == "cuda" and stand_in_is_loaded():
        if name != device:
            raise BadInput(f"{name} needs a GPU, and this CUDA runtime is a stand-in")
        runner = HostCodeRunner(device, StandInMemory(device, synchronize))
        return runner, facts._replace(hardware="a stand-in runtime, no GPU", runs_kernels=False)
    transport: Any = DeviceMemory(device, synchronize)
    hooked = backend.to_device or backend.to_host
    if hooked or kind == "lazy" or not Trust(device, transport).carries("float32"):
        transport = _typed_transfer(backend, synchronize)
        facts = facts._replace(raw_storage=False)
    else:
        with contextlib.suppress(Exception):  # Not every device describes itself.
            properties = getattr(torch, kind).get_device_properties(device)
            facts = facts._replace(hardware=properties.name, memory=properties.total_memory)
    return (LazyRunner if kind == "lazy" else DeviceRunner)(device, transport), facts


def _require_gpu(device: str) -> None:
    if not torch.backends.cuda.is_built():
        raise BadInput(f"torch {torch.__version__} was built without CUDA")
    if not torch.cuda.is_available():
        raise BadInput(f"torch {torch.__version__} finds no GPU with a working driver")
    if (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise BadInput(f"there is no {device}: torch finds {torch.cuda.device_count()} GPUs")


def _start(device: str) -> tuple[Callable[[], Any], tuple[tuple[str, str], ...]]:
    """The function that waits for the device, and the hooks with which a repro does the same."""
    kind = device.partition(":")[0]
    if kind == "lazy":
        with contextlib.suppress(RuntimeError):  # A module given to --import may have done it.
            importlib.import_module("torch._lazy.ts_backend").init()
        hooks = (("setup", "torch._lazy.ts_backend:init"), ("synchronize", "torch._lazy:mark_step"))
        return torch._lazy.mark_step, hooks
    module: Any = getattr(torch, kind, None)
    if not hasattr(module, "synchronize"):
        return lambda: None, ()
    if ":" in device and hasattr(module, "set_device"):
        with contextlib.suppress(Exception):  # The first transfer reports a missing device.
            module.set_device(torch.device(device).index)
    return module.synchronize, (("synchronize", f"torch:{kind}.synchronize"),)


def _typed_transfer(backend: Backend, synchronize: Callable[[], Any]) -> TypedTransfer:
    to_device = backend.to_device or (lambda tensor: tensor.to(backend.device))
    to_host = backend.to_host or (lambda tensor: tensor.cpu())
    try:
        to_host(to_device(torch.empty(1, device="cpu")))
    except Exception as error:
        cause = raised(error).summary
        raise BadInput(f"no tensor can be moved to {backend.device} and back: {cause}") from None
    return TypedTransfer(to_device, to_host, synchronize)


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
