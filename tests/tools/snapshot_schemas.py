"""Prints the snapshot: the installed torch's operators and their schemas."""

import json

import torch

from zerodim.conformance.executor.operators import operators


def snapshot():
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in operators().items())
    release = ".".join(torch.__version__.split(".")[:2])
    return f'{{"torch": "{release}", "operators": {{\n' + ",\n".join(lines) + "\n}}\n"


if __name__ == "__main__":
    print(snapshot(), end="")
