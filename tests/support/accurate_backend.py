"""A device that computes each operator with a formula in float64, and rounds once."""

import sys
from contextlib import suppress

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from zerodim.conformance import Backend
from zerodim.reference.formulas.table import has_formula

WIDER = {
    **dict.fromkeys((torch.float16, torch.bfloat16, torch.float32), torch.float64),
    torch.complex64: torch.complex128,
}


def _storage(tensor):
    return torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())


def _widened(value):
    """With its whole storage, since some of the CPU's kernels go beyond a view."""
    if not torch.is_tensor(value):
        return WIDER.get(value, value) if isinstance(value, torch.dtype) else value
    storage = _storage(value).to(WIDER.get(value.dtype, value.dtype), copy=True)
    view = storage.as_strided(value.shape, value.stride(), value.storage_offset())
    view = view.conj() if value.is_conj() else view
    return view._neg_view() if value.is_neg() else view


def _rounded(wide, dtype):
    """`to` takes a 16-bit dtype through float32. With an odd float32, that still rounds once."""
    if dtype.itemsize > 2:
        return wide.to(dtype)
    single = wide.float()
    is_even = single.view(torch.int32) % 2 == 0
    other = torch.nextafter(single, (wide - single).sign().float() * torch.inf)
    return torch.where(is_even & single.isfinite() & (single != wide), other, single).to(dtype)


def _store(narrow, wide):
    if torch.is_tensor(narrow) and WIDER.get(narrow.dtype) is wide.dtype:
        # The sizes differ for a result that an operator only saves for its gradient.
        with suppress(RuntimeError):
            narrow.copy_(_rounded(wide, narrow.dtype))


def _has_formula(function):
    """The dtype is part of what nextafter means, and of the default eps of rms_norm."""
    name = function.__name__.partition(".")[0].removeprefix("_foreach_")
    is_by_dtype = "nextafter" in name or "rms_norm" in name
    return (has_formula(name) or has_formula(name.removesuffix("_"))) and not is_by_dtype


class InDoubles(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.nn.functional.l1_loss:
            # It hands a mode everything but its weight.
            kwargs["weight"] = sys._getframe(2).f_locals["weight"]
        operands = list(filter(torch.is_tensor, tree_leaves((args, kwargs))))
        if not _has_formula(function) or any(tensor.requires_grad for tensor in operands):
            return function(*args, **kwargs)
        wide_args, wide_kwargs = tree_map(_widened, (args, kwargs))
        before = [_storage(_widened(tensor)) for tensor in operands]
        # This call refuses what the CPU refuses, and gives the results their dtypes and strides.
        result, default = function(*args, **kwargs), torch.get_default_dtype()
        torch.set_default_dtype(torch.float64)
        try:
            wide_result = function(*wide_args, **wide_kwargs)
        except RuntimeError:
            return result
        finally:
            torch.set_default_dtype(default)
        after = filter(torch.is_tensor, tree_leaves((wide_args, wide_kwargs)))
        for narrow, old, new in zip(operands, before, map(_storage, after), strict=True):
            if old.shape != new.shape or not torch.allclose(old, new, 0, 0, equal_nan=True):
                _store(_storage(narrow), new)
        for narrow, wide in zip(tree_leaves(result), tree_leaves(wide_result), strict=True):
            _store(narrow, wide)
        return result


backend = Backend("cpu:0", setup=InDoubles().__enter__)
