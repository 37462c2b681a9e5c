import torch


def drops_zeros(graph, examples):
    return lambda x: (x.clone(),)


def add_zero(x):
    return x + 0.0  # new


print(torch.compile(add_zero, backend=drops_zeros)(torch.tensor([-0.0, 1.0])))
