"""The built-in targets. Free of torch, so that the command line can list them."""

from __future__ import annotations

TARGETS: dict[str, str] = {
    "cpu": "Eager PyTorch on the CPU.",
    "cuda": "Eager PyTorch on a GPU. cuda:N, and any other device string, work the same way.",
    "meta": "Meta tensors: no values, so judged on metadata and on the errors that need none.",
    "fake-cuda": "FakeTensorMode with CUDA devices, judged as meta is. No evidence about a GPU.",
    "lazy": "The lazy TorchScript backend: a device other than the CPU that needs no hardware.",
    "decomp": "Eager, with each operator replaced by its decomposition.",
    "vmap": "torch.vmap over a batch of three different inputs.",
    "aot_eager": "torch.compile as far as AOTAutograd. aot_eager@cuda runs it on a device.",
    "inductor": "torch.compile with its default backend. inductor@cuda runs it on a device.",
}

COMPILERS = ("aot_eager", "inductor")
