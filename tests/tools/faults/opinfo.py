"""Which faults PyTorch's own OpInfo inputs expose. Prints JSON; run it in a process of its own.

Every input runs on the sound kernels first. If it reaches a fault's branch, it runs again with
that fault in force, and any difference in bits, metadata, gradients or refusal exposes the fault.
"""

import contextlib
import ctypes
import json
import sys
import time
import warnings

import torch
from torch.testing._internal import common_utils
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

import faults.kinds  # noqa: F401
from faults.planting import plant, suspended
from faults.registry import FAULTS
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.strategies.feeding import all_feeds

_ALSO = {"__getitem__", "index_put", "true_divide", "clamp_min", "clamp_max", "copy"}
_FATAL = ("crash", "hang")

met = set()
in_force = set()


def strikes(fault):
    met.add(fault.name)
    return fault.name in in_force


def in_scope(info):
    """Whether a model or a formula gives the values of its operator."""
    name = info.name.removeprefix("nn.functional.").replace(".", "_")
    return info.name in _ALSO or any(
        own in all_feeds(SNAPSHOT) and (own not in SNAPSHOT.ops or SNAPSHOT.ops[own].has_values)
        for own in (name, name + "_", name.removeprefix("__r").strip("_"))
    )


def twin(tensor):
    """A copy with the same storage contents, offset and strides."""
    if tensor.layout != torch.strided or tensor.is_meta:
        return tensor
    made = torch.empty(0, dtype=tensor.dtype)
    made.set_(
        tensor.untyped_storage().clone(), tensor.storage_offset(), tensor.shape, tensor.stride()
    )
    made = made.conj() if tensor.is_conj() else made
    made = made._neg_view() if tensor.is_neg() else made
    return made.data.requires_grad_(tensor.requires_grad)


def look_at(value, whole_storage=False):
    if not isinstance(value, torch.Tensor):
        return repr(value)
    facts = value.dtype, value.shape, value.device, value.layout
    if value.is_meta or value.layout != torch.strided:
        return facts
    held = value.detach() if whole_storage else value.detach().resolve_conj().contiguous().clone()
    storage = held.untyped_storage()
    return facts, value.stride(), value._version, ctypes.string_at(storage.data_ptr(), len(storage))


def call(function, sample, copying):
    """The results and gradients, and the tensors that were passed."""
    args, kwargs = (sample.input, *sample.args), sample.kwargs
    if copying:
        with suspended():
            args, kwargs = tree_map_only(torch.Tensor, twin, (args, kwargs))
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    tracked = [tensor for tensor in tensors if tensor.requires_grad]
    torch.default_generator.manual_seed(0)
    try:
        results = tree_leaves(function(*args, **kwargs))
        roots = [each for each in results if getattr(each, "requires_grad", False)]
        if tracked and roots:
            seeds = [torch.ones_like(root) for root in roots]
            results += torch.autograd.grad(roots, tracked, seeds, allow_unused=True)
    except Exception:
        results = ["refused"]
    return results, tensors


def outcome(function, sample):
    results, tensors = call(function, sample, copying=True)
    with suspended():
        return [*map(look_at, results), *(look_at(each, whole_storage=True) for each in tensors)]


def inputs_of(info, device):
    """Each input with the functions to call on it."""
    for dtype in sorted(info.supported_dtypes("cpu"), key=str):
        backward = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
        for tracked in (False, True)[: 1 + backward]:
            in_place = [info.inplace_variant] if info.inplace_variant and not tracked else []
            for sample in listed(info.sample_inputs, device, dtype, requires_grad=tracked):
                yield sample, [info.op, *in_place]
    if info.error_inputs_func and device == "cpu":
        yield from ((each.sample_input, [info.op]) for each in listed(info.error_inputs, device))


def listed(generator, device, *args, **kwargs):
    # Some generators read values, which meta tensors lack.
    tolerated = (RuntimeError, NotImplementedError) if device == "meta" else ()
    with suspended(), contextlib.suppress(*tolerated):
        return list(generator(device, *args, **kwargs))
    return []


def exposed_by(device, wanted):
    """For each fault that is exposed, the CPU seconds until then. Comparing is not timed."""
    exposed, calls, started = {}, 0, time.process_time()
    for info in filter(in_scope, op_db):
        if device == "meta" and not any(FAULTS[n].kernel.startswith(info.name) for n in wanted):
            continue
        for sample, functions in inputs_of(info, device):
            for function in functions:
                met.clear()
                call(function, sample, copying=function is not info.op or info.name.endswith("_"))
                calls += 1
                paused = time.process_time()
                for name in met & wanted - exposed.keys():
                    # Reaching a crash or a hang is to expose it.
                    if FAULTS[name].family in _FATAL or differs(name, function, sample):
                        exposed[name] = paused - started
                started += time.process_time() - paused
    return exposed, calls


def differs(name, function, sample):
    sound = outcome(function, sample)
    if outcome(function, sample) != sound:
        return False  # The result is not repeatable, as that of `empty`.
    in_force.add(name)
    faulty = outcome(function, sample)
    in_force.clear()
    return faulty != sound


def main(names):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    # For every sample, these two walk the whole Python stack, which takes far longer than the call.
    common_utils.extract_test_fn = lambda: None
    common_utils.set_rng_seed = torch.default_generator.manual_seed
    plant([FAULTS[name] for name in names], strikes)
    on = {d: {name for name in names if FAULTS[name].target == d} for d in ("cpu", "meta")}
    passes = [exposed_by(device, wanted) for device, wanted in on.items()]
    exposed = {name: seconds for found, _ in passes for name, seconds in found.items()}
    json.dump({"exposed": exposed, "calls": sum(calls for _, calls in passes)}, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1:] or list(FAULTS))
