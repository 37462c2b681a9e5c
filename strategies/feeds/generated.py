"""The feeds that an operator gets from its schemas, whatever its oracle is."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from zerodim.reference.case import Argument, Case, ListOf, TensorInput
from zerodim.reference.formulas.table import FORMULAS, Over
from zerodim.reference.numeric.dtypes import (
    BFLOAT16,
    COMPLEX64,
    FLOAT32,
    FLOATS,
    INT64,
    STANDARD,
    DType,
    Number,
)
from zerodim.reference.operators.catalogue import Catalogue
from zerodim.reference.operators.op import Form, Op, Style
from zerodim.reference.operators.tags import Tag
from zerodim.reference.signature import Takes
from zerodim.strategies import arguments
from zerodim.strategies.boundaries import INF, NAN, all_held, distinct, nearest_element
from zerodim.strategies.feed import Axis, Builder, Context, Feed, Points, choice
from zerodim.strategies.feeds import by_signature, lists, roles, samples, updates
from zerodim.strategies.operands import SCALARS, TENSORS, operand_elements, shortcuts
from zerodim.strategies.tensors import (
    Layout,
    background,
    dense,
    destination,
    guarded,
    listed,
    tensor_of,
    vector_and_tail,
    zero_dim,
)
from zerodim.strategies.ways import FormOverload

_OWN_KERNELS = (*FLOATS, INT64, COMPLEX64)
_ALIKE = tuple(dtype for dtype in STANDARD if dtype not in _OWN_KERNELS)
"""Most operators convert these, or run the same code for them as for one of the others."""
_DOMAIN = (*roles.DOMAIN, 0.5 - 0.25j, 20j)
_ODD_COMPLEX = (complex(INF, NAN), complex(-INF, 0), complex(-2, -0.0), complex(0, NAN))


@cache
def _groups(dtype: DType) -> list[list[Number]]:
    domain = list(distinct(all_held(dtype, (*_DOMAIN, *_ODD_COMPLEX))))
    plain, special, limits, _ = operand_elements(dtype)
    groups = [plain, special, limits]
    return [*groups, domain[: len(domain) - 1 + len(domain) % 2]] if domain else groups


def _long(context: Context) -> Points:
    dtype, groups = context.dtype, _groups(context.dtype)
    found = [tensor_of(dtype, vector_and_tail(dtype), group) for group in groups]
    return Points(found, core=len(found))


def _inside(dtype: DType, element: Number) -> TensorInput:
    """A zero-dim view at an offset, beside other values."""
    other = background(dtype)[0]
    return tensor_of(dtype, guarded(), [other, element, other])


def _shortcuts(context: Context) -> Points:
    dtype, numbers = context.dtype, shortcuts(context.dtype)
    found = [_inside(dtype, element) for element in all_held(dtype, numbers)]
    return Points([*found[:1], *numbers[1:2], *found[1:]], core=3)


def _with_gaps(context: Context) -> Points:
    views = Layout((3,), (2,), 1, 1), guarded()
    return Points([tensor_of(context.dtype, view, _groups(context.dtype)[0]) for view in views])


def _partners(context: Context) -> Points:
    dtype, groups = context.dtype, _groups(context.dtype)
    # A period of its own, so that the pairs differ along the tensor.
    found = [tensor_of(dtype, vector_and_tail(dtype), [*group, group[0]]) for group in groups]
    found += [
        _inside(dtype, element) for element in distinct(part for group in groups for part in group)
    ]
    return Points(found, core=len(groups))


def _small(context: Context) -> Points:
    dtype, (plain, special, *_) = context.dtype, _groups(context.dtype)
    views = guarded(), dense(1), dense(3), dense(2, 2), dense(0), dense(1, 1), Layout((3,), (2,), 1)
    found = [zero_dim(dtype, plain[0]), *(tensor_of(dtype, view, plain) for view in views)]
    return Points([*found, *(zero_dim(dtype, element) for element in special)], core=3)


def _any_tensor(context: Context) -> Points:
    first, *others = TENSORS.points(context).common
    at_an_offset = tensor_of(context.dtype, guarded(), _groups(context.dtype)[0])
    return Points([at_an_offset, first, *others], core=3)


def _lone(context: Context) -> Points:
    """A witness has shape (1,), so each value that a zero-dim path may get wrong needs a case."""
    held = distinct(all_held(context.dtype, (1e-4, *_DOMAIN, *_ODD_COMPLEX)))
    return Points([zero_dim(context.dtype, element) for element in held], 1)


LONE = Axis(_lone)
ANY_TENSOR = Axis(_any_tensor, TENSORS.draws)
LONG = Axis(_long, TENSORS.draws)
PARTNERS = Axis(_partners, SCALARS.draws)
SMALL = Axis(_small)
WITH_GAPS = Axis(_with_gaps)
SHORTCUT_PARTNERS = Axis(_shortcuts)
PLAIN_SCALARS = choice(2, 0, 0.5, -1.5, 1, core=2)
TURNS = choice(0, 1, 2, core=1)


def _build(
    case: Builder, tensor: TensorInput, way: FormOverload, turn: int = 0, value: Argument = 2
) -> None:
    """`value` goes to one of the later operands, and `turn` decides which, and the settings."""
    form, parameters = way.form, way.overload.parameters
    converts = form.style is not Style.ATEN
    operands = [
        parameter
        for at, parameter in enumerate(parameters)
        if arguments.is_operand(parameter)
        and not (
            parameter.is_written
            and (at or parameter.name.startswith(("out", "res", "dst", "dest")))
        )
    ]
    main = next((parameter for parameter in operands if Takes.TENSOR in parameter.takes), None)
    others = [parameter for parameter in operands if parameter is not main]
    chosen = others[turn % len(others)] if others else None
    given: dict[str, Argument] = {}
    for at, parameter in enumerate(parameters):
        if parameter is main:
            if arguments.takes_too_long(parameter, tensor):
                return
            given[parameter.name] = tensor
        elif parameter is chosen:
            given[parameter.name] = arguments.operand(parameter, value, case.dtype, converts)
            if given[parameter.name] is None:
                return
        elif parameter.is_written and Takes.TENSOR in parameter.takes:
            given[parameter.name] = destination(case.dtype, guarded(*tensor.shape))
        elif (options := arguments.settings(parameter)) and (turn or not parameter.has_default):
            given[parameter.name] = options[(turn + at if turn > 1 else turn) % len(options)]
        elif parameter.has_default:
            continue
        elif Takes.NONE in parameter.takes:
            given[parameter.name] = None
        elif Takes.TENSOR in parameter.takes:
            given[parameter.name] = arguments.companion(parameter, tensor.shape, case.dtype, at)
        else:
            given[parameter.name] = _of_other_type(parameter.takes, tensor, at)
    way.write(case, given)


def _of_other_type(takes: frozenset[Takes], tensor: TensorInput, place: int) -> Argument:
    if Takes.TENSORS in takes:
        return ListOf((tensor, tensor))
    if Takes.SCALARS in takes:
        return ListOf((2, 0.5))
    return 0.5 * place if Takes.FLOAT in takes else place


class Recipe(NamedTuple):
    """The arguments of an operator's plainest call."""

    overload: str = "default"
    """If the operator has none of this name, its first is taken."""
    shape: Sequence[int] = (3,)
    element: int = 1
    turn: int = 0
    value: int = 1


def plainest_call(name: str, dtype: DType, recipe: Recipe, catalogue: Catalogue) -> Case | None:
    if dtype not in STANDARD:
        return None
    case, form = Builder(Context(dtype, catalogue=catalogue)), catalogue.forms.get(f"torch.{name}")
    if (
        (op := catalogue.generated.get(name))
        and op.operator
        and (_needs_roles(op) or op.operator.samples)
    ):
        for feed in feeds(catalogue)[name]:
            if dtype in feed.dtypes:
                point = [axis.points(case.context).common[0] for axis in feed.axes.values()]
                return feed.case(case.context, point)
        return None
    if op and op.operator:
        overloads = {overload.name: overload for overload in op.operator.primary}
        overload = overloads.get(recipe.overload, next(iter(overloads.values())))
        way = FormOverload(catalogue.forms[f"{op.operator.path}.{overload.name}"], overload)
        tensor = listed(dtype, tuple(recipe.shape), [nearest_element(dtype, recipe.element)])
        _build(case, tensor, way, recipe.turn, recipe.value)
    elif form and form.style is Style.FOREACH and not form.op.handwritten:
        lists.write_plainest(case, form)
    return case.built()


def _overloads_of(forms: Sequence[Form]) -> list[FormOverload]:
    return [
        FormOverload(form, overload)
        for form in forms
        for overload in form.overloads
        if form.style is not Style.FOREACH
        and (form.style is not Style.ATEN or form.call.endswith(f".{overload.name}"))
    ]


def _feeds(op: Op, forms: Sequence[Form]) -> list[Feed]:
    operator = op.operator
    assert operator
    ways = sorted(_overloads_of(forms), key=lambda way: bool(way.overload.written))
    plain = [
        way for way in ways if way.form.style is Style.ATEN and way.overload in operator.primary
    ] or ways
    parameters = [own.parameters for own in operator.primary]
    has_partner = any(sum(map(arguments.is_operand, own)) > 1 for own in parameters)
    turns = TURNS if max(map(len, parameters)) > 1 else choice(0)

    def of(
        dtypes: Sequence[DType], weight: float, tensor: Axis, own: list[FormOverload], value: Axis
    ) -> Feed:
        axes = {"tensor": tensor, "way": choice(*own), "turn": turns}
        axes |= {"value": value} if has_partner else {}
        return Feed(op.name, _build, axes, dtypes, dtypes, weight, "")

    if Tag.POINTWISE in op.tags or not operator.is_aten:
        # ATen's operators are hundreds. A user's own have been asked for by name.
        weight = 0.08 if operator.is_aten else 0.5
        if op.has_values and has_partner:
            # It has the feeds of its signature too.
            weight = 0.05
        shares = {_OWN_KERNELS: weight, _ALIKE: weight / 3 if operator.is_aten else weight}
        found = [
            of(dtypes, share, *axes)
            for dtypes, share in shares.items()
            for axes in ((LONG, plain, PARTNERS), (ANY_TENSOR, ways, SCALARS))
        ]
        writing = [way for way in ways if way.overload.written]
        if writing and (has_partner or not op.has_values):
            dtypes = (FLOAT32, INT64) if operator.is_aten else STANDARD
            found.append(of(dtypes, weight, WITH_GAPS, writing, choice(2)))
        if has_partner:
            found.append(of(_OWN_KERNELS, weight / 2, LONG, plain, SHORTCUT_PARTNERS))
        found.append(of((*FLOATS, COMPLEX64), weight / 3, LONE, plain[:1], PLAIN_SCALARS))
        return found
    if Tag.REDUCTION in op.tags:
        return [of(STANDARD, 0.15, SMALL, ways, PLAIN_SCALARS)]
    if operator.takes_scalar:
        return [of((FLOAT32, BFLOAT16, INT64), 0.15, SMALL, ways, SCALARS)]
    return [of((FLOAT32, INT64), 0.08, SMALL, ways, PLAIN_SCALARS)]


def _by_role(op: Op, forms: Sequence[Form]) -> list[Feed]:
    """Only an oracle of the value can tell what these calls add."""
    if not op.has_values:
        return []
    ways = _overloads_of(forms)
    schemas = {way.overload for way in ways if way.form.style is Style.ATEN}
    own = by_signature.signatures([way for way in ways if way.overload in schemas])
    return [*filter(None, [*_by_signature(op, own), by_signature.operands_feed(op, own)])]


def _by_signature(op: Op, signatures: Sequence[by_signature.Signature]) -> list[Feed | None]:
    found = [by_signature.options_feed(op, signature) for signature in signatures]
    for signature in signatures:
        found += by_signature.paths_feeds(op, signature)
        if Tag.POINTWISE in op.tags:
            found.append(by_signature.zero_dim_feed(op, signature))
    return found


def of_handwritten(catalogue: Catalogue) -> dict[str, list[Feed]]:
    """What the schemas add for the pointwise operations that have feeds of their own."""
    found = {}
    for name, op in catalogue.ops.items():
        # The value of a fill or a copy has an axis of its own, with all these forms.
        is_wanted = Tag.POINTWISE in op.tags and not re.search("fill|^copy_", name)
        if op.handwritten and op.name == name and is_wanted:
            own = by_signature.signatures(_ways_of_handwritten(name, catalogue))
            feeds = [by_signature.operands_feed(op, own)] if own else []
            if op.family == "activation":
                feeds += _by_signature(op, own)
            found[name] = [*filter(None, feeds)]
    return {name: feeds for name, feeds in found.items() if feeds}


def _ways_of_handwritten(name: str, catalogue: Catalogue) -> list[FormOverload]:
    operator, forms = catalogue.operators[name], catalogue.forms
    function, method = forms.get(f"torch.{name}"), forms.get(f".{name}_()")
    if function and method:
        ways = [FormOverload(function, overload) for overload in operator.callable]
        return ways + [FormOverload(method, overload) for overload in operator.functional]
    both = filter(None, (operator, catalogue.operators.get(operator.in_place_name)))
    calls = (f"{own.path}.{overload.name}" for own in both for overload in own.overloads)
    return _overloads_of([forms[call] for call in calls if call in forms])


def _needs_roles(op: Op) -> bool:
    """ATen's mutating kernels check little, and write beyond an operand that is too small."""
    return bool(op.operator and op.operator.is_aten and not op.operator.functional)


def _of_op(op: Op, forms: Sequence[Form]) -> list[Feed]:
    if op.operator and op.operator.samples:
        ways = {way.overload.name: way for way in _overloads_of(forms)}
        declared = op.operator.samples
        found = [feed for own in declared for feed in samples.feeds_of(op, own, ways[own.overload])]
        rest = [
            way.form for name, way in ways.items() if all(own.overload != name for own in declared)
        ]
        return found + (_feeds(op, rest) if rest else [])
    if (op.name, Over.UPDATES) in FORMULAS:
        return [updates.feed_of(op, _overloads_of(forms))]
    return _by_role(op, forms)[:1] if _needs_roles(op) else _feeds(op, forms) + _by_role(op, forms)


@cache
def feeds(catalogue: Catalogue) -> dict[str, list[Feed]]:
    forms: dict[str, list[Form]] = {}
    for form in catalogue.forms.values():
        if not form.op.handwritten:
            forms.setdefault(form.op.name, []).append(form)
    return {name: _of_op(op, forms[name]) for name, op in catalogue.generated.items()}
