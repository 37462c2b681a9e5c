"""In the executor, opens what a name stands for: a built-in target, a device or a user's."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import pkgutil
import platform
import re
import sys
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import torch

from zerodim.conformance.backend import Backend
from zerodim.conformance.executor.protocol import Facts
from zerodim.conformance.executor.scene import dtype_name, raised
from zerodim.conformance.executor.transports import holds_wrapped
from zerodim.conformance.targets import adapters
from zerodim.conformance.targets.catalogue import device_class, offered, target_of
from zerodim.conformance.targets.compiler import Compiler
from zerodim.conformance.targets.device import Device
from zerodim.conformance.targets.exporter import Exporter
from zerodim.conformance.targets.target import BUILT_IN, Target
from zerodim.conformance.targets.users_subclass import STYLE, UsersSubclass
from zerodim.reference.errors import BadInput, unknown_name

ENTRY_POINTS = "zerodim.backends"
THREADS = 2
"""Pinned, and more than one, so that large tensors take the parallel path on every machine."""

_HOOKS = ("compile", "export", "setup", "to_device", "to_host", "synchronize", "fallbacks")
_OBJECT = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")


class Found(NamedTuple):
    backend: Backend
    hooks: tuple[tuple[str, str], ...] = ()
    """For `Facts.hooks`."""


def open_target(name: str, loaded: Collection[str]) -> Target:
    """`loaded` are the modules that this process had before any of the user's."""
    torch.set_num_threads(THREADS)
    _require_capability()
    target = _opened(name)
    theirs = set() if name in BUILT_IN else sys.modules.keys() - loaded
    target.facts = target.facts._replace(
        packages=adapters.packages({*theirs, *target.packages}),
        adapter=adapters.adapter(target.facts.hooks),
    )
    return target


def _require_capability() -> None:
    """torch obeys ATEN_CPU_CAPABILITY blindly, and its kernels then die of SIGILL."""
    capability = torch.backends.cpu.get_cpu_capability()
    supported = getattr(torch.cpu, f"_is_{capability.lower()}_supported", None)
    if supported and not supported():
        raise BadInput(f"ATEN_CPU_CAPABILITY asks for {capability}, which this processor lacks")


def _stands_alone(name: str) -> bool:
    return name in BUILT_IN and not issubclass(BUILT_IN[name], (Device, Compiler))


def _opened(name: str) -> Target:
    if _stands_alone(name):
        kind = BUILT_IN[name]
        target = kind(facts_of(name, kind.device, kind.timeout))
        target.open()
        return target
    names = name.split("@", 1)
    if any(_stands_alone(part) and not BUILT_IN[part].is_eager_cpu for part in names):
        raise BadInput(f"{name}: only a compiler and a real device can be joined by @")
    parts = list(map(_found, names))
    front, backend = parts[0].backend, parts[-1].backend
    compilers = list(map(_is_compiler, names, parts))
    if compilers not in ([True], [False], [True, False]):
        raise BadInput(f"{name}: write the compiler first and then the device, as in inductor@cuda")
    try:
        for setup in filter(None, (part.backend.setup for part in parts)):
            setup()
    except Exception as error:
        raise BadInput(f"the set-up of {name} failed: {raised(error).summary}") from None
    counters = [part.backend.fallbacks for part in parts if part.backend.fallbacks]
    for counter in counters:
        _require_count(name, counter)
    if not compilers[0] and _wraps(backend):
        return _users_subclass(name, parts[0])
    place = device_class(backend.device)(facts_of(name, backend.device, Device.timeout))
    place.backend, place.fallbacks = backend, counters
    place.open()
    place.facts = place.facts._replace(
        hooks=(*place.facts.hooks, *(hook for part in parts for hook in part.hooks)),
        declared_dtypes=_first_declared(backend.dtypes, front.dtypes, place.dtypes),
        declared_ops=_first_declared(front.ops, backend.ops),
    )
    if not compilers[0]:
        return place
    facts = place.facts._replace(style="compiled", timeout=Compiler.timeout)
    compiler = target_of(facts)
    assert isinstance(compiler, Compiler)
    compiler.place, compiler.compile = place, front.compile or front.export
    compiler.fallbacks = counters
    if isinstance(compiler, Exporter):
        place.shows = compiler.shows
    compiler.open()
    return compiler


def _require_count(name: str, fallbacks: Callable[[], int]) -> None:
    try:
        count = fallbacks()
    except Exception as error:
        raise BadInput(f"{name}: `fallbacks` raised {raised(error).summary}") from None
    # A flag that stays set, or a list that grows in place, would seem never to change.
    if type(count) is not int:
        raise BadInput(f"{name}: `fallbacks` must give an int, and gave a {type(count).__name__}")


def _wraps(backend: Backend) -> bool:
    """Whether its tensors are of a kind that no factory makes."""
    try:
        moved = backend.device == "cpu" and backend.to_device and backend.to_device(torch.ones(1))
    except Exception:
        return False  # The device reports this.
    return holds_wrapped([moved])


def _users_subclass(name: str, found: Found) -> Target:
    backend = found.backend
    facts = facts_of(name, backend.device, UsersSubclass.timeout)._replace(
        style=STYLE,
        raw_storage=False,
        hooks=found.hooks,
        declared_dtypes=_first_declared(backend.dtypes),
        declared_ops=_first_declared(backend.ops),
    )
    target = UsersSubclass(facts)
    target.backend = backend
    target.fallbacks = [backend.fallbacks] if backend.fallbacks else []
    target.open()
    return target


def _is_compiler(name: str, found: Found) -> bool:
    return bool(found.backend.compile or found.backend.export) or issubclass(
        BUILT_IN.get(name, Target), Compiler
    )


def _first_declared(*choices: Collection[Any] | None) -> tuple[str, ...] | None:
    names = next((choice for choice in choices if choice is not None), None)
    return None if names is None else tuple(sorted(map(str, names)))


def _dtypes() -> list[str]:
    return sorted(
        {dtype_name(value) for value in vars(torch).values() if isinstance(value, torch.dtype)}
    )


def facts_of(name: str, device: str, timeout: float) -> Facts:
    return Facts(
        target=name,
        device=device,
        torch=str(torch.__version__),
        python=platform.python_version(),
        platform=f"{platform.system()} {platform.machine()}",
        hardware=platform.machine(),
        capability=torch.backends.cpu.get_cpu_capability(),
        threads=torch.get_num_threads(),
        dtypes=tuple(_dtypes()),
        has_numpy=importlib.util.find_spec("numpy") is not None,
        timeout=timeout,
    )


def _found(name: str) -> Found:
    if name in BUILT_IN:
        kind = BUILT_IN[name]
        dtypes = kind.dtypes if issubclass(kind, Exporter) else None
        return Found(Backend("cpu" if issubclass(kind, Compiler) else name, dtypes=dtypes))
    registered = {name: name} if _OBJECT.fullmatch(name) else _registered()
    if name in registered:
        return _declared(registered[name])
    try:
        torch.device(name)
    except RuntimeError:
        raise unknown_name("target", name, [*offered(), *registered, "xpu"]) from None
    return Found(Backend(name))


def _registered() -> dict[str, str]:
    return {
        entry.name: entry.value
        for distribution in importlib.metadata.distributions()
        for entry in distribution.entry_points
        if entry.group == ENTRY_POINTS
    }


def _declared(path: str) -> Found:
    try:
        given = pkgutil.resolve_name(path)
    except (Exception, SystemExit) as error:
        raise BadInput(f"cannot load {path}: {type(error).__name__}: {error}") from None
    if isinstance(given, (str, torch.device)):
        return Found(Backend(str(given)), (("device", path),))
    if isinstance(given, Backend):
        hooks = [(hook, f"{path}.{hook}") for hook in _HOOKS if getattr(given, hook)]
        return Found(_checked(path, given), (("device", path), *hooks))
    if callable(given):
        return Found(Backend(compile=given), (("compile", path),))
    raise BadInput(f"{path} is not a Backend, a device string or a function that compiles")


def _checked(path: str, backend: Backend) -> Backend:
    for hook in _HOOKS:
        if not (getattr(backend, hook) is None or callable(getattr(backend, hook))):
            raise BadInput(f"{path}: `{hook}` must be a function")
    if backend.compile and backend.export:
        raise BadInput(f"{path}: give `compile` or `export`, and not both")
    for field in ("dtypes", "ops"):
        if not isinstance(getattr(backend, field), (type(None), list, tuple, set, frozenset)):
            raise BadInput(f"{path}: `{field}` must be a list")
    backend = backend._replace(device=str(backend.device))
    if backend.dtypes is None:
        return backend
    names = []
    for given in backend.dtypes:
        dtype = getattr(torch, given, None) if isinstance(given, str) else given
        if not isinstance(dtype, torch.dtype):
            raise BadInput(f"{path}: {unknown_name('dtype', str(given), _dtypes())}")
        names.append(dtype_name(dtype))
    return backend._replace(dtypes=names)
