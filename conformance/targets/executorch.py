"""ExecuTorch with the kernels of its wheel: optimized ones, and portable ones for the rest."""

from __future__ import annotations

from typing import Any

from zerodim.conformance.targets.exporter import Exporter


def export(module: Any, inputs: Any, dynamic_shapes: Any = None) -> Any:
    import torch
    from executorch.exir import to_edge
    from executorch.runtime import Runtime

    program = torch.export.export(module, inputs, dynamic_shapes=dynamic_shapes)
    buffer = to_edge(program).to_executorch().buffer
    method = Runtime.get().load_program(buffer).load_method("forward")
    # The method reads the buffer, and does not keep it alive.
    return lambda *given, buffer=buffer: method.execute(given)


class ExecuTorch(Exporter):
    name = "executorch"
    summary = "ExecuTorch with the kernels of its wheel. It needs the extra zerodim[executorch]."
    function = staticmethod(export)
    takes_integers = False
    packages = ("executorch",)
    dtypes = (
        *("bool", "uint8", "int8", "int16", "int32", "int64"),
        *("bfloat16", "float16", "float32", "float64"),
    )
    preloads = (*Exporter.preloads, "executorch.exir")

    def is_declined(self, error: BaseException) -> bool:
        """ExecuTorch claims only the core operators, each in the dtypes that it lists."""
        limits = ("is not in Core ATen opset", "Tensor inputs with mismatched dtypes")
        is_verifiers = type(error).__name__ == "SpecViolationError"
        return super().is_declined(error) or (
            is_verifiers and any(limit in str(error) for limit in limits)
        )
