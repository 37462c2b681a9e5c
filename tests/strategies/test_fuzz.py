"""Draws depend on the seed alone. That rests on two patches of Hypothesis's internals."""

import sys

import pytest
from command_line import run

SCRIPT = """
import contextlib, sys
from hypothesis import given, settings, strategies as st
from zerodim.strategies import fuzz

patch = fuzz.mock.patch.object
fuzz.mock.patch.object = lambda owner, name, new: (
    contextlib.nullcontext() if name == sys.argv[1] else patch(owner, name, new)
)
import literals
# A user's own test fills Hypothesis's caches with the literal.
settings(max_examples=500, database=None)(given(st.integers())(lambda number: None))()
print(not set(literals.RARE).isdisjoint(fuzz.examples_of(st.integers(), 1000, seed=0)))
"""


def draws_a_local_literal(folder, without):
    (folder / "literals.py").write_text(f"RARE = {list(range(918273645, 918273845))}\n")
    printed = run([sys.executable, "-c", SCRIPT, without], folder).stdout
    return {"True\n": True, "False\n": False}[printed]


def test_no_literal_of_a_local_module_is_drawn(tmp_path):
    assert not draws_a_local_literal(tmp_path, without="neither")


@pytest.mark.parametrize("patch", ["_get_local_constants", "CONSTANTS_CACHE"])
def test_each_patch_is_still_needed(patch, tmp_path):
    assert draws_a_local_literal(tmp_path, without=patch)
