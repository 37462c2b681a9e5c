"""Finds the Python in text as people save and paste it. Line numbers are kept."""

import json
import re
import textwrap
from typing import NamedTuple

from zerodim.reference.errors import BadInput

_LINE_END = re.compile(r"\r\r?\n|\r")
_INVISIBLE = str.maketrans("\xa0\u2003\u202f\u3000", "    ", "\ufeff\u200b\x1a")
_PYTHON = ("python", "py", "python3", "pycon", "ipython")
_PROMPT = re.compile(r"\s*(?:>>>|In \[\d*\]:)")
_CONTINUATION = re.compile(r"\s*\.\.\.:?(?: |$)")
_QUOTED = re.compile(r"\s*>(?: |$)")
_CODE = re.compile(r"import |from |print\(|with |try:|\w+(?:[.\[,]\s?[a-zA-Z_]|\[| ?[-+*/]?= ?\S)")
_QUALIFIED = re.compile(r"(?<![\w.])aten::(?=[\w.]+\()")
_NOT_PYTHON = re.compile(r"(?:[!%]%?|\$ )[a-z]|[\w.]*(?:Error|Warning|Exception): |Out\[\d+\]:")


def decode(data: bytes, origin: str, errors: str = "strict") -> str:
    """Reads UTF-8, UTF-16 or UTF-32, with any line ending."""
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding, errors)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise BadInput(f"{origin}, line {line}: not {encoding} text; save it as UTF-8") from None
    return _LINE_END.sub("\n", text)


def python_in(text: str) -> str:
    lines = _LINE_END.sub("\n", text).translate(_INVISIBLE).split("\n")
    if all(_QUOTED.match(line) for line in lines if line.strip()):
        lines = [line.partition(">")[2] for line in lines]
    found = [""] * len(lines)
    for block in _python_blocks(lines):
        found[block.start : block.start + len(block.lines)] = _statements_in(block.lines)
    return _QUALIFIED.sub("torch.ops.aten.", "\n".join(found))


class _Block(NamedTuple):
    language: str
    start: int
    lines: list[str]


def _python_blocks(lines: list[str]) -> list[_Block]:
    """A report's other fenced blocks hold its output, its traceback and its versions."""
    blocks: list[_Block] = []
    inside = False
    for number, line in enumerate(lines):
        language = _fence(line)
        if language is not None:
            inside = not inside
            if inside:
                blocks.append(_Block(language, number + 1, []))
        elif inside:
            blocks[-1].lines.append(line)
    blocks = [block for block in blocks if "".join(block.lines).strip()]
    if not blocks:
        return [_Block("", 0, ["" if _fence(line) is not None else _bare(line) for line in lines])]
    code = [block for block in blocks if _is_code(block.lines)]
    return [block for block in code if block.language in _PYTHON] or code or blocks


def _fence(line: str) -> str | None:
    """The language that a fence names, or None if the line is no fence."""
    line = line.strip()
    rest = line.lstrip("`~")
    if not line.startswith(("```", "~~~")) or "`" in rest:
        return None
    return (rest.lower().split() or [""])[0]


def _bare(line: str) -> str:
    """Without the backticks of inline code."""
    text = line.strip()
    return text.strip("`") if text.startswith("`") and text.endswith("`") else line


def _is_code(lines: list[str]) -> bool:
    first = next((text for text in map(str.strip, lines) if text and text[0] not in "#!%"), "")
    is_compound = first.startswith(("def ", "class ", "for ", "if ", "@", '"""', "("))
    return is_compound or bool(_CODE.match(first)) or any(map(_PROMPT.match, lines))


def _statements_in(lines: list[str]) -> list[str]:
    if any(map(_PROMPT.match, lines)):
        lines = _typed_at_prompts(lines)
    # A comment's own indentation must not stop the code from being dedented.
    lines = ["" if line.lstrip().startswith("#") else line.expandtabs(8) for line in lines]
    return _without_output(textwrap.dedent("\n".join(lines)).split("\n"))


def _typed_at_prompts(lines: list[str]) -> list[str]:
    typed = []
    in_statement = False
    for line in lines:
        prompt: re.Match[str] | None = _PROMPT.match(line)
        prompt = prompt or (_CONTINUATION.match(line) if in_statement else None)
        in_statement = prompt is not None
        rest = line[prompt.end() :] if prompt else ""
        typed.append(rest.lstrip() if _PROMPT.match(line) else rest)
    return typed


def _without_output(lines: list[str]) -> list[str]:
    """Blanks shell lines, and the results and tracebacks that were pasted among the code."""
    imports_tensor = any(line.startswith("from torch import") for line in lines)
    results = ("Traceback (most recent", *(() if imports_tensor else ("tensor(",)))
    kept = []
    in_output = False
    for line in lines:
        in_output = line.startswith(results) or (in_output and line.startswith(" "))
        kept.append("" if in_output or _NOT_PYTHON.match(line) else line)
    return kept
