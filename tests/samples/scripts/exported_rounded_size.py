import torch


class Counted(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.factor = torch.nn.Linear(2, 2), 3
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls.add_(1)
        return self.linear(x) * self.factor + self.calls


class Scale(torch.nn.Module):
    def forward(self, x):
        return x * round(x.shape[0] * 3, -1)  # new


counted = Counted()
exported = torch.export.export(counted, (torch.ones(3, 2),)).run_decompositions().module()
counted.factor = 5
print(exported(torch.randn(3, 2)), exported(torch.randn(3, 2)))

x = torch.ones(4)
program = torch.export.export(Scale(), (x,), dynamic_shapes=({0: torch.export.Dim.AUTO},))
print(program.module()(x))  # new
