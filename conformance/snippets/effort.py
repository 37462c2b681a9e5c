"""Refuses a snippet before the reference, which computes in Python, would take long over it."""

from collections.abc import Callable, Sequence

from zerodim.conformance.judge.machines import Quick
from zerodim.reference.errors import NotModelled
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.operators.op import Op
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Returned
from zerodim.reference.semantics import gradients
from zerodim.reference.semantics.layout import MAX_ELEMENTS
from zerodim.reference.tensor import Value, flattened, tensors_among

MOST_EFFORT = 1_200_000
"""The unit of effort is one element that the reference follows."""
_IN_BULK, _WITH_GRADIENT, _DISTINCT = 1 / 64, 12, 6
"""What an element costs in a plain fill, where it requires grad, and where it is computed."""


class Limited(Quick):
    effort = 0.0
    _weight = 1.0
    _charged = 0

    def begin(self, op: Op, operands: Sequence[Value]) -> None:
        tensors = tensors_among(flattened(operands))
        is_view = Tag.VIEW in op.tags and Tag.COPIES not in op.tags
        is_fill = op.tags & (Tag.FILL | Tag.FACTORY) and "empty" not in op.name
        if is_view or Tag.METADATA in op.tags:
            self._weight = 0
        elif any(gradients.requires_grad(self, tensor) for tensor in tensors):
            self._weight = _WITH_GRADIENT
        elif is_fill and all(tensor.is_contiguous or len(tensor.shape) == 1 for tensor in tensors):
            self._weight = _IN_BULK
        else:
            self._weight = 1
        self._charged = 0
        self._reach(max((tensor.numel for tensor in tensors), default=0))

    def new_storage(self, dtype: DType, count: int) -> int:
        require_small(count)
        self._reach(count)
        return super().new_storage(dtype, count)

    def each(self, function: Callable[..., Returned], *columns: Sequence[object]) -> list[Returned]:
        def counted(*row: object) -> Returned:
            self._spend(_DISTINCT)
            return function(*row)

        return super().each(counted, *columns)

    def _reach(self, count: int) -> None:
        """A step costs as much as its largest tensor."""
        self._spend(self._weight * max(count - self._charged, 0))
        self._charged = max(count, self._charged)

    def _spend(self, effort: float) -> None:
        self.effort += effort
        if self.effort > MOST_EFFORT:
            raise NotModelled(
                f"tensors this large: its calls go through more than the limit of {MOST_EFFORT} "
                "elements"
            )


def require_small(count: int) -> None:
    if count > MAX_ELEMENTS:
        raise NotModelled(f"a tensor of more than the limit of {MAX_ELEMENTS} elements")
