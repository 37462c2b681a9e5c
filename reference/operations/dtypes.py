"""The functions that answer questions about promotion."""

from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.semantics.elementwise import operand_of
from zerodim.reference.semantics.promotion import can_cast, promote_types, result_type
from zerodim.reference.signature import Either
from zerodim.reference.tensor import Tensor


@handwritten("result_type", "promotion", result_type, "torch.result_type", tags=Tag.METADATA)
def result_type_of(machine: Machine, tensor: Either, other: Either) -> DType:
    operands = [operand_of(machine, operand) for operand in (tensor, other)]
    if any(type(operand) is Tensor and not operand.dtype.is_numeric for operand in operands):
        raise NotModelled("result_type of a tensor that holds no plain numbers")
    return result_type(machine, operands)


@handwritten("promote_types", "promotion", promote_types, "torch.promote_types", tags=Tag.METADATA)
def promoted(machine: Machine, type1: DType, type2: DType) -> DType:
    return promote_types(machine, type1, type2)


@handwritten("can_cast", "promotion", can_cast, tags=Tag.METADATA)
def castable(machine: Machine, from_: DType, to: DType) -> bool:
    if not (from_.is_numeric and to.is_numeric):
        raise NotModelled("can_cast of a dtype that has no category")
    return can_cast(machine, from_, to)
