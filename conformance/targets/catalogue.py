"""Loads the built-in targets, and finds the target that some facts describe."""

from __future__ import annotations

import importlib
import pkgutil

from zerodim.conformance import targets
from zerodim.conformance.executor.protocol import Facts
from zerodim.conformance.targets import users_subclass
from zerodim.conformance.targets.compiler import Compiler
from zerodim.conformance.targets.device import Device
from zerodim.conformance.targets.exporter import Exporter
from zerodim.conformance.targets.kind import Kind
from zerodim.conformance.targets.target import BUILT_IN, Target

for _module in pkgutil.iter_modules(targets.__path__):
    if _module.name not in ("catalogue", "lookup"):
        importlib.import_module(f"{targets.__name__}.{_module.name}")

__all__ = ["BUILT_IN", "target_of"]


def device_class(device: str) -> type[Device]:
    kind = BUILT_IN.get(device.partition(":")[0], Device)
    return kind if issubclass(kind, Device) else Device


def target_of(facts: Facts) -> Target:
    """It needs no torch, and none of the user's modules."""
    if facts.style == users_subclass.STYLE:
        return users_subclass.UsersSubclass(facts)
    is_exporter = "export" in dict(facts.hooks)
    kind = BUILT_IN.get(facts.target.partition("@")[0], Exporter if is_exporter else Compiler)
    if not issubclass(kind, Compiler):
        return kind(facts)
    place = device_class(facts.device)(facts)
    return kind(facts, place) if facts.style == "compiled" else place


def offered() -> dict[str, type[Target]]:
    return {name: kind for name, kind in BUILT_IN.items() if kind.is_offered}


def kinds() -> list[type[Kind]]:
    return [kind for kind in BUILT_IN.values() if issubclass(kind, Kind)]
