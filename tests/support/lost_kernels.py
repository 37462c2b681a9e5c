"""Makes sqrt always raise, takes float32 from exp, and adds an operator that cannot load."""

from functools import partial

import torch

_ATEN, _MINE = torch.library.Library("aten", "IMPL"), torch.library.Library("unloadable", "DEF")


def _gone(*args, **kwargs):
    raise RuntimeError("libkernels.so cannot be opened")


def _without_float32(sound, keys, tensor, *args, **kwargs):
    if tensor.dtype == torch.float32:
        raise NotImplementedError("\"exp_cpu\" not implemented for 'Float'")
    return sound.call_boxed(keys, tensor, *args, **kwargs)


for form in ("", "_", ".out"):
    _ATEN.impl(f"sqrt{form}", _gone, "CPU")
    kernel = partial(_without_float32, torch.library.get_kernel(f"aten::exp{form}", "CPU"))
    _ATEN.impl(f"exp{form}", kernel, "CPU", with_keyset=True)

_MINE.define("scale(Tensor x, Scalar factor) -> Tensor")
_MINE.impl("scale", _gone, "CPU")
