"""Finds what stands in for an operator where it is decomposed."""

from __future__ import annotations

from typing import Any


def decomposition_of(func: Any) -> Any:
    """Repros quote it, so it imports what it needs."""
    import sys

    import torch._decomp

    found = torch._decomp.decomposition_table.get(func)
    if found or func.namespace in ("aten", "prim", "prims"):
        return found
    inductor = sys.modules.get("torch._inductor.decomposition")
    if inductor and func in inductor.decompositions:
        return inductor.decompositions[func]
    # A composite stands beside a kernel only if the operator has both.
    keys = ("CompositeImplicitAutograd", "CPU")
    has_both = all(torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), key) for key in keys)
    return func.decompose if has_both else None
