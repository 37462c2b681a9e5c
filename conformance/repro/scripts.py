"""Writes a case for a repro in the way that its target runs it."""

import os
import re
from collections.abc import Sequence

from zerodim.conformance.executor.protocol import Died, Raised, Shows
from zerodim.conformance.judge.mismatch import Aspect
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.repro.assembly import Check, Script, assembled
from zerodim.conformance.repro.assertions import check_for
from zerodim.conformance.targets.target import ReproStyle, Target
from zerodim.reference.case import Argument, Case, TensorInput, forward_of, outputs_of, wrappings_of
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.operators.catalogue import Catalogue
from zerodim.reference.semantics import buffers
from zerodim.reference.source import literals, printer, views
from zerodim.reference.source.statements import program_lines, step_lines, tuple_of
from zerodim.reference.source.training_loop import loop_lines
from zerodim.reference.training import TRAIN, training_of
from zerodim.reports.results import Symptom

_STAND_IN = (
    "# The module needs only somewhere to put its declarations.",
    "from types import SimpleNamespace",
    'declare = lambda device="cpu", **fields: SimpleNamespace(**fields)',
    "sample = lambda *args, **kwargs: lambda reference: reference",
    "package = SimpleNamespace(Backend=declare, Unsupported=NotImplementedError, sample=sample)",
    'sys.modules["zerodim"] = sys.modules["zerodim.conformance"] = package',
)
_REFUSED_ALIKE = ("except Exception:", "    raise SystemExit  # To refuse every call is right too.")
_PARALLEL_FROM = 32768


def with_adapter(target: Target) -> ReproStyle | None:
    """The style with the backend's own functions, for readers who lack its module."""
    facts = target.facts
    if not facts.adapter:
        return None
    source, names = facts.adapter
    style = target.repro_style()
    paths = {path.replace(":", "."): dict(names).get(hook, "") for hook, path in facts.hooks}

    def renamed(text: str) -> str:
        for path, name in paths.items():
            text = re.sub(rf"{re.escape(path)}(?=[()])", name, text) if name else text
        return text

    return style._replace(
        modules=(),
        setup=[source, "", "", *map(renamed, style.setup)],
        wait=list(map(renamed, style.wait)),
        compile=renamed(style.compile),
        to_device=renamed(style.to_device),
        to_host=renamed(style.to_host),
    )


def repro_of(
    failure: Failure,
    target: Target,
    imports: Sequence[str],
    vectorized: bool,
    comments: Sequence[str],
    style: ReproStyle,
) -> str:
    facts = target.facts
    check = check_for(failure, printer.names_of(failure.case_so_far))
    pinned = (facts.device, target.shows) == ("cpu", Shows.ALL) and (
        (vectorized and _most_written(failure) > 3) or "ATEN_CPU_CAPABILITY" in os.environ
    )
    # The error may be wrong only because an earlier call took the same doubtful number.
    may_refuse_sooner = failure.mismatch.kind == Symptom.SPURIOUS_ERROR and bool(
        failure.before.choices
    )
    script = script_of(failure, target, imports, style, check, may_refuse_sooner)
    if pinned and facts.capability in ("DEFAULT", "AVX2", "AVX512"):
        script = script._replace(capability=facts.capability.lower())
    return assembled(script, check, comments)


def _most_written(failure: Failure) -> int:
    return max((len(offsets) for _, offsets in failure.right.written), default=0)


def script_of(
    failure: Failure,
    target: Target,
    imports: Sequence[str],
    style: ReproStyle,
    check: Check,
    may_refuse_sooner: bool = False,
) -> Script:
    case, is_parallel = failure.case_so_far, _most_written(failure) >= _PARALLEL_FROM
    threads = [f"torch.set_num_threads({target.facts.threads})"] if is_parallel else []
    reads_elements = failure.mismatch.elements or failure.mismatch.probe.aspect in (
        Aspect.STORAGE_SIZE,
        Aspect.QUARTILE,
        *([Aspect.SHAPE] if style.wrap else []),
    )
    before, last = _calls(case, target, style, check.variables, may_refuse_sooner)
    has_ended = isinstance(failure.snapshot.result, Raised | Died)
    if style.to_host and (has_ended or check.must_raise or check.may_raise):
        last.append(_read_all(case, target, style))
    return Script(
        [*style.setup, *threads, *printer.setup_lines(case)],
        before,
        last,
        _fetches(failure, style, check.variables if reads_elements else ()),
        [*imports, *style.modules],
        _STAND_IN if style.modules or (imports and _has_samples(target)) else (),
    )


def _has_samples(target: Target) -> bool:
    operators = Catalogue.for_build(target.facts.operators).operators
    return any(operator.samples for operator in operators.values())


def _calls(
    case: Case, target: Target, style: ReproStyle, keep: Sequence[int], may_refuse_sooner: bool
) -> tuple[list[str], list[str]]:
    """The lines up to the step under test, and those of that step."""
    names, device, count = printer.names_of(case), target.facts.device, len(case.inputs)
    lines: list[str] = []
    if Shows.STEPS in target.shows:
        named = range(len(names)) if style.to_host else keep
        template = "{}" if wrappings_of(case) else style.step
        steps = list(map(template.format, step_lines(case, names, device, named)))
    else:
        forward = forward_of(case) if target.compiles else case
        returned = outputs_of(forward)
        results = [names[number] for number in returned]
        body = step_lines(forward, names, device, returned)
        lines += [*program_lines(names[:count], body, results), "", ""]
        if style.compile:
            lines.append(f"compiled = {style.compile.format('program')}")
        steps = [f"{tuple_of(results)} = {style.call.format(', '.join(names[:count]))}"]
        steps += step_lines(case, names, device, outputs_of(case))[len(body) :]
    for inputs in case.earlier:
        lines += [*_input_lines(inputs, names, target, style), *steps, *style.wait]
    lines += _input_lines(case.inputs, names, target, style)
    # An error of a whole program may come from any of its lines.
    tested = len(steps) - 1 if Shows.STEPS in target.shows else 0
    sooner = [line for step in steps[:tested] for line in (step, *style.wait)]
    if may_refuse_sooner and sooner:
        sooner = ["try:", *(f"    {line}" for line in sooner), *_REFUSED_ALIKE]
    lines += sooner
    last = [*steps[tested:], *style.wait]
    if case.steps[-1].call == TRAIN:
        last[:1] = loop_lines(training_of(case.steps[-1]), names, names[-1])
    return lines, last


def _read_all(case: Case, target: Target, style: ReproStyle) -> str:
    """A device that defers its work may fail only when a tensor is read."""
    names = printer.names_of(case)
    if Shows.STEPS not in target.shows:
        names = [names[at] for at in (*range(len(case.inputs)), *outputs_of(case))]
    read = f"{style.to_host.format('tensor')}.untyped_storage().data_ptr()"
    return f"[{read} for tensor in [{', '.join(names)}] if torch.is_tensor(tensor)]"


def _fetches(failure: Failure, style: ReproStyle, variables: Sequence[int]) -> list[str]:
    case = failure.case_so_far
    # A lost device raises again, outside the guard that lets a call raise.
    lines, names = list(style.wait) if style.loses_context else [], printer.names_of(case)
    if not style.to_host:
        return lines
    for number in variables:
        name, given = names[number], case.inputs[number] if number < len(case.inputs) else None
        if type(given) is not TensorInput and failure.mismatch.probe.path:
            lines.append(f"{name} = [{style.to_host.format('part')} for part in {name}]")
        elif type(given) is not TensorInput or style.wrap:
            lines.append(f"{name} = {style.to_host.format(name)}")
        elif not given.on_cpu:
            lines.append(f"{name} = {style.to_host.format(f'{name}_base')}{_view(given)}")
    return lines


def _input_lines(
    inputs: Sequence[Argument], names: Sequence[str], target: Target, style: ReproStyle
) -> list[str]:
    lines, device = [], target.facts.device
    for given, name in zip(inputs, names, strict=False):
        if type(given) is not TensorInput or given.on_cpu:
            lines.append(f"{name} = {printer.input_source(given, device)}")
        elif given.wrapping:
            plain = printer.input_source(given._replace(requires_grad=False), device)
            how = literals.argument(given.wrapping.name), *map(str, given.wrapping.cuts or ())
            lines.append(f"{name} = {style.wrap.format(', '.join([plain, *how]))}{_flags(given)}")
        elif Shows.VALUES not in target.shows:
            shape = views.base_of(given, _count(given)).shape
            base = f'torch.empty({shape}, dtype=torch.{given.dtype}, device="{device}")'
            view = "" if views.is_whole(given, _count(given)) else views.as_strided(given)
            lines.append(f"{name} = {base}{view}{_flags(given)}")
        elif style.to_device:
            base = f"{name}_base"
            on_cpu = printer.input_source(views.base_of(given, _count(given)), "cpu")
            lines += [
                f"{base} = {style.to_device.format(on_cpu)}",
                f"{name} = {base}{_view(given)}",
            ]
        else:
            lines.append(f"{name} = {printer.input_source(given, device)}")
    return lines


def _count(given: TensorInput) -> int:
    return buffers.length(given.data) // DTYPES[given.dtype].size


def _view(given: TensorInput) -> str:
    return views.view_source(given, _count(given)) + _flags(given)


def _flags(given: TensorInput) -> str:
    return views.flags_source(given.conj, given.neg, given.requires_grad)
