"""Reads a few lines of PyTorch as a case. The text is parsed, and never executed."""

from __future__ import annotations

import ast
import re
import warnings
from typing import Any, NamedTuple

from zerodim.reference.case import TARGET, Case, ListOf, Ref, Symbol
from zerodim.reference.errors import BadInput, NotModelled
from zerodim.reference.operation import placed
from zerodim.reference.source import constants
from zerodim.reference.source.expressions import MAX_NESTING, SYMBOLS, Translator, usual
from zerodim.reference.source.inputs import as_input
from zerodim.reference.source.printer import INPUT_MARK
from zerodim.reference.source.text import python_in

MAX_BYTES = 64 * 1024
MAX_STATEMENTS = 200

_INPUT = re.compile(rf"{INPUT_MARK}(?: of earlier call (\d{{1,2}}))?\s*$")
_DEFAULT_DTYPES = ("float16", "bfloat16", "float32", "float64")


class Snippet(NamedTuple):
    case: Case
    lines: tuple[int, ...]
    """The line that each step came from."""
    shown: Ref | None
    """The variable that the last line names, if it is an expression."""


def parse(text: str, origin: str = "the snippet", most_bytes: int = MAX_BYTES) -> Snippet:
    if len(text.encode(errors="replace")) > most_bytes:
        raise BadInput(f"{origin} is larger than the limit of {most_bytes // 1024} KiB")
    python = python_in(text)
    statements = _statements(python, origin)
    reader = _Reader(python.split("\n"))
    for statement in statements:
        try:
            reader.read(statement)
        except NotModelled as error:
            raise outside_subset(origin, statement.lineno, str(error)) from None
    return reader.snippet()


def outside_subset(origin: str, line: int, what: str) -> BadInput:
    return BadInput(f"{origin}, line {line}: outside what zerodim can check: {what}")


def _statements(python: str, origin: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            statements = ast.parse(python).body
    except SyntaxError as error:
        raise BadInput(f"{origin}, line {error.lineno or 1}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise BadInput(f"{origin} nests deeper than the limit of {MAX_NESTING}") from None
    except ValueError as error:
        raise BadInput(f"{origin} is not Python text: {error}") from None
    if len(statements) > MAX_STATEMENTS:
        line = statements[MAX_STATEMENTS].lineno
        raise BadInput(f"{origin}, line {line}: more than the limit of {MAX_STATEMENTS} statements")
    return statements


class _Reader(Translator):
    def __init__(self, text_lines: list[str]) -> None:
        super().__init__()
        self.text_lines = text_lines
        self.calls: dict[int, list[Any]] = {0: []}
        """The inputs of each earlier call, and under 0 those of the call that is judged."""
        self.lines: list[int] = []
        self.default_dtype = "float32"
        self.shown: Ref | None = None

    def snippet(self) -> Snippet:
        unsaid = "cpu" if self.names_accelerator else TARGET
        steps = tuple(placed(step, unsaid) for step in self.steps)
        inputs, *earlier = (tuple(self.calls[call]) for call in sorted(self.calls))
        if any(len(call) != len(inputs) for call in earlier):
            raise BadInput("each earlier call needs as many inputs as the last one")
        case = Case(inputs, steps, self.default_dtype, tuple(earlier))
        return Snippet(case, tuple(self.lines), self.shown)

    def read(self, statement: ast.stmt) -> None:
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
        elif not isinstance(statement, ast.Pass):
            raise NotModelled(f"this kind of statement ({type(statement).__name__})")
        self.lines += [statement.lineno] * (len(self.steps) - len(self.lines))

    def emit(self, call: str, args: list[Any], kwargs: dict[str, Any] | None = None) -> Any:
        if call == "torch.manual_seed":
            return None
        if call != "torch.set_default_dtype":
            return super().emit(call, args, kwargs)
        if self.steps or len(args) != 1 or args[0] not in map(Symbol, _DEFAULT_DTYPES):
            raise NotModelled("set_default_dtype after a tensor is made, or not to a float dtype")
        self.default_dtype = args[0].name
        return None

    def _import(self, statement: ast.Import | ast.ImportFrom) -> None:
        for alias in statement.names:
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
            value = self._input(value, int(mark[1] or 0))
        for target in statement.targets:
            self._bind(target, value)

    def _input(self, value: Any, call: int) -> Any:
        """Folds the steps of a line that is marked as an input, unless it cannot be one."""
        frozen = as_input(value, self.steps, self.first_step, self.default_dtype)
        if frozen is None:
            return value
        self.steps.clear()
        self.calls.setdefault(call, []).append(frozen)
        self.first_step = len(self.calls[0])
        return Ref(self.first_step - 1) if call == 0 else None

    def _bind(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.scope[target.id] = value
        elif isinstance(target, ast.Subscript):
            self.emit("[]=", [self.value(target.value), self.value(target.slice), value])
        elif isinstance(target, ast.Tuple | ast.List):
            count = len(target.elts)
            items = value.items if type(value) is ListOf else value
            if type(value) is Ref:
                items = tuple(self.emit("[]", [value, at]) for at in range(count))
            if type(items) is not tuple or len(items) != count:
                raise NotModelled("unpacking that does not match")
            for element, item in zip(target.elts, items, strict=True):
                self._bind(element, item)
        else:
            raise NotModelled(f"assignment to this ({type(target).__name__})")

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
