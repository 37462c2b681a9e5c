"""torch.onnx.export, run by ONNX Runtime."""

from __future__ import annotations

import functools
from typing import Any

from zerodim.conformance.targets.exporter import Exporter


def export(module: Any, inputs: Any, dynamic_shapes: Any = None) -> Any:
    import os

    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import numpy
    import onnxruntime
    import torch

    onnxruntime.disable_telemetry_events()
    model = torch.onnx.export(
        module, inputs, dynamic_shapes=dynamic_shapes, dynamo=True, verbose=False
    ).model_proto
    session = onnxruntime.InferenceSession(model.SerializeToString())
    names = [node.name for node in session.get_inputs()]
    return lambda *given: session.run(None, dict(zip(names, map(numpy.asarray, given))))


@functools.cache
def keep_registry() -> None:
    """Three quarters of an export would go into building the same registry again."""
    from torch.onnx._constants import ONNX_DEFAULT_OPSET
    from torch.onnx._internal.exporter import _core  # noqa: F401
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    ONNXRegistry.from_torchlib = staticmethod(functools.cache(ONNXRegistry.from_torchlib))
    ONNXRegistry.from_torchlib(opset_version=ONNX_DEFAULT_OPSET)


class Onnx(Exporter):
    name = "onnx"
    summary = "torch.onnx.export, run by ONNX Runtime. It needs the extra zerodim[onnx]."
    function = staticmethod(export)
    packages = ("onnx", "onnxruntime", "onnxscript")
    dtypes = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64")
    preloads = (*Exporter.preloads, f"{__name__}:{keep_registry.__name__}")

    def open(self) -> None:
        super().open()
        keep_registry()
