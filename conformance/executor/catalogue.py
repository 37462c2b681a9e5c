"""The built-in targets. Free of torch, so that the command line can list them."""

from __future__ import annotations

from zerodim.reference.case import Case, TensorInput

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


def batch_dims(case: Case) -> tuple[int | None, ...]:
    """What vmap maps over: every tensor, but in about half of the cases no zero-dim operand."""
    tensors = [given for given in case.inputs if type(given) is TensorInput]
    shared = bool(tensors) and (sum(tensors[0].shape) + tensors[0].offset) % 2 == 1
    return tuple(
        0 if type(given) is TensorInput and (given.shape or not (shared and at)) else None
        for at, given in enumerate(case.inputs)
    )
