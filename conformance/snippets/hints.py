"""Words for what a snippet may not hold, with what to write instead."""

import ast
import re
from difflib import get_close_matches

from zerodim.reference.operators.catalogue import SNAPSHOT

_SYNTAX = {
    "a loop; write out the turn that matters": (ast.For, ast.While, ast.AsyncFor),
    "a comprehension; write out its items": (
        *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
    ),
    "a function": (ast.FunctionDef, ast.AsyncFunctionDef),
    "a class": (ast.ClassDef,),
    "`and` or `or`": (ast.BoolOp,),
    "a dictionary or a set": (ast.Dict, ast.Set),
    "assignment to an attribute": (ast.Attribute,),
}


def for_syntax(node: ast.AST) -> str:
    words = (text for text, kinds in _SYNTAX.items() if type(node) in kinds)
    return next(words, f"this kind of syntax ({type(node).__name__})")


def for_call(call: str) -> str:
    if not any(map(str.isalpha, call.removesuffix("x"))):
        return f"the operator {call}"
    name = call.removesuffix("()")[:80]
    if name.startswith(("torch.rand", "np.random", ".uniform_", ".normal_", ".random_")):
        return f"{name}, whose values are random; use torch.ones or torch.tensor([...])"
    if name.startswith("torch.compile"):
        return f"{name}; write the lines on their own, and choose a compiler with --target"
    if name in ("np.array", "np.asarray", "torch.from_numpy"):
        return f"{name}; write the elements as torch.tensor([...], dtype=...)"
    operator = re.sub(r"^(torch\.ops\.aten\.|torch\.|F\.|\.)", "", name).partition(".")[0]
    if op := SNAPSHOT.ops.get(operator):
        if op.tier == "left out":
            return f"{name}, which is left out: {op.detail}"
        if not (op.handwritten or name.startswith("torch.ops.")):
            return f"{name}; write it as torch.ops.aten.{operator}"
    return name + near_names(call)


def near_names(call: str) -> str:
    """Those of the same module, or the overloads of the same operator. Nothing, if none is near."""
    prefix, dot, name = call[:80].removesuffix("()").rpartition(".")
    own = {known.removesuffix("()").rpartition(".") for known in SNAPSHOT.forms}
    names = sorted(last for first, _, last in own if first == prefix and last != name)
    nearest = [prefix + dot + last for last in get_close_matches(name, names, cutoff=0.75)]
    nearest = nearest or get_close_matches(call[:80], SNAPSHOT.forms, n=1, cutoff=0.9)
    return f" (did you mean {' or '.join(nearest)}?)" if nearest else ""
