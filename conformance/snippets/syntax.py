"""Python's own parser, within limits, and with errors that name the line."""

import ast
import re
import warnings
from contextlib import suppress

from zerodim.conformance.snippets.sequences import MAX_NESTING
from zerodim.reference.errors import BadInput

MAX_STATEMENTS = 200

_TYPOGRAPHIC = str.maketrans("“”‘’−–", "\"\"''--")
_STRING_OR_COMMENT = r"#.*|'''[\s\S]*?'''|\"\"\"[\s\S]*?\"\"\"|'[^'\n]*'|\"[^\"\n]*\""
_BRACKET = re.compile(rf"{_STRING_OR_COMMENT}|([(\[{{])|([)\]}}])")


def statements_of(python: str, origin: str) -> list[ast.stmt]:
    _refuse_deep_brackets(python, origin)
    try:
        module = _module(python)
    except SyntaxError as error:
        raise BadInput(f"{origin}, line {error.lineno or 1}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise BadInput(f"{origin} nests deeper than the limit of {MAX_NESTING}") from None
    except ValueError as error:
        raise BadInput(f"{origin} is not Python text: {error}") from None
    lines = sorted(node.lineno for node in ast.walk(module) if isinstance(node, ast.stmt))
    if len(lines) > MAX_STATEMENTS:
        line = lines[MAX_STATEMENTS]
        raise BadInput(f"{origin}, line {line}: more than the limit of {MAX_STATEMENTS} statements")
    return module.body


def _module(python: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(python)
        except SyntaxError:
            # Word processors and chat programs curl quotes and lengthen minus signs.
            with suppress(SyntaxError):
                return ast.parse(python.translate(_TYPOGRAPHIC))
            raise


def _refuse_deep_brackets(python: str, origin: str) -> None:
    depth = 0
    for match in _BRACKET.finditer(python):
        depth += bool(match[1]) - bool(match[2])
        if depth > MAX_NESTING:
            line = python.count("\n", 0, match.start()) + 1
            raise BadInput(f"{origin}, line {line}: nesting deeper than the limit of {MAX_NESTING}")
