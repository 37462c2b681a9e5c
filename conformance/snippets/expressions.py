"""Turns a Python expression into constants and steps."""

import ast

from zerodim.conformance.snippets import constants, hints
from zerodim.conformance.snippets.constants import DottedName, Limits, Meaning
from zerodim.conformance.snippets.sequences import MAX_NESTING, Sequences, items_of
from zerodim.reference.case import TARGET, Argument, ListOf, Ref, Slice, Step, Symbol, lambda_of
from zerodim.reference.errors import NotModelled
from zerodim.reference.operators.catalogue import SNAPSHOT, placed
from zerodim.reference.training import TRAIN

MAX_CALLS = 1000

SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.USub: "-x",
    ast.Invert: "~x",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}

_USUAL_PATHS = {"torch.nn.functional": "F", "numpy": "np"}
_PYTHON_DTYPES = {"int": "int64", "float": "float64", "bool": "bool", "complex": "complex128"}
_PRESET = (
    *("torch", "F", "np", "math", "operator", "sys", TRAIN),
    *("abs", "iter", "len", "list", "max", "min", "round"),
)
_SHOWING = ("print", "display", "str", "repr", "type")


def usual(path: str) -> str:
    for full, short in _USUAL_PATHS.items():
        if path == full or path.startswith(f"{full}."):
            return short + path[len(full) :]
    return path


class Translator:
    def __init__(self, most_listed: int) -> None:
        self.scope: dict[str, Meaning] = {
            name: DottedName(name) for name in (*_PRESET, *_SHOWING, *_PYTHON_DTYPES)
        }
        self.scope |= {"nn": DottedName("torch.nn"), "numpy": DottedName("np")}
        self.scope["aten"] = DottedName("torch.ops.aten")
        self.first_step = 0
        """The variable that the first step defines."""
        self.steps: list[Step] = []
        self.names_accelerator = False
        self._sequences = Sequences(most_listed)
        self._depth = 0
        self._printing = self._in_lambda = False

    def emit(
        self, call: str, args: list[Meaning], kwargs: dict[str, Meaning] | None = None
    ) -> Meaning:
        if not SNAPSHOT.knows(call):
            raise NotModelled(hints.for_call(call))
        if len(self.steps) == MAX_CALLS:
            raise NotModelled(f"more than the limit of {MAX_CALLS} calls")
        kwargs = dict(kwargs or {})
        if type(dtype := kwargs.get("dtype")) is DottedName and dtype.path in _PYTHON_DTYPES:
            kwargs["dtype"] = Symbol(_PYTHON_DTYPES[dtype.path])
        device = kwargs.pop("device", None)
        if device is not None:
            kwargs["device"] = self._device(device)
        if call == ".to()":
            args = [self._device(part) if type(part) is str else part for part in args]
        positional = tuple(map(self._used, args))
        keywords = tuple((name, self._used(part)) for name, part in kwargs.items())
        self.steps.append(Step(call, positional, keywords))
        return Ref(self.first_step + len(self.steps) - 1)

    def _used(self, value: Meaning) -> Argument:
        self._sequences.use(argument := self.require_value(value))
        return argument

    def _device(self, device: Meaning) -> Meaning:
        if type(device) is Ref or device == TARGET:
            return device
        if type(device) not in (str, int):
            raise NotModelled("this value for `device`")
        if type(device) is str and device.partition(":")[0] == "cpu":
            return "cpu"
        self.names_accelerator = True
        return TARGET

    def require_value(self, value: Meaning) -> Argument:
        if isinstance(value, DottedName | Limits):
            raise NotModelled(f"{getattr(value, 'path', 'finfo or iinfo')} as a value")
        return value

    def value(self, node: ast.expr) -> Meaning:
        handler = getattr(self, f"_{type(node).__name__.lower()}", None)
        if handler is None:
            raise NotModelled(hints.for_syntax(node))
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise NotModelled(f"nesting deeper than the limit of {MAX_NESTING}")
        result: Meaning = handler(node)
        self._depth -= 1
        return result

    def operate(self, operator: ast.AST, operands: list[Meaning]) -> Meaning:
        symbol = SYMBOLS.get(type(operator))
        if symbol is None:
            raise NotModelled(f"the operator {type(operator).__name__}")
        if self._printing and type(operands[0]) is str:
            return ""
        if any(type(operand) is Ref for operand in operands):
            return self.emit(symbol, operands)
        if any(items_of(operand) is not None for operand in operands):
            return self._sequences.operate(symbol, operands)
        return constants.operate(symbol, operands)

    def _constant(self, node: ast.Constant) -> Meaning:
        if isinstance(node.value, bytes):
            raise NotModelled("a bytes literal")
        return constants.bounded(node.value) if type(node.value) is int else node.value

    def _name(self, node: ast.Name) -> Meaning:
        if node.id not in self.scope:
            raise NotModelled(f"the name {node.id!r}, which nothing here defines")
        return self.scope[node.id]

    def _tuple(self, node: ast.Tuple | ast.List) -> tuple[Argument, ...]:
        return self._sequences.of(tuple(map(self.require_value, self._values(node.elts))))

    def _values(self, nodes: list[ast.expr]) -> list[Meaning]:
        values: list[Meaning] = []
        for node in nodes:
            items = items_of(self.value(node.value)) if isinstance(node, ast.Starred) else None
            if isinstance(node, ast.Starred) and (items is None or len(items) > 64):
                raise NotModelled("* before anything but a short list or tuple")
            values += [self.value(node)] if items is None else items
        return values

    def holds(self, condition: ast.expr) -> bool:
        value = self.value(condition)
        if type(value) is not bool:
            raise NotModelled("a condition that is no constant")
        return value

    def _ifexp(self, node: ast.IfExp) -> Meaning:
        return self.value(node.body if self.holds(node.test) else node.orelse)

    def _lambda(self, node: ast.Lambda) -> Meaning:
        names, given = [parameter.arg for parameter in node.args.args], node.args
        is_plain = not (given.posonlyargs or given.kwonlyargs or given.vararg or given.kwarg)
        if given.defaults or not (is_plain and names) or self._in_lambda:
            raise NotModelled("a lambda inside another, or without plain parameters")
        steps, scope, start = self.steps, self.scope, self.first_step + len(self.steps)
        parameters, first = [Ref(start + at) for at in range(len(names))], start + len(names)
        self.scope = {**scope, **dict(zip(names, parameters, strict=True))}
        before, self.first_step, self.steps, self._in_lambda = self.first_step, first, [], True
        result, own = self.value(node.body), self.steps
        self.first_step, self.steps, self.scope, self._in_lambda = before, steps, scope, False
        if not own or type(result) is not Ref or result.number != first + len(own) - 1:
            raise NotModelled("a lambda that does not end in a call")
        return lambda_of(parameters, list(map(placed, own)), first)

    def _list(self, node: ast.List) -> Meaning:
        return ListOf(self._tuple(node))

    def _slice(self, node: ast.Slice) -> Meaning:
        parts = (node.lower, node.upper, node.step)
        bounds = [self.require_value(self.value(part)) if part else None for part in parts]
        if any(type(bound) in (tuple, ListOf, Slice) for bound in bounds):
            raise NotModelled("a sequence as the bound of a slice")
        return Slice(*bounds)

    def _binop(self, node: ast.BinOp) -> Meaning:
        return self.operate(node.op, [self.value(node.left), self.value(node.right)])

    def _unaryop(self, node: ast.UnaryOp) -> Meaning:
        operand = self.value(node.operand)
        return operand if isinstance(node.op, ast.UAdd) else self.operate(node.op, [operand])

    def _compare(self, node: ast.Compare) -> Meaning:
        if len(node.ops) > 1:
            raise NotModelled("a chain of comparisons")
        return self.operate(node.ops[0], [self.value(node.left), self.value(node.comparators[0])])

    def _joinedstr(self, node: ast.JoinedStr) -> Meaning:
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                self.value(part.value)
        return ""

    def _subscript(self, node: ast.Subscript) -> Meaning:
        container, index = self.value(node.value), self.value(node.slice)
        if type(container) is Ref:
            return self.emit("[]", [container, index])
        items = items_of(container)
        if items is not None and type(index) is int and -len(items) <= index < len(items):
            return items[index]
        raise NotModelled("this index into a constant")

    def _attribute(self, node: ast.Attribute) -> Meaning:
        return self._member(self.value(node.value), node.attr)

    def _member(self, owner: Meaning, name: str) -> Meaning:
        if type(owner) is DottedName:
            return constants.named(usual(f"{owner.path}.{name}"))
        if type(owner) is Limits:
            return owner.attribute(name)
        if type(owner) is Ref:
            return self.emit(f".{name}", [owner])
        raise NotModelled(f".{name} of a constant")

    def _call(self, node: ast.Call) -> Meaning:
        function = node.func
        if isinstance(function, ast.Attribute):
            owner = self.value(function.value)
            if type(owner) is Ref:
                args, kwargs = self._arguments(node)
                if function.attr == "cuda":
                    return self.emit(".to()", [owner, "cuda"])
                return self.emit(f".{function.attr}()", [owner, *args], kwargs)
            if type(owner) is str and function.attr == "format":
                self._arguments(node)
                return ""
            callee = self._member(owner, function.attr)
        else:
            callee = self.value(function)
        if type(callee) is not DottedName:
            raise NotModelled("a call of something that is no known function")
        if callee.path in _SHOWING:
            return self._shown(callee.path, node)
        args, kwargs = self._arguments(node)
        if not kwargs and not any(type(part) is Ref for part in args):
            constant = constants.call(callee.path, args)
            if constant is not None:
                return constant
        return self.emit(callee.path, args, kwargs)

    def _shown(self, function: str, node: ast.Call) -> Meaning:
        """Text is not judged, but the calls that it is made from are."""
        before, self._printing = self._printing, True
        args, _ = self._arguments(node)
        self._printing = before
        tensors = [part for part in args if type(part) is Ref and function in ("print", "display")]
        return tensors[-1] if tensors else DottedName(f"the result of {function}")

    def _arguments(self, node: ast.Call) -> tuple[list[Meaning], dict[str, Meaning]]:
        args = self._values(node.args)
        if any(keyword.arg is None for keyword in node.keywords):
            raise NotModelled("** in a call")
        return args, {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
