import torch


@torch.compile(backend="aot_eager")
def windows(x):
    x.unfold(0, 2, 3).fill_(5)  # write-through-unfold
    return x


print(windows(torch.ones(5)))
