"""Reads a few lines of PyTorch as a case. The text is parsed, and never executed."""

import ast
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from zerodim.conformance.judge.machines import Quick
from zerodim.conformance.snippets import constants, hints, wrapped
from zerodim.conformance.snippets.constants import DottedName, Meaning
from zerodim.conformance.snippets.effort import Limited
from zerodim.conformance.snippets.expressions import SYMBOLS, Translator, usual
from zerodim.conformance.snippets.guards import guarded_call
from zerodim.conformance.snippets.inputs import as_input, value_of
from zerodim.conformance.snippets.sequences import items_of
from zerodim.conformance.snippets.spellings import UNJUDGED, usual_call
from zerodim.conformance.snippets.syntax import statements_of
from zerodim.conformance.snippets.text import python_in
from zerodim.reference import interpreter
from zerodim.reference.case import TARGET, Argument, Case, Ref, Symbol, Wrapping
from zerodim.reference.editions import NEWEST_EDITION, Edition
from zerodim.reference.errors import BadInput, NotModelled
from zerodim.reference.machine import Ask, Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue, foreign_ops, placed
from zerodim.reference.semantics.layout import MAX_ELEMENTS
from zerodim.reference.source.printer import HIDDEN_MARK, INPUT_MARK, STATIC

MAX_BYTES = 64 * 1024
MAX_LISTED = 1 << 17

_INPUT = re.compile(rf"{INPUT_MARK}(?: of earlier call (\d{{1,2}})| as (\S.*?))?\s*$")
_DEFAULT_DTYPES = ("float16", "bfloat16", "float32", "float64")
_WITHOUT_EFFECT = (
    *("torch.manual_seed", "torch.set_printoptions", "np.random.seed", "torch._dynamo.reset"),
    *("torch.cuda.synchronize", "torch.cuda.empty_cache", "warnings.filterwarnings"),
)


class OutsideSubset(BadInput):
    """The snippet may be valid Python, but uses something that zerodim cannot check."""


class Snippet(NamedTuple):
    case: Case
    lines: tuple[int, ...]
    """The line that each step came from."""
    shown: Ref | None
    """The variable that the last line names, if it is an expression."""
    looks: tuple[str, ...] = ()
    """The calls that only look at a tensor, and are not run."""


def parse(text: str, origin: str = "the snippet", is_stored: bool = False) -> Snippet:
    """A stored case may be larger: a hang is not shrunk."""
    if not is_stored and len(text.encode(errors="replace")) > MAX_BYTES:
        raise BadInput(f"{origin} is larger than the limit of {MAX_BYTES // 1024} KiB")
    python = python_in(text)
    reader = _Reader(python.split("\n"), is_stored)
    try:
        reader.read_all(statements_of(python, origin))
        return _with_wrapped_inputs(reader.snippet(), reader.wrappings)
    except NotModelled as error:
        raise outside_subset(origin, reader.line, str(error)) from None


def _with_wrapped_inputs(snippet: Snippet, wrappings: Mapping[int, Wrapping]) -> Snippet:
    if not wrappings:
        return snippet
    if snippet.case.earlier:
        raise NotModelled("a wrapped tensor together with an earlier call")
    case, numbers = wrapped.with_wrapped_inputs(snippet.case, wrappings)
    numbered = enumerate(snippet.lines, len(snippet.case.inputs))
    lines = tuple(line for at, line in numbered if at not in wrappings)
    shown = snippet.shown and Ref(numbers[snippet.shown.number])
    return Snippet(case, lines, shown, snippet.looks)


def require_modelled(
    snippet: Snippet,
    origin: str,
    kind: type[Machine] = Limited,
    edition: Edition = NEWEST_EDITION,
    device: str = "cpu",
    ask: Ask | None = None,
    catalogue: Catalogue = SNAPSHOT,
) -> None:
    """Evaluates it once, to refuse what the reference cannot follow before torch is asked."""
    if not snippet.case.steps:
        raise BadInput(f"{origin} has no PyTorch call to check")
    if ask is None and foreign_ops(snippet.case):
        # Only a target knows what a user's operator takes.
        return
    machine = interpreter.start(kind, snippet.case, edition, device, ask, catalogue)
    try:
        interpreter.evaluate(machine, snippet.case.steps, guarded_call)
    except NotModelled as error:
        line = snippet.lines[len(machine.variables) - len(snippet.case.inputs)]
        raise outside_subset(origin, line, str(error)) from None


def outside_subset(origin: str, line: int, what: str) -> BadInput:
    return OutsideSubset(f"{origin}, line {line}: outside what zerodim can check: {what}")


def _is_main_guard(test: ast.expr) -> bool:
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
    return False


class _Reader(Translator):
    def __init__(self, text_lines: list[str], is_stored: bool) -> None:
        super().__init__(MAX_ELEMENTS if is_stored else MAX_LISTED)
        self._is_stored, self._machine = is_stored, Quick if is_stored else Limited
        self.looks: list[str] = []
        self.text_lines = text_lines
        self.calls: dict[int, list[Argument]] = {0: []}
        """The inputs of each earlier call, and under 0 those of the call that is judged."""
        self.lines: list[int] = []
        self.line = 1
        self.default_dtype = "float32"
        self.dynamic = False
        self.shown: Ref | None = None
        self.wrappings: dict[int, Wrapping] = {}
        """By variable, for the steps that only stand for the making of a wrapped tensor."""

    def snippet(self) -> Snippet:
        unsaid = "cpu" if self.names_accelerator else TARGET
        steps = tuple(placed(step, unsaid) for step in self.steps)
        inputs, *earlier = (tuple(self.calls[call]) for call in sorted(self.calls))
        if any(len(call) != len(inputs) for call in earlier):
            raise NotModelled("an earlier call with other inputs than the last one")
        case = Case(inputs, steps, self.default_dtype, tuple(earlier), self.dynamic)
        return Snippet(case, tuple(self.lines), self.shown, tuple(self.looks))

    def read_all(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.line = statement.lineno
            self._read(statement)
            if (
                self.text_lines[(statement.end_lineno or self.line) - 1]
                .rstrip()
                .endswith(HIDDEN_MARK)
            ):
                own = self.steps[len(self.lines) :]
                self.steps[len(self.lines) :] = (step._replace(hidden=True) for step in own)
            self.lines += [statement.lineno] * (len(self.steps) - len(self.lines))

    def _read(self, statement: ast.stmt) -> None:
        self.shown = None
        if isinstance(statement, ast.Import | ast.ImportFrom):
            self._import(statement)
        elif isinstance(statement, ast.Assign):
            self._assignment(statement)
        elif isinstance(statement, ast.AnnAssign) and statement.value:
            self._bind(statement.target, self.value(statement.value))
        elif isinstance(statement, ast.AugAssign):
            self._update(statement)
        elif isinstance(statement, ast.Expr):
            value = self.value(statement.value)
            self.shown = value if type(value) is Ref else None
        elif isinstance(statement, ast.Assert):
            # The reference says what is right, so only the calls in it matter.
            self.value(statement.test)
        elif isinstance(statement, ast.Try):
            # A case ends at its first error, so the handlers have nothing to add.
            self.read_all([*statement.body, *statement.orelse, *statement.finalbody])
        elif isinstance(statement, ast.If):
            taken = _is_main_guard(statement.test) or self.holds(statement.test)
            self.read_all(statement.body if taken else statement.orelse)
        elif isinstance(statement, ast.With):
            self._without_gradients(statement)
        elif not isinstance(statement, ast.Pass):
            raise NotModelled(hints.for_syntax(statement))

    def _without_gradients(self, block: ast.With) -> None:
        called = [item.context_expr for item in block.items]
        if not all(
            isinstance(call, ast.Call) and self.value(call.func) == DottedName("torch.no_grad")
            for call in called
        ):
            raise NotModelled("a `with` block other than torch.no_grad()")
        if any("requires_grad" in line for line in self.text_lines):
            raise NotModelled("torch.no_grad() where a tensor requires gradients")
        self.read_all(block.body)

    def emit(
        self, call: str, args: list[Meaning], kwargs: dict[str, Meaning] | None = None
    ) -> Meaning:
        if call in _WITHOUT_EFFECT:
            return None
        if call in ("torch.finfo", "torch.iinfo") and len(args) == 1:
            return constants.call(call, [self._dtype_held_by(args[0])])
        if call in wrapped.SPARSE_METHODS and len(args) == 1 and not kwargs:
            return self._wrapped(self.emit(".clone()", args), wrapped.SPARSE_METHODS[call])
        if call in wrapped.NESTING and len(args) == 1:
            return self._nested(args[0], dict(kwargs or {}))
        call, args, kwargs = usual_call(call, args, kwargs or {}, self.default_dtype)
        # In pasted text torch.allclose is the author's own check, and in a stored case the call.
        if call in UNJUDGED and not (self._is_stored and re.search("equal|allclose", call)):
            self.looks.append(f"{call.removesuffix('()')} on line {self.line}")
            return DottedName(f"the result of {call.removesuffix('()')}")
        if call == ".data":
            # It is detach, but for the version counter, which it does not share.
            if any("_version" in line or "backward" in line for line in self.text_lines):
                raise NotModelled(".data together with _version or backward; use .detach()")
            call = ".detach()"
        if call != "torch.set_default_dtype":
            return super().emit(call, args, kwargs)
        dtype = args[0] if len(args) == 1 else None
        if self.steps or type(dtype) is not Symbol or dtype.name not in _DEFAULT_DTYPES:
            raise NotModelled("set_default_dtype after a tensor is made, or not to a float dtype")
        self.default_dtype = dtype.name
        return None

    def _call(self, node: ast.Call) -> Meaning:
        name = ast.unparse(node.func).rpartition(".")[2]
        if name in wrapped.DISTRIBUTED_SETUP:
            return None
        if name == "distribute_tensor" and node.args:
            copy = self.emit(".clone()", [self.value(node.args[0])])
            return self._wrapped(copy, wrapped.placement(node))
        return super()._call(node)

    def _nested(self, listed: Meaning, options: dict[str, Meaning]) -> Meaning:
        is_jagged = options.pop("layout", None) == DottedName("torch.jagged")
        if not options.keys() <= {"dtype"}:
            raise NotModelled("a nested tensor with an option other than `dtype` and `layout`")
        so_far, rows = self.snippet().case, items_of(listed) or ()
        values = [value_of(so_far, row) if type(row) is Ref else None for row in rows]
        wrapping, joined = wrapped.nesting(values, is_jagged), self.emit("torch.cat", [listed])
        return self._wrapped(self.emit(".to()", [joined], options) if options else joined, wrapping)

    def _wrapped(self, variable: Meaning, wrapping: Wrapping) -> Ref:
        assert type(variable) is Ref
        self.wrappings[variable.number] = wrapping
        return variable

    def _dtype_held_by(self, variable: Meaning) -> Symbol:
        """For `finfo(x.dtype)`, whose limits have to be constants of the case."""
        if self._in_lambda:
            raise NotModelled("finfo or iinfo of a tensor's dtype inside a lambda")
        so_far = self.snippet().case
        value = value_of(so_far, variable) if type(variable) is Ref else None
        if type(value) is not DType:
            raise NotModelled("finfo or iinfo of other than a dtype")
        return Symbol(value.name)

    def _import(self, statement: ast.Import | ast.ImportFrom) -> None:
        for alias in statement.names:
            if alias.name == "*":
                raise NotModelled("import *; write torch. before each name")
            if isinstance(statement, ast.ImportFrom):
                name, path = alias.asname or alias.name, f"{statement.module}.{alias.name}"
            else:
                top = alias.name.partition(".")[0]
                name, path = alias.asname or top, alias.name if alias.asname else top
            self.scope[name] = constants.named(usual(path))

    def _assignment(self, statement: ast.Assign) -> None:
        mark = _INPUT.search(self.text_lines[(statement.end_lineno or statement.lineno) - 1])
        is_input = mark is not None and not self.steps
        value = self.value(statement.value)
        if mark and is_input:
            value = self._input(value, int(mark[1] or 0), mark[2])
        elif mark and mark[2]:
            raise NotModelled("an input that is marked as wrapped, after a call")
        for target in statement.targets:
            self._bind(target, value)

    def _input(self, value: Meaning, call: int, wrapping: str | None) -> Meaning:
        """Folds the steps of a line that is marked as an input, unless it cannot be one."""
        frozen = as_input(value, self.steps, self.first_step, self.default_dtype, self._machine)
        if wrapping:
            frozen = wrapped.marked(frozen, wrapping)
        if frozen is None:
            return value
        self.steps.clear()
        self.calls.setdefault(call, []).append(frozen)
        self.first_step = len(self.calls[0])
        return Ref(self.first_step - 1) if call == 0 else None

    def _bind(self, target: ast.expr, value: Meaning) -> None:
        if isinstance(target, ast.Name):
            self.scope[target.id] = value
        elif isinstance(target, ast.Subscript):
            self.emit("[]=", [self.value(target.value), self.value(target.slice), value])
        elif isinstance(target, ast.Attribute) and target.attr == "requires_grad":
            self.emit(".requires_grad_()", [self.value(target.value), value])
        elif isinstance(target, ast.Attribute) and ast.unparse(target) == STATIC:
            if type(value) is not bool:
                raise NotModelled(f"{STATIC} set to other than True or False")
            self.dynamic = not value
        elif isinstance(target, ast.Tuple | ast.List):
            count = len(target.elts)
            items: Sequence[Meaning] | None = items_of(value)
            if type(value) is Ref:
                items = tuple(self.emit("[]", [value, at]) for at in range(count))
            if items is None or len(items) != count:
                raise NotModelled("unpacking that does not match")
            for element, item in zip(target.elts, items, strict=True):
                self._bind(element, item)
        else:
            raise NotModelled(hints.for_syntax(target))

    def _update(self, statement: ast.AugAssign) -> None:
        target = statement.target
        current = self.value(target)
        looked_up = self.steps[-1] if isinstance(target, ast.Subscript) and self.steps else None
        operand = self.value(statement.value)
        if type(current) is not Ref:
            self._bind(target, self.operate(statement.op, [current, operand]))
            return
        result = self.emit(f"{SYMBOLS.get(type(statement.op), '@')}=", [current, operand])
        if looked_up:
            self.emit("[]=", [*looked_up.args, result])
        elif not isinstance(target, ast.Name):
            raise NotModelled(f"updating this ({type(target).__name__})")
