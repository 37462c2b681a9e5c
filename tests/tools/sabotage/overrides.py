"""Carries a sabotage out in PyTorch's dispatcher. It runs in the executor."""

from functools import partial

import torch
from faults.planting import plant
from faults.registry import Fault
from torch.utils._pytree import tree_leaves

from sabotage.kinds import CONSTANT, DTYPE, ERROR, NO_KERNEL, NUMBER, THE_CONSTANT, another


def override(kind, detail, operators):
    key = "QuantizedCPU" if kind == DTYPE and detail.startswith("q") else "CPU"
    kernels = torch._C._dispatch_get_all_op_names()
    for name in (each.removeprefix("aten::") for each in kernels if each.startswith("aten::")):
        operator, _, overload = name.partition(".")
        if operator in operators and _has_kernel(name, key):
            schema = getattr(getattr(torch.ops.aten, operator), overload or "default")._schema
            instead = partial(_sabotaged, kind, detail, [each.name for each in schema.arguments])
            plant([Fault(name, kind, name, key, lambda *args, **kwargs: True, instead)])


def _has_kernel(name, key):
    return torch._C._dispatch_has_computed_kernel_for_dispatch_key(f"aten::{name}", key)


def _sabotaged(kind, detail, names, sound, /, *args, **kwargs):
    if kind == CONSTANT:
        result = sound(*args, **kwargs)
        if result is None:
            _constant(args[0])
        return _constant(result)
    if kind == NUMBER:
        pairs = zip(names, args, strict=False)
        args = [_changed(value) if name == detail else value for name, value in pairs]
        named = {name: _changed(each) if name == detail else each for name, each in kwargs.items()}
        return sound(*args, **named)
    if kind == DTYPE:
        dtypes = [getattr(leaf, "dtype", leaf) for leaf in tree_leaves((args, kwargs))]
        if not any(dtype is getattr(torch, detail) for dtype in dtypes):
            return sound(*args, **kwargs)
        raise NotImplementedError(NO_KERNEL.format(detail))
    raise RuntimeError(ERROR)


def _changed(value):
    if isinstance(value, list):
        return list(map(_changed, value))
    if torch.is_tensor(value):
        return value if value.dim() else value + 1
    return None if value is None else another(value)


def _constant(result):
    if isinstance(result, (list, tuple)):
        return type(result)(map(_constant, result))
    if torch.is_tensor(result):
        return result.copy_(torch.tensor(THE_CONSTANT))
    return None if result is None else type(result)(THE_CONSTANT)
