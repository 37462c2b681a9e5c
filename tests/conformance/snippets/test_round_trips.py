"""Seeded properties: printed cases read back, and no text makes the parser raise."""

from itertools import chain
from random import Random

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from zerodim.conformance.engine import checking as snippets
from zerodim.conformance.executor.protocol import Facts, NotRun
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.snippets.text import decode
from zerodim.conformance.stored import values
from zerodim.conformance.stored.recorded_cases import require_sound
from zerodim.reference.errors import BadInput
from zerodim.reference.numeric.dtypes import EVERY
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.source import calls
from zerodim.reference.source.printer import source_of
from zerodim.strategies.feed import Context
from zerodim.strategies.feeding import all_feeds, feeds_of, generated_feeds
from zerodim.strategies.fuzz import fuzzed_cases
from zerodim.strategies.matrix import matrix_cases


def generated(op, on_device, dtype_count, budget):
    dtypes = [dtype for dtype in EVERY if feeds_of(op, dtype)]
    for dtype in Random(f"{op} {on_device}").sample(dtypes, min(dtype_count, len(dtypes))):
        context = Context(dtype, on_device=on_device, huge=on_device)
        yield from chain(matrix_cases(op, context, budget), fuzzed_cases(op, context, budget, 0))


def require_round_trips(op, device, cases, count):
    assert cases, op
    for case in Random(op).sample(cases, min(len(cases), count)):
        source = source_of(case, device)
        assert repr(parse(source, is_stored=True).case) == repr(case), source
        assert repr(values.decode(values.encode(case))) == repr(case)
        require_sound(case, NotRun("any"))


@pytest.mark.parametrize("op", sorted(all_feeds(SNAPSHOT).keys() - generated_feeds(SNAPSHOT)))
def test_generated_cases_survive_printing_and_recording(op):
    for device in ("cpu", "cuda"):
        cases = list(generated(op, device != "cpu", dtype_count=3, budget=24))
        require_round_trips(op, device, cases, 40)


def test_so_do_the_cases_that_are_made_from_schemas():
    for op in sorted(generated_feeds(SNAPSHOT)):
        require_round_trips(op, "cpu", list(generated(op, False, dtype_count=1, budget=24)), 3)


FACTS = Facts("cpu", "cpu", "2.13", "", "", "", "", 2, (), True)


def outcome_of(text):
    """All that `zerodim check` does before it needs torch."""
    try:
        snippet = parse(text)
        snippets._expectations(snippet, "the snippet", FACTS, None)
    except BadInput as error:
        assert str(error).startswith("the snippet")
        return "refused"
    # What is accepted must also print, and the print must mean the same.
    if snippet.case.steps:
        source = source_of(snippet.case, "cuda")
        assert source_of(parse(source).case, "cuda") == source
    return "accepted"


PRELUDE = (
    "x = torch.ones(2, 3)\n"
    "s = torch.tensor(2)\n"
    "m = torch.tensor([True, False, True])\n"
    "i = torch.tensor([0, 1])\n"
    "e = torch.zeros(0, dtype=torch.complex64)\n"
)
_OPERANDS = """
    x x x x s s m i e 0 0 1 1 2 -1 -7 2**70 1.5 -0.0 1e300 torch.nan 1j True None 'a' 'cpu' ...
    () [] (2,) (0,1) [1,0] (-1,) (2**70,) [x,x] [s] [[1],2] [None] (1.5,) (x,) (0,0,1,1)
    torch.half torch.int8 torch.qint8 torch.bits8 torch.channels_last np.float32(1) np.int8(1)
    x.shape x.dtype x.device x.tolist() s.item() x[0] x[::2] x[s:] x[None,m]
"""
OPERANDS = _OPERANDS.split()
KEYWORDS = ("dtype", "device", "out", "dim", "value", "alpha", "memory_format", "requires_grad")
EVERY_CALL = sorted(SNAPSHOT.forms)
MODELLED = [call for call in EVERY_CALL if SNAPSHOT.forms[call].op.handwritten]


def random_call(random):
    call = random.choice(MODELLED if random.random() < 0.8 else EVERY_CALL)
    fixed = call[-1] != ")" and not call[0].isalpha()
    count = 3 if fixed else random.randint(1, 4)
    args = [f"({random.choice(OPERANDS)})" for _ in range(count)]
    if call[0] == "." or call in (*calls.STATEMENTS, "[]") or random.random() < 0.6:
        args[0] = random.choice("xxsmie")
    kwargs = [(random.choice(KEYWORDS), random.choice(OPERANDS))] * (random.random() < 0.2)
    return calls.spell(call, args, kwargs)


def test_any_call_with_any_arguments_is_accepted_or_refused():
    random = Random(0)
    outcomes = [outcome_of(PRELUDE + random_call(random)) for _ in range(3000)]
    assert outcomes.count("accepted") > 300 and outcomes.count("refused") > 300


PIECES = st.sampled_from(
    [
        *OPERANDS,
        *"()[]{},:;=.*@-+~#'\"\\\n\r\t \0`",
        *("```", ">>> ", "... ", "torch.", ".fill_(", "print(", "f'{", "  # input", "\ud800"),
        *("if ", " else ", "try:", "with ", "import ", "from ", " as ", "assert ", "lambda"),
    ]
)
REPEATABLE = settings(
    max_examples=400,
    derandomize=False,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


@seed(0)
@REPEATABLE
@given(st.lists(st.tuples(st.integers(0, len(PRELUDE)), st.integers(0, 6), PIECES), max_size=4))
def test_any_damage_to_a_snippet_is_accepted_or_refused(edits):
    text = PRELUDE
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    assert outcome_of(text) in ("accepted", "refused")


@seed(0)
@REPEATABLE
@given(st.binary())
def test_any_bytes_are_accepted_or_refused(data):
    assert outcome_of(decode(data, "the snippet", "replace")) in ("accepted", "refused")
