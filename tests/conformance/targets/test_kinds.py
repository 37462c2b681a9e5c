"""Subclasses, and sparse, nested and distributed tensors."""

import re
from contextlib import closing
from pathlib import Path

import pytest
from command_line import wait_until
from examining import fails_afresh, finding_of, loss_in, plan_of, zerodim

from zerodim.conformance.engine.checking import check_snippet
from zerodim.conformance.known.registry import patterns_of
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.client import TargetMissing
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.stored import values
from zerodim.conformance.stored.recorded_cases import require_sound
from zerodim.conformance.targets.catalogue import kinds
from zerodim.conformance.triage.shrinking import shrunk
from zerodim.reference.case import TensorInput, Wrapping, wrappings_of
from zerodim.reference.errors import BadInput
from zerodim.reference.source.printer import source_of

MATRIX = "x = torch.tensor([[1.0, -0.0], [0.0, 2.5], [-7.0, 100.0]])  # input as {}\n"
ROWS = "x = torch.tensor([[1.0], [2.0], [4.0]])  # input as jagged rows cut at [1]\n"


def case_in(wrapping, steps):
    cuts = " cut at [1, 1]" if "rows" in wrapping else ""
    return parse(MATRIX.format(wrapping + cuts) + steps).case


def checked(server, source, *targets):
    return check_snippet(parse(source), "the test", server, Options(targets=list(targets)))


@pytest.mark.parametrize("kind", kinds(), ids=lambda kind: kind.name)
def test_each_wrapping_stands_for_its_dense_tensor_and_is_stored(runner_for, kind):
    for name in kind.wrappings:
        case = case_in(name, "x * 2")
        ((observation, verdict),) = runner_for(kind.name).observed([case])
        assert (verdict.outcome, verdict.basis) == ("pass", "right_value"), name
        assert parse(source_of(case)).case == values.decode(values.encode(case)) == case
        require_sound(case, observation)


@pytest.mark.parametrize(
    ("target", "source", "outcome", "reason"),
    [
        ("subclass", "torch.full((2,), 3)", "pass", ""),
        ("subclass", MATRIX.format("wrapper") + "x.dim()", "not_run", "no call reached"),
        ("sparse", MATRIX.format("COO") + "torch.ones(2)", "not_run", "no call reached"),
        ("sparse", MATRIX.format("COO") + "x + 1", "unsupported", "sparse"),
        ("sparse", MATRIX.format("Replicate") + "x * 2", "not_run", "wrapped as Replicate"),
        ("jagged", ROWS + "x.sum(-1)", "pass", ""),
        ("jagged", ROWS + "x.sum(1) + torch.ones(2, 1)", "pass", ""),
        ("jagged", ROWS + "x.max(dim=-2, keepdim=True)", "pass", ""),
        ("jagged", ROWS + "x.cumsum(1)", "not_run", "across the rows"),
        ("jagged", ROWS + "(x * 2).to_padded_tensor(-1, (2, 3, 1))", "pass", ""),
        ("dtensor", MATRIX.format("Shard(0)") + "x + torch.ones(2)", "unsupported", "mixed"),
    ],
)
def test_outcomes(runner_for, target, source, outcome, reason):
    verdict = runner_for(target).verdict(parse(source).case)
    assert verdict.outcome == outcome and reason in verdict.reason


@pytest.mark.parametrize(
    ("target", "op", "dtype", "defects"),
    [
        ("dtensor", "fill_", "float32", {"dtensor-fills-each-part", "dtensor-slice-is-a-copy"}),
        ("jagged", "where", "bfloat16", {"jagged-where-promotes-zero-dim"}),
        ("jagged", "to_padded_tensor", "int64", {"nested-padding-through-double"}),
        ("jagged", "amax", "float32", {"jagged-extreme-pads-finitely"}),
        ("sparse", "item", "float32", {"sparse-zero-is-an-int"}),
    ],
)
def test_smoke_finds(runner_for, target, op, dtype, defects):
    runner = runner_for(target)
    verdicts = runner.verdicts(list(plan_of(runner, op, dtype).first_cases()))
    failures = (verdict.failures[-1] for verdict in verdicts if verdict.failures)
    assert defects <= {name for failure in failures for name in runner.classify(failure).names}


@pytest.mark.parametrize(
    ("wrapping", "sound", "steps"),
    [
        ("CSR", "COO", "torch.zeros_like(x); x.fill_(3)"),
        ("Shard(0)", "Shard(1)", "x[1:3].fill_(7)"),
    ],
)
def test_a_repro_fails_only_in_its_wrapping(runner_for, wrapping, sound, steps):
    runner = runner_for("sparse" if wrapping == "CSR" else "dtensor")
    script = finding_of(runner, case_in(wrapping, steps)).repro_source
    assert "zerodim" not in script and fails_afresh(runner, script)
    mended = re.sub(r'(?m)^x = sparse\((.*), "CSR"\)$', r"x = \1", script)
    assert not fails_afresh(runner, mended.replace(f", {wrapping!r})", f", {sound!r})"))


def test_the_wrappings_shrink_too(runner_for):
    source = MATRIX.format("CSC") + "y = torch.tensor(3.0)  # input as COO\ntorch.full_like(x, y)"
    runner = runner_for("sparse")
    failure = shrunk(runner, runner.verdict(parse(source).case).failures[-1], lambda _: True, 60)
    assert wrappings_of(failure.case) == [Wrapping("CSR")]


@pytest.mark.parametrize(
    ("source", "target", "defect"),
    [
        (
            "d = distribute_tensor(torch.arange(1., 13).reshape(4, 3), mesh, [Shard(0)])\n"
            "d.sum().fill_(3).full_tensor()",
            "dtensor",
            "dtensor-fills-each-part",
        ),
        (
            "x = torch.nested.nested_tensor([torch.tensor([1, 2]), torch.tensor([3])])\n"
            "torch.nested.to_padded_tensor(x, 2**60 + 1)",
            "jagged",
            "nested-padding-through-double",
        ),
        ("torch.tensor([0.0, 1.0]).to_sparse() * -1", "sparse", "sparse-zeros-stay"),
    ],
)
def test_check_reads_the_calls_that_wrap(server, source, target, defect):
    (result,) = checked(server, source).targets
    assert (result.target, result.findings[-1].deviations) == (target, [defect])


@pytest.mark.parametrize(
    ("steps", "defect"),
    [
        ("x.reshape(6).sum().fill_(3)", "dtensor-fills-each-part"),
        ("(x.t() * 2).unsqueeze(0).sum().fill_(3)", "dtensor-fills-each-part"),
        ("x.t()[1].sum().item()", "dtensor-number-is-one-part"),
    ],
)
def test_a_shard_is_followed_through_views_and_products(runner_for, steps, defect):
    source = "x = torch.tensor([[1.0, 2.0, 4.0], [8.0, 16.0, 32.0]])  # input as Shard(0)\n"
    verdict = runner_for("dtensor").verdict(parse(source + steps).case)
    assert list(verdict.failures[-1].deviations) == [defect]


def test_check_tries_each_wrapping(server):
    (result,) = checked(server, "x = torch.zeros(1, 2)\nx.fill_(2)", "sparse").targets
    verdicts = {split.wrapped[0]: split.verdict for split in result.splits}
    assert (verdicts["t1 as COO"], verdicts["t1 as CSR"]) == ("unsupported", "known")


@pytest.mark.parametrize(
    ("mark", "cause"),
    [("BSR", "there are"), ("CSR", "wrapping this as CSR"), ("jagged rows", "not cut")],
)
def test_a_wrapping_that_cannot_be_is_bad_input(mark, cause):
    with pytest.raises(BadInput, match=cause):
        parse(f"x = torch.ones(2)  # input as {mark}\nx * 2")


def test_a_recording_may_not_name_just_any_wrapping():
    case = case_in("COO", "x * 2")
    forged = case._replace(inputs=(case.inputs[0]._replace(wrapping=Wrapping("Shard(9)")),))
    with pytest.raises(ValueError, match="a wrapping"):
        require_sound(forged, [])


def test_the_text_that_lots_are_drawn_from_has_no_word_of_wrappings():
    assert repr(TensorInput("bool", b"\1")).endswith("requires_grad=False, quantization=None)")


@pytest.mark.parametrize(
    ("backend", "source", "verdict"),
    [
        ("sound", "torch.full_like(torch.ones(2), -0.0)", "pass"),
        ("loses_sign", "torch.full_like(torch.ones(2), -0.0)", "new"),
        ("loses_sign", "x = torch.ones(2); x.fill_(-0.0)", "new"),
        ("sound", "torch.full((2,), 1)", "not_run"),
        ("sound", "-torch.ones(2)", "unsupported"),
    ],
)
def test_check_reaches_a_users_subclass(server, backend, source, verdict):
    assert checked(server, source, f"mock_subclasses:{backend}").verdict == verdict


def test_a_run_reaches_a_users_subclass_through_a_factory(runner_for):
    runner = runner_for("mock_subclasses:loses_sign")
    cases = list(plan_of(runner, "full_like", "float32", profile="ci").first_cases())
    assert all(map(wrappings_of, cases))
    pairs = zip(cases, runner.verdicts(cases), strict=True)
    case = next(case for case, verdict in pairs if verdict.outcome == "new")
    assert runner_for("mock_subclasses:sound").verdict(case).outcome == "pass"
    script = finding_of(runner, case).repro_source
    assert fails_afresh(runner, script)
    assert not fails_afresh(runner, script.replace("loses_sign", "sound"))


def test_a_subclass_must_give_its_input_back(server, runner_for):
    verdict = runner_for("mock_subclasses:lossy").verdict(case_in("wrapper", "x * 2"))
    assert "does not come back unchanged" in loss_in(verdict)
    with pytest.raises(TargetMissing, match="`to_host` must give"):
        Runner(server, "mock_subclasses:one_way")


def descendants(pid):
    files = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in files for child in file.read_text().split()]
    return {*children, *(later for child in children for later in descendants(child))}


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="it reads /proc")
@pytest.mark.parametrize(("value", "symptom"), [(13, "crash"), (14, "hang"), (15, "wrong-value")])
def test_a_rank_that_fails_is_a_finding_and_leaves_no_process(server, value, symptom):
    before = descendants(server._process.pid)
    runner = Runner(server, "dtensor", ["failing_rank"])
    started = descendants(server._process.pid) - before
    with closing(runner.executor):
        assert runner.verdict(case_in("Replicate", "x.fill_(12)")).outcome == "pass"
        if symptom == "hang":
            runner.executor.facts = runner.facts._replace(timeout=1.0)
        verdict = runner.verdict(case_in("Replicate", f"x.fill_({value})"))
    assert (verdict.outcome, verdict.failures[-1].mismatch.kind) == ("new", symptom)
    assert len(started) == 3 and descendants(server._process.pid) == before
    wait_until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in started))


@pytest.mark.slow
def test_each_known_hang_is_one(runner_for):
    runner = runner_for("dtensor")
    patterns = patterns_of("dtensor", runner.facts.torch)
    hangs = [(defect, pattern) for defect, pattern in patterns if pattern.symptom == "hang"]
    assert hangs
    for defect, pattern in hangs:
        failure = runner.verdict(parse(pattern.source).case).failures[-1]
        assert (failure.mismatch.kind, runner.classify(failure).names) == ("hang", (defect.id,))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "lines"),
    [
        (["wrapped.py"], [6, 8, 10]),
        (["ranks.py", "fork"], [17, 18]),
        (["ranks.py", "spawn"], [17, 18]),
    ],
)
def test_trace_names_the_line(tmp_path, script, lines):
    path = Path(__file__).parents[2] / "samples" / "wrapped" / script[0]
    done = zerodim("trace", "--strict", str(path), *script[1:], cwd=tmp_path)
    assert done.returncode == 1, done.stdout + done.stderr
    assert sorted(map(int, re.findall(rf"{path.name}:(\d+)", done.stdout))) == lines
