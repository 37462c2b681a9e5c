"""Writes a case for a repro in the way that its target runs it."""

import os
import re
from collections.abc import Sequence

from zerodim.conformance.executor import views
from zerodim.conformance.executor.protocol import Shows
from zerodim.conformance.judge.assertions import check_for
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.targets.target import Spelling, Target
from zerodim.reference.case import Argument, Case, TensorInput, outputs_of, window_of
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.semantics import buffers, layout
from zerodim.reference.source import printer
from zerodim.reports import repro
from zerodim.reports.repro import Script
from zerodim.reports.results import Symptom

_STAND_IN = (
    "# The backend's module needs only somewhere to put its declaration.",
    "from types import SimpleNamespace",
    'declare = lambda device="cpu", **fields: SimpleNamespace(**fields)',
    "package = SimpleNamespace(Backend=declare, Unsupported=NotImplementedError)",
    'sys.modules["zerodim"] = sys.modules["zerodim.conformance"] = package',
)
_REFUSED_ALIKE = ("except Exception:", "    raise SystemExit  # To refuse every call is right too.")
_PARALLEL_FROM = 32768


def with_adapter(target: Target) -> Spelling | None:
    """The spelling with the backend's own functions, for readers who lack its module."""
    facts = target.facts
    if not facts.adapter:
        return None
    source, names = facts.adapter
    spelling = target.spelling()
    paths = {path.replace(":", "."): dict(names).get(hook, "") for hook, path in facts.hooks}

    def renamed(text: str) -> str:
        for path, name in paths.items():
            text = re.sub(rf"{re.escape(path)}(?=[()])", name, text) if name else text
        return text

    return spelling._replace(
        modules=(),
        setup=[source, "", "", *map(renamed, spelling.setup)],
        wait=list(map(renamed, spelling.wait)),
        compile=renamed(spelling.compile),
        to_device=renamed(spelling.to_device),
        to_host=renamed(spelling.to_host),
    )


def repro_of(
    case: Case,
    fault: Failure,
    target: Target,
    imports: Sequence[str],
    vectorized: bool,
    comments: Sequence[str],
    spelling: Spelling,
) -> str:
    facts, names = target.facts, printer.names_of(case)
    check = check_for(case, fault, names)
    written = max((len(offsets) for _, offsets in fault.right.written), default=0)
    threads = [f"torch.set_num_threads({facts.threads})"] if written >= _PARALLEL_FROM else []
    pinned = (facts.device, target.shows) == ("cpu", Shows.ALL) and (
        (vectorized and written > 3) or "ATEN_CPU_CAPABILITY" in os.environ
    )
    is_x86 = facts.capability in ("DEFAULT", "AVX2", "AVX512")
    reads_elements = bool(fault.mismatch.elements) or "nbytes" in fault.mismatch.probe
    # The error may be wrong only because an earlier call took the same doubtful number.
    may_refuse_sooner = fault.mismatch.kind == Symptom.SPURIOUS_ERROR and bool(fault.before.choices)
    script = Script(
        [*spelling.setup, *threads, *printer.setup_lines(case)],
        *_calls(case, target, spelling, check.variables, may_refuse_sooner),
        _fetches(case, spelling, check.variables if reads_elements else ()),
        [*imports, *spelling.modules],
        _STAND_IN if spelling.modules else (),
        facts.capability.lower() if pinned and is_x86 else "",
    )
    return repro.source(script, check, comments)


def _calls(
    case: Case, target: Target, spelling: Spelling, keep: Sequence[int], may_refuse_sooner: bool
) -> tuple[list[str], list[str]]:
    """The lines up to the step under test, and those of that step."""
    names, device, count = printer.names_of(case), target.facts.device, len(case.inputs)
    lines: list[str] = []
    if Shows.STEPS in target.shows:
        named = range(len(names)) if spelling.to_host else keep
        steps = list(map(spelling.step.format, printer.step_lines(case, names, device, named)))
    else:
        returned = outputs_of(case)
        parameters, results = ", ".join(names[:count]), ", ".join(names[at] for at in returned)
        results = results if returned[1:] else f"({results},)"
        body = [*printer.step_lines(case, names, device, returned), f"return {results}"]
        lines += [f"def program({parameters}):", *(f"    {line}" for line in body), "", ""]
        lines += [f"compiled = {spelling.compile.format('program')}"] * bool(spelling.compile)
        steps = [f"{results} = {spelling.call.format(parameters)}"]
    for inputs in case.earlier:
        lines += [*_input_lines(inputs, names, target, spelling), *steps, *spelling.wait]
    lines += _input_lines(case.inputs, names, target, spelling)
    sooner = [line for step in steps[:-1] for line in (step, *spelling.wait)]
    if may_refuse_sooner and sooner:
        sooner = ["try:", *(f"    {line}" for line in sooner), *_REFUSED_ALIKE]
    lines += sooner
    last = [steps[-1], *spelling.wait]
    if spelling.to_host:
        # A device that defers its work may fail only when a tensor is read.
        read = f"{spelling.to_host.format('each')}.untyped_storage().data_ptr()"
        shown = (
            range(len(names)) if Shows.STEPS in target.shows else [*range(count), *outputs_of(case)]
        )
        every = ", ".join(names[at] for at in shown)
        last.append(f"[{read} for each in [{every}] if torch.is_tensor(each)]")
    return lines, last


def _fetches(case: Case, spelling: Spelling, variables: Sequence[int]) -> list[str]:
    # A lost device raises again, outside the guard that lets a call raise.
    lines, names = list(spelling.wait) if spelling.loses_context else [], printer.names_of(case)
    for number in variables if spelling.to_host else ():
        name, given = names[number], case.inputs[number] if number < len(case.inputs) else None
        if type(given) is not TensorInput:
            lines.append(f"{name} = {spelling.to_host.format(name)}")
        elif not given.on_cpu:
            lines.append(f"{name} = {spelling.to_host.format(f'{name}_base')}{_view(given)}")
    return lines


def _input_lines(
    inputs: Sequence[Argument], names: Sequence[str], target: Target, spelling: Spelling
) -> list[str]:
    lines, device = [], target.facts.device
    for given, name in zip(inputs, names, strict=False):
        on_device = type(given) is TensorInput and not given.on_cpu
        if on_device and Shows.VALUES not in target.shows:
            options = f'dtype=torch.{given.dtype}, device="{device}"'
            lines.append(
                f"{name} = torch.empty({_base(given).shape}, {options}){_view(given, False)}"
            )
        elif on_device and spelling.to_device:
            base = f"{name}_base"
            lines += printer.input_lines([_base(given)], [base], "cpu")
            lines += [
                f"{base} = {spelling.to_device.format(base)}",
                f"{name} = {base}{_view(given)}",
            ]
        else:
            lines += printer.input_lines([given], [name], device)
    return lines


def _base(given: TensorInput) -> TensorInput:
    """The whole storage, in the input's shape if that is what the input shows."""
    count = buffers.length(given.data) // DTYPES[given.dtype].size
    plain = given._replace(conj=False, neg=False, requires_grad=False)
    dense = given.strides == layout.contiguous_strides(given.shape) and not given.offset
    if dense and layout.extent(given.shape, given.strides) == count:
        return plain
    return plain._replace(shape=(count,), strides=(1,), offset=0)


def _view(given: TensorInput, has_values: bool = True) -> str:
    base, text = _base(given), ""
    if window_of(base) != window_of(given):
        text = views.view_source(given, base.shape[0]) if has_values else views.as_strided(given)
    text += ".conj()" * given.conj + "._neg_view()" * given.neg
    return text + ".requires_grad_()" * given.requires_grad
