"""Defects of sparse tensors."""

from collections.abc import Callable
from functools import partial
from itertools import product

from zerodim.conformance.known.registry import (
    HIGH,
    INTENDED,
    LOW,
    MEDIUM,
    OLDEST_OF_KINDS,
    Deviation,
)
from zerodim.conformance.known.wrapped import (
    Call,
    instead,
    overwrite,
    tensors_in,
    traced_terms,
    two_terms,
    views_are_copies,
)
from zerodim.reference.allowed import ANYTHING, Element, alternatives, identical, one_of, sample
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import BOOL, FLOAT64, NUMBERS, DType, Number
from zerodim.reference.programs.choices import branch
from zerodim.reference.semantics import layout, memory
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.tensor import Tensor, Value, unwrapped

_ON = ("sparse",)


def _sparse(call: Call) -> list[Tensor]:
    return [tensor for tensor in call.tensors if call.origin_of(tensor)]


def _only_entries(deviation: Deviation, when: Callable[[Call], object]) -> None:
    """Where a sparse operand has no entry, the result may be 0."""

    @instead(deviation, lambda call: _sparse(call) and when(call))
    def twin(call: Call) -> Value:
        before, operands, machine = branch(call.machine), _sparse(call), call.machine
        result = call.run()
        for output in [] if machine.refusals else call.outputs(result):
            elements, zero = memory.expected(machine, output), cast(machine, 0, output.dtype)
            for operand in operands:
                if layout.broadcast(operand.shape, output.shape) == output.shape:
                    held = memory.read(before, operand.broadcast_to(output.shape))
                    elements = [
                        one_of([element, zero]) if identical(own, 0) else element
                        for element, own in zip(elements, held, strict=True)
                    ]
            overwrite(machine, output, elements)
        return result


_only_entries(
    Deviation(
        "sparse-zeros-stay",
        "An element that a sparse tensor leaves out stays 0 in a product or a quotient",
        "It would be NaN after `* inf` or `/ 0`, and -0.0 after `* -1`. Only the entries are "
        "computed, which is what a sparse tensor is for.",
        'x = torch.tensor([0.0, 2.0])  # input as COO\nx * float("inf")',
        severity=INTENDED,
        targets=_ON,
        tried_from=OLDEST_OF_KINDS,
    ),
    lambda call: call.op in ("mul", "div", "floor_divide", "pow", "neg", "conj", "ldexp"),
)
_only_entries(
    Deviation(
        "sparse-fills-its-entries",
        "A fill of a CSR or CSC tensor reaches only its entries",
        "fill_, full_like and ones_like leave the other elements 0, and raise nothing.",
        "x = torch.tensor([[0.0, 5.0]])  # input as CSR\ntorch.full_like(x, 2)",
        severity=MEDIUM,
        targets=_ON,
        tried_from=OLDEST_OF_KINDS,
    ),
    lambda call: (
        call.op in ("fill_", "fill", "constant_", "full_like", "ones_like", "random")
        and call.origin_of(_sparse(call)[0]) in ("CSR", "CSC")
    ),
)

ZERO_DIM_STAYS_NARROW = Deviation(
    "sparse-zero-dim-stays-narrow",
    "A zero-dim sparse tensor is multiplied or divided in its own dtype, and only then promoted",
    "Its values have a dimension, so a zero-dim operand does not widen them. An int8 5 times an "
    "int64 2049 is an int64 5.",
    "x = torch.tensor(5, dtype=torch.int8)  # input as COO\nx * torch.tensor(2049)",
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


def _zero_dim_operand(call: Call) -> list[Tensor]:
    if call.op not in ("mul", "div", "floor_divide") or any(x.shape for x in call.tensors):
        return []
    is_written = call.form.in_place or "out" in call.kwargs
    return _sparse(call)[:1] if call.tensors[1:] and not is_written else []


@instead(ZERO_DIM_STAYS_NARROW, _zero_dim_operand)
def _as_its_values(call: Call) -> Value:
    (whole,), machine = _zero_dim_operand(call), call.machine
    values = whole.restride((1,), (1,))
    local = call.with_operand(branch(machine), whole, values)
    local.machine.variables[call.variable_of(whole)] = values
    narrow, result = tensors_in([local.outcome()]), call.run()
    machine.refusals += local.machine.refusals
    if narrow and type(result) is Tensor and not machine.refusals:
        (element,) = memory.expected(local.machine, narrow[0])
        options = (cast(machine, sample(own), result.dtype) for own in alternatives(element))
        overwrite(machine, result, [element if element is ANYTHING else one_of(options)])
    return result


EACH_DUPLICATE = Deviation(
    "sparse-duplicates-round-apart",
    "The duplicate entries of an uncoalesced tensor are scaled or cast one by one",
    "A linear call need not coalesce, as the documentation says. Each entry then rounds and "
    "overflows by itself, and two of opposite signs make NaN of an infinity.",
    "x = torch.tensor([2.0])  # input as uncoalesced COO\nx / 0",
    severity=INTENDED,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


def _each_duplicate(deviation: Deviation, when: Callable[[Call], object]) -> None:
    """The call is made on the first entries and on the second, and the results are added."""

    def uncoalesced(call: Call) -> list[Tensor]:
        read = call.tensors[1:] if call.op == "copy_" else call.tensors
        found = [tensor for tensor in read if call.origin_of(tensor) == "uncoalesced COO"]
        return sorted(found, key=lambda tensor: not tensor.shape)[:1] if when(call) else []

    def on_term(call: Call, whole: Tensor, terms: list[Number]) -> list[Element]:
        machine = branch(call.machine)
        part = memory.create(machine, whole.dtype, whole.shape, True, terms)
        local = call.with_operand(machine, whole, part)
        result = local.outcome()
        outputs = [] if machine.refusals else local.outputs(result)[:1]
        return [element for output in outputs for element in memory.expected(machine, output)]

    @instead(deviation, uncoalesced)
    def twin(call: Call) -> Value:
        (whole,), machine = uncoalesced(call), call.machine
        terms = list(map(two_terms, memory.read(branch(machine), whole)))
        if traced := call.terms_at(call.variable_of(whole)):
            terms = traced_terms(traced, whole.dtype)
        firsts, seconds = (on_term(call, whole, [pair[at] for pair in terms]) for at in range(2))
        result = call.run()
        for output in [] if machine.refusals else call.outputs(result)[:1]:
            elements = memory.expected(machine, output)
            for at, (first, second) in enumerate(zip(firsts, seconds, strict=False)):
                has_two = output.shape != whole.shape or terms[at][1]
                if has_two and ANYTHING in (first, second):
                    elements[at] = ANYTHING
                elif has_two:
                    pairs = product(alternatives(first), alternatives(second))
                    sums = (sample(one) + sample(other) for one, other in pairs)
                    elements[at] = one_of(cast(machine, total, output.dtype) for total in sums)
            overwrite(machine, output, elements)
        return result


def _truncates(call: Call) -> bool:
    named = [part for part in call.machine.operands if type(part) is DType]
    if call.op == "copy_":
        named = [tensor.dtype for tensor in call.tensors[:1]]
    return call.form.call in (".long()", ".int()") or any(not dtype.is_inexact for dtype in named)


_CASTS = ("to", "tensor", "as_tensor", "copy_")
_LINEAR = ("mul", "div", "neg", "add", "sub", *_CASTS)
_each_duplicate(
    EACH_DUPLICATE,
    lambda call: call.op in _LINEAR and "rounding_mode" not in call.kwargs and not _truncates(call),
)


def _is_of_a_sparse_tensor(call: Call, variable: int) -> bool:
    """An element is a dense tensor, and so is a row of a hybrid one."""
    _, source, *older = call.lineage(variable)
    origin = call.wrapping_at([source, *older][-1])
    stays_sparse = origin != "hybrid COO" and call.machine.tensor(source).shape
    return bool(origin and (stays_sparse or not older))


views_are_copies(
    Deviation(
        "sparse-view-is-a-copy",
        "An element, a row or a transpose of a sparse tensor is a copy, so a write to it is lost",
        "The operator's schema promises a view, and nothing is raised.",
        "x = torch.tensor([1.0, 2.0])  # input as COO\nx[1].fill_(7)",
        severity=MEDIUM,
        targets=_ON,
        tried_from=OLDEST_OF_KINDS,
    ),
    _is_of_a_sparse_tensor,
)

ZERO_IS_AN_INT = Deviation(
    "sparse-zero-is-an-int",
    "A sparse tensor of one element and no entry is read as the int 0, whatever its dtype",
    "So item() has another type than for any other value, and torch.full infers int64.",
    "x = torch.tensor(0.0)  # input as COO\nx.item()",
    severity=MEDIUM,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


def _has_no_entry(call: Call, tensor: Tensor) -> bool:
    return tensor.numel == 1 and identical(memory.item(branch(call.machine), tensor), 0)


def _without_entry(call: Call) -> list[Tensor]:
    is_read = call.op == "item" or call.form.op.family in ("factory", "construct")
    return [tensor for tensor in _sparse(call) if is_read and _has_no_entry(call, tensor)]


@instead(ZERO_IS_AN_INT, _without_entry)
def _integer_zero(call: Call) -> Value:
    if call.op == "item":
        return 0
    zeros = _without_entry(call)
    args = [0 if at and value in zeros else value for at, value in enumerate(call.args)]
    return call._replace(args=args).run()


ALPHA_SCALES_SPARSE = Deviation(
    "sparse-alpha-scales-the-input",
    "add of a CSR or CSC tensor and a dense one multiplies the wrong operand by alpha",
    "The operands are swapped to reach the kernel for a dense input, and alpha is not.",
    "x = torch.tensor([[2.0]])  # input as CSR\ntorch.add(x, torch.tensor([[5.0]]), alpha=3)",
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


def _pairs(call: Call) -> list[tuple[Tensor, Tensor]]:
    if call.op not in ("add", "sub") or call.form.in_place:
        return []
    return list(zip(tensors_in(call.args[:1]), tensors_in(call.args[1:2]), strict=False))


def _is_swapped(call: Call, input: Tensor, other: Tensor) -> bool:
    return call.wrapping_of(input) in ("CSR", "CSC") and not call.origin_of(other)


@instead(ALPHA_SCALES_SPARSE, lambda call: any(_is_swapped(call, *pair) for pair in _pairs(call)))
def _swapped_operands(call: Call) -> Value:
    swapped = [pair for pair in _pairs(call) if _is_swapped(call, *pair)]
    partners = {id(one): other for pair in swapped for one, other in (pair, pair[::-1])}
    return call.with_operands(call.machine, lambda x: partners.get(id(x), x)).run()


CASTS_EACH_DUPLICATE = Deviation(
    "sparse-truncates-each-duplicate",
    "An uncoalesced tensor is cast to integers entry by entry, before its duplicates are added",
    "A cast to an integer is not linear, so the result depends on how an element is stored.",
    "x = torch.tensor([0.75, 1.0])  # input as uncoalesced COO\nx.sum(0, dtype=torch.int64)",
    severity=MEDIUM,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)
_each_duplicate(
    CASTS_EACH_DUPLICATE,
    lambda call: call.op in ("sum", *_CASTS) and _truncates(call),
)


READS_NO_ENTRY = Deviation(
    "sparse-zero-dim-without-entry",
    "A product with a zero-dim sparse tensor that has no entry reads beyond its values",
    "The kernel takes the first of the values, and there is none.",
    "x = torch.tensor([[True]])  # input as CSR\n"
    "y = torch.tensor(0.0, dtype=torch.float64)  # input as COO\n"
    "x * y",
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
    undefined=True,
)


@instead(
    READS_NO_ENTRY,
    lambda call: (
        call.op == "mul" and any(not x.shape and _has_no_entry(call, x) for x in _sparse(call))
    ),
)
def _any_product(call: Call) -> Value:
    result = call.run()
    for output in [] if call.machine.refusals else call.outputs(result):
        overwrite(call.machine, output, [ANYTHING] * output.numel)
    return result


SCALAR_PRECISION = Deviation(
    "sparse-scalar-precision",
    "A product of a sparse tensor and a scalar has another precision than the dense one",
    "The scalar is first cast to the result's dtype, so that 100000 is infinite beside float16. "
    "Or the product is computed in double, and rounded once.",
    "x = torch.tensor([0.3], dtype=torch.float16)  # input as COO\n"
    "y = torch.tensor(100000)  # input as COO\n"
    "x * y",
    severity=LOW,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


def _factors(call: Call) -> list[Tensor | Number]:
    """Of a product with a sparse operand, one of which is a scalar."""
    given = [unwrapped(part) for part in call.args]
    factors = [part for part in given if isinstance(part, (Tensor, *NUMBERS))]
    has_scalar = any(type(part) is not Tensor or not part.shape for part in factors)
    return (
        factors if call.op == "mul" and len(factors) == 2 and has_scalar and _sparse(call) else []
    )


@instead(SCALAR_PRECISION, _factors)
def _other_precision(call: Call) -> Value:
    before, machine, result = branch(call.machine), call.machine, call.run()
    for output in [] if machine.refusals else call.outputs(result):
        columns = [
            memory.read(before, factor.broadcast_to(output.shape))
            if isinstance(factor, Tensor)
            else [factor] * output.numel
            for factor in _factors(call)
        ]
        elements, rounded = memory.expected(machine, output), partial(_cast, machine, output.dtype)
        for at, (one, other) in enumerate(
            zip(*columns, strict=True) if output.dtype.is_inexact else ()
        ):
            products = rounded(one * other), rounded(rounded(one) * rounded(other))
            elements[at] = one_of([elements[at], *products])
        overwrite(machine, output, elements)
    return result


def _cast(machine: Machine, dtype: DType, number: Number) -> Number:
    return sample(cast(machine, number, dtype))


ZEROES_FIRST = Deviation(
    "sparse-mul-zeroes-first",
    "mul_ of a dense tensor by a sparse one zeroes it, and then adds the product",
    "A product that is -0.0 becomes 0.0, and a call that raises leaves the tensor zeroed.",
    "x = torch.tensor([0.0])  # input\ny = torch.tensor([-1.0])  # input as COO\nx.mul_(y)",
    severity=MEDIUM,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


def _dense_destinations(call: Call) -> list[Tensor]:
    is_by_sparse = any(map(call.origin_of, tensors_in(call.args[1:])))
    written = tensors_in(call.args[:1]) if call.op == "mul" and call.form.in_place else []
    return [tensor for tensor in written if is_by_sparse and not call.origin_of(tensor)]


@instead(ZEROES_FIRST, _dense_destinations)
def _added_to_zeros(call: Call) -> Value:
    machine, before, result = call.machine, branch(call.machine), call.outcome()
    machine.keeps_writes = True
    for tensor in _dense_destinations(call):
        if machine.refusals:
            zero = cast(machine, 0, tensor.dtype)
            elements = [one_of([old, zero]) for old in memory.expected(before, tensor)]
        else:
            products = memory.expected(machine, tensor)
            sums = (cast(machine, sample(own) + 0, tensor.dtype) for own in products)
            elements = list(map(one_of, zip(products, sums, strict=True)))
        overwrite(machine, tensor, elements)
    return result


SUM_IGNORES_BOOL = Deviation(
    "sparse-sum-ignores-bool",
    "sum of a COO tensor along a dimension gives int64 where it is asked for bool",
    "The input is cast, and then summed as if no dtype had been given.",
    "x = torch.tensor([1, 1])  # input as COO\nx.sum(0, dtype=torch.bool)",
    severity=LOW,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


@instead(SUM_IGNORES_BOOL, lambda call: call.op == "sum" and call.kwargs.get("dtype") is BOOL)
def _count(call: Call) -> Value:
    machine, whole = call.machine, call.tensors[0]
    truths = memory.create(
        machine, BOOL, whole.shape, True, [*map(bool, memory.read(machine, whole))]
    )
    kwargs = {name: value for name, value in call.kwargs.items() if name != "dtype"}
    return call._replace(kwargs=kwargs).with_operand(machine, whole, truths).run()


ADDR_KEEPS_FRACTIONS = Deviation(
    "sparse-addr-keeps-fractions",
    "addr with a sparse operand does not convert its scalars to the tensors' dtype",
    "It falls back on a formula, in which alpha=2.5 multiplies integers as 2.5, and not as 2.",
    "x = torch.tensor([[0]])  # input as CSR\n"
    "torch.addr(x, torch.tensor([2]), torch.tensor([3]), beta=0, alpha=2.5)",
    severity=LOW,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


@instead(ADDR_KEEPS_FRACTIONS, lambda call: call.op == "addr" and _sparse(call))
def _in_double(call: Call) -> Value:
    machine, result = branch(call.machine), call.run()

    def widened(tensor: Tensor) -> Tensor:
        elements = [element.real for element in memory.read(machine, tensor)]
        return memory.create(machine, FLOAT64, tensor.shape, True, [*map(float, elements)])

    if type(result) is Tensor and result.dtype.is_integer and not call.machine.refusals:
        for wide in tensors_in([call.with_operands(machine, widened).outcome()]):
            elements = [
                cast(machine, sample(x), result.dtype) for x in memory.expected(machine, wide)
            ]
            overwrite(call.machine, result, elements)
    return result


COPY_RESIZES = Deviation(
    "sparse-copy-takes-the-shape",
    "copy_ from one sparse tensor to another resizes the destination",
    "A zero-dim source is not broadcast, and one that is too long is not refused.",
    "x = torch.tensor([0.0])  # input as COO\ny = torch.tensor(2.0)  # input as COO\nx.copy_(y)",
    severity=MEDIUM,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


@instead(COPY_RESIZES, lambda call: call.form.call == ".copy_()" and len(_sparse(call)) == 2)
def _like_the_source(call: Call) -> Value:
    (destination, source), machine = _sparse(call), call.machine
    elements = [cast(machine, x, destination.dtype) for x in memory.read(machine, source)]
    copy = memory.create(machine, destination.dtype, source.shape, True, elements)
    return machine.rebind(destination, copy)


PRODUCT_RESIZES = Deviation(
    "sparse-mul-takes-the-shape",
    "mul_ of a zero-dim sparse tensor by a larger dense one resizes it",
    "A dense tensor refuses a product of another shape.",
    "x = torch.tensor(3.0)  # input as COO\ny = torch.tensor([1.0, 2.0])  # input\nx.mul_(y)",
    severity=LOW,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


def _outgrows_its_destination(call: Call) -> bool:
    if call.op not in ("mul", "ldexp") or not call.form.in_place or len(call.tensors) != 2:
        return False
    destination, other = call.tensors
    return destination in _sparse(call) and not destination.shape and bool(other.shape)


@instead(PRODUCT_RESIZES, _outgrows_its_destination)
def _like_the_product(call: Call) -> Value:
    machine, (destination, other) = call.machine, call.tensors
    elements = memory.expected(machine, destination) * other.numel
    grown = memory.create(machine, destination.dtype, other.shape, True, elements)
    return call.with_operand(machine, destination, machine.rebind(destination, grown)).run()


ADDS_TO_OPERAND = Deviation(
    "sparse-add-writes-its-operand",
    "add of a dense and a COO tensor, into `out=` of another dtype, changes the dense operand",
    "The kernel casts that operand to get a buffer, and a cast to its own dtype copies nothing.",
    "x = torch.tensor([5], dtype=torch.int8)  # input\n"
    "y = torch.tensor([3], dtype=torch.int8)  # input as COO\n"
    "z = torch.tensor([0.0])  # input\n"
    "torch.add(x, y, out=z)",
    severity=MEDIUM,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


def _is_its_own_buffer(call: Call) -> bool:
    out = call.kwargs.get("out")
    if call.op != "add" or type(out) is not Tensor or len(call.tensors) < 3:
        return False
    dense, other = call.tensors[:2]
    is_mixed = _sparse(call) == [other] and call.origin_of(other).endswith("COO")
    return is_mixed and out.dtype is not dense.dtype is other.dtype


@instead(ADDS_TO_OPERAND, _is_its_own_buffer)
def _into_the_operand(call: Call) -> Value:
    dense, machine, result = call.tensors[0], call.machine, call.run()
    for output in [] if machine.refusals else call.outputs(result)[:1]:
        sums = map(sample, memory.expected(machine, output))
        if output.shape == dense.shape:
            overwrite(machine, dense, [cast(machine, total, dense.dtype) for total in sums])
    return result


OFFSET_TWICE = Deviation(
    "sparse-add-counts-offset-twice",
    "A COO tensor that is added to a dense view lands at twice the view's offset",
    "The kernel adds the offset to a pointer that has it already. So `x[1].add_(sparse)` changes "
    "`x[2]`, and for the last row it writes beyond the storage. mul_ goes through the same kernel.",
    "x = torch.zeros(3, 2)  # input\ny = torch.tensor([1.0, 2.0])  # input as COO\nx[1].add_(y)",
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
    undefined=True,
)


def _written_at_an_offset(call: Call) -> list[Tensor]:
    is_coo = {*map(call.origin_of, call.tensors)} & {"COO", "uncoalesced COO"}
    if call.op not in ("add", "sub", "mul") or not is_coo:
        return []
    written = tensors_in(call.args[:1] if call.form.in_place else [call.kwargs.get("out")])
    return [tensor for tensor in written if tensor.offset and not call.origin_of(tensor)]


@instead(OFFSET_TWICE, _written_at_an_offset)
def _in_either_place(call: Call) -> Value:
    machine, result = call.machine, call.run()
    for tensor in [] if machine.refusals else _written_at_an_offset(call):
        places = {*tensor.offsets, *(offset + tensor.offset for offset in tensor.offsets)}
        within = sorted(place for place in places if place < memory.capacity(machine, tensor))
        memory.spread(machine, tensor, within, ANYTHING)
    return result


NORM_OF_ONE_ENTRY = Deviation(
    "sparse-norm-of-one-entry",
    "The norm of a sparse tensor with one entry is finite where the dense tensor's overflows",
    "It is the norm of the values, and that of a single value is taken without a power.",
    "x = torch.tensor([0.0, 5.0])  # input as COO\ntorch._foreach_norm([x], 100000.0)",
    severity=LOW,
    since=(2, 16),
    targets=_ON,
)


@instead(NORM_OF_ONE_ENTRY, lambda call: call.op == "norm" and _sparse(call))
def _its_magnitude(call: Call) -> Value:
    machine, result = call.machine, call.run()
    outputs = [] if machine.refusals else call.outputs(result)
    for given, output in zip(call.tensors, outputs, strict=False):
        entries = [each for each in memory.read(branch(machine), given) if each]
        overflows = list(map(sample, memory.expected(machine, output))) == [float("inf")]
        if given in _sparse(call) and len(entries) == 1 and overflows:
            overwrite(machine, output, [cast(machine, abs(entries[0]), output.dtype)])
    return result
