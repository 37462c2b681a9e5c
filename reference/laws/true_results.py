"""Hands the tensors and the numbers of a call that is not pointwise to its formula."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from zerodim.reference.allowed import Element, from_parts
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.formulas import values
from zerodim.reference.formulas.arrays import MOST_ELEMENTS, Array, NoFormula
from zerodim.reference.formulas.intervals import Interval
from zerodim.reference.formulas.table import FORMULAS, Over, Result, Written
from zerodim.reference.laws.witnesses import Path
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.rules import Latitude, Rule, documented, observed, rule, standard
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.semantics.promotion import result_type
from zerodim.reference.signature import NUMBER_KINDS, Takes
from zerodim.reference.tensor import Tensor, Value

_SYNONYMS = {"self": "input", "grad": "grad_output", "grad_out": "grad_output"}
"""Schemas differ in these names, and so do releases."""
ORDERS = ("p", "ord")
_OF_LOGARITHMS = ("kl_div", "poisson_nll_loss")
_PROMOTING = ("dist", "l1_loss", "mse_loss", "smooth_l1_loss")
_OF_INFINITIES = (
    *_PROMOTING,
    "huber_loss",
    "allclose",
    "linalg_vector_norm",
    "norm",
    "pairwise_distance",
)
_OF_NAN_ONLY = """
    batch_norm binary_cross_entropy_with_logits cosine_similarity cross_entropy_loss
    cumulative_trapezoid gradient group_norm instance_norm kl_div layer_norm linalg_norm
    logcumsumexp margin_ranking_loss mse_loss_backward nanquantile native_batch_norm
    native_group_norm native_layer_norm nll_loss nll_loss2d nll_loss2d_forward nll_loss_forward
    nll_loss_nd poisson_nll_loss quantile rms_norm soft_margin_loss std std_mean trapezoid trapz
    triplet_margin_loss var_mean
"""
_OF_NAN = (*_OF_INFINITIES, *_OF_NAN_ONLY.split())

MODERATE = Latitude(
    "formula.moderate",
    f"The formula of an operator that is not pointwise covers tensors of up to {MOST_ELEMENTS} "
    "elements. Each finite element and number must be 0, or lie between the fourth root of the "
    "greatest float32 (float64 for that dtype) and its reciprocal. Of the numbers, only the order "
    "of a norm may be infinite, only `eps` smaller, and `momentum` either smaller or greater.",
    observed(
        "No document says in which order these sum and scale, and beyond that range it decides "
        "what overflows."
    ),
)
NOT_FINITE = Rule(
    "formula.not-finite",
    "A NaN among the elements makes NaN of just the results that depend on it, and a mean of no "
    f"elements is NaN, in {', '.join(sorted(_OF_NAN))}. Infinite elements also go through the "
    f"formulas of {', '.join(sorted(_OF_INFINITIES))}.",
    standard("IEEE 754, for each step of the documented formula."),
)
OF_INTEGERS = Latitude(
    "formula.integer-operands",
    "A formula that is not pointwise does not cover an operand of 8-bit integers, unless that is a "
    f"mask. {' and '.join(_OF_LOGARITHMS)} may take the logarithm of integers in the default "
    "dtype.",
    observed(
        "These call one operator for each step, and each promotes only its own operands. So the "
        "negative of a uint8 target, or the difference of two coordinates, wraps around."
    ),
)
FORM = Rule(
    "formula.dtype-and-shape",
    "Where a formula covers a call that is not pointwise, it gives the shape too. The dtype is the "
    "`dtype` argument, or else the one that the inexact operands share, or else the default. "
    f"A norm or a standard deviation is real. "
    f"{', '.join(_PROMOTING)} promote operands of several dtypes. "
    "The statistics that a normalisation saves are left to the plainer calls.",
    documented("The page of each operator, and the type promotion section of torch.dtype's."),
)


class TrueResults(NamedTuple):
    outputs: Result = None
    operands: Mapping[str, Sequence[Interval]] = {}
    """By parameter, what the call writes there."""
    dtype: DType | None = None
    """Of the inexact results, if a rule gives it."""
    beyond_finite: bool = False
    """Whether a NaN or an infinity that the formula gives is required."""

    def _at(self, path: Path) -> Result:
        """An operator that gives one tensor has the first of its formula's."""
        found = self.outputs
        for at in path or (0,):
            parts = found if type(found) is tuple else (found,)
            found = parts[at] if at < len(parts) else None
        return found

    def form_of(self, path: Path, dtype: DType, shape: Shape) -> tuple[DType, Shape]:
        """Those of the witness, where the formula leaves them open."""
        found = self._at(path)
        if not isinstance(found, Array):
            return dtype, shape
        own = self.dtype and (self.dtype.real if found.imag is None else self.dtype)
        return found.dtype or own or dtype, found.shape

    def of_output(self, path: Path, count: int, dtype: DType) -> list[Element] | None:
        """None unless the formula bounds each of `count` elements."""
        found = self._at(path)
        if not isinstance(found, Array):
            return self._elements(found if isinstance(found, list) else (), count, dtype)
        if found.imag is None:
            return self._elements(found.items, count, dtype)
        real, imag = (self._elements(part.items, count, dtype.real) for part in found.parts)
        return None if real is None or imag is None else list(map(from_parts, real, imag))

    def of_operand(self, name: str, count: int, dtype: DType) -> list[Element] | None:
        return self._elements(self.operands.get(name, ()), count, dtype)

    def _elements(
        self, items: Sequence[Interval], count: int, dtype: DType
    ) -> list[Element] | None:
        if not count:
            return []
        found = [values.bounded(item, dtype, self.beyond_finite) for item in items]
        known = [element for element in found if element is not None]
        return known if len(known) == len(found) == count else None


@rule(
    "formula.steps",
    "Each step of a formula that is not pointwise may be rounded to the narrowest float dtype of "
    "the call, and to no narrower one.",
    observed("Many have no kernel of their own, and round after each step."),
)
def steps_in(machine: Machine, call: BoundCall, formats: Sequence[FloatFormat]) -> FloatFormat:
    return max(formats, key=lambda form: form.epsilon)


def true_results(machine: Machine, call: BoundCall, dtypes: Sequence[DType]) -> TrueResults:
    """`dtypes` are those of the witness's results."""
    name, operands = call.operator.name, [tensor.dtype for tensor in call.tensors.values()]
    is_complex = any(dtype.is_complex for dtype in operands)
    formula = FORMULAS.get((name, Over.COMPLEX_ARRAYS if is_complex else Over.ARRAYS))
    formats = [dtype.form for dtype in (*dtypes, *operands) if dtype.is_inexact]
    due = _dtype(machine, call) if formula and formats else None
    if not (formula and formats) or (due and due.is_complex != is_complex):
        return TrueResults()
    if name in _OF_LOGARITHMS and not all(dtype.is_inexact for dtype in operands):
        machine.apply(OF_INTEGERS)
        formats.append(machine.default_dtype.form)
    form = steps_in(machine, call, formats)
    machine.apply(MODERATE)
    try:
        arguments = {
            _SYNONYMS.get(own, own): _read(machine, call, own, value, form)
            for own, value in call.arguments.items()
        }
        found = values.of_arrays(
            formula, arguments if operands else arguments | {"form": form}, form
        )
    except NoFormula:
        return TrueResults()
    machine.apply(formula.rule)
    machine.apply(FORM)
    outputs, written = found if isinstance(found, Written) else (found, {})
    # A table of formulas cannot say what each kind returns.
    return TrueResults(outputs, written, due, name in _OF_NAN)  # type: ignore[arg-type]


def _dtype(machine: Machine, call: BoundCall) -> DType | None:
    if type(given := call.arguments.get("dtype")) is DType:
        return given
    tensors = list(call.tensors.values())
    dtypes = {tensor.dtype for tensor in tensors if tensor.dtype.is_inexact}
    if len(dtypes) > 1:
        return result_type(machine, tensors) if call.operator.name in _PROMOTING else None
    return dtypes.pop() if dtypes else machine.default_dtype


def _read(machine: Machine, call: BoundCall, name: str, value: Value, form: FloatFormat) -> object:
    if type(value) is Tensor:
        if value.numel > MOST_ELEMENTS:
            raise NoFormula
        if value.dtype.is_integer and value.dtype.size == 1 and value.numel and name != "mask":
            machine.apply(OF_INTEGERS)
            raise NoFormula
        numbers = memory.read(machine, value)
        real = [_element(machine, call, number.real, form) for number in numbers]
        if not value.dtype.is_complex:
            return Array(value.shape, real)
        return Array(value.shape, real, [_held(_moderate(z.imag, form), form) for z in numbers])
    takes = call.overload.by_name[name].takes
    if isinstance(value, list | tuple) and takes & {Takes.TENSORS, *NUMBER_KINDS}:
        return [_read(machine, call, name, item, form) for item in value]
    if isinstance(value, complex):
        raise NoFormula
    if isinstance(value, int | float) and takes & NUMBER_KINDS:
        is_small_eps = name == "eps" and working(form).smallest_normal < value < 1
        if is_small_eps or (name == "momentum" and abs(value) < working(form).largest):
            return float(value)
        return value if name in ORDERS and math.isinf(value) else _moderate(value, form)
    return value


def _element(machine: Machine, call: BoundCall, number: float, form: FloatFormat) -> Interval:
    names = _OF_NAN if math.isnan(number) else _OF_INFINITIES
    if math.isfinite(number) or call.operator.name not in names:
        return _held(_moderate(number, form), form)
    machine.apply(NOT_FINITE)
    return Interval.exactly(number, form)


def _moderate(number: float, form: FloatFormat) -> float:
    most = working(form).largest ** 0.25
    if number and not 1 / most < abs(number) < most:
        raise NoFormula
    return float(number)


def _held(number: float, form: FloatFormat) -> Interval:
    """A wider operand may be cast first."""
    is_held = round_to(number, form) == number
    return Interval.exactly(number, form) if is_held else Interval.rounded(number, form)
