"""Writes a case for a repro in the way that its target runs it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from zerodim.conformance import executor
from zerodim.conformance.executor.catalogue import COMPILERS, batch_dims
from zerodim.conformance.executor.protocol import Facts
from zerodim.reference import buffers, layout
from zerodim.reference.case import Case, TensorInput
from zerodim.reference.editions import release_of
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.source import printer
from zerodim.reports.repro import Program, Setting

_STAND_IN = (
    "try:",
    "    import zerodim.conformance",
    "except ImportError:  # The backend's module needs only somewhere to put its declaration.",
    "    from types import SimpleNamespace",
    '    declare = lambda device="cpu", **fields: SimpleNamespace(**fields)',
    "    package = SimpleNamespace(Backend=declare)",
    '    sys.modules["zerodim"] = sys.modules["zerodim.conformance"] = package',
)
_OWN_GRAPHS = (
    "import uuid",
    "import torch.compiler.config",
    "torch.compiler.config.cache_key_tag = uuid.uuid4().hex  # Reuses no other program's graph.",
)
_PATH = re.compile(r"[\w.]+:[\w.]+")


def setting_for(facts: Facts, imports: Sequence[str], reads_elements: bool) -> Setting:
    # Facts may come from someone else's recording, and these end up in a script.
    paths = [(name, path) for name, path in facts.hooks if _PATH.fullmatch(path)]
    modules = dict.fromkeys(path.partition(":")[0] for _, path in paths)
    own = [module for module in modules if module.partition(".")[0] != "torch"]
    setup = [f"import {module}" for module in modules if module not in (*own, "torch")]
    setup += [f"{path.replace(':', '.')}()" for name, path in paths if name == "setup"]
    if facts.style == "decomp":
        setup += ["import torch._decomp", "", *_quoted("decomposing.py")]
    elif facts.style == "vmap":
        setup += _quoted("lanes.py")
    elif facts.shares_graphs and release_of(facts.torch) >= (2, 7):
        setup += _OWN_GRAPHS
    elif facts.style == "fake-cuda":
        setup.append("torch._subclasses.FakeTensorMode().__enter__()")
    hooks = {name: path.replace(":", ".") for name, path in paths}
    if "to_host" in hooks:
        hooks["read"] = hooks["to_host"]
    if not reads_elements:
        hooks.pop("to_host", None)
    elif not facts.raw_storage:
        hooks.setdefault("to_host", "")
    staging = partial(_staged, facts, hooks)
    return Setting(facts.device, [*imports, *own], setup, "", staging, _STAND_IN if own else ())


def _quoted(file: str) -> list[str]:
    """The executor's own code, so that the repro cannot drift from it."""
    text = Path(executor.__file__).with_name(file).read_text()
    body = re.sub(r" +# type: ignore.*", "", text.partition("\n\n\n")[2])
    return [*re.findall(r"(?m)^from (?!__future__).*", text), "", "", *body.splitlines(), "", ""]


def _staged(
    facts: Facts,
    hooks: dict[str, str],
    case: Case,
    names: Sequence[str],
    device: str,
    keep: Sequence[int],
) -> Program:
    count = len(case.inputs)
    lines: list[str] = []
    if facts.takes_programs:
        lines, call = _as_function(facts, hooks, case, names)
        steps = [call]
    else:
        named = keep if facts.raw_storage else range(len(names))
        steps = printer.step_lines(case, names, device, named)
    if facts.style == "decomp":
        steps = [f"with Decompose(): {line}" for line in steps]
    wait = [f"{hooks['synchronize']}()"] if "synchronize" in hooks else []
    for inputs in case.earlier:
        lines += [*_input_lines(inputs, names, facts, hooks), *steps, *wait]
    lines += _input_lines(case.inputs, names, facts, hooks)
    lines += [line for step in steps[:-1] for line in (step, *wait)]
    # A lost device raises again, outside the guard that lets a call raise.
    after = [] if facts.device_type == "lazy" else list(wait)
    for number in keep if "to_host" in hooks else ():
        name, given = names[number], case.inputs[number] if number < count else None
        fetched = f"{hooks['to_host']}({{}})" if hooks["to_host"] else "{}.cpu()"
        if type(given) is not TensorInput:
            after.append(f"{name} = {fetched.format(name)}")
        elif not given.on_cpu:
            after.append(f"{name} = {fetched.format(f'{name}_base')}{_view(given)}")
    last = [steps[-1], *wait]
    if not facts.raw_storage:
        # A device that defers its work may fail only when a tensor is read.
        read = f"{hooks['read']}(each)" if "read" in hooks else "each.cpu()"
        read += ".untyped_storage().data_ptr()"
        last.append(f"[{read} for each in [{', '.join(names)}] if torch.is_tensor(each)]")
    return Program(lines, last, after)


def _as_function(
    facts: Facts, hooks: dict[str, str], case: Case, names: Sequence[str]
) -> tuple[list[str], str]:
    """The definition, and the line that calls it."""
    count = len(case.inputs)
    parameters, results = ", ".join(names[:count]), ", ".join(names[count:])
    results = f"({results},)" if len(case.steps) == 1 else results
    body = printer.step_lines(case, names, facts.device, range(count, len(names)))
    lines = [f"def program({parameters}):", *(f"    {line}" for line in body)]
    lines += [f"    return {results}", "", ""]
    if facts.style == "vmap":
        return lines, f"{results} = in_a_batch(program, [{parameters}], {batch_dims(case)})"
    compiler = facts.target.partition("@")[0]
    if compiler in COMPILERS:
        lines.append(f'compiled = torch.compile(program, backend="{compiler}", fullgraph=True)')
    else:
        lines.append(f"compiled = {hooks.get('compile', 'torch.compile')}(program)")
    return lines, f"{results} = compiled({parameters})"


def _input_lines(
    inputs: Sequence[Any], names: Sequence[str], facts: Facts, hooks: dict[str, str]
) -> list[str]:
    lines = []
    for given, name in zip(inputs, names, strict=False):
        on_device = type(given) is TensorInput and not given.on_cpu
        if on_device and not facts.has_values:
            options = f'dtype=torch.{given.dtype}, device="{facts.device}"'
            lines.append(f"{name} = torch.empty({_base(given).shape}, {options}){_view(given)}")
        elif on_device and not facts.raw_storage:
            (line,) = printer.input_lines([_base(given)], [f"{name}_base"], "cpu")
            moved = hooks.get("to_device")
            moved = f"{moved}({name}_base)" if moved else f'{name}_base.to("{facts.device}")'
            lines += [line, f"{name}_base = {moved}", f"{name} = {name}_base{_view(given)}"]
        else:
            lines += printer.input_lines([given], [name], facts.device)
    return lines


def _base(given: TensorInput) -> TensorInput:
    """The whole storage, in the input's shape if that is what the input shows."""
    count = buffers.length(given.data) // DTYPES[given.dtype].size
    plain = given._replace(conj=False, neg=False, requires_grad=False)
    dense = given.strides == layout.contiguous_strides(given.shape) and not given.offset
    if dense and layout.extent(given.shape, given.strides) == count:
        return plain
    return plain._replace(shape=(count,), strides=(1,), offset=0)


def _view(given: TensorInput) -> str:
    whole = _base(given)[2:5] == given[2:5]
    text = "" if whole else f".as_strided({given.shape}, {given.strides}, {given.offset})"
    text += ".conj()" * given.conj + "._neg_view()" * given.neg
    return text + ".requires_grad_()" * given.requires_grad
