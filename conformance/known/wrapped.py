"""What the twins of sparse, nested and distributed tensors share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from zerodim.conformance.known.registry import Deviation
from zerodim.reference.allowed import Element
from zerodim.reference.case import Case, Step, TensorInput, Terms, references
from zerodim.reference.machine import Machine, Refusal
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.operators.op import Form
from zerodim.reference.semantics import buffers, memory
from zerodim.reference.semantics.wrapped import Caller, as_dense
from zerodim.reference.tensor import Tensor, Value, flattened, is_list_or_tuple


class Call(NamedTuple):
    """A step of a case with wrapped inputs, which the machine is about to take."""

    machine: Machine
    caller: Caller
    form: Form
    args: list[Value]
    kwargs: dict[str, Value]

    @property
    def op(self) -> str:
        return self.form.op.name

    @property
    def case(self) -> Case:
        assert self.machine.wrapped
        return self.machine.wrapped

    @property
    def earlier(self) -> Sequence[Step]:
        return self.case.steps[: len(self.machine.variables) - len(self.case.inputs)]

    @property
    def tensors(self) -> list[Tensor]:
        return tensors_in([*self.args, *self.kwargs.values()])

    def run(self) -> Value:
        """With any other twins that apply."""
        return as_dense(*self)

    def outcome(self) -> Value:
        """As `run`, but a refusal is only noted."""
        try:
            return self.run()
        except Refusal as refusal:
            self.machine.refusals.append(refusal)
            return None

    def outputs(self, result: Value) -> list[Tensor]:
        """An assignment, or a write to a list, returns nothing."""
        return tensors_in([result] if result is not None else self.args[:1])

    def with_operand(self, machine: Machine, old: Tensor, new: Tensor) -> "Call":
        return self.with_operands(machine, lambda tensor: new if tensor is old else tensor)

    def with_operands(self, machine: Machine, swap: Callable[[Tensor], Tensor]) -> "Call":
        def swapped(value: Value) -> Value:
            if is_list_or_tuple(value):
                parts = list(map(swapped, value))
                return parts if type(value) is list else tuple(parts)
            return swap(value) if type(value) is Tensor else value

        kwargs = {name: swapped(value) for name, value in self.kwargs.items()}
        return self._replace(machine=machine, args=list(map(swapped, self.args)), kwargs=kwargs)

    def variable_of(self, tensor: Tensor) -> int:
        """The first that holds it, or -1."""
        variables = enumerate(self.machine.variables)
        return next((at for at, value in variables if tensor in tensors_in([value])), -1)

    def wrapping_of(self, tensor: Tensor) -> str:
        """Its name, if the tensor is a wrapped input."""
        return self.wrapping_at(self.variable_of(tensor))

    def wrapping_at(self, variable: int) -> str:
        given = self.case.inputs[variable] if 0 <= variable < len(self.case.inputs) else None
        return given.wrapping.name if type(given) is TensorInput and given.wrapping else ""

    def terms_at(self, variable: int) -> Terms | None:
        given = self.case.inputs[variable] if 0 <= variable < len(self.case.inputs) else None
        return given.wrapping.terms if type(given) is TensorInput and given.wrapping else None

    def lineage(self, variable: int) -> list[int]:
        """The variable, the first operand of the step that made it, and so on to an input."""
        made = variable - len(self.case.inputs)
        sources = references(self.case.steps[made])[:1] if made >= 0 else []
        return [variable, *(older for source in sources for older in self.lineage(source))]

    def origin_of(self, tensor: Tensor) -> str:
        """The wrapping of the input that it comes from."""
        return self.wrapping_at(self.lineage(self.variable_of(tensor))[-1])


Twin = Callable[[Call], Value]


def instead(deviation: Deviation, when: Callable[[Call], object]) -> Callable[[Twin], Twin]:
    """Declares a twin of a whole call. While it runs, it does not apply again."""

    def declare(twin: Twin) -> Twin:
        is_running = False

        def applies(*call: object) -> object:
            return not is_running and when(Call._make(call))

        @deviation.swaps(as_dense, applies)
        def swapped(*call: object) -> Value:
            nonlocal is_running
            is_running = True
            try:
                return twin(Call._make(call))
            finally:
                is_running = False

        return twin

    return declare


def tensors_in(values: Sequence[Value]) -> list[Tensor]:
    return [value for value in flattened(values) if type(value) is Tensor]


def overwrite(machine: Machine, tensor: Tensor, elements: Sequence[Element]) -> None:
    tainted, machine.tainted = machine.tainted, False
    memory.store(machine, tensor, tensor.offsets, elements)
    machine.tainted = tainted


def two_terms(element: Number) -> tuple[Number, Number]:
    """As the function of that name in targets/kind.py splits it."""
    is_complex = type(element) is complex
    parts = (element.real, element.imag) if is_complex else (element.real,)
    if all(0 < abs(part) < 64 for part in parts):
        return element + element, -element
    return element, complex(-0.0, -0.0) if is_complex else -type(element)(0)


def traced_terms(terms: Terms, dtype: DType) -> list[tuple[Number, Number]]:
    first, second = (map(dtype.unpack, buffers.units_of(data, dtype.size)) for data in terms[1:])
    return list(zip(first, second, strict=True))


def views_are_copies(deviation: Deviation, is_copy: Callable[[Call, int], object]) -> None:
    """`is_copy` takes a variable that is a view of the first operand of its step."""

    def copies(call: Call) -> list[int]:
        variables, found = call.machine.variables, []
        for at in range(len(call.case.inputs), len(variables)):
            sources = [variables[source] for source in call.lineage(at)[1:2]]
            view, bases = variables[at], tensors_in(sources)
            is_view = type(view) is Tensor and bases and view.storage == bases[0].storage
            if is_view and view is not sources[0] and is_copy(call, at):
                found.append(at)
        return found

    @instead(deviation, copies)
    def twin(call: Call) -> Value:
        machine, moved = call.machine, dict[int, Tensor]()
        before, bases = machine.variables.copy(), dict[int, int]()
        for first in copies(call):
            storage = machine.tensor(first).storage
            bases[len(machine.storages)] = storage
            machine.storages.append(machine.storages[storage])
            for at, view in enumerate(machine.variables):
                if type(view) is Tensor and view.storage == storage and first in call.lineage(at):
                    own = view._replace(storage=len(machine.storages) - 1)
                    machine.variables[at] = moved[id(before[at])] = own
        result = call.with_operands(machine, lambda tensor: moved.get(id(tensor), tensor)).run()
        # Autograd still takes the two for one.
        for copy, base in bases.items():
            version = max(machine.storages[copy].version, machine.storages[base].version)
            machine.storages[base] = machine.storages[base]._replace(version=version)
        return result
