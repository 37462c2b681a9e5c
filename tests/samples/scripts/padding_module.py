import torch


class Pad(torch.nn.Module):
    def forward(self, ids):
        return torch.nn.functional.pad(ids, (1, 0), value=2**53 + 1)  # pad-through-double


torch.manual_seed(0)
print(Pad()(torch.randint(100, (2, 3))))
