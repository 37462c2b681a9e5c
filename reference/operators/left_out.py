"""The operators that have no cases, and why."""

import re

from zerodim.reference.formulas.table import has_formula
from zerodim.reference.operators.schemas import Operator, kinds_taken
from zerodim.reference.signature import Takes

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
    """Nothing, if it can be tested."""
    if "random" in operator.tags:
        return "it is random"
    # Whatever else it is for, a public operator is held to what it does with a scalar.
    is_central = operator.takes_scalar and not operator.name.startswith("_")
    if operator.is_aten and not is_central:
        for reason, names in _PATTERNS.items():
            if names.search(operator.name):
                return reason
    if "view" in operator.tags:
        return "it gives a view, or changes a tensor's layout"
    unless = "" if operator.is_aten else ", and has no sample"
    if not operator.callable:
        return f"it takes an argument of a type that no case has{unless}"
    if not operator.functional and operator.is_aten and not has_formula(operator.name):
        return "it writes its operands without checking them, and has no formula"
    operands = Takes.TENSOR, Takes.TENSORS, Takes.SCALAR, Takes.FLOAT
    if kinds_taken(operator.primary).isdisjoint(operands) and not operator.samples:
        return f"it takes no tensor and no scalar{unless}"
    return ""
