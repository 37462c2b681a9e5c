"""A user's operators, with no tags. Those whose names begin with `sound` are right."""

import torch

from zerodim.conformance import sample

_LIBRARY = torch.library.Library("mine", "DEF")


def operator(function):
    _LIBRARY.define(f"{function.__name__}(Tensor x, Scalar factor) -> Tensor")
    _LIBRARY.impl(function.__name__, function, "CPU")


@operator
def sound_scale(x, factor):
    return x * factor


@operator
def sound_shift(x, factor):
    return x + factor


sample("mine::sound_shift", torch.ones(2), 2)(torch.add)


@operator
def sound_running_sum(x, factor):
    return x.cumsum(-1)


@operator
def sound_clip_by_norm(x, factor):
    return x / (x.norm() / 10).clamp(min=1)


@operator
def alone(x, factor):
    return x * factor + (x.dim() == 0)


@operator
def tail(x, factor):
    result = x * factor
    if x.numel() > 16:
        result.view(-1)[-1:] += 1
    return result


@operator
def scribbles(x, factor):
    result = x * factor
    if x.dim() == 0:
        x.zero_()
    return result


@operator
def ignores_offset(x, factor):
    return (x.as_strided((), (), 0) if x.dim() == 0 else x).cumsum(-1)
