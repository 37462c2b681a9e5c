"""Hands the elements and the numbers of a pointwise call to its formula."""

from collections.abc import Iterable, Mapping, Sequence

from zerodim.reference.allowed import Element, Loose, one_of
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.formulas import values
from zerodim.reference.formulas.table import FORMULAS, Formula, Over
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import BOOL, INT32, INT64, NUMBERS, STANDARD, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import DOUBLE, FloatFormat
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Latitude, documented, observed, rule
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.promotion import complex_of, result_type
from zerodim.reference.signature import Takes
from zerodim.reference.tensor import Tensor, Value

OPERANDS = Latitude(
    "formula.operands",
    "A formula may take a number as it is given, or in the precision that the result is computed "
    "in. An element, a number that stands for a tensor, and a bound that elements are compared "
    "with may also be rounded to the result's dtype first.",
    observed("Kernels differ. For a 16-bit dtype most keep a float32, and none promises which."),
)
STEPS_IN_DTYPE = Latitude(
    "formula.steps-in-dtype",
    "isclose, ldexp, mvlgamma and ndtr may round each step of their formula to a 16-bit dtype.",
    observed("They have no kernel of their own, and call one operator for each step."),
)

DEFAULTS: Mapping[str, Value] = {
    "alpha": 1.0,
    "approximate": "none",
    "atol": 1e-8,
    "beta": 1.0,
    "decimals": 0,
    "eps": None,
    "equal_nan": False,
    "input_scale": 1.0,
    "rtol": 1e-5,
    "scale": 1.0,
    "threshold": 20.0,
}
"""As documented. No two pointwise operators have different ones of the same name."""
_OF_PARTS = ("complex", "polar")
_PROMOTED = ("self", "other", "x", "n")
_LIKE_ELEMENTS = (*_PROMOTED, "lambd", "min_val", "max_val")
_NUMERIC = {Takes.TENSOR, Takes.SCALAR, Takes.FLOAT}

Arguments = dict[str, Value]


def true_value(
    machine: Machine, call: BoundCall, row: Sequence[Number], dtype: DType, output: int
) -> Element | None:
    """Of the result at `output`, which has this dtype. None if no formula covers it."""
    name, given = call.operator.name, call.operands(row)
    arguments: Arguments = {
        parameter.name: given.get(parameter.name, DEFAULTS.get(parameter.name))
        for parameter in call.overload.parameters
    }
    numbers = {
        parameter.name: number
        for parameter in call.overload.parameters
        if isinstance(number := arguments[parameter.name], NUMBERS) and parameter.takes & _NUMERIC
    }
    if name == "mish_backward" and len({tensor.dtype for tensor in call.tensors.values()}) > 1:
        # Autograd never mixes dtypes here, and the result's is not the one that it is computed in.
        return None
    common = _computed_in(machine, call, dtype)
    dtypes = (common, *(tensor.dtype for tensor in call.tensors.values()))
    is_complex = any(own.is_complex for own in dtypes) or any(z.imag for z in numbers.values())
    exact = _exact_formula(call)
    if exact and (dtype.is_bool or not is_complex):
        found = _exactly(machine, exact, arguments, numbers, common, dtype, output)
        if found is not None:
            return found
    formula = FORMULAS.get((name, Over.COMPLEXES if is_complex else Over.REALS))
    if formula is None or dtype.is_integer or output:
        return None
    machine.apply(formula.rule)
    if is_complex:
        return values.of_complex(formula, list(map(complex, numbers.values())), dtype)
    form = (common if common.is_float else machine.default_dtype).form
    formats = [working(form)]
    if Tag.COMPOSITE in call.op.tags and form is not working(form):
        machine.apply(STEPS_IN_DTYPE)
        formats.append(form)
    options = [
        values.of_reals(formula, list({**arguments, **reading}.values()), dtype, steps)
        for reading in _readings(machine, call, numbers, form)
        for steps in formats
    ]
    known = [option for option in options if option is not None]
    return one_of(known) if len(known) == len(options) else None


def _computed_in(machine: Machine, call: BoundCall, result: DType) -> DType:
    if result.is_bool or call.operator.name == "frexp":
        return result_type(machine, _operands(call))
    return result.real if call.operator.name in _OF_PARTS else result


def _operands(call: BoundCall) -> list[Tensor | Number]:
    """Those that take part in promotion."""
    return [
        value
        for name, value in call.arguments.items()
        if type(value) is Tensor or (name in _PROMOTED and isinstance(value, NUMBERS))
    ]


def _exact_formula(call: BoundCall) -> Formula | None:
    name = call.operator.name
    return FORMULAS.get((name, Over.NUMBERS)) or FORMULAS.get((name, Over.ELEMENTS))


@rule(
    "formula.pointwise-dtype",
    "A pointwise operator with a formula gives the dtype that its operands promote to, and a "
    "function of real numbers gives the default dtype for integers. A test gives bool, abs and "
    "angle a real dtype, complex and polar a complex one, and frexp an int32 exponent.",
    documented("The page of each operator, and the type promotion section of torch.dtype's."),
)
def true_dtype(machine: Machine, call: BoundCall, output: int, witnessed: DType) -> DType:
    name, dtypes = call.operator.name, {tensor.dtype for tensor in call.tensors.values()}
    if name.startswith(("is", "logical_")):
        return BOOL
    if not dtypes <= set(STANDARD) or (Tag.UNPROMOTED in call.op.tags and len(dtypes) > 1):
        return witnessed
    common = result_type(machine, _operands(call))
    if name in _OF_PARTS:
        return complex_of(machine, common) if common.is_float else witnessed
    if name == "frexp" and output:
        return INT32
    if common.is_inexact:
        return common.real if name in ("abs", "absolute", "angle") else common
    if name == "square" and common.is_bool:
        # It is a power, whose exponent is an integer.
        return INT64
    if name == "native_dropout_backward":
        # It is a product with its scale, which is a float.
        return machine.default_dtype
    keeps_integers = _exact_formula(call) or name.endswith(("_backward", "_add_relu"))
    return common if keeps_integers and name != "angle" else machine.default_dtype


def _readings(
    machine: Machine, call: BoundCall, numbers: Mapping[str, Number], form: FloatFormat
) -> Iterable[dict[str, float]]:
    """The distinct ways in which a kernel may have rounded the numbers."""
    given, directly, twice, computed = {}, {}, {}, {}
    for name, number in numbers.items():
        given[name] = round_to(number.real, DOUBLE)
        computed[name] = round_to(number.real, working(form))
        if _is_element(call, name):
            directly[name] = round_to(number.real, form)
            twice[name] = round_to(computed[name], form)
        else:
            directly[name], twice[name] = given[name], computed[name]
    readings = {tuple(reading.values()): reading for reading in (directly, twice, computed, given)}
    if len(readings) > 1:
        machine.apply(OPERANDS)
    return readings.values()


def _is_element(call: BoundCall, name: str) -> bool:
    return name in _LIKE_ELEMENTS or type(call.arguments.get(name)) is Tensor


def _exactly(
    machine: Machine,
    formula: Formula,
    arguments: Arguments,
    numbers: Mapping[str, Number],
    common: DType,
    dtype: DType,
    output: int,
) -> Element | None:
    held = {name: cast(machine, number, common) for name, number in numbers.items()}
    if any(isinstance(element, Loose) for element in held.values()):
        return None
    given = {**arguments, **held}.values()
    is_kernel = formula.over is Over.ELEMENTS
    found = formula.function(machine, *given, common) if is_kernel else formula.function(*given)
    found = found[output] if isinstance(found, tuple) else found
    # C++ leaves open what lcm, or the absolute value of the least integer, overflows to.
    if dtype.is_integer and isinstance(found, int) and not dtype.lowest <= found <= dtype.highest:
        return None
    if not isinstance(found, (Loose, *NUMBERS)):
        return None
    machine.apply(formula.rule)
    return found if isinstance(found, Loose) else cast(machine, found, dtype)
