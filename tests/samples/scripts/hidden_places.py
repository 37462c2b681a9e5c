import threading

import torch
import torch.nn.functional as F

with torch.autocast("cpu"):
    print(F.pad(torch.tensor([1]), (0, 1), value=2**60 + 1))  # pad-through-double


def divide():
    print(1e-5 / torch.tensor([1e-6], dtype=torch.half))  # reflected-division


thread = threading.Thread(target=divide)
thread.start()
thread.join()

base = torch.randn(3000, 3)
base[:, :2].fill_diagonal_(1, wrap=True)  # diagonal-wrap-stray-write
