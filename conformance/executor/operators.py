"""Reads the installed build's operators, in the form that the snapshot of schemas has."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import torch

from zerodim.conformance.executor.declared import described
from zerodim.conformance.executor.decompositions import decomposition_of

_TAGS = {"pointwise": "pointwise", "reduction": "reduction", "nondeterministic_seeded": "random"}


def operators(patterns: Sequence[str] = ()) -> dict[str, Any]:
    """ATen's under their own names, and as `namespace::name` the others that a pattern names."""
    found: dict[str, Any] = {}
    for full in sorted(torch._C._dispatch_get_all_op_names()):
        qualified, _, overload = full.partition(".")
        space, _, name = qualified.partition("::")
        if space != "aten" and not any(fnmatchcase(qualified, pattern) for pattern in patterns):
            continue
        callee = getattr(getattr(getattr(torch.ops, space), name), overload or "default")
        tags = {tag.name for tag in callee.tags}
        if "generated" in tags:
            # Such an overload exists for functionalization. Python's functions never call it.
            continue
        key = name if space == "aten" else qualified
        entry = found.setdefault(key, {"bindings": _bindings(key), "tags": [], "overloads": {}})
        entry["overloads"][overload or "default"] = _parameters(callee._schema)
        own = set() if space == "aten" else _tags_of_a_users(callee)
        entry["tags"] = sorted({*entry["tags"], *_tags(callee._schema, tags), *own})
    for name, sample in described() if patterns else ():
        if name in found:
            found[name].setdefault("samples", []).append(sample)
    return found


def _bindings(name: str) -> list[str]:
    module, _, rest = name.partition("_")
    bound = {
        "function": _exposes(torch, torch._C._VariableFunctions, name),
        "method": _exposes(torch.Tensor, torch._C.TensorBase, name),
        "module": module in ("special", "linalg", "fft") and hasattr(getattr(torch, module), rest),
        "functional": _exposes(torch.nn.functional, torch._C._nn, name),
    }
    return [kind for kind in bound if bound[kind]]


def _exposes(public: Any, builtins: Any, name: str) -> bool:
    """A wrapper in Python has arguments of its own, which no schema describes."""
    builtin = getattr(builtins, name, None)
    return callable(builtin) and getattr(public, name, None) == builtin


def _tags(schema: Any, tags: set[str]) -> set[str]:
    aliases = any(result.alias_info and not result.alias_info.is_write for result in schema.returns)
    found = {_TAGS[tag] for tag in tags if tag in _TAGS}
    return found | {"view"} if aliases or "inplace_view" in tags else found


def _tags_of_a_users(callee: Any) -> set[str]:
    schema, found = callee._schema, set()
    has_kernel = partial(torch._C._dispatch_has_kernel_for_dispatch_key, callee.name())
    if schema.is_mutable and [bool(result.alias_info) for result in schema.returns] != [True]:
        found.add("mutating")
    # custom_op registers a fake kernel that only raises, until it is given one.
    definition = torch._library.custom_ops._maybe_get_opdef(callee)
    if definition:
        found.add("custom_op")
    if has_kernel("Meta") and (definition is None or definition._abstract_fn):
        found.add("fake kernel")
    if decomposition_of(callee):
        found.add("decomposition")
    return found


def _parameters(schema: Any) -> str:
    """As in the schema, with `!` after what is written, and with `=` alone for any default."""
    words = []
    for argument in schema.arguments:
        if argument.kwarg_only and "*" not in words:
            words.append("*")
        kind = re.sub(r"Optional\[(\w+|List\[\w+\])\]", r"\1?", str(argument.real_type))
        kind = re.sub(r"List\[(.*)\]", r"\1[]", kind).replace("number", "Scalar").replace(" ", "")
        written = "!" if argument.alias_info and argument.alias_info.is_write else ""
        default = "=" if argument.has_default_value() else ""
        words.append(f"{kind}{written} {argument.name}{default}")
    return ", ".join(words)
