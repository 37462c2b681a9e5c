"""The stages of torch.compile that are only asked who is to blame."""

from __future__ import annotations

from zerodim.conformance.targets.compiler import Compiler

DEFAULT_BACKEND = "inductor"
STAGE_BY_BACKEND = {
    "eager": "dynamo",
    "aot_eager": "aot_eager",
    "aot_eager_decomp_partition": "decompositions",
}
"""By torch.compile's name of a backend, the target that ends where it does."""


class Dynamo(Compiler):
    name = "dynamo"
    source = 'torch.compile({}, backend="eager", fullgraph=True)'
    preloads = ("torch._dynamo", "torch._functorch.aot_autograd")
    stages = ()
    stage, is_pytorchs, is_offered = "Dynamo", True, False


class Decompositions(Compiler):
    name = "decompositions"
    source = 'torch.compile({}, backend="aot_eager_decomp_partition", fullgraph=True)'
    preloads = ("torch._dynamo", "torch._inductor.compile_fx")
    stage, is_pytorchs, is_offered = "the decompositions", True, False
