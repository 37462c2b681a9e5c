"""What the rest of zerodim may ask about an operation, beyond its schemas and its oracle."""

from enum import Flag, auto

from zerodim.reference.operators.schemas import Operator


class Tag(Flag):
    NONE = 0
    POINTWISE = auto()
    """Each element of the result comes from the same element of each operand."""
    REDUCTION = auto()
    """It reduces, scans or sorts along a dimension."""
    MONOTONE = auto()
    """On each side of zero, it only rises or only falls with an operand."""
    ROUNDS = auto()
    """Its results are rounded, so in place it may leave an element as it was."""
    VIEW = auto()
    """Its result shows the elements of its operand."""
    COPIES = auto()
    """It may copy elements, and computes nothing."""
    FILL = auto()
    """It writes constants into a tensor that exists."""
    FACTORY = auto()
    """It makes a tensor that holds one constant, or nothing yet."""
    METADATA = auto()
    """It reads no element, and gives no tensor."""
    UNPROMOTED = auto()
    """Its operands play different parts, or must be of one dtype."""
    FORMULA = auto()
    """It is lawful, and `reference/formulas/` gives its true value."""
    COMPOSITE = auto()
    """It has no kernel of its own, so each step of its formula is rounded to the dtype."""
    ALIAS = auto()
    """It only calls another operator, with the same arguments."""
    EXTREME = auto()
    """It gives the greater or the lesser of two numbers, and so either of two zeros."""
    PARTLY_ON_CPU = auto()
    """On a device it keeps a tensor on the CPU, or lacks a buffer that the CPU has."""
    CUDA_COMPLEX32 = auto()
    CUDA_FLOAT8 = auto()
    """CUDA must have a kernel for complex32, or for the signed float8 dtypes."""


_UNTAGGED = {
    Tag.POINTWISE: """
        __and__ __or__ _add_relu _dirichlet_grad _prelu_kernel _standard_gamma_grad absolute arccos
        arccosh arcsin arcsinh arctan arctan2 arctanh elu_backward fix hardshrink_backward
        hardsigmoid_backward hardswish hardswish_backward hardtanh_backward isclose isreal complex
        leaky_relu_backward log_sigmoid log_sigmoid_backward mish_backward polar softplus_backward
        softshrink_backward special_digamma special_erf special_erfc special_erfinv special_exp2
        special_expit special_expm1 special_gammainc special_gammaincc special_gammaln special_i0
        special_log1p special_logit special_multigammaln special_ndtr special_polygamma special_psi
        special_round special_sinc special_xlogy
    """,
    Tag.REDUCTION: """
        _aminmax _is_all_true _is_any_true dist kthvalue median mode nanmean nanmedian
        special_logsumexp
    """,
    Tag.UNPROMOTED: """
        ldexp native_dropout_backward _prelu_kernel isclose polar complex mish_backward
    """,
    Tag.COMPOSITE: "isclose ldexp mvlgamma special_multigammaln special_ndtr",
    Tag.ALIAS: """
        absolute arccos arccosh arcsin arcsinh arctan arctan2 arctanh fix special_digamma
        special_erf special_erfc special_erfinv special_exp2 special_expit special_expm1
        special_gammainc special_gammaincc special_gammaln special_i0 special_log1p special_logit
        special_multigammaln special_polygamma special_psi special_round special_sinc special_xlogy
        trapz
    """,
    Tag.EXTREME: "relu relu6 fmax fmin",
    Tag.PARTLY_ON_CPU: "_pack_padded_sequence choose_qparams_optimized log_sigmoid_forward",
}
"""What PyTorch's tags do not say of its operators."""
_NAMES = {tag: frozenset(names.split()) for tag, names in _UNTAGGED.items()}


def tags_of(operator: Operator) -> Tag:
    """Those that it has before a model adds any."""
    tags = Tag.ROUNDS
    for tag, names in _NAMES.items():
        if operator.name in names:
            tags |= tag
    # equal has the tag, but gives one bool.
    if "pointwise" in operator.tags and operator.name != "equal":
        tags |= Tag.POINTWISE
    if "reduction" in operator.tags and Tag.POINTWISE not in tags:
        tags |= Tag.REDUCTION
    return tags
