"""Made-up results for the tests of the reports. None of this was observed on PyTorch."""

from dataclasses import replace
from itertools import product

from zerodim.reports.digests import packed, unpacked
from zerodim.reports.results import (
    KINDS,
    Cell,
    Environment,
    Finding,
    Notice,
    OperatorUse,
    Reach,
    Reasoning,
    Results,
    RuleUse,
    Run,
    Slot,
    WrongElement,
)

TORCH = "2.13.0"
DTYPES = ["bool", "int8", "int32", "int64", "bfloat16", "float16", "float32", "float64"]
OPS = ["add", "fill_", "fill_diagonal_", "full", "masked_fill_"]

AWKWARD = (
    '</script><img src=x onerror="document.title=1"> <b>bold</b> ]]> --> ``` | [link](x) '
    "\x1b[31m\x00\x07\r\u202e\ud800\uffff\n# heading"
)
"""Text that would be markup, an escape sequence or illegal in one format or another."""


def finding(
    id="fill.wrong-value.fill-value@cpu", ops=("fill_",), dtypes=("float16",), failed=0, **changes
):
    """A new finding. Its family, symptom and rule are read from an id that holds them.

    `failed` is the digest of its case. Each cell of `run_of` has the cases 0 to 9.
    """
    stem, _, target = id.rpartition("@")
    family, kind, rule = stem.split(".", 2) if stem.count(".") > 1 else ("fill", "wrong-value", "")
    reach = [Reach(op, dtype, 1, packed([failed], 1)) for op, dtype in product(ops, dtypes)]
    case = f"torch.ones(2, dtype=torch.{dtypes[0]}).{ops[0]}(3)"
    made = Finding(id, "new", kind, ops[0], dtypes[0], target, TORCH, len(reach), case)
    defaults = {"family": family, "rule": rule, "reach": reach, "repro_source": f"{case}\n"}
    return replace(made, **{**defaults, **changes})


def run_of(*findings, target="cpu", torch=TORCH, ops=OPS, dtypes=DTYPES, **settings):
    """Results in which each cell passes ten cases, beside those that `findings` reach."""
    findings = [replace(entry, torch=torch) for entry in findings]
    cells = {place: Cell(target, torch, *place, {"pass": 10}) for place in product(ops, dtypes)}
    for cell in cells.values():
        cell.passed = packed(range(10), 10)
    for entry in findings:
        for reach in entry.reach:
            cell = cells[reach.op, reach.dtype]
            cell.counts[entry.status] = cell.counts.get(entry.status, 0) + reach.count
            cell.passed = packed(unpacked(cell.passed) - unpacked(reach.failed), 10)
    run = Run(**{"version": "0.1.0", "profile": "ci", "seconds": 12.5, **settings})
    return Results(run, [Environment(target, torch)], list(cells.values()), findings)


def cell_of(results, op, dtype):
    return next(cell for cell in results.cells if (cell.op, cell.dtype) == (op, dtype))


def showcase():
    """One of everything that a report can show."""
    rounding = finding(
        "factory.rounding.round-once@cpu",
        ["full"],
        ["float16", "bfloat16"],
        title="full rounds to the wrong neighbour",
        case="torch.full((2,), 1.0004882821813226, dtype=torch.float16)",
        expected="[1.001, 1.001]",
        observed="[1.0, 1.0]",
        elements=[WrongElement("result[0]", "1.001", "1.0", ["3c01"], ["3c00"], [1, 5, 10])],
        steps=[Reasoning("torch.full(...)", "float16 [1.001, 1.001]", ["round-once: rounds up"])],
        confirmation="confirmed",
        command="zerodim run --op full --dtype float16",
    )
    stray = finding(
        "diagonal-wrap@cpu",
        ["fill_diagonal_"],
        DTYPES,
        status="known",
        kind="stray-write",
        rule="only-the-view",
        title="fill_diagonal_ writes outside its view",
        case="base = torch.zeros(7, 3)\nbase[:, :2].fill_diagonal_(1, wrap=True)",
        expected="column 2 keeps its zeros",
        observed="base[5, 2] is 1.0",
        storage=[
            Slot(0, "0.0", "1.0", "1.0", written=True, wrong=False),
            Slot(16, "0.0", "0.0", "0.0", written=False, wrong=False),
            Slot(17, "0.0", "0.0", "1.0", written=False, wrong=True),
            Slot(18, "0.0", "1.0", "0.0", written=True, wrong=True),
        ],
        reason="The wrapped part uses the wrong stride.",
        link="https://example.org/issues/1",
        releases="2.4 and later",
    )
    crash = finding(
        "arithmetic.crash.no-crash@cpu",
        ["add"],
        ["int64"],
        status="baselined",
        observed="killed by SIGFPE",
        reason="Waiting for the vendor.",
        confirmation="flaky",
    )
    results = run_of(rounding, stray, crash)
    cell_of(results, "fill_", "float16").exhaustive = "every float16 bit pattern"
    cell_of(results, "add", "bool").counts = {"unsupported": 10}
    skipped = cell_of(results, "add", "int8")
    skipped.counts, skipped.reason = {"not_run": 10}, "three crashes"
    cell_of(results, "add", "int32").counts["not_run"] = 2
    results.environments = [
        Environment("cpu", TORCH, "3.11.7", "Linux-x86_64", capability="AVX2", threads=2),
        Environment("cuda", TORCH, not_run="no GPU is visible"),
    ]
    results.environments[0].notes = ["This release is newer than any known."]
    results.rules = [
        RuleUse("no-crash", "No input ends the process.", "PyTorch's documentation"),
        RuleUse("only-the-view", "A write changes its view only.", "tensor views", cases=80),
        RuleUse("round-once", "Round once, to nearest.", "IEEE 754", cases=9, note="Not yet run."),
    ]
    results.notices = [Notice("deviation-fixed", "half-overflow", "cpu", "its example passes")]
    results.operators = [
        OperatorUse("add_", "modelled", op="add"),
        OperatorUse("special_i0", "lawful", "pointwise", "special_i0"),
        OperatorUse("rand", "left out", "it is random"),
    ]
    return results


def awkward():
    """Results with `AWKWARD` in every field that holds free text."""
    text = AWKWARD
    prose = ("case", "repro_source", "title", "rule", "expected", "observed", "reason", "command")
    new = finding(
        f"../{text}@{text}",
        [text],
        [text],
        **dict.fromkeys((*prose, "releases", "confirmation", "eager_cpu", "family"), text),
        kind="wrong-value",
        link="javascript:document.title=1",
        elements=[WrongElement(text, text, text, [text], [text], [1, 5, 10])],
        storage=[Slot(0, text, text, text, written=True, wrong=True)],
        steps=[Reasoning(text, text, [text])],
    )
    known = replace(new, status="known")
    results = run_of(new, known, target=text, torch=text, ops=[text], dtypes=[text], profile=text)
    results.run.incomplete = results.run.ops = [text]
    results.cells[0].reason = results.cells[0].exhaustive = text
    results.cells[0].counts["not_run"] = 1
    results.environments = [
        Environment(text, text, text, text, imports=[text], notes=[text]),
        Environment("cuda", not_run=text),
    ]
    results.rules = [RuleUse(text, text, text, text, 1, text)]
    results.notices = [Notice(text, text, text, text)]
    results.operators = [OperatorUse(text, text, text, text)]
    return results


def large(targets=8, findings=2000):
    """As much as a real run holds: 130 operations in 27 dtypes, and 10 of them in 21 more."""
    ops = [f"operation_{number}" for number in range(130)]
    dtypes = [f"dtype{number}" for number in range(48)]
    model, whole = showcase().findings[0], Results()
    for target in (f"target{number}" for number in range(targets)):
        found = [
            finding(
                f"family{number}.{KINDS[number % len(KINDS)]}.rule{number}@{target}",
                [ops[(number + step) % 130] for step in range(4)],
                [dtypes[(number * 7 + step) % 27] for step in range(5)],
                title=f"{target} goes wrong in way {number}",
                status="known" if number < 50 else "new",
                steps=model.steps * 3,
                elements=[replace(model.elements[0], observed=str(number))] * 4,
                repro_source=f"{model.case}\n" * 10,
            )
            for number in range(findings // targets)
        ]
        part = run_of(*found, target=target, ops=ops, dtypes=dtypes[:27])
        whole.environments += part.environments
        whole.findings += part.findings
        whole.cells += part.cells + run_of(target=target, ops=ops[:10], dtypes=dtypes[27:]).cells
    return whole
