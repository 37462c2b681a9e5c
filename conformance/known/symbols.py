"""Defects in what compilers make of Python's numbers, once those are symbols."""

from collections.abc import Sequence
from functools import partial

from zerodim.conformance.known.compilers import COMPILERS, INDUCTOR
from zerodim.conformance.known.programs import Rewritten, name_of, rewrites
from zerodim.conformance.known.registry import (
    HIGH,
    LOW,
    MEDIUM,
    OLDEST_OF_LAYERS,
    Deviation,
    upstream,
)
from zerodim.reference.arithmetic.quotients import truncated
from zerodim.reference.case import (
    BACKWARD,
    Argument,
    Case,
    Ref,
    Step,
    references,
    rewrite_step,
)
from zerodim.reference.interpreter import receive_inputs
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import SINGLE
from zerodim.reference.semantics.python_numbers import python_number
from zerodim.reference.source.calls import ON_NUMBERS
from zerodim.reference.source.printer import STATIC

_EXPORTERS = ("export", "onnx", "executorch")
_of_layers = partial(Deviation, tried_from=OLDEST_OF_LAYERS)


def _of_an_item(tensor: str, expression: str) -> str:
    steps = f"n = x.item()  # hidden\nt = {expression}  # hidden\n"
    return f"x = torch.tensor({tensor})  # input\n{steps}torch.full((1,), t, dtype=torch.float64)"


def _of_a_size(size: int, *lines: str) -> str:
    """A program that fills a tensor with its last line, in which `n` is a symbol."""
    *first, last = ("n = x.size(0)", *lines)
    steps = "".join(f"{line}  # hidden\n" for line in (*first, f"t = {last}"))
    return f"{STATIC} = False\nx = torch.ones({size})  # input\n{steps}torch.full((1,), t)"


ROUND_IGNORES_DIGITS = Deviation(
    "symbolic-round-ignores-digits",
    "round of a symbolic integer ignores a negative number of digits",
    "SymInt.__round__ returns the integer itself, so round(12, -1) is 12.",
    _of_a_size(12, "round(n, -1)"),
    upstream(198064),
    fixed=(2, 16),
    targets=(*COMPILERS, *_EXPORTERS),
    severity=HIGH,
)


@ROUND_IGNORES_DIGITS.swaps(
    python_number, lambda _, call, operands: call == "round" and type(operands[0]) is int
)
def _unrounded(machine: Machine, call: str, operands: Sequence[Number]) -> Number:
    return operands[0]


EXTREMUM_IS_A_FLOAT = Deviation(
    "symbolic-extremum-is-a-float",
    "min and max of a symbolic integer and a float give a float",
    "Python gives the operand that wins, as it is. Tracing calls torch.sym_max, which promotes, so "
    "an integer tensor times the result is a float tensor.",
    _of_a_size(5, "max(n, 4.5)"),
    targets=(*COMPILERS, "export", "onnx"),
    severity=MEDIUM,
    searched=True,
)


@EXTREMUM_IS_A_FLOAT.swaps(
    python_number, lambda _, call, operands: call in ("min", "max") and float in map(type, operands)
)
def _promoted(machine: Machine, call: str, operands: Sequence[Number]) -> Number:
    return float(python_number.right(machine, call, operands).real)


NEGATIVE_BASE = Deviation(
    "negative-base-loses-its-brackets",
    "A negative constant to a symbolic power is always negative",
    "FX writes the call as `-2 ** n`, which Python reads as `-(2 ** n)`.",
    _of_a_size(4, "(-2) ** n"),
    upstream(197894),
    since=(2, 10),
    targets=("aot_eager", "export"),
    severity=HIGH,
)


def _negated_power(program: Rewritten, step: Step) -> Step | None:
    base = step.args[0]
    if step.call != "**" or not (isinstance(base, int | float) and base < 0):
        return None
    if not program.is_number(step.args[1]):
        return None
    return Step("-x", (program.add(Step("**", (-base, step.args[1]))),))


rewrites(NEGATIVE_BASE, _negated_power)

FLOATS_AS_REALS = Deviation(
    "symbolic-floats-as-reals",
    "Arithmetic on symbolic floats is simplified as if they were real numbers",
    "SymPy cancels a term that would have absorbed the other, and drops the sign of a zero.",
    _of_a_size(5, "large = n + 1e17", "large - 1e17"),
    targets=(*COMPILERS, *_EXPORTERS),
    examples={"executorch": _of_a_size(5, "below = n - 7", "below * 0.0")},
    severity=LOW,
)


def _simplified(program: Rewritten, step: Step) -> Step | None:
    if step.call not in ("-", "*") or not all(program.is_number(part) for part in step.args):
        return None
    left, right = step.args
    if step.call == "*":
        return Step("float", (0,)) if type(right) is float and right == 0 else None
    maker = program.maker_of(left)
    cancels = type(right) is float and maker and maker.call == "+" and maker.args[1] == right
    return Step("float", maker.args[:1]) if maker and cancels else None


rewrites(FLOATS_AS_REALS, _simplified)

QUOTIENTS_MERGED = _of_layers(
    "symbolic-quotients-merged",
    "Two floored quotients of a symbolic integer are merged, though a divisor is negative",
    "`n // a // b` is `n // (a * b)` only for a positive b. 5 // 2 // -2 is -1, and 5 // -4 is -2.",
    _of_a_size(5, "half = n // 2", "half // -2"),
    targets=INDUCTOR,
    severity=HIGH,
    searched=True,
)


def _merged(program: Rewritten, step: Step) -> Step | None:
    maker = program.maker_of(step.args[0])
    if not (maker and step.call == maker.call == "//" and program.is_number(step.args[0])):
        return None
    first, second = maker.args[1], step.args[1]
    if type(first) is not int or type(second) is not int:
        return None
    return Step("//", (maker.args[0], first * second))


rewrites(QUOTIENTS_MERGED, _merged)

BITS_AS_A_FLOAT = _of_layers(
    "symbolic-bitwise-and-is-a-float",
    "An integer tensor times the `&` of a symbolic integer is a float tensor",
    "The symbol of the result is not marked as an integer, so the lowering promotes.",
    f"{STATIC} = False\nx = torch.ones(12)  # input\ny = torch.tensor([1, -3])  # input\n"
    "n = x.size(0)  # hidden\nt = n & 6  # hidden\ny * t",
    targets=INDUCTOR,
    severity=MEDIUM,
)
BITS_AS_A_FLOAT.swaps(python_number, lambda _, call, operands: call == "&")(_promoted)

_CACHED = (
    "The float is a tensor for one use, and a constant of the graph for the other. The function is "
    "compiled again for a new value, but the cache's key lacks it, so the old graph comes back."
)
_THREE_FLOATS = "".join(
    f"x = torch.tensor([7.0, math.nan])  # input{call}\ns = {number}  # input{call}\n"
    for number, call in ((1.5, " of earlier call 1"), (2.5, " of earlier call 2"), (3.5, ""))
)

STALE_FLOAT = _of_layers(
    "stale-float-argument",
    "A float argument with two uses keeps the value of an earlier call in one of them",
    _CACHED,
    _THREE_FLOATS + "x * s\nx.clamp(max=s)",
    upstream(194976),
    fixed=(2, 15),
    targets=INDUCTOR,
    severity=HIGH,
)
STALE_COMPUTED_FLOAT = _of_layers(
    "stale-computed-float",
    "A parameter that is computed from a float argument with another use keeps an earlier value",
    _CACHED + " The fix of `stale-float-argument` misses an operator that reads it while tracing.",
    _THREE_FLOATS + "x * s\nt = s + 0.25  # hidden\nx.nan_to_num(t)",
    upstream(197889),
    targets=INDUCTOR,
    severity=HIGH,
)


def _cached_floats(case: Case) -> dict[int, Argument]:
    """By variable, what each float with several uses was when it became a symbol, if other."""
    turn = 0 if case.dynamic else 1
    uses = references(case.steps)
    # The backward graph uses it once more.
    least = 1 if any(step.call == BACKWARD for step in case.steps) else 2
    return {
        at: old
        for call in case.earlier[turn : turn + 1]
        for at, old in enumerate(call)
        if type(old) is float and old != case.inputs[at] and uses.count(at) >= least
    }


def _with_cached_floats(case: Case, is_computed: bool) -> tuple[Step, ...]:
    """Arithmetic with a tensor takes its operand at run time."""
    cached, program = _cached_floats(case), Rewritten(case, lambda *_: None)

    def old(leaf: Argument) -> Argument:
        return cached.get(leaf.number, leaf) if type(leaf) is Ref else leaf

    def stale(step: Step) -> Step:
        is_on_numbers = step.call in ON_NUMBERS and all(program.is_number(x) for x in step.args)
        if is_on_numbers != is_computed:
            return step
        changed = rewrite_step(step, old)
        is_arithmetic = name_of(step) in ("add", "sub", "mul", "div")
        is_live = is_arithmetic and not (is_computed or "_foreach_" in step.call)
        return changed._replace(args=step.args) if is_live else changed

    return tuple(map(stale, case.steps)) if cached else case.steps


def _keeps_floats(deviation: Deviation, is_computed: bool) -> None:
    @deviation.swaps(
        receive_inputs, lambda _, case: _with_cached_floats(case, is_computed) != case.steps
    )
    def twin(machine: Machine, case: Case) -> tuple[Step, ...]:
        receive_inputs.right(machine, case)
        return _with_cached_floats(case, is_computed)


_keeps_floats(STALE_FLOAT, is_computed=False)
_keeps_floats(STALE_COMPUTED_FLOAT, is_computed=True)

SINGLE_PRECISION = Deviation(
    "onnx-computes-floats-in-float32",
    "Python's arithmetic on an item is done in float32",
    "A Python float is a double, but the exported model holds it in a float32 tensor.",
    _of_an_item("0.1, dtype=torch.float64", "n * 0.1"),
    targets=("onnx",),
    severity=MEDIUM,
)


@SINGLE_PRECISION.swaps(python_number, lambda *_: True)
def _in_float32(machine: Machine, call: str, operands: Sequence[Number]) -> Number:
    def narrowed(number: Number) -> Number:
        return round_to(number, SINGLE) if type(number) is float else number

    return narrowed(python_number.right(machine, call, [*map(narrowed, operands)]))


TRUNCATED_QUOTIENT = _of_layers(
    "onnx-symbolic-quotient-truncates",
    "`//` of symbolic integers is exported as a division that truncates",
    "Python rounds down, so 5 // -2 is -3. The exported model gives -2.",
    _of_a_size(5, "n // -2"),
    targets=("onnx",),
    severity=HIGH,
)


@TRUNCATED_QUOTIENT.swaps(
    python_number,
    lambda _, call, operands: call == "//" and float not in map(type, operands) and operands[1],
)
def _towards_zero(machine: Machine, call: str, operands: Sequence[int]) -> Number:
    return truncated(*operands)


C_REMAINDER = _of_layers(
    "executorch-symbolic-remainder-is-fmod",
    "In ExecuTorch, the remainder of a symbolic integer has the sign of the dividend",
    "Its kernel uses the % of C++, so -2 % 3 is -2, where Python gives 1.",
    _of_a_size(5, "n % -3"),
    targets=("executorch",),
    severity=HIGH,
    searched=True,
)


@C_REMAINDER.swaps(
    python_number, lambda _, call, operands: call == "%" and float not in map(type, operands)
)
def _with_the_dividends_sign(machine: Machine, call: str, operands: Sequence[int]) -> Number:
    size = python_number.right(machine, call, [*map(abs, operands)])
    return -size if operands[0] < 0 else size


ROUNDS_TO_A_WHOLE = _of_layers(
    "executorch-round-ignores-digits",
    "In ExecuTorch, round of a symbolic float ignores its digits",
    "Its kernel takes one argument, so round(5 / 7, 2) is 1.",
    _of_a_size(5, "share = n / 7", "round(share, 2)"),
    targets=("executorch",),
    severity=HIGH,
    searched=True,
)


@ROUNDS_TO_A_WHOLE.swaps(
    python_number,
    lambda _, call, operands: call == "round" and [*map(type, operands)] == [float, int],
)
def _without_digits(machine: Machine, call: str, operands: Sequence[Number]) -> Number:
    return float(python_number.right(machine, call, operands[:1]).real)
