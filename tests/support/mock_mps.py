"""Stands in for `mps`: CPU tensors that claim the device, and no doubles."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from zerodim.conformance import Backend


class OnMps(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    device = torch.device("mps")
    failed = False


def _names_mps(argument):
    return isinstance(argument, str | torch.device) and str(argument).startswith("mps")


def _placed(tensor):
    if tensor.dtype in (torch.float64, torch.complex128):
        raise TypeError(f"Cannot convert a MPS Tensor to {tensor.dtype}: Metal does not have it")
    return tensor if type(tensor) is OnMps else tensor.as_subclass(OnMps)


class Redirect(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        leaves = tree_leaves((args, kwargs))
        if func is torch.device or not any(
            type(each) is OnMps or _names_mps(each) for each in leaves
        ):
            return func(*args, **(kwargs or {}))
        told_cpu = (kwargs or {}).get("device") == "cpu"
        args, kwargs = tree_map_only(_names_mps, lambda _: "cpu", (args, kwargs or {}))
        result = func(*args, **kwargs)
        if not torch.is_tensor(result):
            return result
        if told_cpu or func is torch.Tensor.cpu:
            return result.as_subclass(torch.Tensor)
        result = _placed(result)
        if func is torch.Tensor.sum:
            result.failed = True
        return result


def _needs_a_dimension(tensor):
    return tensor.cpu() if tensor.dim() else 1 / 0


def _reports_late(tensor):
    if tensor.failed:
        raise RuntimeError("the graph failed")
    return tensor.cpu()


Redirect().__enter__()
torch.mps.synchronize = lambda: None

bad_transfer = Backend("mps", to_host=_needs_a_dimension)
deferring = Backend("mps", to_host=_reports_late)
