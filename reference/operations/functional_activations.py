"""The activations of torch.nn.functional that are written in Python."""

from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.operators.calling import run
from zerodim.reference.operators.declaring import wrapper
from zerodim.reference.operators.tags import Tag
from zerodim.reference.operators.wrapping import as_itself, as_operator, composite
from zerodim.reference.signature import Dim, Scalar
from zerodim.reference.tensor import Tensor, Value


def _with_inplace(name: str) -> None:
    @wrapper(f"F.{name}", name)
    def activation(machine: Machine, input: Tensor, inplace: bool = False) -> Value:
        return as_operator(machine, f"{name}_" if inplace else name, input)


def _with_alpha(name: str) -> None:
    @wrapper(f"F.{name}", name)
    def activation(
        machine: Machine, input: Tensor, alpha: Scalar = 1.0, inplace: bool = False
    ) -> Value:
        return as_operator(machine, f"{name}_" if inplace else name, input, alpha)


def _plain(call: str, name: str) -> None:
    @wrapper(call, name)
    def activation(machine: Machine, input: Tensor) -> Value:
        return as_operator(machine, name, input)


def _of_several(name: str) -> None:
    @composite(name, Tag.POINTWISE | Tag.COMPOSITE)
    def activation(machine: Machine, input: Tensor) -> Value:
        return as_itself(machine, input=input)


for _name in ("relu", "relu6", "selu", "silu", "mish", "hardsigmoid", "hardswish"):
    _with_inplace(_name)
_with_alpha("elu")
_with_alpha("celu")
_plain("F.logsigmoid", "log_sigmoid")
_plain("F.sigmoid", "sigmoid")
_plain("F.tanh", "tanh")
_of_several("softsign")
_of_several("tanhshrink")


@wrapper("F.leaky_relu_", "leaky_relu")
def leaky_relu_(machine: Machine, input: Tensor, negative_slope: Scalar = 0.01) -> Value:
    return run(machine.forms["F.leaky_relu"], machine, [input, negative_slope, True], {})


@wrapper("F.rrelu_", "rrelu")
def rrelu_(
    machine: Machine,
    input: Tensor,
    lower: Scalar = 1 / 8,
    upper: Scalar = 1 / 3,
    training: bool = False,
) -> Value:
    return run(machine.forms["F.rrelu"], machine, [input, lower, upper, training, True], {})


@wrapper("F.glu", "glu")
def glu(machine: Machine, input: Tensor, dim: Dim = -1) -> Value:
    return as_operator(machine, "glu", input, dim)


@wrapper("F.log_softmax", "log_softmax")
def log_softmax(machine: Machine, input: Tensor, dim: Dim, *, dtype: DType | None = None) -> Value:
    return as_operator(machine, "log_softmax", input, dim, dtype=dtype)


@wrapper("F.softmin", "softmax")
def softmin(machine: Machine, input: Tensor, dim: Dim, *, dtype: DType | None = None) -> Value:
    return as_operator(machine, "softmax", as_operator(machine, "neg", input), dim, dtype=dtype)
