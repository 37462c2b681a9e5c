import torch


@torch.compile(backend="aot_eager")
def spread(x):
    x.expand(4).fill_(5)  # fill-through-expand
    return x


print(spread(torch.ones(1)))
