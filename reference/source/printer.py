"""Writes a case as ordinary PyTorch, which the parser reads back as the same case."""

from collections.abc import Sequence

from zerodim.reference.case import Argument, Case, Repeat, TensorInput
from zerodim.reference.numeric.dtypes import DTYPES, DType
from zerodim.reference.semantics import buffers
from zerodim.reference.source import literals, views
from zerodim.reference.source.statements import step_lines

INPUT_MARK = "# input"
HIDDEN_MARK = "# hidden"
STATIC = "torch._dynamo.config.assume_static_by_default"
"""`dynamic=True` turns this off. As a setting, it also reaches a user's own `compile`."""


def source_of(case: Case, device: str = "cpu") -> str:
    names = names_of(case)
    lines = setup_lines(case)
    for call, inputs in enumerate(case.earlier, 1):
        mark = f"{INPUT_MARK} of earlier call {call}"
        lines += [f"{line}  {mark}" for line in input_lines(inputs, names, device)]
    for given, line in zip(case.inputs, input_lines(case.inputs, names, device), strict=True):
        wrapping = given.wrapping if type(given) is TensorInput else None
        lines.append(f"{line}  {INPUT_MARK}" + (f" as {wrapping}" if wrapping else ""))
    for step, line in zip(case.steps, step_lines(case, names, device), strict=True):
        lines.append(f"{line}  {HIDDEN_MARK}" if step.hidden else line)
    return "\n".join(lines)


def names_of(case: Case) -> list[str]:
    inputs = ["xyzuvw"[at] if at < 6 else f"x{at}" for at in range(len(case.inputs))]
    return [*inputs, *(f"t{at}" for at in range(1, len(case.steps) + 1))]


def setup_lines(case: Case) -> list[str]:
    lines = []
    if case.default_dtype != "float32":
        lines.append(f"torch.set_default_dtype(torch.{case.default_dtype})")
    if case.dynamic:
        lines.append(f"{STATIC} = False  # as with dynamic=True")
    return lines


def input_lines(inputs: Sequence[Argument], names: Sequence[str], device: str) -> list[str]:
    pairs = zip(names, inputs, strict=False)
    return [f"{name} = {input_source(given, device)}" for name, given in pairs]


def input_source(given: Argument, device: str) -> str:
    return _tensor(given, device) if type(given) is TensorInput else literals.argument(given)


def _tensor(given: TensorInput, device: str) -> str:
    dtype = DTYPES[given.dtype]
    count = buffers.length(given.data) // dtype.size
    whole = views.is_whole(given, count)
    spelled = DTYPES[f"int{8 * dtype.size}"] if _has_nan_payload(given, dtype) else dtype
    text = _storage(given, spelled, "cpu" if given.on_cpu else device, whole and not given.shape)
    if device != "cpu" and given.on_cpu:
        option = f"dtype={_carrier(spelled)}"
        text = text.replace(option, f'{option}, device="cpu"')
    if given.quantization:
        text = "torch._make_per_tensor_quantized_tensor({}, {}, {})".format(
            text, *given.quantization
        )
    elif dtype.is_opaque or spelled is not dtype:
        text += f".view({dtype})"
    if not whole:
        text += views.as_strided(given)
    elif len(given.shape) > 1:
        text += f".view{given.shape}"
    return text + views.flags_source(given.conj, given.neg, given.requires_grad)


def _has_nan_payload(given: TensorInput, dtype: DType) -> bool:
    """A zero-dim NaN that `float("nan")` would not give back is spelled by its bits."""
    data = given.data
    if not dtype.is_float or type(data) is not bytes or len(data) != dtype.size:
        return False
    return dtype.pack(dtype.unpack(data)) != data


def _carrier(dtype: DType) -> DType:
    """The dtype in which torch.tensor can spell the elements."""
    if dtype.is_numeric:
        return dtype
    return DTYPES[dtype.name[1:] if dtype.is_quantized else f"uint{8 * dtype.size}"]


def _storage(given: TensorInput, dtype: DType, device: str, zero_dim: bool) -> str:
    options = f"dtype={_carrier(dtype)}" + ("" if device == "cpu" else f', device="{device}"')
    if isinstance(given.data, Repeat):
        ((unit, count),) = given.data.runs
        return f"torch.full(({count},), {literals.number(dtype.unpack(unit))}, {options})"
    units = buffers.units_of(given.data, dtype.size)
    texts = {unit: literals.number(dtype.unpack(unit)) for unit in set(units)}
    items = [texts[unit] for unit in units]
    return f"torch.tensor({items[0] if zero_dim else literals.sequence(items)}, {options})"
