import threading
import warnings

import torch

torch.manual_seed(0)
x, y = torch.rand(40) + 1, torch.rand(40) + 1
print(torch.Tensor.__rdiv__(y, x).sum(), torch.logsumexp(torch.tensor(0.0), ()))
attention = torch.jit.script(torch.nn.MultiheadAttention(8, 2))
print(attention(*[torch.ones(3, 1, 8)] * 3)[0].sum())
with warnings.catch_warnings(record=True) as caught:
    torch.ones(2, dtype=torch.complex64).float()
print([(warning.filename == __file__, warning.lineno) for warning in caught])
with torch.autocast("cpu"):
    scores = torch.addmm(x[:2], x.view(2, 20), y.view(20, 2).bfloat16(), beta=0.3)
    print(scores, torch.nn.functional.cross_entropy(scores, torch.tensor([0, 1])))
threads = [threading.Thread(target=lambda: [x * step for step in range(9)]) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
