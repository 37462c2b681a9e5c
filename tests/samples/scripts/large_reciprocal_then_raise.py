import torch

torch.manual_seed(0)
x = torch.rand(300, 200).half() * 1e-5
assert (1e-5 / x).isfinite().all(), "overflow"  # reflected-division
