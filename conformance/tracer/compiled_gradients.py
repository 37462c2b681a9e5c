"""Compares the gradients of a function that is one compiled graph, once `backward` gets there."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from zerodim.conformance.tracer.answers import RESULT, tensors_of
from zerodim.conformance.tracer.comparing import Comparison
from zerodim.conformance.tracer.modes import aside

_GRADIENT = "the gradient of {}"


class Input(NamedTuple):
    """A tensor that requires grad, as it was before the call."""

    tensor: Any
    edge: Any
    version: int


def inputs_among(tensors: Mapping[str, Any]) -> dict[str, Input]:
    return {
        path: Input(tensor, _edge(tensor.grad_fn, tensor.output_nr, tensor), tensor._version)
        for path, tensor in tensors.items()
        if tensor.requires_grad and not tensor.is_inference()
    }


def _edge(node: Any, number: int, leaf: Any = None) -> Any:
    """The same from a tensor as from a node that leads to it."""
    leaf = getattr(node, "variable", None) if node else leaf
    return (node, number) if leaf is None else id(leaf)


def _outputs(result: Any) -> dict[str, Any]:
    return {path: part for path, part in tensors_of({RESULT: result}).items() if part.grad_fn}


def watch(result: Any, inputs: Mapping[str, Input], comparison: Comparison) -> bool:
    """Whether it now waits for `backward`."""
    outputs = _outputs(result)
    nodes = {output.grad_fn for output in outputs.values()}
    if len(nodes) != 1 or any(output._backward_hooks for output in outputs.values()):
        return False
    (node,), paths = nodes, {given.edge: path for path, given in inputs.items()}
    sources = [paths.get(_edge(*edge)) if edge[0] else "" for edge in node.next_functions]
    is_written = any(given.version != given.tensor._version for given in inputs.values())
    if not node.name().startswith("CompiledFunction") or None in sources or is_written:
        return False
    numbers = {output.output_nr: path for path, output in outputs.items()}
    recorder = comparison.recorder

    def at_backward(cotangents: Any) -> Comparison | None:
        given = {numbers.get(at): part for at, part in enumerate(cotangents) if part is not None}
        if not (given and comparison.rerun.is_open) or None in given:
            return None
        with aside():
            payload = {path: part.detach().clone() for path, part in given.items()}
        occasion = comparison.occasion._replace(number=recorder.log.count_calls())
        return comparison._replace(payload=payload, occasion=occasion)

    def begin(cotangents: Any) -> None:
        if started := at_backward(cotangents):
            recorder.in_backward[threading.get_ident()] = started

    def end(gradients: Any, cotangents: Any) -> None:
        if started := recorder.in_backward.pop(threading.get_ident(), None):
            with started.rerun, aside(), torch.no_grad():
                found: dict[str, Any] = {}
                for path, gradient in zip(sources, gradients):
                    if path and gradient is not None:
                        name = _GRADIENT.format(path)
                        found[name] = found[name] + gradient if name in found else gradient
                started.of_result(found)

    node.register_prehook(begin)
    node.register_hook(end)
    return True


def eager(
    result: Any, inputs: Mapping[str, Input], cotangents: Mapping[str, Any]
) -> dict[str, Any]:
    """Not of an input that another was made from, or that has a hook: more would reach it."""
    outputs, behind = _outputs(result), _behind(inputs)
    wanted = {
        path: given.tensor
        for path, given in inputs.items()
        if given.edge not in behind and not given.tensor._backward_hooks
    }
    with aside():
        gradients = torch.autograd.grad(
            [outputs[path] for path in cotangents],
            list(wanted.values()),
            list(cotangents.values()),
            materialize_grads=True,
        )
    return {_GRADIENT.format(path): gradient for path, gradient in zip(wanted, gradients)}


def _behind(inputs: Mapping[str, Input]) -> set[Any]:
    nodes = [given.tensor.grad_fn for given in inputs.values() if given.tensor.grad_fn]
    met, edges = set(nodes), set()
    for node in nodes:
        for following, number in node.next_functions:
            edges.add(_edge(following, number))
            if following and following not in met:
                met.add(following)
                nodes.append(following)
    return edges
