"""From the name of a device, a compiler or a user's backend to its declaration."""

from __future__ import annotations

import importlib
import importlib.metadata
import re
from functools import partial
from typing import Any, NamedTuple

import torch

from zerodim.conformance.backend import Backend
from zerodim.conformance.executor.catalogue import COMPILERS, TARGETS
from zerodim.conformance.executor.eager import DTYPE_NAMES
from zerodim.reference.errors import BadInput, unknown_name

ENTRY_POINTS = "zerodim.backends"

_HOOKS = ("compile", "setup", "to_device", "to_host", "synchronize")
_OBJECT = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")


class Found(NamedTuple):
    backend: Backend
    hooks: tuple[tuple[str, str], ...] = ()
    """As in `Facts`."""


def find(name: str) -> Found:
    if name in COMPILERS:
        return Found(Backend(compile=partial(torch.compile, backend=name, fullgraph=True)))
    if _OBJECT.fullmatch(name):
        return _declared(name)
    registered = _registered()
    if name in registered and name not in TARGETS:
        return _declared(registered[name])
    try:
        torch.device(name)
    except RuntimeError:
        raise unknown_name("target", name, [*TARGETS, *registered, "mps", "xpu"]) from None
    return Found(Backend(name))


def _registered() -> dict[str, str]:
    return {
        entry.name: entry.value
        for distribution in importlib.metadata.distributions()
        for entry in distribution.entry_points
        if entry.group == ENTRY_POINTS
    }


def _declared(path: str) -> Found:
    module, _, attribute = path.partition(":")
    try:
        given: Any = importlib.import_module(module)
        for part in attribute.split("."):
            given = getattr(given, part)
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
            raise BadInput(f"{path}: {unknown_name('dtype', str(given), DTYPE_NAMES.values())}")
        names.append(DTYPE_NAMES[dtype])
    return backend._replace(dtypes=names)
