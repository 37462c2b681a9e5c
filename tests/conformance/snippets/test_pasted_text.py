"""Snippets as people save and paste them, and the limits of what is read."""

import json
import textwrap

import pytest
from command_line import zerodim

from zerodim.conformance.commands import cli
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.snippets.text import decode

CLEAN = "import torch\nx = torch.zeros(2, 3, dtype=torch.half)\nx.fill_(-1.5)\n"
MAKE = "x = torch.zeros(2, 3, dtype=torch.half)\n"
OUTPUT = "tensor([[-1.5, -1.5, -1.5],\n        [-1.5, -1.5, -1.5]], dtype=torch.float16)\n"
TRACEBACK = (
    "Traceback (most recent call last):\n"
    '  File "<stdin>", line 1, in <module>\n'
    "    x.fill_(7)\n"
    "RuntimeError: value cannot be converted\n"
)
INSIDE = textwrap.indent(CLEAN, "    ")

PASTED = {
    "indented": "# at the margin\n" + INSIDE,
    "tabs": textwrap.indent(CLEAN, "\t"),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "typographic": CLEAN.replace("-", "−") + "print(“done”)",
    "fenced": f"It's wrong:\n```python\n{CLEAN}```\nThanks!",
    "unclosed fence": f"~~~py\n{CLEAN}",
    "fenced output": f"```\n{CLEAN}```\ngives\n```\n{OUTPUT}```\n```\nPyTorch version: 2.13\n```",
    "tagged traceback": f"```python\n{CLEAN}```\n```python\n{TRACEBACK}```",
    "two blocks": f"```py\n{MAKE}```\n- then\n  ```py\n  >>> x.fill_(-1.5)\n  {OUTPUT}  ```",
    "quoted": textwrap.indent(f"```\n{CLEAN}```", "> "),
    "inline": f"`{MAKE.strip()}; x.fill_(-1.5)`",
    "prompts": f"$ python\n>>> {MAKE}>>>x.fill_(\n...   -1.5)\n{OUTPUT}>>>",
    "IPython": f"In [1]: {MAKE}\nIn [2]: x.fill_(\n   ...: -1.5)\nOut[2]:\n{OUTPUT}",
    "notebook": f"!pip install torch\n%load_ext autoreload\n{CLEAN}",
    "output": CLEAN + OUTPUT + TRACEBACK,
    "aliases": "import torch as t\nfrom torch import half\nt.zeros(2, 3, dtype=half).fill_(-1.5)",
    "constants": "size, v = [2, 3], 3 / -2\ntorch.zeros(*size, dtype=torch.float16).fill_(v)",
    "prints": f'print(torch.__version__, "-" * 9)\n{MAKE}print("x: %s" % str(x.fill_(-1.5)))',
    "formats": MAKE + 'print(f"{x.fill_(-1.5)=}", "{}".format(x), type(x), sep="")',
    "try": f"try:\n{INSIDE}except RuntimeError as error:\n    print(error)",
    "main": f"if __name__ == '__main__':\n{INSIDE}",
    "no_grad": f"with torch.no_grad():\n{INSIDE}",
    "assert": MAKE + "assert torch.equal(x.fill_(-1.5), x), 'differs'",
    "housekeeping": f"torch.manual_seed(0)\n{CLEAN}torch.cuda.synchronize()",
    "device": (
        "d = torch.device('cuda' if torch.cuda.is_available() else 'cpu')\n"
        "torch.zeros(2, 3, dtype=torch.half, device=d).fill_(-1.5)"
    ),
}


@pytest.mark.parametrize("text", PASTED.values(), ids=PASTED)
def test_pasted_text_reads_as_the_clean_text(text):
    assert repr(parse(text).case) == repr(parse(CLEAN).case)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_encodings_and_line_endings_keep_the_line_numbers(encoding, ending):
    assert parse(decode(CLEAN.replace("\n", ending).encode(encoding), "file")) == parse(CLEAN)


REFUSED = {
    "x = (": "line 1: '(' was never closed",
    "torch.empty(2, memory_format=torch.contiguous_format)": "empty with `memory_format`",
    "import os\nos.remove('x')": "line 2: outside what zerodim can check: os.remove",
    "__import__('os')": "the name '__import__'",
    "\n\nfor i in [1]:\n    pass": "line 3: outside what zerodim can check: a loop",
    "def f(x):\n    return x": "zerodim trace",
    "torch.randn(3)": "values are random",
    "torch.zeros(3).masked_fil(1)": "did you mean .masked_fill or .masked_fill_?",
    "torch.zeros(3, colour=1)": "`colour`",
    "x = torch.ones(1)\nif x: pass": "line 2: outside what zerodim can check: a condition",
    "x = torch.ones(1, requires_grad=True)\nwith torch.no_grad(): x.zero_()": "requires gradients",
    "torch.ones(2).new_zeros()": ".new_zeros without its sizes",
    "torch.ones(2) == None": "== on other than numbers",
    "import torch": "no PyTorch call",
    "missing.py": "cannot read missing.py",
    # The stated limits.
    "#" * 65537: "limit of 64 KiB",
    "x = 1\n" * 201: "line 201: more than the limit of 200 statements",
    "if True:\n" + " x = 1\n" * 200: "limit of 200 statements",
    "(" * 51 + "1" + ")" * 51: "limit of 50",
    "(" * 30000: "limit of 50",
    "-" * 60000 + "1": "limit of 50",
    "1" + "+1" * 30000: "limit of 50",
    "a = 1\n" + "a = [a]\n" * 60: "limit of 50",
    "x = torch.ones(1)\n" + ("x" + "[...]" * 40 + "\n") * 30: "limit of 1000 calls",
    "torch.full((1,), 9**9**9)": "limit of 4096 bits",
    "1 << 10**12": "limit of 4096 bits",
    "9" * 60000: "limit",
    "2.0 ** 10**6": "Python refuses",
    "[0] * 2**40": "limit of 131072 elements",
    "a = [0] * 2**16\nb = [0] * 64 + [a] * 3": "limit of 131072 elements",
    "a = [[], []]\n" + "a = [a, a]\n" * 40: "limit of 131072 elements",
    "a = [0] * 2**17\n" * 199: "limit of 131072 elements",
    "torch.zeros(2**24 + 1)": "16777216",
    "torch.empty(2**40)": "16777216",
    "torch.ones(2**31, 2**31)": "16777216",
    "torch.arange(2**25)": "arange",
    "torch.ones(1).expand(2**30).clone()": "16777216",
    "torch.ones(2**13, 1) + torch.ones(2**13)": "16777216",
    "F.pad(torch.ones(1), (0, 2**33))": "16777216",
    "torch.cat([torch.ones(2**22)] * 5)": "limit of 1200000 elements",
    "torch.tensor([1] * 2**20)": "limit of 131072 elements",
    "torch.ones(2**22) + 1": "limit of 1200000 elements",
    "x = torch.arange(2**24)  # input\nx[0]": "limit of 1200000 elements",
    "torch.ones(2**18, requires_grad=True).sum().backward()": "limit of 1200000 elements",
    "```" + " " * 30000 + "a" * 30000 + "`": "line 1",
    "'''" + "'\"" * 30000: "line 1",
    "\r" * 65000 + "x": "the name 'x'",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items(), ids=[key[:30] for key in REFUSED])
def test_what_cannot_be_checked_is_refused(text, message, capsys):
    assert cli.main(["check", "--target", "cpu", "--", text]) == 2
    assert message in capsys.readouterr().err


def test_a_saved_report_is_judged_up_to_its_first_error(tmp_path):
    session = f"# café\n>>> {MAKE}>>> x.fill_(1e9)\n{TRACEBACK}>>> x.zero_()\n"
    (tmp_path / "report.md").write_bytes(session.encode("cp1252"))
    done = zerodim(tmp_path, "check", "report.md", "--target", "cpu", "--json")
    checked = json.loads(done.stdout)
    assert (done.returncode, checked["verdict"]) == (0, "pass")
    assert "line 8 on is not run" in checked["targets"][0]["expected"][-1]["notes"][-1]
