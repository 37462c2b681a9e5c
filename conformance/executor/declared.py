"""Reads the samples that a user has declared, and calls their reference functions."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from zerodim.conformance.samples import SAMPLES, Sample
from zerodim.reference.errors import BadInput

_MOST_ELEMENTS = 1 << 14
_CASTS = frozenset({"to", "type", "type_as", "copy_", "byte", "char", "short", "int", "long"})


class Declared(NamedTuple):
    overload: Any
    arguments: dict[str, Any]
    """By name."""
    reference: Callable[..., Any] | None


@cache
def declarations() -> list[Declared]:
    """Raises BadInput."""
    found = list(map(_resolved, SAMPLES))
    for overload in {declared.overload for declared in found}:
        references = {own.reference for own in found if own.overload is overload} - {None}
        if len(references) > 1:
            raise BadInput(f"{overload.name()} is given {len(references)} reference functions")
    return found


def _resolved(sample: Sample) -> Declared:
    overloads = _overloads(sample.operator)
    name = overloads[0]._schema.name
    if name.startswith("aten::"):
        raise BadInput(f"{name} takes no sample: ATen's operators have cases of their own")
    for overload in overloads:
        names = (parameter.name for parameter in overload._schema.arguments)
        given = {**dict(zip(names, sample.args)), **sample.kwargs}
        if _fits(overload._schema, sample, given):
            return Declared(overload, given, sample.reference)
    kinds = [type(value).__name__ for value in sample.args]
    kinds += [f"{key}={type(value).__name__}" for key, value in sample.kwargs.items()]
    schemas = " or ".join(str(overload._schema) for overload in overloads)
    raise BadInput(f"the sample of {name} has ({', '.join(kinds)}), which does not fit {schemas}")


def _fits(schema: Any, sample: Sample, given: Mapping[str, Any]) -> bool:
    try:
        fits = torch._C._check_schema_allow_fake_script_object(
            schema, *sample.args, **sample.kwargs
        )
    except RuntimeError:
        return False
    return fits and all(_is_exact(own, given.get(own.name)) for own in schema.arguments)


def _overloads(operator: Any) -> list[Any]:
    if isinstance(operator, str):
        space, _, name = operator.partition("::")
        if not hasattr(getattr(torch.ops, space or "aten"), name):
            raise BadInput(f"a sample names {operator!r}, which is no registered `library::name`")
        operator = getattr(getattr(torch.ops, space), name)
    if isinstance(operator, torch.library.CustomOpDef):
        operator = operator._opoverload
    if isinstance(operator, torch._ops.OpOverloadPacket):
        return [getattr(operator, name) for name in operator.overloads()]
    if not isinstance(operator, torch._ops.OpOverload):
        given = getattr(operator, "__qualname__", type(operator).__name__)
        raise BadInput(
            f"sample() takes an operator first, and was given {given}: "
            "pass a custom_op, torch.ops.LIBRARY.NAME or 'LIBRARY::NAME'"
        )
    return [operator]


def _is_exact(parameter: Any, value: Any) -> bool:
    """PyTorch would also take a zero-dim tensor for a number."""
    leaves = [leaf for leaf in tree_leaves(value) if leaf is not None]
    return all(torch.is_tensor(leaf) == ("Tensor" in str(parameter.type)) for leaf in leaves)


def _function_of(overload: Any) -> Callable[..., Any] | None:
    own = (declared.reference for declared in declarations() if declared.overload is overload)
    return next(filter(None, own), None)


def reference_of(overload: Any) -> Callable[..., Any]:
    return partial(_as_the_operator, overload._schema, _function_of(overload))


def _defaults(schema: Any, function: Callable[..., Any] | None) -> dict[str, Any]:
    """Nothing for a reference that leaves out the arguments which have them."""
    found = {own.name: own.default_value for own in schema.arguments if own.has_default_value()}
    try:
        if function:
            args, kwargs = _spread(schema, {own.name: None for own in schema.arguments})
            inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return {}
    except ValueError:
        pass  # A builtin has no signature.
    return {
        own.name: _as_given(own, found[own.name]) for own in schema.arguments if own.name in found
    }


def _as_given(parameter: Any, default: Any) -> Any:
    """A schema holds a dtype as its number."""
    if "ScalarType" in str(parameter.real_type) and default is not None:
        return torch.ops.aten.empty([], dtype=default).dtype
    return default


def _spread(schema: Any, given: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    args, kwargs = [], dict(given)
    for parameter in schema.arguments:
        if parameter.kwarg_only or parameter.name not in kwargs:
            break
        args.append(kwargs.pop(parameter.name))
    return args, kwargs


class _DefinedCasts(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """A reference that casts NaN or too large a float to an integer says nothing."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        if name in _CASTS and torch.is_tensor(result) and _holds_integers(result.dtype):
            source = args[name == "copy_"]
            is_float = torch.is_tensor(source) and source.is_floating_point()
            if is_float and not bool((source.double().trunc() == result.double()).all()):
                raise ArithmeticError(f"a cast to {result.dtype} is undefined")
        return result


def _holds_integers(dtype: Any) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex or dtype is torch.bool)


def _as_the_operator(schema: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Its results are new tensors, unless the schema returns a written operand, or nothing."""
    names = [parameter.name for parameter in schema.arguments]
    given = {**_defaults(schema, function), **dict(zip(names, args)), **kwargs}
    positional, named = _spread(schema, given)
    with _DefinedCasts():
        result = function(*positional, **named)
    if not schema.returns:
        return None
    parts = [result] if len(schema.returns) == 1 else result
    if not isinstance(parts, (list, tuple)) or len(parts) != len(schema.returns):
        raise TypeError(
            f"it returns a {type(result).__name__}, and not {len(schema.returns)} results"
        )
    shaped = [_returned(schema, own, part, given) for own, part in zip(schema.returns, parts)]
    return tuple(shaped) if len(shaped) > 1 else shaped[0]


def _returned(schema: Any, declared: Any, value: Any, given: Mapping[str, Any]) -> Any:
    for parameter in schema.arguments if declared.alias_info else ():
        if (
            parameter.alias_info
            and parameter.alias_info.before_set & declared.alias_info.before_set
        ):
            return given[parameter.name]
    kind = str(declared.type)
    is_list = isinstance(value, (list, tuple))
    is_missing = value is None and not kind.startswith("Optional")
    if is_missing or is_list != ("List" in kind) or not _is_exact(declared, value):
        raise TypeError(f"it returns a {type(value).__name__} where the operator has a {kind}")
    return tree_map_only(torch.Tensor, torch.clone, list(value) if is_list else value)


def described() -> Iterator[tuple[str, dict[str, Any]]]:
    """Each sample as JSON, with the name of its operator. Raises BadInput."""
    for overload, given, _ in declarations():
        name, reference = overload.name(), _function_of(overload)
        arguments = {**_defaults(overload._schema, reference), **given}
        on_device = any(not tensor.is_cpu for tensor in _tensors(given))
        encoded = {}
        for key, value in arguments.items():
            try:
                encoded[key] = _encoded(value, on_device)
            except ValueError as error:
                raise BadInput(f"`{key}` in the sample of {name} {error}") from None
        if reference:
            _try_reference(overload, given)
        yield (
            overload._schema.name,
            {
                "overload": overload._overloadname,
                "arguments": encoded,
                "has_reference": bool(reference),
            },
        )


def _tensors(given: Mapping[str, Any]) -> list[Any]:
    return [leaf for leaf in tree_leaves(dict(given)) if torch.is_tensor(leaf)]


def _try_reference(overload: Any, given: Mapping[str, Any]) -> None:
    on_cpu = tree_map_only(torch.Tensor, lambda x: x.detach().to("cpu", copy=True), dict(given))
    schema = overload._schema
    written = _tensors(
        {
            own.name: on_cpu.get(own.name)
            for own in schema.arguments
            if own.alias_info and own.alias_info.is_write
        }
    )
    try:
        reference_of(overload)(**on_cpu)
    except Exception as error:
        raise BadInput(
            f"the reference of {overload.name()} fails on its sample: "
            f"{type(error).__name__}: {error}"
        ) from None
    if written and not any(tensor._version for tensor in written):
        raise BadInput(
            f"the reference of {overload.name()} writes none of its arguments, though the "
            "operator does: write the result there, as with `out.copy_(...)`"
        )


def _encoded(value: Any, on_device: bool) -> Any:
    """Raises ValueError, with words that follow the argument's name."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, (list, tuple)):
        return [_encoded(item, on_device) for item in value]
    if isinstance(value, complex):
        return {"complex": [value.real, value.imag]}
    if isinstance(value, (torch.dtype, torch.memory_format, torch.layout)):
        return {"symbol": str(value).removeprefix("torch.")}
    if isinstance(value, torch.device):
        return {"symbol": "<target>"}
    if not torch.is_tensor(value):
        raise ValueError(f"is a {type(value).__name__}, which a case cannot hold")
    if value.layout is not torch.strided or value.is_meta or value.is_quantized or value.is_nested:
        raise ValueError("must be a dense tensor that has values")
    if value.numel() > _MOST_ELEMENTS:
        raise ValueError(f"has {value.numel():,} elements, and the limit is {_MOST_ELEMENTS:,}")
    flat = value.detach().cpu().resolve_conj().resolve_neg().flatten().contiguous()
    return {
        "dtype": str(value.dtype).removeprefix("torch."),
        "shape": list(value.shape),
        "data": bytes(flat.view(torch.uint8).tolist()).hex(),
        "on_cpu": on_device and value.is_cpu,
    }
