"""Users' subclasses, sound and not."""

import torch
from torch.utils._pytree import tree_map_only

from zerodim.conformance import Backend


class Sound(torch.Tensor):
    def __new__(cls, inner):
        outer = cls._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype)
        outer.inner = inner
        return outer

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        if func is torch.ops.aten.neg.default:
            raise NotImplementedError("no negation")
        args, kwargs = tree_map_only(cls, lambda outer: outer.inner, (args, kwargs or {}))
        return tree_map_only(torch.Tensor, cls, func(*map(cls.read, args), **kwargs))

    @staticmethod
    def read(argument):
        return argument


class LosesSign(Sound):
    @staticmethod
    def read(argument):
        return argument + 0.0 if type(argument) is float else argument


def unwrap(outer):
    return outer.inner


sound = Backend(to_device=Sound, to_host=unwrap)
loses_sign = Backend(to_device=LosesSign, to_host=unwrap)
lossy = Backend(to_device=lambda tensor: Sound(tensor.round()), to_host=unwrap)
one_way = Backend(to_device=Sound)
