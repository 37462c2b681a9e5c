"""Prints `reference/schemas.json`: the installed torch's public operators and their schemas."""

import json
import re

import torch


def parameters(schema):
    """As in the schema, without aliasing marks, and with `=` alone for any default."""
    words = []
    for argument in schema.arguments:
        if argument.kwarg_only and "*" not in words:
            words.append("*")
        kind = re.sub(r"Optional\[(\w+|List\[\w+\])\]", r"\1?", str(argument.real_type))
        kind = re.sub(r"List\[(.*)\]", r"\1[]", kind).replace("number", "Scalar")
        words.append(f"{kind} {argument.name}{'=' * argument.has_default_value()}")
    return ", ".join(words)


def is_public(name):
    return not name.endswith("_backward") and re.match(r"[a-z]|_foreach_|_neg_view$", name)


def is_generated(name, overload):
    """Such an overload exists for functionalization. Python's functions never call it."""
    return torch.Tag.generated in getattr(getattr(torch.ops.aten, name), overload or "default").tags


def operators():
    found = {}
    for full in sorted(torch._C._dispatch_get_all_op_names()):
        space, _, rest = full.partition("::")
        name, _, overload = rest.partition(".")
        if space == "aten" and is_public(name) and not is_generated(name, overload):
            bindings = {
                "function": hasattr(torch._C._VariableFunctions, name) and hasattr(torch, name),
                "method": callable(getattr(torch._C.TensorBase, name, None)),
            }
            entry = {"bindings": [kind for kind in bindings if bindings[kind]], "overloads": {}}
            schema = torch._C._get_schema(f"aten::{name}", overload)
            found.setdefault(name, entry)["overloads"][overload or "default"] = parameters(schema)
    return found


def snapshot():
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in operators().items())
    release = ".".join(torch.__version__.split(".")[:2])
    return f'{{"torch": "{release}", "operators": {{\n' + ",\n".join(lines) + "\n}}\n"


if __name__ == "__main__":
    print(snapshot(), end="")
