"""A mode that swaps operators for their decompositions. Repros quote what follows the imports."""

from __future__ import annotations

from typing import Any

import torch
import torch._decomp
import torch.utils._python_dispatch


class Decompose(torch.utils._python_dispatch.TorchDispatchMode):  # type: ignore[misc]
    used = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in torch._decomp.decomposition_table:
            self.used, before = True, self.used
            result = torch._decomp.decomposition_table[func](*args, **(kwargs or {}))
            if result is not NotImplemented:
                return result
            self.used = before
        return func(*args, **(kwargs or {}))
