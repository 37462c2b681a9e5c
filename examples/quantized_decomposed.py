"""Samples and references for two of PyTorch's own operators outside ATen.

zerodim run --import examples.quantized_decomposed --op 'quantized_decomposed::*quantize_per_tensor'
"""

import torch
import torch.ao.quantization.fx._decomposed

from zerodim.conformance import sample

ops = torch.ops.quantized_decomposed
x, q = torch.randn(2, 3), torch.tensor([[-128, 0, 5], [127, -7, 64]], dtype=torch.int8)
scale, zero_point = torch.tensor(0.1, dtype=torch.float64), torch.tensor(3)
low, high = torch.tensor(-128), torch.tensor(127)


@sample(ops.quantize_per_tensor, x, 0.1, 3, -128, 127, torch.int8)
@sample(ops.quantize_per_tensor, x, scale, zero_point, -128, 127, torch.int8)
@sample(ops.quantize_per_tensor, x, scale, zero_point, low, high, torch.int8)
def quantize(x, scale, zero_point, low, high, dtype):
    return (
        ((x.float() / float(scale)).round() + int(zero_point)).clamp(int(low), int(high)).to(dtype)
    )


@sample(ops.dequantize_per_tensor, q, 0.1, 3, -128, 127, torch.int8)
@sample(ops.dequantize_per_tensor, q, scale, zero_point, -128, 127, torch.int8)
@sample(ops.dequantize_per_tensor, q, scale, zero_point, low, high, torch.int8)
def dequantize(q, scale, zero_point, low, high, dtype):
    return (q.float() - int(zero_point)) * float(scale)
