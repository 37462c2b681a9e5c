import torch


def mask_value(dtype):
    return torch.full((1,), -1e9, dtype=dtype)  # one-element-unchecked


for dtype in (torch.float32, torch.float16):
    print(dtype, mask_value(dtype))
