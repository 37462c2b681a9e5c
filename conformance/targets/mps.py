"""Apple's GPUs. This has not run on a Mac."""

from __future__ import annotations

from zerodim.conformance.targets.device import Device


class Mps(Device):
    name = "mps"
    summary = "Eager PyTorch on an Apple GPU, in the dtypes that Metal has."
    # Metal has no doubles, and getMPSDataType maps no float8, quantized or opaque dtype.
    dtypes = (
        *("bool", "float16", "bfloat16", "float32", "complex32", "complex64"),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    )
