"""Finds the terms of the code in text that is for users."""

import re

OF_THE_CODE = re.compile(
    r"\b(?:lawful|witness(?:es)?|(?:latitude|edition|ground|cell|way|problem|twin|oracle)s?"
    r"|(?<!standard )deviations?)\b",
    re.IGNORECASE,
)
_NAMES = re.compile(r"```python.*?```|`[^`\n]*`|\]\([^)]*\)|\b\w+(?:[.-]\w+)+", re.DOTALL)
"""Code, addresses and ids keep their names."""


def private_words(text):
    prose = _NAMES.sub("", text)
    return [
        prose[max(word.start() - 30, 0) : word.end() + 30] for word in OF_THE_CODE.finditer(prose)
    ]
