"""Runs cases through an exporter, which is given a pure function of contiguous tensors."""

from __future__ import annotations

import functools
import importlib.util
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from zerodim.conformance.backend import Unsupported
from zerodim.conformance.executor.programs import GeneratedProgram
from zerodim.conformance.executor.protocol import CannotRun, Facts, Obstacle, Shows
from zerodim.conformance.executor.series import Series
from zerodim.conformance.targets.compiler import Compiler, configured
from zerodim.conformance.targets.device import Device
from zerodim.conformance.targets.exporting import exported, with_dynamic_shapes
from zerodim.conformance.targets.target import ReproStyle, quoted
from zerodim.reference.case import Case, forward_of, tensors_of
from zerodim.reference.errors import BadInput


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
    takes_integers = True
    function: Callable[..., Any] | None = None
    """Of a built-in exporter, as a static method. Repros quote it, so it imports what it needs."""

    def __init__(self, facts: Facts, place: Device) -> None:
        super().__init__(facts, place)
        self.shows = Shows.ELEMENTS

    def repro_style(self) -> ReproStyle:
        style, adapter = self.place.repro_style(), (exported, with_dynamic_shapes)
        if self.function:
            source, export = quoted(*adapter, self.function), self.function.__name__
        else:
            source, export = quoted(*adapter), self.place.hook_names().get("export", "")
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
        export = self.compile or self.function
        self._compiler = lambda program: exported(program, export, Unsupported)
        self._takes_shapes = _takes_shapes(export)

    def _has_whole_graph(self, case: Case) -> bool:
        return not self._limit(case) and super()._has_whole_graph(case)

    def _history(self, series: Series) -> tuple[str, ...] | None:
        case, history = series.case, list[str]()
        if self._lack(case) or not self._has_whole_graph(case):
            return None
        if not case.dynamic:
            return ("exports anew",) * len(series.calls)

        def noting(module: Any, inputs: Any, dynamic_shapes: Any) -> Any:
            history[-1] = "exports anew"
            return module

        function = exported(self._program([case]).function, noting)
        for inputs in series.calls:
            history.append("reuses an export")
            try:
                with configured([case]):
                    function(*self.place.scene_of(case._replace(inputs=inputs)).variables)
            except Exception:
                self.place.check_device()
                return None
        return tuple(history)

    def _is_tracer(self) -> bool:
        return True

    def compiled(self, program: GeneratedProgram, cases: Sequence[Case]) -> Callable[..., Any]:
        if lack := self._lack(cases[0]):
            raise CannotRun(lack, Obstacle.DECLINED)
        if not cases[1:] and (limit := self._limit(cases[0])):
            raise CannotRun(limit)
        return super().compiled(program, cases)

    def _lack(self, case: Case) -> str:
        """Why the exporter cannot be asked for what is dynamic in the case, if it cannot."""
        if case.dynamic and not self._takes_shapes:
            return "its `export` has no parameter `dynamic_shapes`"
        if case.dynamic and int in map(type, case.inputs) and not self.takes_integers:
            return "an integer cannot be one of its inputs"
        return ""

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


def _takes_shapes(export: Any) -> bool:
    try:
        return "dynamic_shapes" in inspect.signature(export).parameters
    except ValueError:  # A function in C need have no signature.
        return False


def _dense(tensor: Any) -> Any:
    import torch

    return tensor.clone(memory_format=torch.contiguous_format)


def _read(tensor: Any) -> object:
    import torch

    try:
        return tensor.tolist()
    except RuntimeError:  # The elements of a bits dtype are no numbers.
        return tensor.view(getattr(torch, f"int{8 * tensor.itemsize}")).tolist()
