"""Turns a failure into the check that its repro makes."""

from collections.abc import Sequence

from zerodim.conformance.executor.protocol import Raised
from zerodim.conformance.judge.elements import WrongElements, element_at
from zerodim.conformance.judge.mismatch import Aspect, Probe
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.repro.assembly import Check
from zerodim.reference.allowed import (
    NOT_FINITE,
    AtLeast,
    Both,
    Element,
    Loose,
    Near,
    OneOf,
    Parts,
    Within,
    admits,
)
from zerodim.reference.case import references, window_of
from zerodim.reference.laws.witnesses import Witnessed
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.semantics import memory
from zerodim.reference.source import literals, printer, views
from zerodim.reference.source.description import SHOWN
from zerodim.reference.source.training_loop import function_lines, loop_lines
from zerodim.reference.tensor import Size, Tensor, TorchDevice, Value, is_list_or_tuple
from zerodim.reference.training import TRAIN, training_of
from zerodim.reports.results import Symptom

_SOURCES = {
    Aspect.VALUE: "{name}",
    Aspect.DTYPE: "{name}.dtype",
    Aspect.SHAPE: "tuple({name}.shape)",
    Aspect.ALIASING: "({name}.untyped_storage()._cdata == {other}.untyped_storage()._cdata)",
    Aspect.STRIDE: "{name}.stride({dim})",
    Aspect.OFFSET: "{name}.storage_offset()",
    Aspect.STORAGE_SIZE: "{name}.untyped_storage().nbytes()",
    Aspect.LAZY_BITS: "({name}.is_conj(), {name}.is_neg())",
    Aspect.REQUIRES_GRAD: "{name}.requires_grad",
    Aspect.QUARTILE: "sorted({name}.flatten().tolist())[{rank}]",
}


def check_for(failure: Failure, names: Sequence[str]) -> Check:
    mismatch, result = failure.mismatch, failure.snapshot.result
    raised = isinstance(result, Raised)
    if mismatch.kind == Symptom.MISSING_ERROR:
        return Check(must_raise=failure.right.refusals[0].reason)
    is_wrong_error = mismatch.kind in (Symptom.INTERNAL_ASSERTION, Symptom.WRONG_ERROR)
    if type(result) is Raised and is_wrong_error and failure.right.refusals:
        wording = "INTERNAL ASSERT" if "INTERNAL ASSERT" in result.message else result.message[:40]
        return Check(must_raise=failure.right.refusals[0].reason, wrong_wording=wording)
    if mismatch.variable < 0:
        return Check(may_raise=not raised, may_hang=mismatch.kind == Symptom.HANG)
    name, other = mismatch.probe.part_of(names[mismatch.variable]), mismatch.probe.other
    if mismatch.elements and (other := same_computation(failure)) is not None:
        pair = [names[other], name]
        view, _, positions = mismatch.elements
        if failure.right.tensor(other).shape != view.shape:
            pair = [f"{pair[0]}.flatten()[0]", f"{pair[1]}.flatten()[{positions[0]}]"]
        got, holds = f"{pair[0]}.tolist(), {pair[1]}.tolist()", "repr(got[0]) == repr(got[1])"
    elif mismatch.elements:
        got, holds = _element_check(failure, mismatch.elements, name)
    elif mismatch.probe.aspect is Aspect.DEVICE:
        got, holds = _device_check(name, str(mismatch.expected))
    else:
        got = probe_source(mismatch.probe, name, names)
        holds = condition("got", mismatch.expected, failure.right.device)
    variables = [mismatch.variable] if other is None else [mismatch.variable, other]
    lines = [*_plain_run(mismatch.expected), f"got = {got}"]
    return Check(lines, holds, variables, may_raise=raised)


def broken_part(expected: Element, observed: Number) -> Element:
    """Of two demands, the one that is not met. A true value goes before another call's answer."""
    if not isinstance(expected, Both):
        return expected
    parts = [broken_part(part, observed) for part in (expected.first, expected.second)]
    broken = [part for part in parts if not admits(part, observed)]
    return min(broken, key=lambda part: isinstance(part, Witnessed), default=expected)


def _plain_run(expected: Value) -> list[str]:
    """Defines the function that makes a training run's witness. Any other is one expression."""
    if not isinstance(expected, Witnessed) or expected.witness.steps[0].call != TRAIN:
        return []
    witness, names = expected.witness, printer.names_of(expected.witness)
    body = [
        *printer.input_lines(witness.inputs, names, "cpu"),
        *loop_lines(training_of(witness.steps[0]), names, "result"),
    ]
    return ["", "", *function_lines("plain_run", (), body), "", ""]


def probe_source(probe: Probe, name: str, names: Sequence[str]) -> str:
    other = "" if probe.other is None else names[probe.other]
    return _SOURCES[probe.aspect].format(name=name, dim=probe.dim, rank=probe.rank, other=other)


def same_computation(failure: Failure) -> int | None:
    """An earlier variable that the result must equal, whichever allowed value that has."""
    first, variable = failure.right.agrees_with, failure.mismatch.variable
    return first if variable == len(failure.right.variables) - 1 else None


def _device_check(tensor: str, device: str) -> tuple[str, str]:
    """What to get, and what must hold of it."""
    got = f'({tensor}.device.type, {tensor}.is_cpu, {tensor}.is_cuda, ".cuda." in {tensor}.type())'
    return got, f"got == {(device, device == 'cpu', device == 'cuda', device == 'cuda')}"


def _element_check(failure: Failure, wrong: WrongElements, tensor: str) -> tuple[str, str]:
    view, observed, positions = wrong
    variable = failure.mismatch.variable
    is_input = variable < len(failure.case.inputs)
    if is_input and window_of(given := failure.right.tensor(variable)) != window_of(view):
        if given.shape or view.numel > 1:
            tensor += f".as_strided({view.shape}, (1,), 0)"
        else:
            view = given
    if is_input and (view.conj or view.neg):
        # Reading through a lazy view would run the kernels that wrote through it, and hide this.
        tensor += views.flags_source(view.conj, view.neg)
        view = view._replace(conj=False, neg=False)
    if view.dtype.is_quantized:
        tensor += ".int_repr()"
    elif view.dtype.is_opaque:
        tensor += f".view(torch.uint{8 * view.dtype.size})"
    elif view.dtype.is_bool and element_at(view, observed, positions[0]).real > 1:
        right = int(memory.read_reals(failure.right, view, [view.offsets[positions[0]]])[0])
        return f"{tensor}.view(torch.uint8).flatten()[{positions[0]}].tolist()", f"got == {right}"
    tensor += ".flatten()" if len(view.shape) > 1 else ""
    values = memory.expected(failure.right, view) if view.numel <= SHOWN else None
    if values is not None and not (
        view.shape and any(isinstance(value, Loose) for value in values)
    ):
        expected = values if view.shape else values[0]
    else:
        tensor += f"[{positions[0]}]"
        (expected,) = memory.expected(failure.right, view, [view.offsets[positions[0]]])
    return f"{tensor}.tolist()", condition("got", expected, failure.right.device)


def condition(got: str, expected: Value, device: str = "cpu") -> str:
    """Python source that is true if `got` is an allowed value."""
    if isinstance(expected, OneOf):
        return f"({' or '.join(condition(got, option, device) for option in expected.options)})"
    if isinstance(expected, Both):
        both = (condition(got, part, device) for part in (expected.first, expected.second))
        return " and ".join(f"({part})" for part in both)
    if isinstance(expected, Parts):
        parts = (condition(f"{got}.{part}", getattr(expected, part)) for part in ("real", "imag"))
        return " and ".join(parts)
    if isinstance(expected, Witnessed):
        return _agrees(got, expected, device if expected.of_target else "cpu")
    if isinstance(expected, Within):
        return f"{literals.number(expected.low)} <= {got} <= {literals.number(expected.high)}"
    if isinstance(expected, Near):
        return f"abs({got} - ({literals.number(expected.centre)})) <= {expected.radius!r}"
    if isinstance(expected, AtLeast):
        return f"{got} >= {expected.bound}"
    if expected is NOT_FINITE:
        return f"{got} - {got} != 0"
    if isinstance(expected, Loose):
        return "True"
    if type(expected) is Tensor:
        return f"isinstance({got}, torch.Tensor)"
    if is_list_or_tuple(expected) and any(type(part) is Tensor for part in expected):
        return f"isinstance({got}, {type(expected).__name__}) and len({got}) == {len(expected)}"
    if type(expected) is TorchDevice:
        return f"{got}.type == {expected.type!r}"
    if type(expected) in (DType, Size, str) or (
        type(expected) is tuple and all(type(part) is int for part in expected)
    ):
        return f"{got} == {expected!r}"
    # repr tells 0.0 from -0.0 and 1 from 1.0, and holds one NaN equal to another.
    return f'repr({got}) == "{expected!r}"'


def witness_source(expected: Witnessed, device: str) -> str:
    witness = expected.witness
    names = [printer.input_source(given, device) for given in witness.inputs]
    step, *shows = witness.steps
    # A second step shows an operand that the first has mutated.
    for number in references(tuple(shows)):
        names[number] = f"(mutated := {names[number]})"
    call = "plain_run()" if step.call == TRAIN else literals.step_source(step, names, device)
    return f"({call}, mutated)[1]" if shows else call


def _agrees(got: str, expected: Witnessed, device: str) -> str:
    """It makes the witness's call too, since either of the two may be the one that is mended."""
    alone = f"(alone := {witness_source(expected, device)}{expected.place})"
    near = f" or 0 < abs({got} - alone) <= {expected.radius!r}" if expected.radius else ""
    return f"repr({got}) == repr{alone}{near}"
