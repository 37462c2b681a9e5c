"""The inputs on which eager CPU is no standard for another target."""

import cmath
import math
import re
from collections.abc import Callable, Mapping, Sequence

from zerodim.reference.allowed import ANYTHING, NOT_FINITE, Element, Loose, Near, one_of, sample
from zerodim.reference.arithmetic.complexes import ZERO
from zerodim.reference.case import TensorInput
from zerodim.reference.formulas.table import FORMULAS, Over
from zerodim.reference.laws.true_results import ORDERS, TrueResults, true_results
from zerodim.reference.laws.witnesses import (
    elements_of,
    has_parts,
    is_eager_cpu,
    margin,
    no_opinion,
    size_of,
)
from zerodim.reference.machine import Answer, Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import (
    DTYPES,
    FLOAT32,
    FLOAT64,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    DType,
    Number,
)
from zerodim.reference.numeric.formats import SINGLE
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Latitude, documented, observed
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.conversion import cast


def _logit_gradient(grad: float, x: float, eps: float | None = None) -> list[Number]:
    return [ieee.divide(grad, x)] if x == 0 and (eps is None or not eps > SINGLE.smallest) else []


def _ldexp(x: Number, exponent: Number) -> list[Element]:
    if type(exponent) is complex and not cmath.isfinite(exponent):
        return [ZERO, NOT_FINITE]
    return [x * 2.0**exponent] if type(exponent) is float and abs(exponent) < 1000 else []


_DEFINED: dict[str, Callable[..., Sequence[Element]]] = {
    "logit_backward": _logit_gradient,
    "_standard_gamma_grad": lambda shape, x: [] if min(shape, x) > 0 else [ANYTHING],
    "_dirichlet_grad": lambda x, one, total: [] if 0 < x < 1 and 0 < one < total else [ANYTHING],
    "ldexp": _ldexp,
    "rsqrt": lambda z: [ZERO] if type(z) is complex and cmath.isinf(z) else [],
    **dict.fromkeys(("sinc", "special_sinc"), lambda z: [1] if size_of(z) < 1e-300 else []),
    **dict.fromkeys(("acos", "arccos"), lambda z: [cmath.acos(z)] if type(z) is complex else []),
}

DEFINITION = Latitude(
    "law.definition",
    f"On any target but eager CPU, {', '.join(_DEFINED)} may follow their definitions where the "
    "CPU does not, if no formula covers the call. "
    "A distribution's gradient has none outside its domain. An orthogonal "
    "polynomial of NaN is NaN, and one that overflows is any infinity, or NaN.",
    documented(
        "The formulas in their documentation. The CPU leaves them at zeros, "
        "infinities and branch points, and a recurrence that overflows subtracts infinities."
    ),
)
UNREQUESTED = Latitude(
    "law.unrequested",
    "On any target but eager CPU, an inverse or counts that a unique was not asked for may be "
    "empty.",
    documented("torch.unique does not return them. The CPU fills them along a dimension anyway."),
)
SAVED_STATISTICS = Latitude(
    "law.saved-statistics",
    "On any target but eager CPU, the statistics that a normalisation gives beside its result may "
    "be float32 for a 16-bit input. In evaluation mode they may hold the running mean and the "
    "reciprocal standard deviation, where the CPU's are empty.",
    observed("They serve the device's own backward operator. CUDA's differ from the CPU's so."),
)
TIES = Latitude(
    "law.ties",
    "On a device, argsort without `stable`, kthvalue, median, nanmedian and mode may give the "
    "indices that the device gives for the plainer call, if those name equal elements.",
    documented("The documentation of each leaves open which of several equal elements is named."),
)
NO_STANDARD = Latitude(
    "law.no-standard",
    "On any target but eager CPU, nothing is specified for a gradient of learnable fake "
    "quantization that its formula does not cover, "
    "a _cast_ of a float that the integer "
    "dtype cannot hold, a batch norm of no elements or with parameters that do not fit its "
    "channels, the gradient of a softmax at -0.0, or that of "
    "_masked_softmax at a zero-dim tensor. Nor is it for these calls, if they are not pointwise "
    "and their formula does not cover them: one with a number beyond the range of float32, a "
    "normalisation that subtracts the mean of an infinity, the gradient of a distance at NaN, "
    "and a backward operator with a "
    "`delta`, `beta` or `p` that its forward operator refuses.",
    observed(
        "Fake quantization rounds a tie before or after it adds the zero point. "
        "C++ leaves the cast undefined. In the others the CPU's answer is an accident of its "
        "loops: a mean of NaN for one infinity, or shape (1,) for a zero-dim gradient. It reads "
        "past parameters that are too small, and keeps in float64 what CUDA has in float32."
    ),
)


def defined_values(
    machine: Machine, call: BoundCall, row: Sequence[Number], given: Number, dtype: DType
) -> list[Element]:
    """What one element of a pointwise result may be, whatever the CPU has `given`."""
    name = call.operator.name
    if not (name in _DEFINED or "_polynomial_" in name) or is_eager_cpu(machine):
        return []
    machine.apply(DEFINITION)
    if name not in _DEFINED:
        operands = call.numbers(row)
        overflows = not cmath.isfinite(given) and all(map(cmath.isfinite, operands))
        if overflows:
            return [math.inf, -math.inf, math.nan]
        x, degree = operands
        return [math.nan] if cmath.isnan(x) and degree.real >= 1 else []
    return [
        _rounded(machine, value, dtype) for value in _DEFINED[name](*call.operands(row).values())
    ]


def _rounded(machine: Machine, value: Element, dtype: DType) -> Element:
    if isinstance(value, Loose):
        return value
    centre = sample(cast(machine, value, dtype))
    if centre and cmath.isfinite(centre):
        return one_of([centre, Near(centre, margin(centre, dtype))])
    return centre


_CASTS = {"Byte": UINT8, "Char": INT8, "Short": INT16, "Int": INT32, "Long": INT64}
_BY_ORDER = ("argsort", "kthvalue", "median", "nanmedian", "mode")
_SAVING = re.compile("(batch|layer|group|rms)_norm(?!.*backward)")
_CENTRING = re.compile("(batch|instance|layer|group)_norm(?!.*backward)")
_FLAGS = {1: "return_inverse", 2: "return_counts"}


def corrected(
    machine: Machine, call: BoundCall, answer: Answer, own: Answer, true: TrueResults
) -> Answer:
    """The CPU's answer to a call that is not pointwise, as another target may give it."""
    if is_eager_cpu(machine):
        return answer
    # The formula of an update judges its operands, and has no result to cover.
    is_update = (call.operator.name, Over.UPDATES) in FORMULAS
    is_left = Tag.FORMULA in call.op.tags and not (is_update or _is_covered(answer, true))
    is_open = (is_left and _is_beyond_its_formula(machine, call)) or _has_no_standard(machine, call)
    if is_open and machine.takes(NO_STANDARD):
        raise no_opinion(machine)
    if _has_ties(machine, call) and machine.takes(TIES):
        if type(answer) is not tuple:
            return _indices(machine, call, answer, own)
        if type(own) is tuple and len(own) == len(answer):
            return answer[0], _indices(machine, call, answer[1], own[1])
    if (
        _SAVING.search(call.operator.name)
        and "input" in call.tensors
        and machine.takes(SAVED_STATISTICS)
    ):
        return _saved_as_on_cuda(call, answer, own)
    is_unique = call.operator.name.startswith("unique_")
    if not (is_unique and type(answer) is tuple and machine.takes(UNREQUESTED)):
        return answer
    return tuple(
        part._replace(data=b"", shape=(0,), strides=(1,))
        if type(part) is TensorInput and at in _FLAGS and not call.arguments.get(_FLAGS[at])
        else part
        for at, part in enumerate(answer)
    )


def _saved_as_on_cuda(call: BoundCall, answer: Answer, own: Answer) -> Answer:
    if type(answer) is not tuple:
        return answer
    name, shape = call.operator.name, call.tensors["input"].shape
    is_evaluation = "_no_" in name or call.arguments.get("training") is False
    first = 0 if name == "batch_norm_update_stats" else 1
    theirs = own if type(own) is tuple and len(own) == len(answer) else (None,) * len(answer)

    def saved(on_cpu: Answer, on_device: Answer) -> Answer:
        if type(on_cpu) is not TensorInput or not DTYPES[on_cpu.dtype].is_float:
            return on_cpu
        dtype = FLOAT64 if on_cpu.dtype == "float64" else FLOAT32
        if not is_evaluation and on_cpu.dtype == dtype.name:
            return on_cpu
        if not is_evaluation:
            data = b"".join(map(dtype.pack, elements_of(on_cpu)))
            on_cpu = on_cpu._replace(dtype=dtype.name, data=data)
        elif len(shape) > 1:
            on_cpu = TensorInput(dtype.name, bytes(dtype.size * shape[1]), shape[1:2], (1,))
        # The CPU's values have too few digits, or are not there.
        if type(on_device) is TensorInput and on_device.dtype == on_cpu.dtype:
            return on_device if on_device.shape == on_cpu.shape else on_cpu
        return on_cpu

    return (*answer[:first], *map(saved, answer[first:], theirs[first:]))


def _has_ties(machine: Machine, call: BoundCall) -> bool:
    if call.operator.name not in _BY_ORDER or call.arguments.get("stable"):
        return False
    elements = memory.read(machine, call.tensors["self"])
    return len({x if x == x else None for x in elements}) < len(elements)


def _indices(machine: Machine, call: BoundCall, on_cpu: Answer, own: Answer) -> Answer:
    """The device's, if they name the same values as the CPU's, and no element twice."""
    if type(on_cpu) is not TensorInput or type(own) is not TensorInput:
        return on_cpu
    tensor, dim = call.tensors["self"], call.integer("dim", -1)
    size = tensor.shape[dim]
    if (own.dtype, own.shape) != (on_cpu.dtype, on_cpu.shape):
        return on_cpu
    due, indices = ([int(index.real) for index in elements_of(side)] for side in (on_cpu, own))
    if not all(0 <= index < size for index in indices):
        return on_cpu
    step = math.prod(tensor.shape[dim:][1:])
    per_slice = size if call.operator.name == "argsort" else 1
    starts = [at // (per_slice * step) * size * step + at % step for at in range(len(indices))]
    right, named = (
        [start + index * step for start, index in zip(starts, given, strict=True)]
        for given in (due, indices)
    )
    elements = [x if x == x else None for x in memory.read(machine, tensor)]
    is_alike = all(
        elements[one] == elements[other] for one, other in zip(right, named, strict=True)
    )
    return own if is_alike and len(set(named)) == len(named) else on_cpu


def _is_covered(answer: Answer, true: TrueResults) -> bool:
    """Whether the formula bounds every element of the first result."""
    first = answer[0] if has_parts(answer) and answer else answer
    if type(first) is not TensorInput:
        return true.outputs is not None
    return true.of_output((), math.prod(first.shape), DTYPES[first.dtype]) is not None


def _is_beyond_its_formula(machine: Machine, call: BoundCall) -> bool:
    name = call.operator.name
    numbers = {own: x for own, x in call.arguments.items() if type(x) is float}
    if name.endswith("backward") and _is_refused_forward(numbers):
        return True
    if _CENTRING.search(name) and any(
        map(cmath.isinf, memory.read(machine, call.tensors["input"]))
    ):
        return True
    elements = (x for tensor in call.tensors.values() for x in memory.read(machine, tensor))
    if name.endswith("dist_backward") and any(map(cmath.isnan, elements)):
        return True
    sizes = (abs(x) for own, x in numbers.items() if math.isfinite(x) or own not in ORDERS)
    return any(size > SINGLE.largest or 0 < size < SINGLE.smallest for size in sizes)


def _is_refused_forward(numbers: Mapping[str, float]) -> bool:
    return numbers.get("delta", 1) <= 0 or min(numbers.get("p", 0), numbers.get("beta", 0)) < 0


def _has_no_standard(machine: Machine, call: BoundCall) -> bool:
    name, first = call.operator.name, next(iter(call.tensors.values()), None)
    if first is None:
        return False
    if "batch_norm" in name:
        shapes = {tensor.shape for tensor in call.tensors.values()}
        is_misshapen = "backward" not in name and not shapes <= {first.shape, first.shape[1:2]}
        return not first.numel or is_misshapen
    if name.startswith("_fake_quantize_learnable") and name.endswith("backward"):
        return true_results(machine, call, ()).outputs is None
    if name == "_masked_softmax_backward":
        return not first.shape
    if not first.dtype.is_float:
        return False
    if dtype := _CASTS.get(name.removeprefix("_cast_")):
        return not all(
            dtype.lowest - 1 < x < dtype.highest + 1 for x in memory.read_reals(machine, first)
        )
    return name.endswith("softmax_backward_data") and "-0.0" in map(
        repr, memory.read(machine, first)
    )
