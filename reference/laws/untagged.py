"""Tells whether an operator from outside ATen is pointwise, if no tag says so."""

from functools import partial

from zerodim.reference.allowed import sample
from zerodim.reference.case import TensorInput
from zerodim.reference.laws.witnesses import Witnessed, answers, case_of, elements_of, margin
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.semantics import layout
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.tensor import Tensor

_PROBES = (
    ((2, 3), (3, 0.5, 2, 0.25, 1, 0)),
    ((4,), (0, 2, 0.5, 3)),
    ((3,), (0.25, 100, 1)),
    ((2,), (0.5, 0.25)),
)
"""The same numbers in other places and company, at sizes too small for a vector's tail."""


def acts_by_element(machine: Machine, call: BoundCall) -> bool:
    """Whether equal operands give equal results, and not all results are one."""
    first = next(iter(call.tensors.values()), None)
    if first is None or any(
        tensor.shape not in ((), first.shape) for tensor in call.tensors.values()
    ):
        return False
    leading = [call.tensors[name] for name in call.leading]

    def probe(shape: layout.Shape, numbers: tuple[float, ...], tensor: Tensor) -> TensorInput:
        dtype = tensor.dtype
        # Beside zero-dim operands, a zero-dim one may be an operand too.
        if not (tensor.shape or tensor is first or (not first.shape and tensor in leading)):
            shape, numbers = (), (2,)
        data = b"".join(dtype.pack(sample(cast(machine, number, dtype))) for number in numbers)
        return TensorInput(dtype.name, data, shape, layout.contiguous_strides(shape))

    cases = [case_of(machine, call, partial(probe, *sample)) for sample in _PROBES]
    given: dict[float, Witnessed] = {}
    for (shape, numbers), case, answer in zip(_PROBES, cases, answers(machine, cases), strict=True):
        if type(answer) is not TensorInput or answer.shape != shape:
            return False
        for number, element in zip(numbers, elements_of(answer), strict=True):
            own = Witnessed(element, margin(element, DTYPES[answer.dtype]), case, "")
            if not given.setdefault(number, own).admits(element):
                return False
    return len({repr(witnessed.centre) for witnessed in given.values()}) > 1
