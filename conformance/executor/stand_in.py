"""Reads a stand-in CUDA runtime, which has no GPU behind it. docs/cuda.md describes it."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

from zerodim.conformance.executor.protocol import (
    SETTINGS,
    CannotRun,
    Facts,
    Result,
    SeenTensor,
    Setting,
    Snapshot,
    is_sequence,
)

Observe = Callable[[], list[list[Snapshot]]]
"""Runs some cases from their inputs, and gives the snapshots of each."""

_APPROXIMATE, _FUSABLE = 1, 2


def loaded() -> StandIn | None:
    """Asked of the runtime, never guessed: a GPU whose kernels do nothing must fail."""
    runtime = ctypes.CDLL(None)
    return StandIn(runtime) if hasattr(runtime, "zerodim_interprets") else None


class StandIn:
    def __init__(self, runtime: ctypes.CDLL) -> None:
        def variable(name: str) -> ctypes.c_long:
            return ctypes.c_long.in_dll(runtime, f"zerodim_{name}")

        self.interprets = bool(runtime.zerodim_interprets())
        """Otherwise kernels do nothing, and device memory is right only until the first launch."""
        self._launches = variable("launches")
        self._launches_at_last_download = variable("launches_at_last_download")
        self._open_bits = variable("open_bits")
        self._skew, self._fusion = variable("skew"), variable("fusion")
        self._skipped = (ctypes.c_char * 256).in_dll(runtime, "zerodim_skipped")

    def described(self, facts: Facts) -> Facts:
        interprets = self.interprets
        return facts._replace(memory=0, runs_kernels=interprets, interprets_kernels=interprets)

    def with_every_setting(
        self, observe: Observe, is_spent: Callable[[], bool]
    ) -> list[list[Snapshot]]:
        """Observes again wherever a bit that PTX leaves open has had a part in the result."""
        self._open_bits.value = 0
        plain = self._with_setting(Setting(), observe)
        if not self._open_bits.value:
            return plain
        tried, found = {Setting(): plain}, {}
        for setting in SETTINGS:
            bits = self._open_bits.value
            effective = Setting(
                setting.skew if bits & _APPROXIMATE else 0, setting.fusion if bits & _FUSABLE else 0
            )
            if effective not in tried:
                if is_spent():
                    break
                tried[effective] = self._with_setting(effective, observe)
            found[setting] = tried[effective]
        return [
            _with_alternatives(snapshots, {setting: found[setting][at] for setting in found})
            for at, snapshots in enumerate(plain)
        ]

    def _with_setting(self, setting: Setting, observe: Observe) -> list[list[Snapshot]]:
        self._skew.value, self._fusion.value = setting
        self._launches.value, self._skipped.value = 0, b""
        try:
            return observe()
        finally:
            self._skew.value, self._fusion.value = Setting()
            if self._skipped.value:
                raise CannotRun(self._skipped.value.decode(errors="replace"))

    def without_results(self, snapshot: Snapshot) -> Snapshot:
        """Where kernels do nothing, leaves out whatever they should have written."""
        if not self._launches.value:
            return snapshot
        return snapshot._replace(result=_without_elements(snapshot.result), changed=None)

    def unless_it_reads(self, function: Callable[..., Any], arguments: list[Any]) -> Any:
        """Where kernels do nothing, a call is void once its host code has read their results."""
        self._launches_at_last_download.value = 0
        try:
            return function(*arguments)
        finally:
            if self._launches_at_last_download.value:
                raise CannotRun("it depends on a kernel's result")


def _with_alternatives(
    plain: list[Snapshot], found: dict[Setting, list[Snapshot]]
) -> list[Snapshot]:
    # By their text, so that NaN equals itself and the two zeros differ.
    alike: dict[str, list[Setting]] = {}
    for setting, snapshots in found.items():
        if snapshots is not plain:
            alike.setdefault(repr(snapshots), []).append(setting)
    alike.pop(repr(plain), None)
    alternatives = tuple((tuple(settings), found[settings[0]]) for settings in alike.values())
    return [plain[0]._replace(alternatives=alternatives), *plain[1:]]


def _without_elements(result: Result) -> Result:
    if is_sequence(result):
        parts = [_without_elements(part) for part in result]
        return parts if type(result) is list else tuple(parts)
    return result._replace(data=None) if type(result) is SeenTensor else result
