"""Writes down calls on wrapped tensors. A rank writes its own share, and never asks another."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from zerodim.conformance.executor import host
from zerodim.conformance.executor.protocol import Facts, Raised, Shows
from zerodim.conformance.executor.scene import Scene, dtype_name, raised
from zerodim.conformance.executor.transports import holds_wrapped
from zerodim.conformance.targets import dtensor, jagged, sparse, subclass, users_subclass
from zerodim.conformance.targets.lookup import facts_of
from zerodim.conformance.tracer.log import Held, Log, Share
from zerodim.conformance.tracer.operands import MOST_ELEMENTS, require_plain
from zerodim.conformance.tracer.repeats import Repeats
from zerodim.conformance.tracer.spelling import Untraceable, is_in_place, step_of, tensors_in
from zerodim.reference.case import Ref, Step, TensorInput, Terms, Wrapping
from zerodim.reference.semantics.layout import contiguous_strides

_LEFT_OUT = "on a kind of tensor that zerodim leaves out"
_VIEWS = ("[]", ".select()", ".narrow()", "torch.select", "torch.narrow")
_LAYOUTS = {torch.sparse_csr: "CSR", torch.sparse_csc: "CSC"}


@contextmanager
def unseen() -> Iterator[None]:
    """By autograd, and by a subclass that might count or print the calls that it gets."""
    with torch.no_grad(), torch._C.DisableTorchFunctionSubclass():
        yield


def is_distributed(tensor: Any) -> bool:
    module = sys.modules.get("torch.distributed.tensor._api")
    return isinstance(tensor, getattr(module, "DTensor", ()))


def _is_wrapped(tensor: Any) -> bool:
    return type(tensor) is not torch.nn.Parameter and holds_wrapped([tensor])


class WrappedCalls:
    def __init__(self, log: Log) -> None:
        self._log, self._repeats = log, Repeats()
        self._turns: Counter[tuple[tuple[str, int], str]] = Counter()
        self._views = WeakIdKeyDictionary()
        """By view, its base and the step that took it. Only the base shows a write that is lost."""

    def is_about(self, values: Sequence[Any]) -> bool:
        tensors = list(tensors_in(values))
        has_view = len(self._views) and any(tensor in self._views for tensor in tensors)
        return bool(has_view) or any(map(_is_wrapped, tensors))

    def record(
        self,
        call: str,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        run: Callable[[], Any],
        place: tuple[str, int],
    ) -> Any:
        self._turns[place, call] += 1
        try:
            with unseen():
                if not self._repeats.admits((place, call), [*args, *kwargs.values()]):
                    raise Untraceable("that repeat others")
                tensors, steps = self._program(call, args, kwargs)
                facts, before = _facts(tensors), list(map(_held, tensors))
                is_tracked = any(tensor.requires_grad for tensor in tensors)
        except Exception as error:
            self._leave_out(error, call)
            return run()
        site, turn = f"{place[0]}:{place[1]}", self._turns[place, call]
        default = dtype_name(torch.get_default_dtype())
        share = Share(site, turn, *_rank_of(tensors), facts, steps, default, before)
        try:
            result = run()
        except Exception as error:
            # Autograd has refusals of its own, which a case without its history cannot explain.
            if not is_tracked:
                self._end(share, tensors, raised(error))
            raise
        if result is not NotImplemented:
            self._end(share, tensors, result)
        if call in _VIEWS and len(tensors) == len(steps) == 1 and torch.is_tensor(result):
            self._views[result] = tensors[0], steps[0]
        return result

    def _program(
        self, call: str, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[list[Any], tuple[Step, ...]]:
        """The inputs and the steps. A write to a view begins with the step that took the view."""
        tensors = list({id(part): part for part in tensors_in([*args, *kwargs.values()])}.values())
        numbers, steps = {id(tensor): at for at, tensor in enumerate(tensors)}, []
        if is_in_place(call, kwargs) and args and tensors[0] is args[0] and args[0] in self._views:
            tensors[0], view = self._views[args[0]]
            numbers[id(args[0])], steps = len(tensors), [view]
        bases = {id(tensor if tensor._base is None else tensor._base) for tensor in tensors}
        if len(bases) < len(tensors) and (is_in_place(call, kwargs) or "out" in kwargs):
            raise Untraceable("on operands that share memory irregularly")

        def refer(tensor: Any) -> Ref:
            if id(tensor) not in numbers:
                raise Untraceable("with an argument that zerodim cannot hold")
            return Ref(numbers[id(tensor)])

        return tensors, (*steps, step_of(call, args, kwargs, refer))

    def _end(self, share: Share, tensors: Sequence[Any], result: Any) -> None:
        try:
            with unseen():
                ended = share._replace(result=_described(result), after=[*map(_held, tensors)])
            self._log.write_share(ended)
        except Exception as error:
            self._leave_out(error, share.steps[-1].call)

    def _leave_out(self, error: Exception, call: str) -> None:
        self._log.write_share((str(error) if isinstance(error, Untraceable) else _LEFT_OUT, call))


def _rank_of(tensors: Sequence[Any]) -> tuple[int, int]:
    """This process's, and how many there are."""
    if not any(map(is_distributed, tensors)):
        return 0, 1
    return torch.distributed.get_rank(), torch.distributed.get_world_size()


def _facts(tensors: Sequence[Any]) -> Facts:
    names = set(map(_target_of, filter(_is_wrapped, tensors)))
    if len(names) != 1 or any(tensor.device.type != "cpu" for tensor in tensors):
        raise Untraceable(_LEFT_OUT)
    facts = facts_of(names.pop(), "cpu", 20.0)
    is_users = facts.target.startswith("script:")
    return facts._replace(style=users_subclass.STYLE, raw_storage=False) if is_users else facts


def _target_of(tensor: Any) -> str:
    if is_distributed(tensor):
        return dtensor.DTensor.name
    if tensor.is_nested:
        return jagged.Jagged.name
    is_sparse = tensor.layout is not torch.strided
    return sparse.Sparse.name if is_sparse else f"script:{type(tensor).__name__}"


def _described(result: Any) -> Any:
    if type(result) is Raised:
        return result
    if torch.is_tensor(result):
        return _held(result)
    if isinstance(result, (list, tuple)) and type(result) is not torch.Size:
        parts = list(map(_described, result))
        return parts if isinstance(result, list) else tuple(parts)
    return Scene(None, (), "cpu", Shows.ALL).describe(result)


def _held(tensor: Any) -> Held:
    if is_distributed(tensor):
        return _local(tensor)
    if not _is_wrapped(tensor):
        return Held(_copied(tensor))
    if tensor.numel() > MOST_ELEMENTS:
        raise Untraceable("too large to follow")
    read = _nested if tensor.is_nested else _inner if tensor.layout is torch.strided else _sparse
    dense, wrapping = read(tensor)
    return Held(_copied(dense)._replace(wrapping=wrapping))


def _copied(tensor: Any) -> TensorInput:
    require_plain(tensor)
    if tensor.numel() > MOST_ELEMENTS or tensor.device.type != "cpu":
        raise Untraceable("too large to follow")
    shown, shape = tensor.detach().resolve_conj().resolve_neg(), tuple(tensor.shape)
    data = host.elements_in(shown.untyped_storage(), shown)
    return TensorInput(dtype_name(tensor.dtype), data, shape, contiguous_strides(shape))


def _local(tensor: Any) -> Held:
    (placement,), local = tensor.placements, tensor._local_tensor
    if tensor.device_mesh.mesh.tolist() != list(range(torch.distributed.get_world_size())):
        raise Untraceable(_LEFT_OUT)
    own = _copied(local.trigger_wait() if hasattr(local, "trigger_wait") else local)
    held = Held(own, stated_dtype=dtype_name(tensor.dtype))
    if type(placement).__name__ == "Shard":
        return held._replace(tensor=own._replace(wrapping=Wrapping(f"Shard({placement.dim})")))
    if placement.is_replicate():
        return held._replace(tensor=own._replace(wrapping=Wrapping("Replicate")))
    is_norm = getattr(placement, "norm_type", None) == 2
    if not (is_norm or type(placement).__name__ == "Partial"):
        raise Untraceable(_LEFT_OUT)
    return held._replace(reduction="norm" if is_norm else placement.reduce_op)


def _nested(tensor: Any) -> tuple[Any, Wrapping]:
    if getattr(tensor, "_ragged_idx", 1) != 1:
        raise Untraceable(_LEFT_OUT)
    name = "strided rows"
    if tensor.layout is torch.jagged:
        name = "jagged rows" if tensor.lengths() is None else "jagged rows with holes"
    rows = tensor.detach().unbind()
    return torch.cat(rows), Wrapping(name, tuple(accumulate(map(len, rows[:-1]))))


def _sparse(tensor: Any) -> tuple[Any, Wrapping]:
    tensor = tensor.detach()
    dense = sparse.dense(tensor)
    if not tensor.is_sparse:
        return dense, Wrapping(_LAYOUTS[tensor.layout])
    if tensor.coalesce()._nnz() == tensor._nnz():
        return dense, Wrapping("hybrid COO" if tensor.dense_dim() else "COO")
    terms, met = torch.zeros(2, *dense.shape, dtype=dense.dtype), Counter[tuple[int, ...]]()
    for index, value in zip(map(tuple, tensor._indices().T.tolist()), tensor._values()):
        # A third entry for one element raises, and so the call is left out.
        terms[(met[index], *index)] = value
        met[index] += 1
    first, second = (host.bytes_of(term.reshape(-1).view(torch.uint8)) for term in terms)
    return dense, Wrapping("uncoalesced COO", terms=Terms("sum", first, second))


def _inner(tensor: Any) -> tuple[Any, Wrapping]:
    """Only a subclass that holds nothing but a tensor like itself surely stands for that."""
    wrapping = Wrapping(subclass.Subclass.wrappings[0])
    slots = [getattr(tensor, name) for name in getattr(tensor, "__slots__", ())]
    held = [*vars(tensor).values(), *slots]
    if not (held or torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python)):
        return tensor.as_subclass(torch.Tensor), wrapping
    (inner,) = held
    if (inner.dtype, inner.shape) != (tensor.dtype, tensor.shape):
        raise Untraceable(_LEFT_OUT)
    return inner, wrapping
