import torch


def divide(x, value):
    return x / value  # stale-signed-zero


compiled = torch.compile(divide, backend="aot_eager")
print(compiled(torch.ones(2), 0.0), compiled(torch.ones(2), -0.0))
