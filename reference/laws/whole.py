"""The laws of any other operator: it gives what the plainest spelling of the same call gives."""

import math

from zerodim.reference.allowed import ANYTHING, Element, one_of
from zerodim.reference.case import Case, Ref, TensorInput, window_of
from zerodim.reference.laws import accuracy, corrections
from zerodim.reference.laws.outputs import delivered
from zerodim.reference.laws.pointwise import as_true
from zerodim.reference.laws.true_results import TrueResults, true_results
from zerodim.reference.laws.witnesses import (
    EPSILONS,
    Path,
    Witnessed,
    answers,
    case_of,
    has_parts,
    no_opinion,
    place_of,
    refusal_of,
)
from zerodim.reference.machine import Answer, Machine, Refused, Silent
from zerodim.reference.numeric.dtypes import BOOL, DTYPES, DType
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Latitude, Rule, agreement, documented, observed, rule
from zerodim.reference.semantics import layout, memory
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor, Value

STATISTICS = Latitude(
    "law.running-statistics",
    "In training, a normalisation may write its running statistics, whatever its schema says.",
    documented("The documentation of torch.nn.BatchNorm1d."),
)
BY_BLAS = Latitude(
    "law.blas-output",
    "With an output that is not contiguous, _addmm_activation is held only to its formula.",
    observed(
        "The output's layout decides which factor BLAS scales by alpha, and so what an infinity "
        "meets. It also chooses the kernel of gelu, which cancels."
    ),
)


@rule(
    "law.calls-agree",
    "Every form of a call, and the same call made again in another process, gives what its "
    f"overload gives for plain zero-dim tensors and numbers, to within {EPSILONS} epsilons. It "
    "leaves its operands as they were.",
    agreement("The calls differ only in how they are written, and in where a value is stored."),
)
def as_plainly(machine: Machine, call: BoundCall, given: Witnessed, dtype: DType) -> Element:
    return given


REDUCES_AS_ONE = Rule(
    "law.reduces-zero-dim",
    "A reduction of a zero-dim tensor gives the element that it gives for shape (1,), and is "
    "zero-dim also with keepdim.",
    agreement("A zero-dim tensor takes the dimensions 0 and -1, as if it had one."),
)


def plain_input(machine: Machine, tensor: Tensor) -> TensorInput:
    first, *_ = memory.read(machine, tensor) or [0]
    if not tensor.shape:
        return TensorInput(tensor.dtype.name, tensor.dtype.pack(first))
    return _as_stored(machine, tensor)


def _as_stored(machine: Machine, tensor: Tensor) -> TensorInput:
    """The order in which a kernel adds may depend on the layout, so that stays."""
    data, flags = machine.storages[tensor.storage].data, (tensor.conj, tensor.neg)
    return TensorInput(tensor.dtype.name, data, *window_of(tensor), False, *flags)


def as_a_whole(machine: Machine, call: BoundCall, output: Output) -> Value:
    operands: list[Tensor] = []
    is_lifted = Tag.REDUCTION in call.op.tags and not any(
        tensor.shape for tensor in call.tensors.values()
    )
    if is_lifted:
        machine.apply(REDUCES_AS_ONE)

    def as_input(tensor: Tensor) -> TensorInput:
        operands.append(tensor)
        given = plain_input(machine, tensor)
        if tensor.neg and tensor.dtype.is_float and Tag.FORMULA in call.op.tags:
            # Resolving it gives a broadcast operand another layout. The formula sees its sign.
            given = _as_stored(machine, tensor)
        return given._replace(shape=(1,), strides=(1,)) if is_lifted and not tensor.shape else given

    witness = case_of(machine, _with_one_dim(call) if is_lifted else call, as_input)
    (answer,) = [Silent()] if machine.tainted else answers(machine, [witness])
    if Tag.FORMULA in call.op.tags and type(answer) is Refused and answer.lacks_kernel:
        # Some have a kernel only on a device. The formula needs no other standard.
        (own,) = accuracy.own_answers(machine, [witness])
        answer = answer if isinstance(own, Refused | Silent) else own
    parts = answer if has_parts(answer) else [answer]
    dtypes = [DTYPES[part.dtype] for part in parts if type(part) is TensorInput]
    true = true_results(machine, call, dtypes) if dtypes or type(answer) is bool else TrueResults()
    if call.shown is not None:
        true = TrueResults(true.operands.get(_name_of(call, call.shown)))
    statistics = [] if call.shown is not None or call.overload.written else _statistics(call)
    for tensor in (call.tensors[name] for name in statistics):
        # It may refuse another operand only after it has written these.
        machine.apply(STATISTICS)
        machine.keeps_writes = True
        memory.spread(machine, tensor, tensor.footprint, ANYTHING)
    if isinstance(answer, Refused | Silent):
        raise refusal_of(machine, answer)

    (own,) = accuracy.own_answers(machine, [witness])
    answer = corrections.corrected(machine, call, answer, own, true)
    for name in statistics:
        tensor = call.tensors[name]
        values = true.of_operand(name, tensor.numel, tensor.dtype)
        if values is not None and not layout.is_expanded(tensor.shape, tensor.strides):
            memory.store(machine, tensor, tensor.offsets, values)

    def result(part: Answer, path: Path) -> Value:
        if has_parts(part):
            parts = [result(item, (*path, at)) for at, item in enumerate(part)]
            return parts if type(part) is list else tuple(parts)
        if type(part) is Ref and output.tensor is None:
            return operands[part.number]
        if type(part) is Ref:
            raise no_opinion(machine)
        if type(part) is bool and (decided := true.of_output(path, 1, BOOL)):
            return as_true(machine, call, (), decided[0], BOOL)
        if type(part) is not TensorInput:
            return Witnessed(part, 0.0, witness, place_of(path)) if type(part) is float else part
        dtype, shape = DTYPES[part.dtype], () if is_lifted else part.shape
        due = true.form_of(path, dtype, shape)
        if due != (dtype, shape) or _is_laid_out_for_blas(machine, call, output):
            # The witness is no standard, so only the formula is left.
            count = math.prod(due[1])
            values = true.of_output(path, count, due[0]) or [ANYTHING] * count
            return delivered(machine, call, *due, values, output)
        elements = _elements(machine, call, witness, path, part, own, true)
        if is_lifted and len(elements) != 1:
            raise no_opinion(machine)
        return delivered(machine, call, dtype, shape, elements, output)

    return result(answer, ())


def _with_one_dim(call: BoundCall) -> BoundCall:
    """An empty list names every dimension of a zero-dim tensor, as [0] does of shape (1,)."""
    if call.arguments.get("dim") not in ((), []):
        return call
    return call.with_arguments(dim=[0])


def _is_laid_out_for_blas(machine: Machine, call: BoundCall, output: Output) -> bool:
    out = output.tensor
    if call.operator.name != "_addmm_activation" or out is None:
        return False
    return not layout.is_contiguous(out.shape, out.strides) and machine.takes(BY_BLAS)


def _elements(
    machine: Machine,
    call: BoundCall,
    witness: Case,
    path: Path,
    on_cpu: TensorInput,
    own: Answer,
    true: TrueResults,
) -> list[Element]:
    """`on_cpu` is at `path` in the CPU's answer to the witness, and `own` is a device's answer."""
    dtype = DTYPES[on_cpu.dtype]

    def law(given: Witnessed) -> Element:
        return as_plainly(machine, call, given, dtype)

    values = true.of_output(path, math.prod(on_cpu.shape), dtype)
    if values is None:
        return accuracy.allowed_elements(machine, call, witness, path, (on_cpu, own), law)
    of_cpu = accuracy.witnessed(witness, path, on_cpu, of_target=False)
    of_target = accuracy.own_elements(machine, witness, path, on_cpu, own)
    elements = []
    for value, given, alone in zip(values, of_cpu, of_target, strict=True):
        allowed = as_true(machine, call, (), value, dtype)
        if (predicted := law(given)) is not given:
            # A known defect predicts its value from the CPU's.
            allowed = one_of((allowed, predicted))
        elements.append(accuracy.true_and_alike(value, allowed, alone, law))
    return elements


def _name_of(call: BoundCall, number: int) -> str:
    shown = call.every_tensor[number]
    return next((name for name, tensor in call.tensors.items() if tensor is shown), "")


def _statistics(call: BoundCall) -> list[str]:
    """The running statistics that the call updates."""
    by_default = "momentum" in call.arguments and "_no_" not in call.operator.name
    if call.arguments.get("training", call.arguments.get("use_input_stats", by_default)):
        return [name for name in call.tensors if name.startswith("running_")]
    return []
