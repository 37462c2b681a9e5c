"""Says of each operator whether it is modelled, lawful or left out, and why."""

import re
from collections.abc import Mapping
from enum import Enum
from typing import Any, NamedTuple

from zerodim.reference.schemas import OPERATORS, Overload, Parameter
from zerodim.reference.signature import Takes


class Kind(Enum):
    POINTWISE = "pointwise"
    REDUCTION = "reduction"
    OTHER = "other"


class Operator(NamedTuple):
    name: str
    """ATen's own, or `namespace::name`."""
    bindings: tuple[str, ...]
    tags: frozenset[str]
    overloads: tuple[Overload, ...]

    @property
    def path(self) -> str:
        return f"torch.ops.{'aten.' * self.is_aten}{self.name.replace('::', '.')}"

    @property
    def label(self) -> str:
        """Its name as an operation. A `::` tells a reader that only a build can vouch for it."""
        if self.is_aten and self.name not in OPERATORS:
            return f"aten::{self.name}"
        # Python's own `complex` has that name.
        return "complex_tensor" if self.name == "complex" else self.name

    @property
    def in_place_name(self) -> str:
        return f"__i{self.name[2:]}" if self.name.endswith("__") else f"{self.name}_"

    @property
    def is_aten(self) -> bool:
        return "::" not in self.name

    @property
    def kind(self) -> Kind:
        if self.name in _ALSO_POINTWISE or ("pointwise" in self.tags and self.name != "equal"):
            return Kind.POINTWISE
        is_reduction = "reduction" in self.tags or self.name in _ALSO_REDUCTIONS
        return Kind.REDUCTION if is_reduction else Kind.OTHER

    @property
    def takes_scalar(self) -> bool:
        parameters = (part for each in self.overloads for part in each.parameters)
        return any(part.takes & {Takes.SCALAR, Takes.SCALARS} for part in parameters)

    @property
    def functional(self) -> list[Overload]:
        """The overloads that write nothing, and whose arguments can be made."""
        return [each for each in self.overloads if not written(each) and can_be_called(each)]


def operator_of(name: str, entry: Mapping[str, Any]) -> Operator:
    overloads = tuple(Overload(*each) for each in entry["overloads"].items())
    return Operator(name, tuple(entry["bindings"]), frozenset(entry["tags"]), overloads)


def written(overload: Overload) -> list[Parameter]:
    return [each for each in overload.parameters if each.is_written]


_MADE = {
    *(Takes.TENSOR, Takes.TENSORS, Takes.SCALAR, Takes.SCALARS, Takes.INT, Takes.INTS),
    *(Takes.FLOAT, Takes.BOOL, Takes.DTYPE, Takes.NONE),
}


def can_be_called(overload: Overload) -> bool:
    return all(
        each.has_default or each.takes & _MADE or each.name == "reduce"
        for each in overload.parameters
    )


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ALSO_POINTWISE = _names("""
    __and__ __or__ _add_relu _dirichlet_grad _prelu_kernel
    _standard_gamma_grad absolute arccos arccosh arcsin arcsinh arctan arctan2 arctanh elu_backward
    fix hardshrink_backward hardsigmoid_backward hardswish hardswish_backward hardtanh_backward
    isclose isreal complex leaky_relu_backward log_sigmoid log_sigmoid_backward
    mish_backward polar softplus_backward softshrink_backward special_digamma special_erf
    special_erfc special_erfinv special_exp2 special_expit special_expm1 special_gammainc
    special_gammaincc special_gammaln special_i0 special_log1p special_logit special_multigammaln
    special_ndtr special_polygamma special_psi special_round special_sinc special_xlogy
""")
"""These compute each element from its own operands, although PyTorch does not tag them so."""
_ALSO_REDUCTIONS = _names("""
    _aminmax _is_all_true _is_any_true dist kthvalue median mode nanmean nanmedian special_logsumexp
""")

_LEFT_OUT = {
    "sparse and nested tensors are not covered": (
        r"sparse|nested|jagged|_(csr|coo|cslt)(_|$)|coalesce|^_?(hsp|s)mm$"
        r"|_spdiags|_spsolve"
        r"|to_dense|to_padded|_dim[IV]$|_nnz|dense_dim|^_?(c?row_|c?col_)?(indices|values)_copy$"
    ),
    "it is for quantized or packed tensors": (
        r"(?<!fake_)quantiz|^q_|qscheme|fbgemm|_dyn_quant|int[48]pack|_wrapped_|int_repr|qparams$"
    ),
    "it is one vendor's": r"cudnn|miopen|mkldnn|mps(_|$)|nnpack|cufft|triton|vulkan",
    "its result is not initialised": r"(^|_)empty",
    "it serves PyTorch's own tests": r"^_test_|^_foobar$",
    "it is about autograd, memory or the process, and not about values": (
        r"^_?(backward|print|version|output_nr|retains?_grad|set_data|record_stream|data)$|pin_memory"
        r"|is_pinned|_dual|batch_dim|_lazy_clone|_propagate_xla|_copy_from|_make_dep|_fw_primal"
        r"|storage|stride$|is_set_to|internal_overlap|is_contiguous|is_conj|is_neg|^_(functional_)?assert"
        r"|_shape_as_tensor|^(_to_cpu|get_device|lift)$|is_leaf|is_inference|shallow_copy"
        r"|sym_constrain|as_strided|_reshape_alias"
    ),
    "it is unsafe by design: its caller checks the arguments": r"unsafe",
    "it allocates by a size that it reads unchecked, which could exhaust the machine": r"^_fft_",
    "it is random": r"^_philox|^_sobol",
}
_PATTERNS = {reason: re.compile(names) for reason, names in _LEFT_OUT.items()}


def why_left_out(operator: Operator) -> str:
    """Nothing, if the laws hold for it."""
    if "random" in operator.tags:
        return "it is random"
    # Whatever else it is for, a public operator is held to what it does with a scalar.
    is_central = operator.takes_scalar and not operator.name.startswith("_")
    for reason, names in _PATTERNS.items() if operator.is_aten and not is_central else ():
        if names.search(operator.name):
            return reason
    if "view" in operator.tags:
        return "it gives a view, or changes a tensor's layout"
    if not operator.functional:
        if all(map(written, operator.overloads)):
            return "it has no form that leaves its operands as they are"
        return "it takes an argument of a type that no case has"
    taken = {
        kind for each in operator.functional for part in each.parameters for kind in part.takes
    }
    if taken.isdisjoint((Takes.TENSOR, Takes.TENSORS, Takes.SCALAR)):
        return "it takes no tensor and no scalar"
    return ""
