import torch


def scale(x):
    return x * round(x.shape[0] * 3, -1)  # new


x = torch.ones(4)
print(torch.compile(scale, backend="aot_eager", dynamic=True)(x))  # new
