import contextlib

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd


def doubles(graph, examples):
    return make_boxed_func(lambda *args: [part * 2 for part in graph(*args)])


def fails(graph, examples):
    raise IndexError("tuple index out of range")


def compiled(function, backward):
    forward = lambda graph, examples: make_boxed_func(graph.forward)  # noqa: E731
    return torch.compile(function, backend=aot_autograd(fw_compiler=forward, bw_compiler=backward))


def halve(x):
    return x * 0.5  # new


def cube(x):
    return x**3  # new


def right(x, y):
    return x * y


x = torch.tensor(2.0, requires_grad=True)
compiled(halve, doubles)(x).backward()  # new
with contextlib.suppress(Exception):
    compiled(cube, fails)(x).backward()  # new
torch.compile(right, backend="aot_eager")(x, x * 3).backward()
