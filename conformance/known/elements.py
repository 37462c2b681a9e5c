"""Declares the twins that predict single elements of a pointwise result."""

from collections.abc import Callable, Collection, Sequence

from zerodim.conformance.known.registry import Deviation
from zerodim.reference.allowed import Element, one_of, sample
from zerodim.reference.laws.pointwise import ElementRow, as_alone, as_true
from zerodim.reference.laws.witnesses import Witnessed
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.operators.binding import BoundCall

Prediction = Callable[..., Sequence[Element] | None]


def also_gives(
    deviation: Deviation, names: Collection[str], on: tuple[str, ...] = ()
) -> Callable[[Prediction], Prediction]:
    """Declares what an element can be instead of its true value, and of its witness's.

    The function takes the call, its row of elements, that value and the dtype.
    """

    def declare(predict: Prediction) -> Prediction:
        def others(
            machine: Machine, call: BoundCall, row: ElementRow, right: Element, dtype: DType
        ) -> Sequence[Element]:
            if call.operator.name not in names:
                return ()
            return predict(call, row, sample(right), dtype) or ()

        @deviation.swaps(as_true, others, on)
        def untrue(
            machine: Machine, call: BoundCall, row: ElementRow, true: Element, dtype: DType
        ) -> Element:
            return one_of((true, *others(machine, call, row, true, dtype)))

        @deviation.swaps(as_alone, others, on)
        def unlike(
            machine: Machine, call: BoundCall, row: ElementRow, given: Witnessed, dtype: DType
        ) -> Element:
            right = as_alone.right(machine, call, row, given, dtype)
            return one_of((right, *others(machine, call, row, given, dtype)))

        return predict

    return declare


def may_give(
    deviation: Deviation, names: Collection[str], on: tuple[str, ...] = ()
) -> Callable[[Prediction], Prediction]:
    """The same, for a function of that value, the dtype and the operands."""

    def declare(predict: Prediction) -> Prediction:
        also_gives(deviation, names, on)(
            lambda call, row, right, dtype: predict(right, dtype, *call.operands(row).values())
        )
        return predict

    return declare
