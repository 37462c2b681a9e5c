import torch
import torch.nn.functional as F


def in_wider_dtypes(graph, examples):
    """Like a compiler that fuses everything, it rounds only its results."""

    def run(*inputs):
        wide = graph(*(given.double() for given in inputs))
        return [part.to(plain.dtype) for part, plain in zip(wide, graph(*inputs), strict=True)]

    return run


def rounds(x, half, brain):
    normal = F.layer_norm(brain * 0.37 + 1.1, (512,), eps=1e-3)
    return [
        *(normal, (normal * 3).floor(), normal > 0.1, normal.argmax(-1), brain.softmax(-1).log()),
        *(F.gelu(x * 4), (x - x.mean()).sum(), (x * 1e3).sin(), x * 1.1 - x - x * 0.1),
        *(half * 0.1 + 3 - 3, half > 0.1, half * 1e-4 * 1e-3 * 1e4, (half * 8).long()),
        *((brain @ brain.T).tanh(), (brain * 1.01 - brain).sign(), 1 / (brain * 0.3 - 0.1)),
    ]


torch.manual_seed(0)
x = torch.randn(8, 512)
print(torch.compile(rounds, backend=in_wider_dtypes)(x, x.half(), x.bfloat16())[0].sum())
