import torch

divisor = torch.tensor([-1, -1])
for value in [*range(50), -(2**63)]:
    x = torch.tensor([value, 1])
    print(torch.div(x, divisor, rounding_mode="trunc"))  # trunc-division-kills-process
