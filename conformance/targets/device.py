"""Eager execution on a device, where errors arrive late and can take the whole context along."""

from __future__ import annotations

import contextlib
import pkgutil
import re
from collections.abc import Callable, Sequence
from typing import Any

from zerodim.conformance.backend import Backend
from zerodim.conformance.executor.protocol import (
    DEVICE_ASSERTION,
    CannotRun,
    Died,
    Ending,
    Facts,
    Obstacle,
    Progress,
    SeenTensor,
    Shows,
    Snapshot,
    Unreadable,
)
from zerodim.conformance.executor.scene import Scene, dtype_name, raised
from zerodim.conformance.executor.stand_in import Observe
from zerodim.conformance.targets.target import ReproStyle, Target
from zerodim.reference.case import Case
from zerodim.reference.errors import BadInput

_PATH = re.compile(r"[\w.]+:[\w.]+")


class Device(Target):
    """Any device string, and a user's `Backend`."""

    timeout = 120.0
    dtypes: Sequence[str] | None = None
    """What the device is known to hold, unless its user declares otherwise."""
    hooks: tuple[tuple[str, str], ...] = ()
    """For repros: fields of `Backend` that this device needs, each with a `module:name`."""
    hides_storage = False

    def __init__(self, facts: Facts) -> None:
        super().__init__(facts)
        self.time_is_short = facts.device != "cpu"
        self.backend = Backend(facts.device)
        self._round_trips: Any = None
        if "triton" in dict(facts.packages):
            self.compiles_kernels = True
            self.shrinks_new, self.shrinks_known, self.probes = 40, 0, 160
        if not facts.raw_storage:
            self.shows = Shows.ELEMENTS | Shows.STEPS

    @property
    def answers_witnesses(self) -> bool:
        return Shows.KERNEL_RESULTS in self.shows and not self.keeps_state

    def _safe_hooks(self) -> list[tuple[str, str]]:
        # Facts may come from someone else's recording, and these end up in a script.
        return [(hook, path) for hook, path in self.facts.hooks if _PATH.fullmatch(path)]

    def hook_names(self) -> dict[str, str]:
        """How a script names each of the backend's functions."""
        return {hook: path.replace(":", ".") for hook, path in self._safe_hooks()}

    def repro_style(self) -> ReproStyle:
        paths, names = self._safe_hooks(), self.hook_names()
        modules = dict.fromkeys(path.partition(":")[0] for _, path in paths)
        own = [module for module in modules if module.partition(".")[0] != "torch"]
        setup = [f"import {module}" for module in modules if module not in (*own, "torch")]
        setup += [f"{path.replace(':', '.')}()" for hook, path in paths if hook == "setup"]
        called = {hook: f"{name}({{}})" for hook, name in names.items()}
        wait = [f"{names['synchronize']}()"] if "synchronize" in names else []
        compiler = called.get("compile", "")
        style = ReproStyle(own, setup, compile=compiler, wait=wait)
        if self.facts.raw_storage:
            return style
        to_device = called.get("to_device", f'{{}}.to("{self.facts.device}")')
        return style._replace(to_device=to_device, to_host=called.get("to_host", "{}.cpu()"))

    def open(self) -> None:
        import torch

        from zerodim.conformance.executor.round_trips import RoundTrips
        from zerodim.conformance.executor.transports import DeviceMemory

        backend, device = self.backend, self.facts.device
        if device == "cpu" and not (backend.to_device or backend.to_host or backend.synchronize):
            self.facts = self.facts._replace(timeout=Target.timeout)
            super().open()
            return
        self.memory = DeviceMemory(device, self._started())
        typed = self.hides_storage or backend.to_device or backend.to_host
        if typed or not RoundTrips(device, self.memory, True).carries("float32"):
            self._use_typed_transfers()
        else:
            with contextlib.suppress(Exception):  # Not every device describes itself.
                properties = getattr(torch, self.facts.device_type).get_device_properties(device)
                self.facts = self.facts._replace(
                    hardware=properties.name, memory=properties.total_memory
                )
        declared = backend.dtypes or self.dtypes or ()
        self._round_trips = RoundTrips(device, self.memory, self.facts.raw_storage, declared)

    def _started(self) -> Callable[[], Any]:
        """Returns the function that waits for the device."""
        import torch

        device, kind, hooks = self.facts.device, self.facts.device_type, dict(self.hooks)
        module: Any = getattr(torch, kind, None)
        if "setup" in hooks:
            with contextlib.suppress(RuntimeError):  # A module given to --import may have done it.
                pkgutil.resolve_name(hooks["setup"])()
        if hasattr(module, "synchronize"):
            hooks["synchronize"] = f"torch:{kind}.synchronize"
            with contextlib.suppress(Exception):  # The first transfer reports a missing device.
                if ":" in device:
                    module.set_device(torch.device(device).index)
        self.facts = self.facts._replace(hooks=tuple(hooks.items()))
        own = pkgutil.resolve_name(hooks["synchronize"]) if "synchronize" in hooks else None
        return self.backend.synchronize or own or (lambda: None)

    def _use_typed_transfers(self) -> None:
        import torch

        from zerodim.conformance.executor.transports import TypedTransfer

        device = self.facts.device
        to_device = self.backend.to_device or (lambda tensor: tensor.to(device))
        to_host = self.backend.to_host or (lambda tensor: tensor.cpu())
        try:
            to_host(to_device(torch.empty(1, device="cpu")))
        except Exception as error:
            raise BadInput(
                f"no tensor can be moved to {device} and back: {raised(error).summary}"
            ) from None
        self.memory = TypedTransfer(
            self.facts.device_type, to_device, to_host, self.memory.synchronize
        )
        self.facts = self.facts._replace(raw_storage=False)
        self.shows = Shows.ELEMENTS | Shows.STEPS

    def observe(self, case: Case, progress: Progress, position: int) -> list[Snapshot]:
        observe = super().observe
        return self.watch(lambda: [observe(case, progress, position)])[0]

    def watch(self, observe: Observe) -> list[list[Snapshot]]:
        """All that runs on the device goes through here, also behind a compiler."""
        return observe()

    def scene_of(self, case: Case) -> Scene:
        if self._round_trips:
            self._round_trips.require_inputs(case)
        try:
            return super().scene_of(case)
        except CannotRun:
            raise
        except Exception as error:
            self.check_device()
            reason = f"an input could not be placed: {raised(error).summary}"
            raise CannotRun(reason, _obstacle_of(error)) from None

    def snapshot_of(self, scene: Scene, number: int, value: Any) -> Snapshot:
        try:
            snapshot = super().snapshot_of(scene, number, value)
        except CannotRun:
            raise
        except Exception as error:
            cause = error.__cause__ if isinstance(error, Unreadable) else error
            assert isinstance(cause, Exception)
            self.check_device()
            # A device that defers its work fails only when the result is read.
            if self.spent or (cause is not error and self._reads_untouched(scene, value)):
                return self.refusal(scene, number, cause)
            if hasattr(value, "dtype") and self._round_trips:
                self._round_trips.require_dtype(dtype_name(value.dtype))
            reason = f"the result could not be observed: {raised(cause).summary}"
            raise CannotRun(reason, _obstacle_of(cause)) from None
        result = snapshot.result
        kind = self.facts.device_type
        if self._round_trips and type(result) is SeenTensor and result.device == kind:
            self._round_trips.require_dtype(result.dtype)
        return snapshot

    def _reads_untouched(self, scene: Scene, value: Any) -> bool:
        """Whether tensors like the step's, but that no step has touched, can be read."""
        import torch

        from zerodim.conformance.executor.host import blank_like

        results = value if isinstance(value, (list, tuple)) else [value]
        try:
            blanks = [blank_like(part) for part in results if torch.is_tensor(part)]
            control = Scene(self.memory, (*scene.inputs, *blanks), self.facts.device, self.shows)
            control.changes()
            for blank in control.variables[len(scene.inputs) :]:
                self.memory.elements(blank)
        except Exception:
            return False
        return True

    def refusal(self, scene: Scene, number: int, error: Exception) -> Snapshot:
        if _is_out_of_memory(error):
            raise CannotRun("the device ran out of memory")
        if isinstance(error, CannotRun):
            raise error
        self.check_device()
        if self.spent:
            if DEVICE_ASSERTION in str(error):
                return Snapshot(number, raised(error), None)
            return Snapshot(number, Died(Ending.LOST_DEVICE, raised(error).summary), None)
        changed = None
        with contextlib.suppress(Exception):
            changed = scene.changes()
        return Snapshot(number, raised(error), changed)

    def check_device(self) -> None:
        """Sets `spent`. A lost context fails every later call, and a late error only one."""
        for _ in range(2):
            with contextlib.suppress(Exception):
                self.memory.synchronize()
                return
        self.spent = True


def _obstacle_of(error: Exception) -> Obstacle:
    return Obstacle.LIMIT if _is_out_of_memory(error) else Obstacle.TARGETS_FAULT


def _is_out_of_memory(error: Exception) -> bool:
    import torch

    return isinstance(error, (MemoryError, torch.cuda.OutOfMemoryError))
