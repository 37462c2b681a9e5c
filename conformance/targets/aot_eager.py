"""torch.compile as far as AOTAutograd."""

from __future__ import annotations

from zerodim.conformance.executor.series import Series
from zerodim.conformance.targets.compiler import Compiler


class AotEager(Compiler):
    name = "aot_eager"
    summary = "torch.compile as far as AOTAutograd. aot_eager@cuda runs it on a device."
    source = 'torch.compile({}, backend="aot_eager", fullgraph=True)'
    preloads = ("torch._dynamo", "torch._functorch.aot_autograd")
    stages = ("dynamo",)
    stage, is_pytorchs = "AOTAutograd", True

    def _history(self, series: Series) -> None:
        """To find it would cost as much as a graph of the program's own."""
