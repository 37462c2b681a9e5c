"""Other ways to write a call that the reference knows, and ways that PyTorch does not take."""

from zerodim.conformance.snippets.constants import DottedName, Meaning
from zerodim.conformance.snippets.sequences import items_of
from zerodim.reference.case import NumpyScalar, Ref, Symbol
from zerodim.reference.errors import NotModelled
from zerodim.reference.operators.binding import by_position
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.source.calls import FUNCTIONS

UNJUDGED = frozenset(
    {
        *("torch.equal", "torch.allclose", "torch.testing.assert_close"),
        *(".equal()", ".allclose()", ".numpy()", ".data_ptr()", ".element_size()"),
        *(".stride()", ".storage_offset()", ".is_contiguous()", ".is_conj()", ".is_neg()"),
        *(".is_floating_point()", ".is_complex()", "torch.is_floating_point", "torch.is_complex"),
        *(".to_dense()", ".full_tensor()", ".placements", ".is_sparse", ".is_nested"),
        *(".q_scale()", ".q_zero_point()", ".grad_fn", ".is_leaf", ".layout", ".type"),
    }
)
"""Ways to look at a tensor that the judge has examined already. Their results may only be shown."""

_LEGACY_DTYPES = {
    "Float": "float32",
    "Double": "float64",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Bool": "bool",
}
_SPECIAL_METHODS = {
    f".__{prefix}{FUNCTIONS[symbol].__name__}__()": (symbol, bool(prefix))
    for symbol in ("+", "-", "*", "/", "//", "%", "**")
    for prefix in ("", "r")
}
_IDLE_OPTIONS = {"layout": DottedName("torch.strided"), "pin_memory": False, "non_blocking": False}
_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


def usual_call(
    call: str, args: list[Meaning], kwargs: dict[str, Meaning], default_dtype: str
) -> tuple[str, list[Meaning], dict[str, Meaning]]:
    if call in _SPECIAL_METHODS and len(args) == 2 and not kwargs:
        symbol, reflected = _SPECIAL_METHODS[call]
        return symbol, args[::-1] if reflected else args, kwargs
    if call.startswith("torch.Tensor.") and args and type(args[0]) is Ref:
        call = f"{call.removeprefix('torch.Tensor')}()"
    if call == "iter":
        call = "list"
    elif call == ".type()" and len(args) == 1:
        call = ".type"
    kwargs = {
        _NUMPY_KEYWORDS.get(name, name): value
        for name, value in kwargs.items()
        if name not in _IDLE_OPTIONS or value != _IDLE_OPTIONS[name]
    }
    if not call.startswith("torch.ops."):
        _refuse_wrong_keywords(call, kwargs)
    prefix = call.removeprefix("torch.").removesuffix("Tensor")
    if call == f"torch.{prefix}Tensor" and prefix in ("", *_LEGACY_DTYPES) and not kwargs:
        return _legacy_constructor(args, _LEGACY_DTYPES.get(prefix, default_dtype))
    if call in SNAPSHOT.forms:
        _refuse_wrong_overload(call, *by_position(SNAPSHOT.forms[call], args, kwargs))
    return call, args, kwargs


def _refuse_wrong_keywords(call: str, kwargs: dict[str, Meaning]) -> None:
    name = call.rpartition(".")[2].removesuffix("()").removesuffix("_")
    if name in ("prod", "max", "min", "squeeze") and kwargs.get("dim", 0) is None:
        raise NotModelled(f"{name} with `dim=None`, which PyTorch refuses")
    for keyword in ("size", "shape", "dims", "dtype"):
        if type(kwargs.get(keyword)) is int and name != "nonzero_static":
            raise NotModelled(f"{name} with a number as `{keyword}`")
    if name in ("max", "min") and type(kwargs.get("dim")) is Ref:
        raise NotModelled(f"{name} with a computed `dim=`; pass it by position")
    # In these the keyword chooses the overload, and the reference goes by the argument's type.
    for keyword in ("input", "other") if name in ("max", "min") else ("input",):
        if type(kwargs.get(keyword, Ref(0))) is not Ref:
            raise NotModelled(f"`{keyword}=` with other than a tensor; pass it by position")
    if name == "scatter" and (
        type(kwargs.get("value")) is Ref or type(kwargs.get("src", Ref(0))) is not Ref
    ):
        raise NotModelled("scatter with a tensor as `value`, or a number as `src`")


def _refuse_wrong_overload(call: str, args: list[Meaning], kwargs: dict[str, Meaning]) -> None:
    """A slip that PyTorch's argument parser catches is bad input, and no finding."""
    name = call.removeprefix("torch.")
    if name in ("flip", "permute", "reshape", "broadcast_to") and (
        len(args) != 2 or type(args[1]) in (int, NumpyScalar)
    ):
        raise NotModelled(f"{call} without one tuple after the tensor")
    if name.startswith(("pow", "remainder", "bitwise_")) and not any(
        type(part) is Ref for part in (*args, *(kwargs | {"out": None}).values())
    ):
        raise NotModelled(f"{call} without a tensor")
    is_reduction = name.strip(".()") in ("sum", "mean")
    if is_reduction and "keepdim" in kwargs and len(args) < 2 and "dim" not in kwargs:
        raise NotModelled(f"{call} with `keepdim=` and no `dim`, which PyTorch refuses")
    if call == ".to()" and any(type(part) is Symbol for part in args[1:-1]):
        raise NotModelled(".to with an argument by position after the dtype")


def _legacy_constructor(
    args: list[Meaning], dtype: str
) -> tuple[str, list[Meaning], dict[str, Meaning]]:
    """`torch.FloatTensor` takes the elements as a list, or the sizes one by one."""
    options: dict[str, Meaning] = {"dtype": Symbol(dtype)}
    if len(args) == 1 and type(args[0]) is not tuple and items_of(args[0]) is not None:
        return "torch.tensor", args, options
    if all(type(size) is int for size in args):
        return "torch.empty", args or [0], options
    raise NotModelled("a legacy constructor of other than a list or sizes; use torch.tensor")
