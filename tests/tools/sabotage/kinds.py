"""The ways to break an operator. The executor loads this too, so it needs nothing of zerodim."""

from typing import NamedTuple

RAISES = "always raises"
DTYPE = "loses a dtype"
CONSTANT = "returns a constant"
NUMBER = "gets another number"
KINDS = (RAISES, DTYPE, CONSTANT, NUMBER)

ERROR = "sabotaged"
NO_KERNEL = "\"sabotaged\" not implemented for '{}'"
"""As ATen's kernels word it."""
THE_CONSTANT = 42
"""Or True, for bool."""


class Sabotage(NamedTuple):
    kind: str
    subject: str
    """An operator. A dtype is lost by a whole operation, since its forms share their kernel."""
    detail: str = ""
    """The dtype, or the argument."""

    def __str__(self):
        return f"{self.subject} {self.kind}" + (f" ({self.detail})" if self.detail else "")


def another(number):
    """An infinity, NaN or a huge float stays as it is."""
    return not number if isinstance(number, bool) else number + 1
