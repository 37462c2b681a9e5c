"""Runs cases through an exporter, which is given a pure function of contiguous tensors."""

from __future__ import annotations

import functools
import importlib.util
from collections.abc import Callable, Sequence
from typing import Any

from zerodim.conformance.executor.programs import GeneratedProgram
from zerodim.conformance.executor.protocol import CannotRun, Facts, Shows
from zerodim.conformance.executor.series import Series
from zerodim.conformance.targets.compiler import Compiler
from zerodim.conformance.targets.device import Device
from zerodim.conformance.targets.target import ReproStyle, quoted
from zerodim.reference.case import Case, forward_of, tensors_of
from zerodim.reference.errors import BadInput


def exported(program: Any, export: Any) -> Any:
    """Calls an export of the program. It is exported anew for other numbers or shapes."""
    import torch
    from torch.utils import _pytree as tree

    def dense(value: Any) -> Any:
        return (
            value.clone(memory_format=torch.contiguous_format) if torch.is_tensor(value) else value
        )

    def made_for(inputs: Any, tensors: Any) -> Any:
        copies, shape = [dense(value) for value in inputs], {}

        def flat(outputs: Any) -> Any:
            leaves, shape["tree"] = tree.tree_flatten(outputs)
            shape["gaps"] = [leaf is None for leaf in leaves]
            return tuple(leaf for leaf in leaves if leaf is not None)

        try:
            results = program(*copies)
            written = [at for at in tensors if copies[at]._version]
            # A strict export drops what the module notes in `shape`.
            flat(([copies[at] for at in written], results))
        except Exception:
            # The export may go on where eager stopped, and write any input that can take it.
            written = [at for at in tensors if 0 not in inputs[at].stride()]

        class Module(torch.nn.Module):  # type: ignore[misc]
            def forward(self, *given: Any) -> Any:
                own = dict(zip(tensors, given))
                own.update({at: own[at].clone() for at in written})
                results = program(*[own.get(at, value) for at, value in enumerate(inputs)])
                return flat(([own[at] for at in written], results))

        return export(Module().eval(), tuple(dense(inputs[at]) for at in tensors)), written, shape

    def call(*inputs: Any) -> Any:
        tensors = [at for at, value in enumerate(inputs) if torch.is_tensor(value)]
        key = repr(
            [(value.dtype, value.shape) if torch.is_tensor(value) else value for value in inputs]
        )
        if key not in made:
            made[key] = made_for(inputs, tensors)
        function, written, shape = made[key]
        outputs = function(*[dense(inputs[at]) for at in tensors])
        flat = iter(outputs if isinstance(outputs, (list, tuple)) else [outputs])
        leaves = [None if gap else torch.as_tensor(next(flat)) for gap in shape["gaps"]]
        changed, results = tree.tree_unflatten(leaves, shape["tree"])
        for at, value in zip(written, changed):
            if (value.dtype, value.shape) != (inputs[at].dtype, inputs[at].shape):
                raise ValueError("an input that is written comes back in another dtype or shape")
            inputs[at].copy_(value)
        return results

    made: dict[str, Any] = {}
    return call


@functools.cache
def _list_composites_once() -> None:
    """A third of an export would go into listing the same operators, twice for each namespace."""
    from torch._export import utils

    utils._materialize_cpp_cia_ops = functools.cache(utils._materialize_cpp_cia_ops)


class Exporter(Compiler):
    """A user's function that exports, in front of a device."""

    exports = True
    stages: Sequence[str] = ("export",)
    preloads: Sequence[str] = (
        "torch._dynamo",
        "torch.export._trace",
        "torch._functorch.aot_autograd",
    )
    dtypes: Sequence[str] | None = None
    function: Callable[..., Any] | None = None
    """Of a built-in exporter, as a static method. Repros quote it, so it imports what it needs."""

    def __init__(self, facts: Facts, place: Device) -> None:
        super().__init__(facts, place)
        self.shows = Shows.ELEMENTS

    def repro_style(self) -> ReproStyle:
        style = self.place.repro_style()
        if self.function:
            source, export = quoted(exported, self.function), self.function.__name__
        else:
            source, export = quoted(exported), self.place.hook_names().get("export", "")
        return style._replace(setup=[*style.setup, *source], compile=f"exported({{}}, {export})")

    def open(self) -> None:
        import torch._dynamo  # noqa: F401

        for package in self.packages:
            if not importlib.util.find_spec(package):
                raise BadInput(
                    f"{self.name} needs the package {package}: install zerodim[{self.name}]"
                )
        if self.function:
            # A user's exporter may register operators at any time.
            _list_composites_once()
        self._compiler = lambda program: exported(program, self.compile or self.function)

    def _has_whole_graph(self, case: Case) -> bool:
        return not self._limit(case) and super()._has_whole_graph(case)

    def _history(self, series: Series) -> tuple[str, ...] | None:
        return ("exports anew",) * len(series.calls) if self._has_whole_graph(series.case) else None

    def _is_tracer(self) -> bool:
        return True

    def compiled(self, program: GeneratedProgram, cases: Sequence[Case]) -> Callable[..., Any]:
        if not cases[1:] and (limit := self._limit(cases[0])):
            raise CannotRun(limit)
        return super().compiled(program, cases)

    def _limit(self, case: Case) -> str:
        """Why the case is no function of contiguous tensors, if it is none."""
        import torch
        from torch.utils import _pytree as tree

        if forward_of(case) is not case or any(given.requires_grad for given in tensors_of(case)):
            return "an exported program has no gradients"
        quantizes = any("quantize" in step.call for step in case.steps)
        if quantizes or any(given.quantization for given in tensors_of(case)):
            return "an exported program has no quantized tensors"
        outcomes: list[str | None] = []
        for is_dense in (False, True):
            inputs = self.place.scene_of(case).variables
            try:
                if is_dense:
                    inputs = tree.tree_map_only(torch.Tensor, _dense, inputs)
                shapes = [getattr(value, "shape", None) for value in inputs]
                results = GeneratedProgram([case], self.facts.device).function(*inputs)
                leaves = tree.tree_leaves(results, lambda value: isinstance(value, torch.Size))
            except Exception:
                outcomes.append(None)
                continue
            tensors = [value for value in inputs if torch.is_tensor(value)]
            returned = [leaf for leaf in leaves if leaf is not None]
            written = [tensor for tensor in tensors if tensor._version]
            outputs = returned + written
            if not (outputs and all(map(torch.is_tensor, outputs))):
                return "an exported program returns tensors, and nothing else"
            if shapes != [getattr(value, "shape", None) for value in inputs]:
                return "an exported program cannot resize its inputs"
            if any(0 in tensor.stride() and tensor.numel() > 1 for tensor in written):
                return _NEEDS_STRIDES
            outcomes.append(repr([_read(tensor) for tensor in (*returned, *tensors)]))
        return _NEEDS_STRIDES if outcomes[0] != outcomes[1] else ""


_NEEDS_STRIDES = "the call depends on strides, which an exported program lacks"


def _dense(tensor: Any) -> Any:
    import torch

    return tensor.clone(memory_format=torch.contiguous_format)


def _read(tensor: Any) -> object:
    import torch

    try:
        return tensor.tolist()
    except RuntimeError:  # The elements of a bits dtype are no numbers.
        return tensor.view(getattr(torch, f"int{8 * tensor.itemsize}")).tolist()
