"""Turns a fault into the check that its repro makes."""

from collections.abc import Sequence
from typing import Any

from zerodim.conformance.executor.protocol import Raised
from zerodim.conformance.judge.elements import element_at
from zerodim.conformance.judge.verdict import Failure
from zerodim.reference.allowed import NOT_FINITE, AtLeast, Both, Loose, Near, OneOf, Parts
from zerodim.reference.case import Case, window_of
from zerodim.reference.laws.witnesses import Witnessed
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.devices import Device
from zerodim.reference.source import literals, printer
from zerodim.reference.source.description import SHOWN
from zerodim.reference.tensor import Size, Tensor
from zerodim.reports.repro import Check
from zerodim.reports.results import Symptom


def check_for(case: Case, fault: Failure, names: Sequence[str]) -> Check:
    mismatch, result = fault.mismatch, fault.snapshot.result
    raised = isinstance(result, Raised)
    if mismatch.kind == Symptom.MISSING_ERROR:
        return Check(must_raise=fault.right.refusals[0].reason)
    if mismatch.kind in (Symptom.INTERNAL_ASSERTION, Symptom.WRONG_ERROR) and fault.right.refusals:
        wording = "INTERNAL ASSERT" if "INTERNAL ASSERT" in result.message else result.message[:40]
        return Check(must_raise=fault.right.refusals[0].reason, wrong_wording=wording)
    if mismatch.variable < 0:
        return Check(may_raise=not raised, may_hang=mismatch.kind == Symptom.HANG)
    probe = mismatch.probe.format(names[mismatch.variable], names=names)
    earlier, device = _same_computation(fault), fault.right.device
    if mismatch.elements and earlier is not None:
        view, _, positions = mismatch.elements
        pair = [names[earlier], probe]
        if fault.right.variables[earlier].shape != view.shape:
            pair = [f"{pair[0]}.flatten()[0]", f"{pair[1]}.flatten()[{positions[0]}]"]
        lines = [
            f"got = {pair[0]}.tolist(), {pair[1]}.tolist()",
            "assert repr(got[0]) == repr(got[1]), got",
        ]
    elif mismatch.elements:
        lines = _element_check(case, fault, probe)
    elif mismatch.kind == Symptom.WRONG_DEVICE and isinstance(mismatch.expected, str):
        lines = _device_check(probe.removesuffix(".device.type"), mismatch.expected)
    else:
        lines = [f"got = {probe}", f"assert {condition('got', mismatch.expected, device)}, got"]
    mentioned = [number for number, name in enumerate(names) if f"{name}." in "".join(lines)]
    return Check(lines, [mismatch.variable, *mentioned], may_raise=raised)


def _same_computation(fault: Failure) -> int | None:
    """An earlier variable that the result must equal, whichever allowed value that has."""
    first, variable = fault.right.agrees_with, fault.mismatch.variable
    return first if variable == len(fault.right.variables) - 1 else None


def _device_check(tensor: str, device: str) -> list[str]:
    asked = f"{tensor}.device.type, {tensor}.is_cpu, {tensor}.is_cuda"
    asked += f', ".cuda." in {tensor}.type()'
    return [
        f"got = ({asked})",
        f"assert got == {(device, device == 'cpu', *[device == 'cuda'] * 2)}, got",
    ]


def _element_check(case: Case, fault: Failure, tensor: str) -> list[str]:
    assert fault.mismatch.elements is not None
    view, observed, positions = fault.mismatch.elements
    variable = fault.mismatch.variable
    if variable < len(case.inputs) and window_of(fault.right.variables[variable]) != window_of(
        view
    ):
        given: Tensor = fault.right.variables[variable]
        if given.shape or view.numel > 1:
            tensor += f".as_strided({view.shape}, (1,), 0)"
        else:
            view = given
    if (view.conj or view.neg) and variable < len(case.inputs):
        # Reading through a lazy view would run the kernels that wrote through it, and undo a fault.
        tensor += ".conj()" * view.conj + "._neg_view()" * view.neg
        view = view._replace(conj=False, neg=False)
    if view.dtype.is_quantized:
        tensor += ".int_repr()"
    elif view.dtype.is_opaque:
        tensor += f".view(torch.uint{8 * view.dtype.size})"
    elif view.dtype.is_bool and element_at(view, observed, positions[0]) > 1:
        right = int(memory.read(fault.right, view, [view.offsets[positions[0]]])[0])
        return [
            f"got = {tensor}.view(torch.uint8).flatten()[{positions[0]}].tolist()",
            f"assert got == {right}, got",
        ]
    tensor += ".flatten()" if len(view.shape) > 1 else ""
    values = memory.expected(fault.right, view) if view.numel <= SHOWN else None
    if values is not None and not (
        view.shape and any(isinstance(value, Loose) for value in values)
    ):
        expected = values if view.shape else values[0]
    else:
        tensor += f"[{positions[0]}]"
        (expected,) = memory.expected(fault.right, view, [view.offsets[positions[0]]])
    allowed = condition("got", expected, fault.right.device)
    return [f"got = {tensor}.tolist()", f"assert {allowed}, got"]


def condition(got: str, expected: Any, device: str = "cpu") -> str:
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
    if type(expected) in (list, tuple) and any(type(part) is Tensor for part in expected):
        return f"isinstance({got}, {type(expected).__name__}) and len({got}) == {len(expected)}"
    if type(expected) is Device:
        return f"{got}.type == {expected.type!r}"
    if type(expected) in (DType, Size, str) or (
        type(expected) is tuple and all(type(part) is int for part in expected)
    ):
        return f"{got} == {expected!r}"
    # repr tells 0.0 from -0.0 and 1 from 1.0, and holds one NaN equal to another.
    return f'repr({got}) == "{expected!r}"'


def _agrees(got: str, expected: Witnessed, device: str) -> str:
    """It makes the witness's call too, since either of the two may be the one that is mended."""
    witness = expected.witness
    names = [
        line[3:] for line in printer.input_lines(witness.inputs, [""] * len(witness.inputs), device)
    ]
    alone = f"(alone := {literals.step_source(witness.steps[0], names, device)}{expected.place})"
    near = f" or 0 < abs({got} - alone) <= {expected.radius!r}" * bool(expected.radius)
    return f"repr({got}) == repr{alone}{near}"
