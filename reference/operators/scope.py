"""The numbers that no model or formula gives a meaning, and why."""

import re

from zerodim.reference.operators.catalogue import Catalogue
from zerodim.reference.operators.op import Model
from zerodim.reference.operators.schemas import kinds_taken
from zerodim.reference.operators.tags import Tag
from zerodim.reference.signature import NUMBER_KINDS

_NOTHING_MOVES = "It updates no running statistics."
_ONLY_BACKWARD = "It scales only the gradients, which the backward operator gives."

WITHOUT_EFFECT = {
    ("_batch_norm_no_update", "momentum"): _NOTHING_MOVES,
    ("_native_batch_norm_legit_no_training", "momentum"): _NOTHING_MOVES,
    ("_fake_quantize_learnable_per_channel_affine", "grad_factor"): _ONLY_BACKWARD,
    ("_fake_quantize_learnable_per_tensor_affine", "grad_factor"): _ONLY_BACKWARD,
    ("batch_norm_elemt", "eps"): "The invstd that it is given includes eps already.",
    **{
        ("result_type", name): "The kind of a number decides a dtype, and its value does not."
        for name in ("other", "scalar", "scalar1", "scalar2")
    },
}
"""By operator and parameter, the numbers that change no result."""

OUT_OF_SCOPE = {
    "They belong to a vendor's library.": r"cudnn|miopen|mps(_|$)|fbgemm|triton",
    "Resampling is about images, and not about a scalar.": r"upsample",
    "Attention is about matrices, and not about a scalar.": r"attention|sdp|transformer|mem_eff",
    "They are recurrent layers, whose number is a random dropout between layers.": (
        r"^(gru|lstm|rnn_relu|rnn_tanh)$"
    ),
    "They take or give quantized tensors.": r"^quantized_|_affine_quantized|choose_qparams",
    "They take sparse or nested tensors.": r"sparse|^sspaddmm|^native_norm|jagged|to_padded",
    "They assert something of a number, and give no value.": r"assert_scalar|sym_constrain_range",
    "They serve PyTorch's own tests.": r"^_test_",
    "They are unsafe by design: their callers check the arguments.": r"unsafe",
    "They are private steps of random operators, whose public forms are judged.": (
        r"^_philox|^_fused_dropout|^normal_functional"
    ),
    "Each driver of LAPACK reads rcond differently, and CUDA ignores it.": r"^linalg_lstsq",
}
"""By reason, a pattern of the names of operators whose numbers have no oracle."""


def without_oracle(catalogue: Catalogue) -> list[str]:
    """The operators that take a number, and have neither a model nor a formula."""
    return [
        name
        for name, op in catalogue.ops.items()
        if kinds_taken(catalogue.operators[name].overloads) & NUMBER_KINDS
        and not (isinstance(op.oracle, Model) or (op.is_lawful and Tag.FORMULA in op.tags))
    ]


def why_out_of_scope(name: str) -> str:
    """Of an operator without an oracle. Nothing, if it should have one."""
    return next((reason for reason, names in OUT_OF_SCOPE.items() if re.search(names, name)), "")
