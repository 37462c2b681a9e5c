"""The tests by which a program tells NaN, infinity and -0.0 from other values."""

import cmath
import math
from collections.abc import Callable, Container

from zerodim.reference.allowed import Element, Loose, one_of
from zerodim.reference.arithmetic.binary import admit
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import BOOL, STANDARD, Kind
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Latitude, Rule, standard
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.results import into
from zerodim.reference.tensor import Tensor

CLASSIFIES = Rule(
    "compare.classify",
    "isnan, isinf, isfinite and signbit give bool in the tensor's shape. A complex number is NaN "
    "or infinite if either component is, and signbit refuses it. signbit is true for -0.0.",
    standard("IEEE 754, and the documentation of each."),
)
NAN_SIGN = Latitude(
    "compare.nan-sign",
    "signbit of NaN is true or false, and copysign takes either sign from it.",
    standard("IEEE 754 does not fix the sign of a NaN that an operation makes."),
)


def _sign_bit(element: float) -> Element:
    return one_of([False, True]) if element != element else math.copysign(1, element) < 0


def _declare(name: str, test: Callable[..., Element], refused: Container[Kind] = ()) -> None:
    @handwritten(
        "classify",
        "comparison",
        CLASSIFIES,
        operators=[name],
        tags=Tag.POINTWISE | Tag.CUDA_COMPLEX32,
    )
    def classify(machine: Machine, input: Tensor, *, out: Tensor | None = None) -> Tensor:
        admit(machine, input.dtype, STANDARD, refused)
        answers = [test(element) for element in memory.read(machine, input)]
        if any(isinstance(answer, Loose) for answer in answers):
            machine.apply(NAN_SIGN)
        return into(machine, out, memory.create(machine, BOOL, input.shape, input.on_cpu, answers))


_declare("isnan", cmath.isnan)
_declare("isinf", cmath.isinf)
_declare("isfinite", cmath.isfinite)
_declare("signbit", _sign_bit, (Kind.COMPLEX,))
