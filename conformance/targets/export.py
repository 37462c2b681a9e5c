"""torch.export, whose graph is then run eagerly."""

from __future__ import annotations

from typing import Any

from zerodim.conformance.targets.exporter import Exporter


def export(module: Any, inputs: Any, dynamic_shapes: Any = None) -> Any:
    import torch

    program = torch.export.export(module, inputs, dynamic_shapes=dynamic_shapes)
    return program.run_decompositions().module()


class Export(Exporter):
    name = "export"
    summary = "torch.export with its default decompositions, run eagerly."
    function = staticmethod(export)
    stages = ()
    stage, is_pytorchs = "torch.export", True
