"""DTensor on two real ranks, which talk through gloo on the loopback interface."""

from __future__ import annotations

import logging
import re
import signal
from collections.abc import Callable
from functools import cache
from multiprocessing import Pipe
from typing import Any, NoReturn

from zerodim.conformance.executor.protocol import CannotRun, Observation, Progress, Raised, Snapshot
from zerodim.conformance.executor.scene import Scene, raised
from zerodim.conformance.targets.budgets import Cost
from zerodim.conformance.targets.kind import STANDARD, Kind, two_terms
from zerodim.conformance.targets.target import ReproStyle, quoted
from zerodim.reference.case import Case, Step, TensorInput, Wrapping

_LOST_PEER = re.compile(r"gloo/transport|Timed out waiting|caused pair closure")


@cache
def two_ranks() -> Any:
    """Returns the mesh in two new processes. This one waits, and ends as the first to fail does."""
    import atexit
    import datetime
    import os
    import signal
    import socket
    import tempfile

    import torch.distributed.device_mesh

    interfaces = (name for _, name in socket.if_nameindex())
    os.environ["GLOO_SOCKET_IFNAME"] = next(name for name in interfaces if name in ("lo", "lo0"))
    store, ranks = tempfile.mkstemp()[1], []
    for rank in range(2):
        ranks.append(os.fork())
        if ranks[-1] == 0:
            torch.multiprocessing._prctl_pr_set_pdeathsig(signal.SIGKILL)
            limit = datetime.timedelta(seconds=6)
            torch.distributed.init_process_group("gloo", f"file://{store}", limit, 2, rank)
            atexit.register(torch.distributed.destroy_process_group)
            mesh = torch.distributed.device_mesh.init_device_mesh("cpu", (2,))
            torch.distributed.barrier()
            if rank == 0:
                os.remove(store)
            return mesh
    first, status = os.wait()
    ranks.remove(first)
    if status:
        os.kill(ranks[0], signal.SIGKILL)
    _, later = os.wait()
    if os.WIFSIGNALED(status or later):
        os.kill(os.getpid(), os.WTERMSIG(status or later))
    return os._exit(os.WEXITSTATUS(status or later) or bool(status or later))


def distributed(tensor: Any, name: str) -> Any:
    import torch
    from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

    mesh = two_ranks()
    rank, (kind, _, detail) = mesh.get_rank(), name.rstrip(")").partition("(")
    if kind == "Replicate":
        local, placement = tensor, Replicate()
    elif kind == "Shard":
        dim = int(detail)
        local, placement = tensor.tensor_split([(tensor.size(dim) + 1) // 2], dim)[rank], Shard(dim)
    elif detail == "sum":
        local, placement = two_terms(tensor)[rank], Partial("sum")
    else:
        # The ranks take turns to hold the greater number.
        is_own = (torch.arange(tensor.numel()) % 2 != rank).view(tensor.shape)
        is_lowered = ~is_own & (tensor > 0)
        local, placement = tensor.masked_fill(is_lowered, 0), Partial("max")
    layout = {"shape": tensor.shape, "stride": tensor.stride()}
    return DTensor.from_local(local.contiguous(), mesh, [placement], **layout)


def dense(tensor: Any) -> Any:
    import torch
    from torch.distributed._functional_collectives import AsyncCollectiveTensor
    from torch.distributed.tensor import DTensor

    if not isinstance(tensor, DTensor):
        return tensor
    with torch.no_grad():
        whole = tensor.full_tensor()
    whole = whole.wait() if isinstance(whole, AsyncCollectiveTensor) else whole
    if (whole.dtype, whole.shape) != (tensor.dtype, tensor.shape):
        aspect = "shape" if whole.dtype == tensor.dtype else "dtype"
        raise RuntimeError(f"the DTensor states another {aspect} than its full tensor has")
    return whole.contiguous()


class _Unwatched(Progress):
    def __init__(self) -> None:
        pass

    def at(self, case: int, step: int) -> None:
        pass


class DTensor(Kind):
    """Rank 0 is the worker, and hands each batch on to rank 1."""

    name = "dtensor"
    summary = "DTensor on two ranks with gloo: replicated, sharded and partial."
    wrappings = ("Replicate", "Shard(0)", "Partial(sum)", "Shard(1)", "Partial(max)")
    wrap, dense = staticmethod(distributed), staticmethod(dense)
    refusals = re.compile(
        r"does not have a sharding strategy registered|got mixed torch.Tensor and DTensor"
        r"|in-place operations that require placement changes|Invalid scalar type"
        r"|only support replicate to PartialSUM|Attempted to flatten"
        r"|with Partial( placement)? is not (supported|implemented)"
        r"|(not supported|unsupported) (with DTensor|for tensor subclasses)|one partial type"
        r"|requires redistribution|without redistribution|Please redistribute"
        r"|no valid sharding strategy|Cannot flatten unevenly|all_reduce: "
        r"|found no DeviceMesh from dtensor args|Cannot find device mesh from args"
        # The result's shape would depend on values.
        r"|: aten\.(nonzero|masked_select|_unique)\.default"
    )
    dtypes = tuple(name for name in STANDARD if name != "int16")
    """gloo has no int16."""
    main_ops = (
        *("fill_", "full_like", "masked_fill", "where", "to", "item"),
        *("add", "sub", "mul", "div", "pow", "clamp", "sum", "mean"),
    )
    cost = Cost.COLLECTIVE
    takes_dense_operands, takes_gradients = False, True
    shrinks_new, shrinks_known, probes = 60, 0, 160
    preloads = ("torch._dynamo", "torch.distributed.tensor")

    @classmethod
    def wrapping(cls, name: str, given: TensorInput) -> Wrapping | None:
        is_ordered = not given.dtype.startswith(("complex", "bool"))
        fits = {
            "Shard(0)": len(given.shape) > 0,
            "Shard(1)": len(given.shape) > 1,
            "Partial(sum)": given.dtype not in ("bool", "uint8") and not given.requires_grad,
            "Partial(max)": is_ordered and not given.requires_grad,
        }
        return Wrapping(name) if fits.get(name, True) else None

    def repro_style(self) -> ReproStyle:
        setup = ["from functools import cache", *quoted(two_ranks, two_terms, distributed, dense)]
        return super().repro_style()._replace(setup=[*setup, "two_ranks()"], forks=True)

    def open(self) -> None:
        super().open()
        # Each refusal would be logged with its traceback, on both ranks.
        logging.disable(logging.ERROR)
        # The parent keeps both ends, so a rank that loses the other waits here to be killed.
        ends = Pipe()
        rank = two_ranks().get_rank()
        self._other = ends[rank]
        if rank:
            self._follow()

    def _follow(self) -> NoReturn:
        while True:
            self._other.send(super().run(self._other.recv(), _Unwatched()))

    def run(self, cases: list[Case], progress: Progress) -> list[Observation]:
        self._other.send(cases)
        own = super().run(cases, progress)
        return list(map(_of_both, own, self._other.recv()))

    def observe(self, case: Case, progress: Progress, position: int) -> list[Snapshot]:
        import torch

        _forget_earlier_calls()
        # The ranks must draw alike, for a replicated tensor to stay so.
        torch.default_generator.manual_seed(0)
        return super().observe(case, progress, position)

    def scene_of(self, case: Case) -> Scene:
        try:
            return super().scene_of(case)
        except CannotRun as error:
            if _LOST_PEER.search(str(error)):
                signal.pause()
            raise

    def take_step(self, scene: Scene, number: int, step: Step) -> Snapshot:
        snapshot = super().take_step(scene, number, step)
        return self._ended_alike(snapshot._replace(result=self._error or snapshot.result))

    def invoke(self, function: Callable[..., Any], arguments: list[Any]) -> Any:
        """The ranks hear from each other before either reads the result, which takes both."""
        value = self._error = None
        try:
            value = super().invoke(function, arguments)
        except Exception as error:
            self._error = raised(error)
        self._error = self._error_of_either(self._error)
        return None if self._error else value

    def snapshot_of(self, scene: Scene, number: int, value: Any) -> Snapshot:
        return (
            Snapshot(number, None, None)
            if self.spent
            else super().snapshot_of(scene, number, value)
        )

    def _ended_alike(self, snapshot: Snapshot) -> Snapshot:
        error = self._error_of_either(snapshot.result if type(snapshot.result) is Raised else None)
        return snapshot._replace(result=error) if error else snapshot

    def _error_of_either(self, own: Raised | None) -> Raised | None:
        """A rank that raises may leave the other in a collective, until gloo gives up for good."""
        self._other.send(own)
        errors = [error for error in (own, self._other.recv()) if error]
        causes = [error for error in errors if not _LOST_PEER.search(error.message)]
        # After an assertion in a collective, gloo is of no use either.
        self.spent |= causes != errors or any(
            "INTERNAL ASSERT" in error.message for error in errors
        )
        if errors and not causes:
            # No rank had a reason to stay away, so the call hangs. The client will find that.
            signal.pause()
        return causes[0] if causes else None


def _of_both(own: Observation, theirs: Observation) -> Observation:
    """It ends where the ranks first differ, since from there on they run different programs."""
    if isinstance(own, list) and isinstance(theirs, list):
        for count, (one, other) in enumerate(zip(own, theirs), 1):
            if repr(one) != repr(other):
                return [own[0]._replace(other_rank=theirs[:count]), *own[1:count]]
    return own


def _forget_earlier_calls() -> None:
    """The caches take 1 and 1.0 for one argument, so a case could spoil the next."""
    import torch.distributed.tensor

    propagator = torch.distributed.tensor.DTensor._op_dispatcher.sharding_propagator
    for cached in (propagator.propagate_op_sharding.cache, *vars(type(propagator)).values()):
        if hasattr(cached, "cache_clear"):
            cached.cache_clear()
    # From torch 2.10, there is one in C++ too.
    getattr(torch._C, "_clear_DTensor_sharding_propagator_cache", lambda: None)()
