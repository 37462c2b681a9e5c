"""Makes the same call with value after value, on inputs that are built once and put back."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import torch

from zerodim.conformance.executor import host
from zerodim.conformance.executor.calling import prepare, resolve
from zerodim.conformance.executor.protocol import Progress
from zerodim.conformance.executor.scene import raised
from zerodim.reference.case import Case, TensorInput


def run_rows(
    values: Sequence[Any], rows: Sequence[tuple[Case, int, Sequence[int]]], progress: Progress
) -> list[list[Any]] | None:
    """A row is a case, the input that varies, and the places of the values that it takes.

    A call's outcome is its image: the other inputs' storages, and then a new result's elements.
    If it raised, it is the error and the image. It is None if the result is not like that of the
    row's own case in all but its elements. The whole reply is None if a value was written to.
    """
    built = [_built(value) for value in values]
    storages = _storages_of(built)
    before = list(map(host.bytes_of, storages))
    outcomes = []
    for position, (case, hole, places) in enumerate(rows):
        progress.at(position, 0)
        outcomes.append(_run_row(case, hole, [built[at] for at in places], storages))
    return outcomes if list(map(host.bytes_of, storages)) == before else None


def _storages_of(values: list[Any]) -> list[Any]:
    return [value.untyped_storage() for value in values if type(value) is torch.Tensor]


def _built(given: Any) -> Any:
    if type(given) is TensorInput:
        return host.HostMemory().build(given)[0]
    return resolve(given, [], "cpu")


def _run_row(case: Case, hole: int, values: list[Any], of_values: list[Any]) -> list[Any]:
    torch.set_default_dtype(getattr(torch, case.default_dtype))
    variables = [_built(given) for given in case.inputs]
    own_value, variables[hole] = variables[hole], object()
    function, arguments = prepare(case.steps[0], variables, "cpu")
    place = next(at for at, argument in enumerate(arguments) if argument is variables[hole])
    storages = _storages_of(variables)
    owners = {storage._cdata: at for at, storage in enumerate([*storages, *of_values])}
    extents = [(storage.data_ptr(), storage.nbytes()) for storage in storages]
    windows = [_window(*extent) for extent in extents]
    originals = [(window, bytes(window)) for window in windows]
    untouched = b"".join(windows)

    outcomes: list[Any] = []
    errors: dict[Any, Any] = {}
    first_traits = None
    for value in (own_value, *values):
        arguments[place] = value
        result: Any = None
        error = None
        try:
            result = function(*arguments)
        except Exception as caught:
            error = raised(caught)
        if [(storage.data_ptr(), storage.nbytes()) for storage in storages] != extents:
            break  # The windows look at memory that has been freed.
        image = stored = b"".join(windows)
        traits: Any = None
        if type(result) is torch.Tensor:
            storage = result.untyped_storage()
            owner = owners.get(storage._cdata)
            traits = (owner, *_traits(result))
            if owner is None and result.is_cpu:
                image += host.elements_in(storage, result)
        elif result is not None:
            traits = type(result)
        if not outcomes:
            first_traits = traits
        if error:
            # One object for equal errors, which pickle then sends once.
            outcomes.append(errors.setdefault((error, image), (error, image)))
        else:
            outcomes.append(image if traits == first_traits else None)
        if stored != untouched:
            for window, original in originals:
                window[:] = original
    return (outcomes[1:] + [None] * len(values))[: len(values)]


def _traits(tensor: Any) -> tuple[Any, ...]:
    place = tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.is_cpu
    return tensor.dtype, *place, tensor.is_conj(), tensor.is_neg(), tensor.requires_grad


def _window(address: int, length: int) -> memoryview:
    memory = (ctypes.c_char * length).from_address(address) if length else bytearray()
    return memoryview(memory).cast("B")
