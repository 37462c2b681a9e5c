import torch


class Gate(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.calls = torch.nn.Linear(3, 3), 0

    def forward(self, x):
        self.calls += 1
        print("call", self.calls)
        return (x * 0.5 + 1).clamp(max=1.25), self.linear(x).masked_fill(x > 0, -1.0)


torch.manual_seed(0)
gate = torch.compile(Gate(), backend="aot_eager")
for _ in range(2):
    print([each.tolist() for each in gate(torch.randn(3))])
