"""The witness of a training run: the same run with numbers, in the loop, on longer real tensors."""

import cmath
import math

from zerodim.reference.case import Argument, TensorInput
from zerodim.reference.numeric.dtypes import DTYPES, FLOAT32, FLOAT64, DType, Number
from zerodim.reference.semantics import layout
from zerodim.reference.training import IMPLEMENTATIONS, Call, Training

BY_ELEMENT = frozenset(
    {"SGD", "ASGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "NAdam", "RAdam"}
    | {"RMSprop", "Rprop", "SparseAdam"}
)
"""The optimizers that update each element by its own gradient."""
_REAL_PARTS = {"complex64": FLOAT32, "complex128": FLOAT64}


def tensors_in(given: tuple[Argument, ...]) -> list[TensorInput]:
    return [tensor for tensor in given if type(tensor) is TensorInput]


def shown_by(tensor: TensorInput) -> list[Number]:
    dtype, data = DTYPES[tensor.dtype], tensor.data
    assert isinstance(data, bytes)
    starts = (dtype.size * at for at in layout.offsets(tensor.shape, tensor.strides, tensor.offset))
    return [dtype.unpack(data[start : start + dtype.size]) for start in starts]


def reals_of(tensor: TensorInput) -> list[float]:
    if tensor.dtype not in _REAL_PARTS:
        return [element.real for element in shown_by(tensor)]
    return [part for element in shown_by(tensor) for part in (element.real, element.imag)]


def number_of(value: Argument) -> Argument:
    return shown_by(value)[0] if type(value) is TensorInput else value


def dense_tensor(dtype: DType, shape: layout.Shape, elements: list[Number]) -> TensorInput:
    data = b"".join(map(dtype.pack, elements))
    return TensorInput(dtype.name, data, shape, layout.contiguous_strides(shape))


def overflows(training: Training) -> bool:
    gradients = tensors_in(training.gradients)
    return not all(cmath.isfinite(element) for tensor in gradients for element in shown_by(tensor))


def has_transposed(training: Training) -> bool:
    """Whether a parameter is laid out otherwise than its gradient."""
    parameters = tensors_in(training.parameters)
    return not all(layout.is_contiguous(tensor.shape, tensor.strides) for tensor in parameters)


def is_coupled(training: Training) -> bool:
    """Whether each parameter depends on the gradients of all."""
    by_norm = training.clip is not None and training.clip.name == "clip_grad_norm_"
    return by_norm or training.optimizer.name == "LBFGS"


def plainest(training: Training) -> Training:
    plain = training.with_values(lambda call, name, value: number_of(value)).changed(_in_the_loop)
    # A scale is a power of two, so it changes nothing unless a step is skipped.
    needs_scaler = training.scaler and (training.report == "scales" or overflows(training))
    return plain._replace(
        parameters=tuple(_longer(training, given, ()) for given in tensors_in(training.parameters)),
        gradients=tuple(
            _longer(training, given, given.shape[:1]) for given in tensors_in(training.gradients)
        ),
        scaler=plain.scaler if needs_scaler else None,
        reload=False,
    )


def _in_the_loop(call: Call) -> Call:
    plain = call.without(*IMPLEMENTATIONS)
    has_foreach = call.name in BY_ELEMENT - {"SparseAdam"} or "foreach" in call.options
    # On the CPU only clipping takes `foreach` by default, but a later release may change that.
    return plain.with_options(foreach=False) if has_foreach or "clip" in call.name else plain


def _longer(training: Training, tensor: TensorInput, rows: layout.Shape) -> TensorInput:
    """Each row of the tensor begins with the elements that it had, in row-major order."""
    name, clip = training.optimizer.name, training.clip
    dtype, shape, elements = DTYPES[tensor.dtype], tensor.shape[len(rows) :], shown_by(tensor)
    takes_zeros = name in BY_ELEMENT or name == "LBFGS"
    # Only in the 2-norm does a complex number count as its two parts.
    if takes_zeros and dtype.is_complex and (not clip or clip.options.get("norm_type", 2) == 2):
        dtype, shape, elements = _REAL_PARTS[dtype.name], (*shape, 2), [*reals_of(tensor)]
    count = math.prod(shape)
    if takes_zeros and count < 2:
        # An element that is zero, as its gradient is, adds nothing to a norm.
        padded = [[*elements[at : at + count], 0.0, 0.0][:2] for at in range(math.prod(rows))]
        shape, elements = (2,), [element for row in padded for element in row]
    elif name == "Adafactor" and shape in ((), (1,)) and not is_coupled(training):
        # It goes by the mean square, which a second copy leaves as it is.
        shape, elements = (2,), [element for element in elements for _ in range(2)]
    return dense_tensor(dtype, (*rows, *(shape or (1,))), elements)
