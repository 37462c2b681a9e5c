"""A kernel library, as a user has one. The operators whose names begin with `sound` are right."""

from typing import Optional

import torch
import torch._decomp
from torch import Tensor
from torch.library import custom_op

from zerodim.conformance import sample

ROWS, WEIGHT = torch.randn(2, 4), torch.rand(4) + 0.5


def operator(*mutates):
    return lambda function: custom_op(f"lib::{function.__name__}", function, mutates_args=mutates)


def rms_norm(x, weight, eps):
    wide = x.double()
    return (wide / (wide.square().mean(-1, keepdim=True) + eps).sqrt() * weight).to(x.dtype)


def _rms_norm(x, weight, eps):
    torch._check(x.dim() == 2 and x.is_contiguous() and x.shape[1] % 4 == 0)
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * torch.rsqrt((wide * wide).sum(1, keepdim=True) / x.shape[1] + eps) * weight).to(
        x
    )


@operator()
def sound_rms_norm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    return _rms_norm(x, weight, eps)


@operator()
def fixed_eps(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    return _rms_norm(x, weight, 1e-6)


@operator("out", "residual")
def sound_add_norm(out: Tensor, residual: Tensor, x: Tensor, weight: Tensor, eps: float) -> None:
    out.copy_(_rms_norm(residual + x, weight, eps))
    residual += x


@operator("out", "residual")
def keeps_residual(out: Tensor, residual: Tensor, x: Tensor, weight: Tensor, eps: float) -> None:
    out.copy_(_rms_norm(residual + x, weight, eps))


sample(sound_rms_norm, ROWS, WEIGHT)(rms_norm)
sample("lib::fixed_eps", ROWS, WEIGHT)(rms_norm)


@sample(sound_add_norm, torch.empty(2, 4), ROWS * 2, ROWS, WEIGHT, 1e-5)
@sample(torch.ops.lib.keeps_residual, torch.empty(2, 4), ROWS * 2, ROWS, WEIGHT, eps=1e-5)
def add_norm(out, residual, x, weight, eps):
    out.copy_(rms_norm(residual.add_(x), weight, eps))


@operator()
def sound_axpy(x: Tensor, y: Optional[Tensor], alpha: float) -> Tensor:  # noqa: UP045
    torch._check(x.is_contiguous(), lambda: "x must be contiguous")
    wide = x.double() * alpha
    return (wide if y is None else wide + y).to(x.dtype)


@operator()
def narrows_alpha(x: Tensor, y: Optional[Tensor], alpha: float) -> Tensor:  # noqa: UP045
    return x * torch.tensor(alpha).item() + (0 if y is None else y)


@sample(sound_axpy, ROWS, ROWS, 0.5)
@sample(narrows_alpha, ROWS, ROWS, 0.5)
def axpy(x, y, alpha):
    return x * alpha if y is None else x * alpha + y


@operator()
def sound_quantize(x: Tensor, scale: Tensor) -> Tensor:
    return (x.float() * (1 / scale.float().reshape(()))).round().clamp(-128, 127).to(torch.int8)


@operator()
def rounds_ties_up(x: Tensor, scale: Tensor) -> Tensor:
    return (x.float() / scale.item() + 0.5).floor().clamp(-128, 127).to(torch.int8)


@sample(sound_quantize, ROWS, torch.tensor([0.1]))
@sample(rounds_ties_up, ROWS, torch.tensor([0.1]))
def quantize(x, scale):
    return (x.float() / scale.item()).round().clamp(-128, 127).to(torch.int8)


@operator("x")
def loses_the_sign_(x: Tensor, value: float) -> None:
    x.fill_(value or 0.0)


sample(loses_the_sign_, ROWS, 1.5)(Tensor.fill_)

# These have neither a sample nor a reference.


@operator("x")
def sound_scale_(x: Tensor, factor: float) -> None:
    x.mul_(factor)


@operator("out")
def sound_scale_into(out: Tensor, x: Tensor, factor: float) -> None:
    torch._check(out.shape == x.shape)
    out.copy_(x * factor)


@operator()
def sound_look(x: Tensor, limit: float) -> None:
    x.gt(limit)


@operator("out")
def skips_zero_dim(out: Tensor, x: Tensor, factor: float) -> None:
    torch._check(out.shape == x.shape)
    if x.dim():
        out.copy_(x * factor)


@operator("x")
def writes_the_gaps_(x: Tensor, value: float) -> None:
    x.as_strided((x.numel(),), (1,)).fill_(value)


@operator()
def scribbles(x: Tensor, limit: float) -> None:
    x.fill_(limit)


@operator()
def needs_a_mode(x: Tensor, mode: str) -> Tensor:
    return x.clone()


# These have other implementations.


def with_fake(name, fake, reference=None):
    def kernel(x: Tensor, factor: float) -> Tensor:
        return (x * factor).contiguous()

    declared = custom_op(f"lib::{name}", kernel, mutates_args=())
    declared.register_fake(fake)
    sample(declared, ROWS, 0.5)(reference)
    return getattr(torch.ops.lib, name).default


def like(x, factor):
    return x.new_empty(x.shape)


@custom_op("lib::of_a_matrix", mutates_args=())
def of_a_matrix(x: Tensor, factor: float) -> Tensor:
    assert x.dim() == 2
    return (x * factor).contiguous()


of_a_matrix.register_fake(lambda x, _: x.new_empty(x.shape[:2]))
sample(of_a_matrix, ROWS, 0.5)(torch.mul)

with_fake("sound_fake", like)
with_fake("fake_of_values", lambda x, _: x.new_empty(torch.library.get_ctx().new_dynamic_size()))
with_fake("fake_in_float32", lambda x, _: x.new_empty(x.shape).float(), lambda x, y: x * y)
with_fake("fake_keeps_strides", lambda x, _: torch.empty_like(x))
register = torch._decomp.register_decomposition
register(with_fake("sound_decomposition", like))(lambda x, factor: factor * x)
register(with_fake("decomposes_otherwise", like))(lambda x, factor: x * (factor or 1))
register(with_fake("decomposes_wrongly", like, torch.mul))(lambda x, factor: x * (factor or 1))
