"""Cases that differ from a failing one along one axis. Each axis gives its most telling first."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import islice, product

from zerodim.conformance.conditions.analysis import StepAnalysis
from zerodim.conformance.conditions.traits import focus_of, kind_of, number_in
from zerodim.conformance.judge.wrappings import kind_in, refitted, wrapped, wrapped_alike
from zerodim.reference.case import (
    Argument,
    Case,
    NumpyScalar,
    Ref,
    Step,
    Symbol,
    TensorInput,
    leaves_of,
    rewrite_steps,
    with_input,
    wrappings_of,
)
from zerodim.reference.numeric.dtypes import (
    DTYPES,
    EVERY,
    FLOAT32,
    INTEGERS,
    STANDARD,
    WIDEST,
    DType,
    Number,
)
from zerodim.reference.operators.declaring import HANDWRITTEN
from zerodim.reference.semantics import buffers, layout
from zerodim.strategies.arguments import is_one_number
from zerodim.strategies.axes import NUMPY_DTYPES, VALUES
from zerodim.strategies.boundaries import boundaries, distinct, elements, held_by
from zerodim.strategies.feed import Context, Feed
from zerodim.strategies.feeding import all_feeds, feeds_of, generated_feeds
from zerodim.strategies.operands import SCALARS
from zerodim.strategies.tensors import Layout, background, dense, takes_neg, tensor_of

_SIZES = (
    *(1, 2, 67, 3, 4, 19, 257, 0, 5, 8, 9, 16, 17, 32, 33, 64, 65, 1025),
    *(*range(6, 64), 127, 128, 129, 256, 512, 4099, 32767, 32768, 32769, 65539),
)
_CHEAP = 4096
"""The most elements with which unrelated operations are tried too."""
_FIRST_ELEMENTS = (2, 0, -2, math.nan, math.inf)
_FIRST_VALUES = (2, 0.1, 0, -0.0, -2, math.nan, math.inf, 1e300, 1, 1 + 2j, True)
_FAMILIES = {form.op.name: form.op.family for form in HANDWRITTEN.values()}


class Variations:
    def __init__(self, analysis: StepAnalysis, context: Context) -> None:
        self._analysis, self._case, self._context = analysis, analysis.case, context
        self._focus, step = focus_of(analysis), analysis.step
        self._dtype = self._focus.dtype
        self._arguments = [*step.args, *(value for _, value in step.kwargs)]
        self._subject = self._input_at(analysis.subject_place)
        self._carrier = self._input_at(analysis.value_place)
        self._number = number_in(analysis.before, analysis.at(analysis.value_place))
        focus = self._focus
        self._view = Layout(focus.shape, focus.strides, focus.offset, 2, focus.conj, focus.neg)

    def axes(self, suspected_ops: Collection[str]) -> list[Iterator[Case]]:
        values = [self._values(), self._operands()] if self._number is not None else []
        shapes = (map(self._resized, _SIZES), self._layouts(), self._ranks())
        axes = [
            *values,
            *shapes,
            self._dtypes(),
            self._elements(),
            self._indices(),
            self._settings(),
            self._forms(),
            self._calls(suspected_ops),
            self._ops(suspected_ops),
        ]
        return [self._wrappings(), *(map(self._rewrapped, axis) for axis in axes)]

    def _wrappings(self) -> Iterator[Case]:
        kind = kind_in(self._case)
        for at, given in enumerate(self._case.inputs):
            if kind and type(given) is TensorInput:
                for wrapping in (*kind.wrappings_for(given), None):
                    yield wrapped(self._case, {at: wrapping})
        for name in kind.wrappings if kind else ():
            yield (kind and wrapped_alike(self._case, kind, name)) or self._case

    def _rewrapped(self, case: Case) -> Case:
        """A variation keeps the wrappings that still fit. A feed's case gets the first one."""
        kind = kind_in(self._case)
        if kind is None:
            return case
        if not wrappings_of(case):
            return wrapped_alike(case, kind, wrappings_of(self._case)[0].name) or case
        return refitted(case)

    def _input_at(self, place: int | None) -> int | None:
        leaves = leaves_of(self._arguments[place]) if place is not None else []
        number = leaves[0].number if leaves and type(leaves[0]) is Ref else len(self._case.inputs)
        given = self._case.inputs[number : number + 1]
        return number if given and type(given[0]) is TensorInput else None

    def _with_argument(self, case: Case, place: int, value: Argument) -> Case:
        if type(value) is TensorInput:
            case, value = with_input(case, value), Ref(len(case.inputs))
        call, args, kwargs, _ = case.steps[self._analysis.number]
        args = tuple(value if at == place else argument for at, argument in enumerate(args))
        named = enumerate(kwargs, len(args))
        kwargs = tuple((name, value if at == place else argument) for at, (name, argument) in named)
        return self._with_step(case, Step(call, args, kwargs))

    def _with_step(self, case: Case, step: Step) -> Case:
        at = self._analysis.number
        step = step._replace(hidden=case.steps[at].hidden)
        return case._replace(steps=(*case.steps[:at], step, *case.steps[at + 1 :]))

    def _with_value(self, case: Case, value: Argument) -> Case:
        assert self._analysis.value_place is not None
        return self._with_argument(case, self._analysis.value_place, value)

    def _carried(self, case: Case, number: Number) -> Case:
        """The number, passed as the failing case passes its own."""
        own = self._analysis.at(self._analysis.value_place)
        if type(own) is NumpyScalar:
            carriers = [own.type, WIDEST[type(number)].name]
        elif self._carrier is not None:
            carriers = [_tensor_at(case, self._carrier).dtype, WIDEST[type(number)].name]
        else:
            return self._with_value(case, number)
        held = ((name, held_by(DTYPES[name], number)) for name in carriers)
        name = next((name for name, element in held if repr(element) == repr(number)), None)
        if name is None or self._carrier is None:
            return self._with_value(case, NumpyScalar(name, number) if name else number)
        return _with_inputs(case, [self._carrier], partial(_holding, DTYPES[name], [number]))

    def _values(self) -> Iterator[Case]:
        edges = boundaries(self._dtype if self._dtype.is_numeric else FLOAT32)
        numbers = distinct((*_FIRST_VALUES, *edges, -3, 7, 64))
        return (self._carried(self._case, number) for number in numbers)

    def _operands(self) -> Iterator[Case]:
        number, context = self._number, self._context
        assert number is not None
        yield self._with_value(self._case, number)
        if self._carrier is not None and not (given := _tensor_at(self._case, self._carrier)).shape:
            moved = given._replace(offset=int(not given.offset), data=bytes(len(given.data) * 2))
            yield self._carried(
                _with_inputs(self._case, [self._carrier], partial(_instead, moved)), number
            )
        own = [self._dtype] if self._dtype.is_numeric else []
        for dtype in distinct((WIDEST[type(number)], *own, *context.among(STANDARD))):
            element = held_by(dtype, number)
            if element is None or (element != number and number == number):
                continue
            tensor = tensor_of(dtype, dense(), [element])
            yield self._with_value(self._case, tensor)
            if context.on_device:
                yield self._with_value(self._case, tensor._replace(on_cpu=True))
            if context.has_numpy and dtype in NUMPY_DTYPES:
                yield self._with_value(self._case, NumpyScalar(dtype.name, element))
            yield self._with_value(self._case, tensor_of(dtype, dense(1), [element]))
            yield self._with_value(self._case, element)

    def resized(self, count: int) -> Case:
        return self._rewrapped(self._resized(count))

    def _resized(self, count: int) -> Case:
        """In the same kind of layout, as far as one dimension can have it."""
        view = self._view
        stride = 0 if self._focus.is_expanded else 1 if self._focus.is_dense else 2
        return self._laid_out(view._replace(shape=(count,), strides=(stride,)))

    def _ranks(self) -> Iterator[Case]:
        count, view = self._focus.numel, self._view
        for shape in [(count,), (1, count), (count, 1), *([()] if count == 1 else [])]:
            yield self._laid_out(view._replace(shape=shape, strides=dense(*shape).strides))

    def _layouts(self) -> Iterator[Case]:
        view, dtype = self._view, self._dtype
        for count in distinct((self._focus.numel, 6)):
            half = max(count // 2, 2)
            for shape, strides, offset in (
                ((count,), (2,), view.offset),
                (view.shape, dense(*view.shape).strides, int(not view.offset)),
                ((count,), (0,), view.offset),
                ((half, 2), (1, half), view.offset),
                ((half, 2), (1, 1), view.offset),
                ((half, 2), (2, 1), 0),
                ((half, 2), (3, 1), view.offset),
            ):
                yield self._laid_out(Layout(shape, strides, offset, 2, view.conj, view.neg))
        for conj in (False, True) if dtype.is_complex else (False,):
            for neg in (False, True) if takes_neg(dtype) else (False,):
                yield self._laid_out(view._replace(conj=conj, neg=neg))

    def _laid_out(self, view: Layout) -> Case:
        """Tensors of the subject's shape change with it, as a mask must go on matching."""
        case, analysis = self._case, self._analysis
        names = [name for name, _ in analysis.step.kwargs]
        out = (
            self._input_at(len(analysis.step.args) + names.index("out")) if "out" in names else None
        )
        sized = analysis.roles.sizes
        main = out if sized else self._subject
        shape = _tensor_at(case, main).shape if main is not None else ()
        alike = [
            at
            for at, given in enumerate(case.inputs)
            if at != main
            and type(given) is TensorInput
            and given.shape == shape
            and (shape or at == out)
        ]
        case = _with_inputs(case, alike, partial(_in_layout, dense(*view.shape)))
        case = _with_inputs(case, [main], partial(_in_layout, view))
        return self._with_argument(case, sized[0], view.shape) if len(sized) == 1 else case

    def _elements(self) -> Iterator[Case]:
        if self._dtype.is_numeric and self._subject is not None:
            first = (held_by(self._dtype, number) for number in _FIRST_ELEMENTS)
            for element in distinct((*first, *elements(self._dtype)[::2])):
                if element is not None:
                    holding = partial(_holding, self._dtype, [element])
                    yield _with_inputs(self._case, [self._subject], holding)

    def _dtypes(self) -> Iterator[Case]:
        """The value is also replaced by some that are to the new dtype what it is to the old."""
        old, number = self._dtype, self._number
        order = sorted(
            self._context.among(EVERY),
            key=lambda other: (other not in STANDARD, other.kind != old.kind),
        )
        for dtype in (*order[:2], FLOAT32, DTYPES["int32"], *order[2:]):
            own = [
                at
                for at, given in enumerate(self._case.inputs)
                if getattr(given, "dtype", "") == old.name and not self._selects(at)
            ]
            case = _with_inputs(self._case, own, partial(_in_dtype, dtype))
            case = case._replace(steps=rewrite_steps(case.steps, partial(_renamed, old, dtype)))
            if number is None or not dtype.is_numeric:
                yield case
                continue
            kind = kind_of(number, old)
            alike = [
                candidate
                for candidate in (number, *boundaries(dtype))
                if kind_of(candidate, dtype) == kind
            ]
            alike.sort(key=lambda candidate: type(candidate) is not type(number))
            yield from (
                self._carried(case, candidate) for candidate in alike[:1] + alike[1:7:2] or [number]
            )

    def _selects(self, number: int) -> bool:
        return number != self._subject and number in map(
            self._input_at, self._analysis.roles.selectors
        )

    def _indices(self) -> Iterator[Case]:
        for place in map(self._input_at, self._analysis.roles.selectors):
            given = None if place is None else _tensor_at(self._case, place)
            if given and DTYPES[given.dtype] in INTEGERS:
                dtype = DTYPES[given.dtype]
                # The later indices stay apart from the first, since a repeat can hide a fault.
                later = [abs(element) for element in _shown(given)[1:]] or [1]
                firsts = (0, -1) if dtype.signed else (0,)
                for shape, index in product((given.shape, (), (1,), (2,)), firsts):
                    other = tensor_of(dtype, dense(*shape), [index, *later], on_cpu=given.on_cpu)
                    yield _with_inputs(self._case, [place], partial(_instead, other))

    def _settings(self) -> Iterator[Case]:
        case, (call, args, kwargs, _) = self._case, self._analysis.step
        yield case._replace(earlier=())
        for at in range(len(kwargs)):
            yield self._with_step(case, Step(call, args, kwargs[:at] + kwargs[at + 1 :]))
        for default in ("float32", "float64", "float16", "bfloat16"):
            yield case._replace(default_dtype=default)

    def _forms(self) -> Iterator[Case]:
        return self._fed(self._analysis.form.op.name, every_choice=True)

    def _calls(self, suspected: Collection[str]) -> Iterator[Case]:
        """The very same arguments in other calls of the family, which no feed may have."""
        own, step = self._analysis.form, self._analysis.step
        for call, form in self._context.catalogue.forms.items():
            is_kin = form.op.family == own.op.family and form.style is own.style
            if is_kin and (form.op is own.op or form.op.name in suspected):
                yield self._with_step(self._case, step._replace(call=call))

    def _ops(self, suspected: Collection[str]) -> Iterator[Case]:
        own, catalogue = self._analysis.form.op, self._context.catalogue
        family, generated = own.family, generated_feeds(catalogue)
        # There are hundreds of operators with generated feeds, and few share code.
        ops = [
            op
            for op in all_feeds(catalogue)
            if op in suspected or (own.handwritten and op not in generated)
        ]
        for op in sorted(ops, key=lambda op: (op not in suspected, _FAMILIES.get(op) != family)):
            if self._focus.numel <= _CHEAP or op in suspected or _FAMILIES.get(op) == family:
                yield from self._fed(op, every_choice=op in suspected)

    def _fed(self, op: str, every_choice: bool) -> Iterator[Case]:
        """The same tensor and value in the operation's feeds, with their other axes varied."""
        context = self._context._replace(dtype=self._dtype)
        for feed in feeds_of(op, self._dtype, context.catalogue):
            fixed = self._own_points(feed, context)
            if not fixed:
                continue
            axes = [axis.points(context) for axis in feed.axes.values()]
            plainest = [fixed.get(at, points.common[0]) for at, points in enumerate(axes)]
            found = [feed.case(context, plainest)]
            for at, points in enumerate(axes):
                for point in (
                    () if at in fixed else points.common[1 : 24 if every_choice else points.core]
                ):
                    found.append(feed.case(context, [*plainest[:at], point, *plainest[at + 1 :]]))
            yield from filter(None, found)

    def _own_points(self, feed: Feed, context: Context) -> dict[int, Argument]:
        """By axis, the failing case's own. Nothing, if the feed has no place for one of them."""
        place = self._analysis.value_place
        value = None if place is None else self._arguments[place]
        value = self._case.inputs[self._carrier] if self._carrier is not None else value
        value = self._number if any(type(leaf) is Ref for leaf in leaves_of(value)) else value
        tensor = tensor_of(self._dtype, self._view, background(self._dtype))
        if self._subject is not None and not self._analysis.makes_its_subject:
            tensor = _tensor_at(self._case, self._subject)
        fixed: dict[int, Argument] = {}
        for at, (name, axis) in enumerate(feed.axes.items()):
            kind = type(axis.points(context).common[0])
            if axis is SCALARS and place is not None and not is_one_number(value):
                return {}
            if axis in (VALUES, SCALARS):
                fixed[at] = 2 if place is None else value
            elif name in ("view", "tensor") and kind in (Layout, TensorInput):
                fixed[at] = self._view if kind is Layout else tensor
        return fixed


def _tensor_at(case: Case, place: int) -> TensorInput:
    given = case.inputs[place]
    assert type(given) is TensorInput
    return given


def _with_inputs(
    case: Case, places: Collection[int | None], change: Callable[[TensorInput], TensorInput]
) -> Case:
    inputs, *earlier = (
        tuple(
            change(given) if at in places and type(given) is TensorInput else given
            for at, given in enumerate(call)
        )
        for call in (case.inputs, *case.earlier)
    )
    return case._replace(inputs=inputs, earlier=tuple(earlier))


def _instead(other: TensorInput, _: TensorInput) -> TensorInput:
    return other


def _shown(given: TensorInput) -> list[Number]:
    """Its first elements."""
    dtype = DTYPES[given.dtype]
    if not isinstance(given.data, bytes) or 0 in given.shape:
        return background(dtype)
    offsets = list(islice(layout.offsets(given.shape, given.strides, given.offset), 67))
    units = (given.data[at * dtype.size : (at + 1) * dtype.size] for at in offsets)
    return list(map(dtype.unpack, units))


def _rebuilt(
    given: TensorInput, dtype: DType, view: Layout, stored: Sequence[Number]
) -> TensorInput:
    start = -view.offset % len(stored)
    tensor = tensor_of(dtype, view, [*stored[start:], *stored[:start]], on_cpu=given.on_cpu)
    if tensor.offset and dtype.is_numeric and isinstance(tensor.data, bytes):
        # Other elements come first, so that one read from the wrong place still shows.
        other = dtype.pack(next(element for element in elements(dtype) if element != stored[0]))
        data = other * tensor.offset + tensor.data[tensor.offset * dtype.size :]
        tensor = tensor._replace(data=data[: len(tensor.data)])
    tracked = given.requires_grad and dtype.is_inexact
    return tensor._replace(requires_grad=tracked, wrapping=given.wrapping)


def _view_of(given: TensorInput, dtype: DType) -> Layout:
    view = Layout(given.shape, given.strides, given.offset)
    spare = buffers.length(given.data) // DTYPES[given.dtype].size - view.storage_length
    conj, neg = given.conj and dtype.is_complex, given.neg and takes_neg(dtype)
    return view._replace(spare=max(spare, 0), conj=conj, neg=neg)


def _in_layout(view: Layout, given: TensorInput) -> TensorInput:
    return _rebuilt(given, DTYPES[given.dtype], view, _shown(given))


def _holding(dtype: DType, stored: Sequence[Number], given: TensorInput) -> TensorInput:
    return _rebuilt(given, dtype, _view_of(given, dtype), stored)


def _in_dtype(dtype: DType, given: TensorInput) -> TensorInput:
    held = [held_by(dtype, element) for element in _shown(given)] if dtype.is_numeric else [None]
    return _holding(
        dtype, [background(dtype)[0] if element is None else element for element in held], given
    )


def _renamed(old: DType, new: DType, leaf: Argument) -> Argument:
    return Symbol(new.name) if type(leaf) is Symbol and leaf.name == old.name else leaf
