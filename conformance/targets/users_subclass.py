"""A user's own kind of tensor: a `Backend` on the CPU whose `to_device` wraps."""

from __future__ import annotations

import re
from typing import Any

from zerodim.conformance.backend import Backend
from zerodim.conformance.executor.protocol import Facts
from zerodim.conformance.targets.device import Device
from zerodim.conformance.targets.kind import Kind
from zerodim.conformance.targets.subclass import Subclass
from zerodim.conformance.targets.target import ReproStyle
from zerodim.reference.errors import BadInput

STYLE = "wrapped"
"""Its `Facts.style`."""


class UsersSubclass(Kind):
    wrappings, main_ops = Subclass.wrappings, Subclass.main_ops
    refusals = re.compile(
        r"^(NotImplementedError|Unsupported):|Multiple dispatch failed|no implementation found for"
        r"|not supported for tensor subclasses|is not (yet |currently )?(implemented|supported)"
        r"|do(es)? not support"
    )
    dtypes = None
    timeout = Device.timeout

    def __init__(self, facts: Facts) -> None:
        super().__init__(facts)
        self.backend = Backend()

    def repro_style(self) -> ReproStyle:
        style = Device(self.facts).repro_style()
        unwraps = f"    return tensor if is_plain else {style.to_host.format('tensor')}"
        setup = [
            *(*style.setup, "", ""),
            *(
                "def wrapped(tensor, name):",
                f"    return {style.to_device.format('tensor')}",
                "",
                "",
            ),
            "def dense(tensor):",
            "    is_plain = type(tensor) is torch.Tensor and tensor.layout is torch.strided",
            *(unwraps, "", ""),
        ]
        return style._replace(setup=setup, wrap="wrapped({})", to_device="", to_host="dense({})")

    def open(self) -> None:
        import torch

        from zerodim.conformance.executor.transports import WrappedTransfer, holds_wrapped

        to_device, to_host = self.backend.to_device, self.backend.to_host
        assert to_device
        if not to_host or holds_wrapped([to_host(to_device(torch.ones(1)))]):
            raise BadInput(
                f"{self.facts.target}: `to_device` gives a subclass, so `to_host` must give the "
                "plain tensor that it stands for"
            )

        def dense(tensor: Any) -> Any:
            return to_host(tensor) if holds_wrapped([tensor]) else tensor

        self.memory = WrappedTransfer(lambda tensor, _: to_device(tensor), dense)
        if self.backend.synchronize:
            self.memory.synchronize = self.backend.synchronize
