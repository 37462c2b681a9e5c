import torch
import torch.nn.functional as F


class Weighted(torch.nn.Module):
    def forward(self, x, y, weight):
        return F.l1_loss(x, y, weight=weight) * 0.5  # new


inputs = torch.tensor([1.0, 3.0]), torch.zeros(2), torch.tensor([1.0, 3.0])
program = torch.export.export(Weighted(), inputs)
print(program.module()(*inputs))  # new
