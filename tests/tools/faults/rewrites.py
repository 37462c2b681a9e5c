"""A small graph compiler with wrong rewrites, each of a kind that optimisers have shipped.

`zerodim run --target faults.rewrites:NAME` runs the compiler with one of them.
"""

import math
import operator

from faults.registry import torch

REWRITES = {}
"""By name, a function from a node to what replaces it, or None. It may also change the node."""

_NAMES = {"truediv": "div", "floordiv": "floor_divide", "mod": "remainder", "getitem": "index"}
_NAMES |= {"and_": "and", "lshift": "shl", "rshift": "shr"}


def rewrite(function):
    """The name then stands for the compiler with that rewrite."""
    REWRITES[function.__name__] = function
    return __getattr__(function.__name__)


def __getattr__(name):
    if name != "control" and name not in REWRITES:
        raise AttributeError(name)

    def backend(module, inputs):
        for node in list(module.graph.nodes):
            with module.graph.inserting_before(node):
                better = REWRITES.get(name, lambda _: None)(node) if op(node) else None
            if better is not None:
                node.replace_all_uses_with(better)
                module.graph.erase_node(node)
        module.recompile()
        return module.forward

    return lambda function: torch.compile(function, backend=backend, fullgraph=True)


def op(node):
    if getattr(node, "op", "") not in ("call_function", "call_method"):
        return ""
    name = getattr(node.target, "__name__", node.target)
    return _NAMES.get(name, name)


def value(node):
    return getattr(node, "meta", {}).get("example_value")


def is_float(node):
    return torch.is_tensor(value(node)) and value(node).is_floating_point()


def call(node, function, *args, **kwargs):
    made = node.graph.call_function(function, args, kwargs)
    made.meta = dict(node.meta)
    return made


def by_number(node, *names):
    """The tensor and the number of a plain `tensor op number`."""
    if op(node) in names and len(node.args) == 2 and not node.kwargs:
        tensor, number = node.args
        if torch.is_tensor(value(tensor)) and type(number) in (int, float):
            return tensor, number
    return None, None


def constant(node):
    return node.args[1] if op(node) == "full" and type(node.args[1]) in (int, float) else None


def alike(node, tensor):
    return (value(node).dtype, value(node).shape) == (value(tensor).dtype, value(tensor).shape)


def filled(node, number):
    return call(node, torch.full, value(node).shape, number, dtype=value(node).dtype)


def _identity(name, operation, number, replacement, when=alike):
    def apply(node):
        tensor, given = by_number(node, operation)
        is_met = tensor is not None and given == number and when(node, tensor)
        return replacement(node, tensor) if is_met else None

    REWRITES[name] = apply


def _copy(node, tensor):
    return call(node, torch.clone, tensor)


_identity("adding_zero_is_dropped", "add", 0, _copy)
_identity("times_one_returns_its_operand", "mul", 1, lambda node, x: x)
_identity("times_one_forgets_to_promote", "mul", 1, _copy, lambda *_: True)
_identity("division_by_one_forgets_to_promote", "div", 1, _copy, lambda *_: True)
_identity("times_zero_is_zero", "mul", 0, lambda node, _: filled(node, 0))
_identity("floor_division_by_one_is_dropped", "floor_divide", 1, _copy)
_identity("remainder_by_one_is_zero", "remainder", 1, lambda node, _: filled(node, 0))
_identity("third_is_a_product", "div", 3, lambda node, x: call(node, operator.mul, x, 1 / 3))
_identity("remainder_by_four_is_fmod", "remainder", 4, lambda node, x: call(node, torch.fmod, x, 4))
_identity(
    "quarter_truncates",
    "floor_divide",
    4,
    lambda node, x: call(node, torch.div, x, 4, rounding_mode="trunc"),
)


def _with_itself(name, operation, number):
    def apply(node):
        is_met = op(node) == operation and len(node.args) == 2 and node.args[0] is node.args[1]
        return filled(node, number) if is_met and torch.is_tensor(value(node)) else None

    REWRITES[name] = apply


_with_itself("difference_with_itself_is_zero", "sub", 0)
_with_itself("quotient_by_itself_is_one", "div", 1)
_with_itself("everything_equals_itself", "eq", True)


@rewrite
def zero_minus_is_negation(node):
    if op(node) == "sub" and node.args[0] == 0 and is_float(node.args[1]):
        return call(node, torch.neg, node.args[1])
    return None


@rewrite
def adding_zeros_forgets_to_broadcast(node):
    if op(node) == "add" and constant(node.args[1]) == 0 and not is_float(node):
        return _copy(node, node.args[0])
    return None


@rewrite
def constant_becomes_a_number(node):
    if op(node) in ("add", "mul") and (number := constant(node.args[1])) is not None:
        same_shape = value(node).shape == getattr(value(node.args[0]), "shape", None)
        if same_shape:
            node.args = node.args[0], number


@rewrite
def constants_fold_in_double(node):
    tensor, number = by_number(node, "add", "mul", "sub")
    if constant(tensor) is not None and is_float(node):
        folded = getattr(operator, op(node))(constant(tensor), number)
        return filled(node, folded) if abs(folded) < 6e4 else None
    return None


@rewrite
def cast_of_a_constant_skips_its_rounding(node):
    is_met = op(node) == "to" and is_float(node) and constant(node.args[0]) is not None
    return filled(node, constant(node.args[0])) if is_met and value(node).itemsize == 8 else None


@rewrite
def folded_quotient_truncates(node):
    tensor, number = by_number(node, "floor_divide")
    if number and type(constant(tensor)) is int and not is_float(node):
        return filled(node, int(constant(tensor) / number))
    return None


@rewrite
def sum_of_a_constant_keeps_its_dtype(node):
    if op(node) == "sum" and len(node.args) == 1 and constant(node.args[0]) is not None:
        return call(node, torch.sum, node.args[0], dtype=value(node.args[0]).dtype)
    return None


@rewrite
def negative_zero_becomes_zeros(node):
    return call(node, torch.zeros, node.args[0], **node.kwargs) if constant(node) == 0 else None


def _merged(name, first, second, combine):
    def apply(node):
        between, other = by_number(node, second)
        tensor, one = by_number(between, first)
        is_met = tensor is not None and alike(node, tensor)
        return combine(node, tensor, one, other) if is_met else None

    REWRITES[name] = apply


_merged(
    "sums_are_reassociated", "add", "add", lambda node, x, a, b: call(node, operator.add, x, a + b)
)
_merged(
    "products_are_reassociated",
    "mul",
    "mul",
    lambda node, x, a, b: call(node, operator.mul, x, a * b),
)
_merged(
    "quotients_are_merged",
    "div",
    "div",
    lambda node, x, a, b: call(node, operator.truediv, x, a * b),
)
_merged(
    "halving_and_doubling_cancel",
    "floor_divide",
    "mul",
    lambda node, x, a, b: _copy(node, x) if a == b else None,
)
_merged("shifts_cancel", "shl", "shr", lambda node, x, a, b: _copy(node, x) if a == b else None)
_merged("powers_are_merged", "pow", "pow", lambda node, x, a, b: call(node, operator.pow, x, a * b))
_merged(
    "clamps_are_merged_in_one_order",
    "clamp_max",
    "clamp_min",
    lambda node, x, a, b: call(node, torch.clamp, x, b, a),
)


@rewrite
def casts_are_merged(node):
    if op(node) == "to" and op(node.args[0]) == "to" and len(node.args) == 2:
        return call(node, torch.Tensor.to, node.args[0].args[0], node.args[1], copy=True)
    return None


@rewrite
def negated_comparison_is_flipped(node):
    tensor, number = by_number(node.args[0], "lt") if op(node) == "invert" else (None, None)
    return None if tensor is None else call(node, operator.ge, tensor, number)


def _shared(name, are_same, copies=True, operations=("mul", "add", "div", "full", "sub")):
    def apply(node):
        for earlier in node.graph.nodes if op(node) in operations else ():
            if earlier is node:
                break
            if op(earlier) == op(node) and are_same(earlier, node):
                return _copy(node, earlier) if copies else earlier
        return None

    REWRITES[name] = apply


def _spelled(node):
    return repr((node.args, node.kwargs))


def _are_close(one, other):
    (x, a), (y, b) = by_number(one, op(one)), by_number(other, op(other))
    return (
        x is y is not None
        and type(a) is type(b) is float
        and a != b
        and math.isclose(a, b, abs_tol=1e-6)
    )


_shared(
    "equal_numbers_are_shared",
    lambda a, b: (a.args, a.kwargs) == (b.args, b.kwargs) and _spelled(a) != _spelled(b),
)
_shared("close_numbers_are_shared", _are_close)
_shared("shared_results_alias", lambda a, b: _spelled(a) == _spelled(b), False, ("full", "add"))
_shared(
    "sharing_ignores_options", lambda a, b: repr(a.args) == repr(b.args) and a.kwargs != b.kwargs
)
_shared(
    "sharing_ignores_the_order", lambda a, b: repr(a.args) == repr(b.args[::-1]) != repr(b.args)
)
_shared("sharing_ignores_a_write", lambda a, b: _spelled(a) == _spelled(b), True, ("mul",))


@rewrite
def clone_is_dropped(node):
    is_met = op(node) == "clone" and all(user.op != "output" for user in node.users)
    return node.args[0] if is_met else None


@rewrite
def unread_write_to_a_view_is_dropped(node):
    is_met = op(node) == "fill_" and op(node.args[0]) == "diagonal"
    return call(node, torch.fill, *node.args) if is_met else None


@rewrite
def overwritten_fill_is_dropped(node):
    if op(node) != "fill_" or node.args[0].op == "placeholder":
        return None
    views = (user for user in node.args[0].users if op(user) == "index")
    return (
        node.args[0] if any(op(user) == "fill_" for view in views for user in view.users) else None
    )
