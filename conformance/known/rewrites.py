"""Steps that functionalization and Inductor's passes replace by others with other results."""

from collections import Counter
from functools import partial

from zerodim.conformance.known.compilers import summed_over_repeats
from zerodim.conformance.known.lowered_arithmetic import as_integer
from zerodim.conformance.known.programs import Rewritten, amends, name_of, rewrites
from zerodim.conformance.known.registry import (
    HIGH,
    INTENDED,
    LOW,
    MEDIUM,
    OLDEST_OF_LAYERS,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import NOT_FINITE, Element, alternatives, one_of, sample
from zerodim.reference.arithmetic.basic import wrapped_to
from zerodim.reference.case import Case, Ref, Step, Symbol, TensorInput, leaves_of, references
from zerodim.reference.interpreter import receive_inputs
from zerodim.reference.laws.witnesses import size_of
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import INT64, Number
from zerodim.reference.operations.fills import fill_element
from zerodim.reference.operators.catalogue import op_of
from zerodim.reference.operators.tags import Tag
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.tensor import Tensor

_NARROW = (Symbol("float16"), Symbol("bfloat16"))
_WIDE = ("float32", "float64")
_of_layers = partial(Deviation, tried_from=OLDEST_OF_LAYERS)

ROUND_TRIP_DROPPED = _of_layers(
    "cast-round-trip-dropped",
    "Inductor drops a cast to float16 or bfloat16 and back",
    "The value is not rounded, and does not overflow.",
    "x = torch.tensor([1.001])  # input\nt1 = x.to(torch.bfloat16)  # hidden\nt1.to(torch.float32)",
    upstream(185337),
    targets=("inductor",),
    severity=INTENDED,
)


def _narrows(step: Step | None) -> bool:
    if step is None or name_of(step) != "to":
        return False
    return step.call in (".half()", ".bfloat16()") or any(x in _NARROW for x in leaves_of(step))


def _from_the_wide_value(dtype: str, program: Rewritten, step: Step) -> Step | None:
    narrowing = program.maker_of(step.args[0]) if name_of(step) == "to" else None
    if narrowing is None or not _narrows(narrowing):
        return None
    wide = program.add(Step(".to()", (narrowing.args[0], Symbol(dtype))))
    return step._replace(args=(wide, *step.args[1:]))


rewrites(ROUND_TRIP_DROPPED, *(partial(_from_the_wide_value, dtype) for dtype in _WIDE))

KEEPS_ITS_DIGITS = _of_layers(
    "constant-keeps-its-digits",
    "Inductor does not round a constant that is made in the graph to its dtype",
    "Later steps use the number as it was written, so a float16 0.1 or 1e-30 acts as the double.",
    "x = torch.tensor([5.0])  # input\nt1 = torch.full((), 0.1, dtype=torch.float16)  # hidden\n"
    "t2 = t1.mean()  # hidden\nx * t2",
    targets=("inductor",),
    severity=MEDIUM,
)


def _as_a_wide_constant(dtype: str, program: Rewritten, step: Step) -> Step | None:
    options = dict(step.kwargs)
    is_rounded = options.get("dtype") in (*_NARROW, Symbol("float32"))
    if name_of(step) != "full" or not (step.hidden and is_rounded) or references(step):
        return None
    return step._replace(kwargs=tuple({**options, "dtype": Symbol(dtype)}.items()))


rewrites(KEEPS_ITS_DIGITS, *(partial(_as_a_wide_constant, dtype) for dtype in _WIDE))

THROUGH_UNFOLD = _of_layers(
    "write-through-unfold",
    "A compiled write through unfold is carried back to its base as a gradient would be",
    "That zeroes each element that no window covers, and adds up those that several do.",
    "x = torch.tensor([1.0, 2.0, 3.0, 4.0, 6.0])  # input\n"
    "t1 = x.unfold(0, 2, 3)  # hidden\nt1.fill_(5)",
    upstream(198102),
    targets=("aot_eager", "inductor", "export"),
    device="cpu",
    severity=HIGH,
)


@amends(THROUGH_UNFOLD, "unfold")
def _summed_over_windows(machine: Machine, steps: list[Step]) -> None:
    first, last = len(machine.variables) - len(steps), steps[-1]
    variable = next(iter(references(last)), -1)
    if Tag.VIEW in op_of(last).tags or variable < 0 or not machine.written:
        return
    written, _ = machine.written[-1]
    # Follows the first operand, if that was written, back through the views that it was made by.
    while variable >= first:
        view, step = machine.variables[variable], steps[variable - first]
        if type(view) is not Tensor or view.storage != written.storage:
            return
        variable = next(iter(references(step)), -1)
        if name_of(step) == "unfold":
            _sum_into(machine, machine.tensor(variable), view)


def _sum_into(machine: Machine, base: Tensor, windows: Tensor) -> None:
    counts, totals = Counter(windows.offsets), []
    for offset, element in zip(base.offsets, memory.expected(machine, base), strict=True):
        total = sum([sample(element)] * counts[offset])
        # One term is copied or added to 0.0, which matters for -0.0.
        alone = [element] if counts[offset] == 1 else []
        totals.append(one_of([*alone, cast(machine, total, base.dtype)]))
    memory.store(machine, base, base.offsets, totals)


EXPANDED_SUM = _of_layers(
    "expanded-fill-is-summed",
    "A write through an expanded view reaches its base as a sum over the repeats",
    "That fails for bools, can overflow, and can change the shape.",
    "x = torch.tensor(3e38 + 0j)  # input\nt1 = x.expand(3)  # hidden\nt1.fill_(1 + 2j)",
    upstream(197448),
    examples={"onnx": "x = torch.tensor(-2**63)  # input\nt1 = x.expand(3)  # hidden\nt1.fill_(1)"},
    targets=("aot_eager", "export", "onnx"),
    device="cpu",
    severity=MEDIUM,
)


def _repeats(tensor: Tensor) -> int:
    return tensor.numel // len(set(tensor.offsets))


def overflows_as_complex(machine: Machine, number: Number, tensor: Tensor) -> bool:
    if not (tensor.is_expanded and tensor.dtype.is_complex):
        return False
    changes = (size_of(number - old) * _repeats(tensor) for old in memory.read(machine, tensor))
    return not all(change <= tensor.dtype.form.largest for change in changes)


@EXPANDED_SUM.swaps(fill_element, overflows_as_complex, on=("aot_eager", "export"))
def _not_finite(machine: Machine, number: Number, tensor: Tensor) -> Element:
    return one_of((summed_over_repeats(machine, number, tensor), NOT_FINITE))


def _is_expanded_int64(_: Machine, number: Number, tensor: Tensor) -> bool:
    return tensor.is_expanded and tensor.dtype is INT64


@EXPANDED_SUM.swaps(fill_element, _is_expanded_int64, on=("onnx",))
def _summed_as_doubles(machine: Machine, number: Number, tensor: Tensor) -> Element:
    new, options = sample(fill_element.right(machine, number, tensor)), []
    for old in memory.read(machine, tensor):
        total = as_integer(_repeats(tensor) * float(wrapped_to(new - old, INT64)), INT64)
        options += [wrapped_to(old + sample(change), INT64) for change in alternatives(total)]
    return one_of(options)


MASK_AS_AN_INDEX = _of_layers(
    "zero-dim-mask-read-as-index",
    "Export takes a zero-dim uint8 mask for an integer",
    "Eager takes it for a mask, which adds a dimension. The exported call selects, or raises.",
    "x = torch.tensor([5, 7])  # input\ny = torch.tensor(1, dtype=torch.uint8)  # input\nx[y]",
    targets=("export",),
    severity=LOW,
)


def _with_an_integer(case: Case) -> tuple[Step, ...]:
    """Only where that lies in range. The errors have their patterns."""
    match case.inputs, case.steps:
        case (TensorInput(shape=(size, *_)), TensorInput("uint8", bytes(data), ()) as mask), (
            step,
        ):
            if step.call == "[]" and step.args[1] == Ref(1) and data[mask.offset] < size:
                return (step._replace(args=(step.args[0], data[mask.offset])),)
    return case.steps


@MASK_AS_AN_INDEX.swaps(receive_inputs, lambda _, case: _with_an_integer(case) != case.steps)
def _selecting(machine: Machine, case: Case) -> tuple[Step, ...]:
    receive_inputs.right(machine, case)
    return _with_an_integer(case)
