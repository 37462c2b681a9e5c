"""What a target would have shown, had it been sabotaged."""

import math
from dataclasses import replace

from sabotage.kinds import CONSTANT, DTYPE, ERROR, NO_KERNEL, NUMBER, THE_CONSTANT, another
from zerodim.conformance.engine.tally import operator_called
from zerodim.conformance.executor.protocol import NotRun, Raised, SeenTensor, Snapshot
from zerodim.conformance.judge.machines import Quick
from zerodim.conformance.judge.plain_calls import lawful_places, plain_call
from zerodim.conformance.judge.scope import dtypes_named
from zerodim.reference import interpreter
from zerodim.reference.case import (
    ListOf,
    NumpyScalar,
    Ref,
    TensorInput,
    references,
    tensors_of,
    window_of,
)
from zerodim.reference.editions import NEWEST_EDITION
from zerodim.reference.errors import NotModelled
from zerodim.reference.numeric.dtypes import DTYPES, FLOAT64, NUMBERS
from zerodim.reference.operators.binding import bind_to_schema
from zerodim.reference.operators.calling import run
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.operators.op import Style
from zerodim.reference.semantics import layout
from zerodim.reference.signature import NUMBER_KINDS, Takes
from zerodim.reference.tensor import Tensor
from zerodim.strategies.boundaries import held_by


def scalar_arguments(operator):
    overloads = SNAPSHOT.operators[operator].overloads
    parameters = (parameter for overload in overloads for parameter in overload.parameters)
    return list(dict.fromkeys(each.name for each in parameters if each.takes & NUMBER_KINDS))


def strikes(sabotage, case):
    """Only a case's last call is broken, and only if it names what is sabotaged."""
    step = case.steps[-1]
    if sabotage.kind != DTYPE:
        return operator_called(step.call) == sabotage.subject
    (op, _), *_ = lawful_places(case, step)
    if op != sabotage.subject or any(0 in given.shape for given in tensors_of(case)):
        return False
    if plain_call(case) == (op, sabotage.detail):
        return True
    given = [each.dtype for each in tensors_of(case)]
    # Masks and indices take no part in choosing the kernel.
    operands = [*given[:1], *(name for name in given[1:] if name not in ("bool", "int64"))]
    return ({*operands, *dtypes_named(case)} or {case.default_dtype}) == {sabotage.detail}


def forged(sabotage, case, snapshots, run):
    """None if the case has nothing to break. `run` gives the observation of another case."""
    if sabotage.kind == NUMBER:
        changed = with_another_number(case, sabotage.subject, sabotage.detail)
        return changed and run(changed)
    if sabotage.kind == CONSTANT:
        return _with_a_constant(case, snapshots)
    if sabotage.kind == DTYPE:
        error = Raised("NotImplementedError", NO_KERNEL.format(sabotage.detail))
    else:
        error = Raised("RuntimeError", ERROR)
    *earlier, last = snapshots
    return [*earlier, Snapshot(last.step, error, None, stages=last.stages)]


def forged_hearing(sabotage, hearing):
    """The witnesses come from the same broken build."""

    def heard(case, result, setting):
        if not strikes(sabotage, case) or type(result) in (Raised, NotRun):
            return result

        def run(other):
            return [Snapshot(0, hearing([other], setting)[0], {})]

        snapshots = forged(sabotage, case, [Snapshot(0, result, {})], run)
        return snapshots[-1].result if snapshots else result

    def hear(cases, setting):
        results = hearing(cases, setting)
        return [heard(case, result, setting) for case, result in zip(cases, results, strict=True)]

    return hearing and hear


def with_another_number(case, operator, name):
    step = case.steps[-1]
    place = _place_of(case, operator, name)
    if place is None:
        return None
    args, kwargs, inputs = dict(enumerate(step.args)), dict(step.kwargs), list(case.inputs)
    holder = args if type(place) is int else kwargs
    if type(holder[place]) is Ref:
        # A compiler may get the number as an argument of its function.
        holder, place = inputs, holder[place].number
    if holder is inputs and place >= len(inputs):
        return None
    changed = _changed(holder[place])
    if repr(changed) == repr(holder[place]):
        return None
    holder[place] = changed
    step = step._replace(args=tuple(args.values()), kwargs=tuple(kwargs.items()))
    return case._replace(inputs=tuple(inputs), steps=(*case.steps[:-1], step))


def _changed(argument):
    if type(argument) is ListOf:
        return ListOf(tuple(map(_changed, argument.items)))
    if type(argument) is TensorInput and not argument.shape and argument.dtype in DTYPES:
        dtype = DTYPES[argument.dtype]
        start = argument.offset * dtype.size
        if dtype.is_numeric:
            element = held_by(dtype, another(dtype.unpack(argument.data[start:][: dtype.size])))
            if element is not None:
                rest = argument.data[start + dtype.size :]
                return argument._replace(data=argument.data[:start] + dtype.pack(element) + rest)
    if type(argument) is NumpyScalar:
        return another(argument.value)
    return another(argument) if type(argument) in NUMBERS else argument


def _place_of(case, operator, name):
    """The position or the keyword at which the last call is given that argument, if it is."""
    step, given = case.steps[-1], []

    def note(form, machine, args, kwargs):
        given.append((args, kwargs))
        return run(form, machine, args, kwargs)

    interpreter.evaluate(interpreter.start(Quick, case, NEWEST_EDITION), case.steps, note)
    if len(given) < len(case.steps):
        return None
    form, (args, kwargs) = SNAPSHOT.forms[step.call], given[-1]
    style = Style.FUNCTION if form.style in (Style.FOREACH, Style.OTHER) else form.style
    for overload in form.overloads or SNAPSHOT.operators[operator].overloads:
        # Python's functions take keywords that no schema has.
        known = {each.name for each in overload.parameters}
        named = {key: value for key, value in kwargs.items() if key in known}
        alone = replace(form, style=style, overloads=[overload])
        if name in known and _fits(alone, _with_tensors(overload, args), named):
            positions = [each.name for each in overload.positional[: len(args)]]
            if name in positions or name in kwargs:
                return positions.index(name) if name in positions else name
    return None


def _fits(form, args, kwargs):
    try:
        return bind_to_schema(form, args, kwargs)
    except NotModelled:
        return None


def _with_tensors(overload, args):
    """Python's functions wrap a number that stands where the schema has a tensor."""
    wrapped = Tensor(FLOAT64, 0, (), ())
    takes = [each.takes for each in overload.positional]
    return [
        wrapped if type(value) in NUMBERS and takes[at : at + 1] == [{Takes.TENSOR}] else value
        for at, value in enumerate(args)
    ]


def _with_a_constant(case, snapshots):
    *earlier, last = snapshots
    step = case.steps[-1]
    writes = (
        SNAPSHOT.forms[step.call].in_place
        or operator_called(step.call).endswith("_")
        or _mutated(step)
        or "out" in dict(step.kwargs)
    )
    storages = {
        at: given.data for at, given in enumerate(case.inputs) if type(given) is TensorInput
    }
    for snapshot in snapshots:
        storages.update(snapshot.changed or {})
    written, replaced = {}, []

    def constant(result):
        if type(result) in (list, tuple):
            return type(result)(map(constant, result))
        if type(result) in NUMBERS:
            replaced.append(result)
            return type(result)(THE_CONSTANT)
        unit = _unit(result.dtype) if type(result) is SeenTensor else None
        if not unit or 0 in result.shape:
            return result
        replaced.append(result)
        if result.data is None and writes and result.alias < len(case.inputs):
            storage = bytearray(written.get(result.alias, storages[result.alias]))
            for offset in layout.offsets(result.shape, result.strides, result.offset):
                storage[offset * len(unit) : (offset + 1) * len(unit)] = unit
            written[result.alias] = bytes(storage)
            return result
        alias = None if result.alias is None else -1
        return result._replace(data=unit * math.prod(result.shape), alias=alias)

    result = constant(last.result)
    for number in _mutated(step):
        if number < len(case.inputs):
            given = case.inputs[number]
            constant(SeenTensor(given.dtype, *window_of(given), "", 0, 0, 0, number, None))
    changed = last.changed if last.changed is None else last.changed | written
    forgery = last._replace(result=result, changed=changed, alternatives=())
    return [*earlier, forgery] if replaced else None


def _mutated(step):
    """The variables that a call with no one output writes."""
    form = SNAPSHOT.forms[step.call]
    mutating = form.op.operator.mutating if form.op.operator else ()
    if not form.overloads or form.overloads[0] not in mutating:
        return ()
    pairs = zip(form.overloads[0].positional, step.args, strict=False)
    return references(tuple(given for parameter, given in pairs if parameter.is_written))


def _unit(name):
    dtype = DTYPES.get(name)
    if dtype is None or not dtype.is_numeric:
        return None
    return dtype.pack(True if dtype.is_bool else held_by(dtype, THE_CONSTANT))
