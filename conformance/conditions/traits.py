"""Describes a case in the terms of `reports/conditions.py`."""

import cmath
import math

from zerodim.conformance.conditions.analysis import (
    StepAnalysis,
    is_about_gradients,
    principal_step,
    suspects,
)
from zerodim.conformance.conditions.trainings import training_traits
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.machines import Quick
from zerodim.conformance.judge.verdict import Failure
from zerodim.reference.allowed import admits, identical
from zerodim.reference.case import Case, NumpyScalar, TensorInput, references, wrappings_of
from zerodim.reference.interpreter import start, stepping
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import FLOAT32, INTEGERS, NUMBERS, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operators.catalogue import op_of
from zerodim.reference.operators.op import Style
from zerodim.reference.semantics import layout, memory
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.python_numbers import PYTHON_NUMBER
from zerodim.reference.tensor import Tensor, Value, expect_tensor, is_list_or_tuple, unwrapped
from zerodim.reference.training import TRAIN
from zerodim.reports.conditions import BOTH, ONE_STEP

_NO_OPTIONS = ("dtype", "device", "out", "requires_grad")
_LARGE = 2**24
_VIEWS = {
    (False, False): "plain",
    (True, False): "conjugate",
    (False, True): "negative",
    (True, True): "conjugate and negative",
}


def analysis_of(case: Case, judge: Judge, failure: Failure | None = None) -> StepAnalysis:
    """Of the step that the failure is about. Without a failure, as if the last step had one."""
    last = failure.snapshot.step if failure else len(case.steps) - 1
    steps = suspects(failure) if failure and not judge.sees_steps else range(last, -1, -1)
    return analysis_at(case, judge, principal_step(case, steps, judge.sees_steps), failure)


def analysis_at(case: Case, judge: Judge, step: int, failure: Failure | None) -> StepAnalysis:
    if failure and len(failure.before.variables) == len(case.inputs) + step:
        return StepAnalysis(case, failure.before)
    ask = failure.before.ask if failure else judge.ask
    machine = start(Quick, case, judge.edition, judge.device_type, ask, judge.catalogue)
    before: Machine = machine.fork(Quick)
    for _ in stepping(machine, case.steps[:step]):
        before = before if machine.refusals else machine.fork(Quick)
    return StepAnalysis(case, before)


def traits_of(analysis: StepAnalysis, failure: Failure | None = None) -> dict[str, str]:
    if analysis.step.call == TRAIN:
        return training_traits(analysis)
    case, tensor = analysis.case, focus_of(analysis)
    last = case.steps[failure.snapshot.step if failure else -1]
    context = "differentiated" if is_about_gradients(last) else "a plain call"
    is_program = any(step.hidden for step in case.steps[:-1])
    return {
        "ops": PYTHON_NUMBER if analysis.is_on_numbers else analysis.form.op.name,
        "dtypes": tensor.dtype.name,
        **_of_value(analysis, tensor.dtype),
        "rank": str(len(tensor.shape)) if len(tensor.shape) < 2 else "2 or more",
        "size": str(max(tensor.numel, 0)),
        "layout": _layout(tensor),
        "view": _VIEWS[tensor.conj, tensor.neg],
        **_of_wrappings(analysis),
        **_of_element(analysis, failure),
        "selector": _selector(analysis),
        **_of_index(analysis),
        "form": _form(analysis),
        "options": _options(analysis),
        "default": case.default_dtype,
        "context": "a later call" if case.earlier and not is_program else context,
        "steps": " then ".join(analysis.before.forms[step.call].op.name for step in case.steps)
        if is_program
        else ONE_STEP,
    }


def focus_of(analysis: StepAnalysis) -> Tensor:
    """The tensor that is written, or computed on. A factory that refuses has one in mind."""
    if not analysis.makes_its_subject and analysis.subject:
        return analysis.subject
    if analysis.result:
        return analysis.result
    out = analysis.keyword("out")
    model = expect_tensor(out) if out else analysis.subject or Tensor(FLOAT32, 0, (), ())
    dtypes = [operand for operand in analysis.operands if type(operand) is DType]
    model = model._replace(dtype=dtypes[0]) if dtypes else model
    if not analysis.roles.sizes:
        return model
    given = [analysis.after.operands[at] for at in analysis.roles.sizes]
    sizes = given[0] if is_list_or_tuple(given[0]) else given
    shape = tuple(size for size in sizes if type(size) is int)
    shape = shape if len(shape) == len(sizes) else ()
    if out and model.shape == shape:
        return model
    return Tensor(model.dtype, 0, shape, layout.contiguous_strides(shape))


def blind_spots(analysis: StepAnalysis) -> set[str]:
    """The reasons for which a wrong or a missing write might not show."""
    tensor, subject = focus_of(analysis), analysis.subject
    if not tensor.numel or _selector(analysis).startswith("empty"):
        return {"no element"}
    found = {"shared elements"} if tensor.is_expanded else set()
    written = subject if _form(analysis) == "in place" else analysis.result
    if not (subject and written) or tensor.numel > layout.MAX_ELEMENTS:
        return found
    is_idle = memory.raw(analysis.before, subject) == memory.raw(analysis.after, written)
    return found | {"no change"} if is_idle else found


def hides_a_stray_write(analysis: StepAnalysis, is_after: bool) -> bool:
    """Whether the subject has no neighbour on that side, or one that holds the value already."""
    subject = analysis.subject
    if not subject or _form(analysis) != "in place" or not subject.dtype.is_numeric:
        return False
    data, dtype = analysis.before.storages[subject.storage].data, subject.dtype
    if not isinstance(data, bytes):
        return False
    own = set(subject.footprint)
    side = range(subject.offset, len(data) // dtype.size) if is_after else range(subject.offset)
    place = next((at for at in side[:: 1 if is_after else -1] if at not in own), None)
    if place is None:
        return True
    machine = analysis.before.fork(Quick)
    value = cast(machine, number_in(machine, analysis.at(analysis.value_place)) or 0, dtype)
    return admits(value, memory.read(machine, subject, [place])[0])


def number_in(machine: Machine, value: Value) -> Number | None:
    """Of a tensor, the first element."""
    if type(value) is Tensor and value.numel and value.dtype.is_numeric:
        value = memory.read(machine.fork(Quick), value, [value.offset])[0]
    number = unwrapped(value)
    return number if isinstance(number, NUMBERS) else None


def _of_value(analysis: StepAnalysis, dtype: DType) -> dict[str, str]:
    if analysis.value_place is None:
        return {"value": "absent", "type": "absent", "operand": "absent", "side": "right"}
    value = analysis.at(analysis.value_place)
    number = number_in(analysis.before, value)
    operand = "NumPy scalar" if type(value) is NumpyScalar else "number"
    source = "plain"
    if type(value) is Tensor:
        source = "conjugate or negative" if value.conj or value.neg else source
        source = "at an offset" if value.offset and source == "plain" else source
        apart = value.on_cpu and analysis.before.device != "cpu"
        zero_dim = "zero-dim CPU tensor" if apart else "zero-dim tensor"
        operand = "longer tensor" if value.shape else zero_dim
    # Python computes in floats if either operand is one.
    is_in_floats = analysis.is_on_numbers and float in map(type, analysis.operands)
    return {
        "value": kind_of(number, dtype),
        "type": "absent" if number is None else "float" if is_in_floats else type(number).__name__,
        "operand": operand,
        "source": source,
        **({"holder": value.dtype.name} if type(value) is Tensor else {}),
        "side": "left" if analysis.value_place < (analysis.subject_place or 0) else "right",
    }


def kind_of(number: Number | None, dtype: DType) -> str:
    """What the number is to the dtype. A complex one is of the kinds of its components."""
    if number is None:
        return "no number"
    if type(number) is not complex or not dtype.is_complex:
        return "out of range" if number.imag else _kind_of_real(number.real, dtype)
    parts = [part for part in (number.real, number.imag) if not identical(part, 0.0)] or [0.0]
    return BOTH.join(sorted({_kind_of_real(part, dtype) for part in parts}))


def _kind_of_real(number: float, dtype: DType) -> str:
    if number != number or abs(number) == math.inf:
        return "NaN" if number != number else "infinite"
    if not number:
        return "-0.0" if math.copysign(1, number) < 0 else "zero"
    if dtype.is_inexact:
        if abs(number) > dtype.form.largest:
            return "out of range"
        if abs(number) < math.ldexp(1, dtype.form.min_exponent):
            return "subnormal"
    elif not dtype.is_opaque and not dtype.lowest <= number <= dtype.highest:
        return "out of range"
    if round_to(number, dtype.form) != number if dtype.is_inexact else number % 1:
        return "inexact"
    if abs(number) > _LARGE:
        return "large"
    return "one" if number == 1 else "negative" if number < 0 else "positive"


def _layout(tensor: Tensor) -> str:
    names = ["expanded"] if tensor.numel > 1 and 0 in tensor.strides else []
    if tensor.is_contiguous:
        return BOTH.join(["offset" if tensor.offset else "contiguous", *names])
    moving = [dim for dim, size in enumerate(tensor.shape) if size > 1 and tensor.strides[dim]]
    shape, strides = (
        tuple(numbers[dim] for dim in moving) for numbers in (tensor.shape, tensor.strides)
    )
    rest = tensor.restride(shape, strides)
    if not rest.is_dense:
        overlaps = rest.numel <= layout.MAX_ELEMENTS and rest.overlaps_itself
        count = len(set(rest.offsets)) if overlaps else rest.numel
        if overlaps:
            names.append("overlapping")
        if count < layout.extent(shape, strides):
            names.append("strided")
    if list(strides) != sorted(strides, reverse=True):
        names.append("transposed")
    return BOTH.join(names)


def _of_wrappings(analysis: StepAnalysis) -> dict[str, str]:
    """Of the subject, and of the other tensors. Nothing in a case of plain tensors."""
    case, step, place = analysis.case, analysis.step, analysis.subject_place
    if not wrappings_of(case):
        return {}
    arguments = [*step.args, *(value for _, value in step.kwargs)]
    subject = [] if place is None else references(arguments[place])[:1]
    others = {
        _wrapping_of(case, number)
        for number in references(step)
        if number not in subject and type(analysis.before.variables[number]) is Tensor
    }
    return {
        "wrapping": _wrapping_of(case, subject[0]) if subject else "absent",
        "beside": BOTH.join(sorted(others)) or "absent",
    }


def _wrapping_of(case: Case, variable: int) -> str:
    """Such as `plain` or `COO`, and for a result `sum of Shard(0)`: its step and its input."""
    if variable < len(case.inputs):
        given = case.inputs[variable]
        return given.wrapping.name if type(given) is TensorInput and given.wrapping else "plain"
    step = case.steps[variable - len(case.inputs)]
    sources = (_wrapping_of(case, number).rpartition(" of ")[2] for number in references(step))
    source = next((source for source in sources if source != "plain"), None)
    return f"{op_of(step).name} of {source}" if source else "plain"


def _of_element(analysis: StepAnalysis, failure: Failure | None) -> dict[str, str]:
    """What the subject held where the result is first wrong, or else all that it holds."""
    subject, wrong = analysis.subject, failure and failure.mismatch.elements
    if analysis.makes_its_subject or not subject or not subject.dtype.is_numeric:
        return {}
    offsets = subject.offsets[:32] if subject.numel <= layout.MAX_ELEMENTS else []
    if wrong and wrong.view.storage == subject.storage and wrong.view.dtype is subject.dtype:
        offsets = [wrong.view.offsets[wrong.positions[0]]]
    elif wrong and wrong.view.shape == subject.shape:
        offsets = [subject.offsets[wrong.positions[0]]]
    held = analysis.before.storages[subject.storage].data
    if not isinstance(held, bytes) or max(offsets, default=0) * subject.dtype.size >= len(held):
        return {}
    kinds = set(map(_element_kind, memory.read(analysis.before.fork(Quick), subject, offsets)))
    return {"element": BOTH.join(sorted(kinds))} if kinds else {}


def _element_kind(element: Number) -> str:
    if not cmath.isfinite(element):
        return "NaN" if cmath.isnan(element) else "infinite"
    return "zero" if not element else "negative" if element.real < 0 else "positive"


def _selecting(analysis: StepAnalysis) -> list[Value]:
    given = [analysis.after.operands[at] for at in analysis.roles.selectors]
    return [
        part
        for argument in given
        for part in (argument if type(argument) is tuple else (argument,))
    ]


def _of_index(analysis: StepAnalysis) -> dict[str, str]:
    numbers: list[Value] = []
    for part in _selecting(analysis):
        if type(part) is Tensor and part.dtype in INTEGERS and part.numel <= layout.MAX_ELEMENTS:
            numbers += memory.read(analysis.before.fork(Quick), part)
        else:
            numbers += part if type(part) is list else [part]
    integers = [leaf for leaf in numbers if type(leaf) is int]
    return {"index": "negative" if min(integers) < 0 else "zero or more"} if integers else {}


def _selector(analysis: StepAnalysis) -> str:
    parts = _selecting(analysis)
    tensor = next((part for part in parts if type(part) is Tensor), None)
    if not analysis.roles.selectors:
        return "absent"
    if tensor is None:
        return "a list" if list in map(type, parts) else "basic"
    extent = "zero-dim" if not tensor.shape else ("empty", "single", "longer")[min(tensor.numel, 2)]
    apart = tensor.on_cpu and analysis.before.device != "cpu"
    return f"{extent} {tensor.dtype.name}{' on the CPU' if apart else ''}"


def _form(analysis: StepAnalysis) -> str:
    name = analysis.form.op.name
    if analysis.form.style is Style.FOREACH or name.startswith("_foreach_"):
        return "on lists"
    if analysis.keyword("out"):
        return "with out="
    writes = analysis.form.in_place or name.endswith("_") or name == "setitem"
    return "in place" if writes or analysis.keyword("inplace") else "plain"


def _options(analysis: StepAnalysis) -> str:
    if analysis.is_on_numbers:
        return analysis.step.call
    first, ignored = len(analysis.step.args), {*_NO_OPTIONS, "inplace"}
    if analysis.form.op.family == "reduction":
        # Elsewhere it is the dtype of the case.
        ignored.discard("dtype")
    return (
        " and ".join(
            f"{name}={value}" if type(value) is str else name
            for at, (name, value) in enumerate(analysis.step.kwargs, first)
            if name not in ignored and at != analysis.value_place
        )
        or "absent"
    )
