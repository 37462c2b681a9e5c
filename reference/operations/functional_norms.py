"""The norms, distances and normalisations that Python offers through a function of its own."""

import math

from zerodim.reference.errors import NotModelled
from zerodim.reference.laws.lawful import lawful
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.operators.declaring import wrapper
from zerodim.reference.operators.wrapping import as_itself, as_operator, composite, ruled_out
from zerodim.reference.semantics import layout
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Ints, Scalar
from zerodim.reference.tensor import Tensor, Value, is_sequence

_COMPUTE_MODES = {
    "use_mm_for_euclid_dist_if_necessary": None,
    "use_mm_for_euclid_dist": 1,
    "donot_use_mm_for_euclid_dist": 2,
}
_CUDNN = True
"""The default of torch.backends.cudnn.enabled."""


@wrapper(".norm()", "norm")
@wrapper("torch.norm", "norm")
def norm(
    machine: Machine,
    input: Tensor,
    p: Scalar | str | None = "fro",
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    dtype: DType | None = None,
) -> Value:
    if isinstance(p, str) and (p != "fro" or (is_sequence(dim) and len(dim) > 2)):
        raise NotModelled("a matrix norm by name; write it as torch.linalg.matrix_norm")
    order = 2 if p is None or isinstance(p, str) else p
    options = {"dtype": dtype} if out is None else {"dtype": dtype, "out": out}
    return as_operator(machine, "linalg_vector_norm", input, order, dim, keepdim, **options)


@wrapper("torch.cdist", "cdist")
def cdist(
    machine: Machine,
    x1: Tensor,
    x2: Tensor,
    p: Scalar = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Value:
    if compute_mode not in _COMPUTE_MODES:
        raise Refusal(lawful, Cause.ANY, f"there is no compute_mode {compute_mode!r}")
    return as_operator(machine, "cdist", x1, x2, p, _COMPUTE_MODES[compute_mode])


@composite("normalize")
def normalize(
    machine: Machine,
    input: Tensor,
    p: float = 2.0,
    dim: Ints = 1,
    eps: float = 1e-12,
    out: Tensor | None = None,
) -> Value:
    return as_itself(machine, out, input=input, p=p, dim=dim, eps=eps)


@composite("local_response_norm")
def local_response_norm(
    machine: Machine,
    input: Tensor,
    size: int,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1.0,
) -> Value:
    if size > layout.MAX_ELEMENTS // max(input.numel, 1):
        raise NotModelled("local_response_norm with a window this large")
    return as_itself(machine, input=input, size=size, alpha=alpha, beta=beta, k=k)


def _require_several(machine: Machine, count: int) -> None:
    if count == 1:
        ruled_out(machine, "its statistics would be those of one value")


@wrapper("F.batch_norm", "batch_norm")
def batch_norm(
    machine: Machine,
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: Scalar = 0.1,
    eps: Scalar = 1e-5,
) -> Value:
    if training:
        _require_several(machine, math.prod((*input.shape[:1], *input.shape[2:])))
    if (least := as_scalar(machine, eps).real) < 0 or (training and least == 0):
        ruled_out(machine, "eps is not positive")
    operands = input, weight, bias, running_mean, running_var
    return as_operator(machine, "batch_norm", *operands, training, momentum, eps, _CUDNN)


@wrapper("F.instance_norm", "instance_norm")
def instance_norm(
    machine: Machine,
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: Scalar = 0.1,
    eps: Scalar = 1e-5,
) -> Value:
    if use_input_stats:
        _require_several(machine, math.prod(input.shape[2:]))
    operands = input, weight, bias, running_mean, running_var
    return as_operator(machine, "instance_norm", *operands, use_input_stats, momentum, eps, _CUDNN)


@wrapper("F.group_norm", "group_norm")
def group_norm(
    machine: Machine,
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: Scalar = 1e-5,
) -> Value:
    if num_groups < 1:
        raise Refusal(lawful, Cause.ANY, "there are no groups")
    _require_several(machine, input.numel // num_groups)
    return as_operator(machine, "group_norm", input, num_groups, weight, bias, eps)


@wrapper("F.layer_norm", "layer_norm")
def layer_norm(
    machine: Machine,
    input: Tensor,
    normalized_shape: Ints,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: Scalar = 1e-5,
) -> Value:
    return as_operator(machine, "layer_norm", input, normalized_shape, weight, bias, eps)


@wrapper("F.rms_norm", "rms_norm")
def rms_norm(
    machine: Machine,
    input: Tensor,
    normalized_shape: Ints,
    weight: Tensor | None = None,
    eps: Scalar | None = None,
) -> Value:
    return as_operator(machine, "rms_norm", input, normalized_shape, weight, eps)
