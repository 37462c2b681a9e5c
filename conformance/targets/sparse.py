"""Sparse tensors, which have an entry for each element but the positive zeros."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from zerodim.conformance.targets.kind import Kind, two_terms
from zerodim.conformance.targets.target import ReproStyle, quoted
from zerodim.reference.case import TensorInput, Wrapping


def sparse(tensor: Any, name: str) -> Any:
    import torch

    # `to_sparse` would drop -0.0.
    is_stored = tensor.reshape(-1, 1).view(torch.uint8).any(1).bool().view(tensor.shape)
    if name == "hybrid COO":
        is_stored = is_stored.flatten(1).any(1)
    indices, values = is_stored.nonzero().T, tensor[is_stored]
    if name == "uncoalesced COO":
        first, second = two_terms(values)
        indices = torch.cat([indices, indices[:, second != 0]], 1)
        values = torch.cat([first, second[second != 0]])
        return torch.sparse_coo_tensor(indices.flip(1), values.flip(0), tensor.shape)
    coo = torch.sparse_coo_tensor(indices, values, tensor.shape, is_coalesced=True)
    return coo.to_sparse_csr() if name == "CSR" else coo.to_sparse_csc() if name == "CSC" else coo


def dense(tensor: Any) -> Any:
    import torch

    if tensor.layout is torch.strided:
        return tensor
    # `to_dense` adds each entry to 0.0, and so would lose -0.0.
    coo, result = tensor.to_sparse_coo().coalesce(), torch.zeros(tensor.shape, dtype=tensor.dtype)
    for index, value in zip(coo.indices().T.tolist(), coo.values()):
        result[tuple(index)] = value
    return result


class Sparse(Kind):
    name = "sparse"
    summary = "Sparse tensors: COO, also uncoalesced and hybrid, CSR and CSC."
    wrappings = ("COO", "uncoalesced COO", "CSR", "hybrid COO", "CSC")
    wrap, dense = staticmethod(sparse), staticmethod(dense)
    # It implements few calls, and has hundreds of wordings for that. Nearly all name the layout.
    refusals = re.compile(
        r"[Ss]parse|CSR|coalesce|unsupported memory format|only supported by strided tensors"
        r"|doesn't have storage|'aten::_values'|(must|to) be contiguous"
        r'|"cpublas_axpy_impl" not implemented|cannot be applied to a 0-dim'
        # Nor does a sum broadcast.
        r"|add: expected sizes of|add: expected 'self' and 'other'|add: Expected input tensors to"
    )
    main_ops = (
        *("add", "sub", "mul", "div", "floor_divide", "pow", "neg", "nan_to_num", "addmm", "sum"),
        *("to", "item", "fill_", "zero_", "full_like", "copy_"),
    )

    @classmethod
    def wrapping(cls, name: str, given: TensorInput) -> Wrapping | None:
        rank = len(given.shape)
        fits = {
            "uncoalesced COO": given.dtype not in ("bool", "uint8"),
            "hybrid COO": rank > 1 and 0 not in given.shape,
            "CSR": rank == 2,
            "CSC": rank == 2,
        }
        return Wrapping(name) if fits.get(name, True) else None

    @classmethod
    def keeps(cls, name: str, shape: Sequence[int]) -> bool:
        return bool(shape) and name != "hybrid COO"

    def repro_style(self) -> ReproStyle:
        return super().repro_style()._replace(setup=quoted(two_terms, sparse, dense))
