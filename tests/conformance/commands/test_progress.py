"""The time that is left, and the findings so far."""

import heapq
import json
import lzma
import re
from collections import deque
from operator import itemgetter
from types import SimpleNamespace

import pytest
from command_line import SAMPLES
from report_samples import finding

from zerodim.conformance.commands import progress
from zerodim.conformance.engine.collector import Collector
from zerodim.conformance.engine.session import events_of_run
from zerodim.conformance.plan import planner
from zerodim.conformance.plan.effort import Forecast, efforts_of, sample_of
from zerodim.conformance.plan.options import Options
from zerodim.conformance.targets.catalogue import target_of

MILLISECONDS = json.loads(lzma.decompress((SAMPLES / "milliseconds.json.xz").read_bytes()))
"""By target and profile, and then by operation and dtype."""
FACTS = {
    "lazy": {"device": "lazy"},
    "meta": {"device": "meta"},
    "fake-cuda": {"device": "cuda"},
    "aot_eager": {"style": "compiled"},
    "inductor": {"style": "compiled"},
}


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    return clock


@pytest.fixture
def collector(tmp_path):
    collector = Collector(Options(out=str(tmp_path), hides_items=True), 0.0)
    with collector._claim:
        yield collector


def ends_of(seconds, workers):
    """When each item ends, if every worker takes the next as soon as it is free."""
    free, ends = [0.0] * workers, {}
    for name, own in seconds.items():
        ends[name] = min(free) + own
        heapq.heapreplace(free, ends[name])
    return dict(sorted(ends.items(), key=itemgetter(1)))


@pytest.mark.parametrize("run", MILLISECONDS)
def test_the_estimate_is_mostly_within_a_factor_of_two_and_on_the_cpu_always(
    cpu, collector, clock, run
):
    """Replays the times that the cells took in real runs."""
    name, profile = run.split()
    took, options = MILLISECONDS[run], Options(profile=profile, hides_items=True)
    target = target_of(cpu.facts._replace(target=name, **FACTS.get(name, {})))
    cells = [
        cell for cell in planner.cells_of(options, target) if cell.dtype in took.get(cell.op, ())
    ]
    items = planner.bundles_of(cells, target, options)
    efforts = efforts_of(items, target, options)
    seconds = {
        item: sum(took[op][dtype] for _, op, dtype in own) / 1000
        for item, own in (sample_of(items) | items).items()
    }
    for workers in (1, 2):
        collector.forecast, ends, ratios = Forecast(), ends_of(seconds, workers), []
        collector.forecast.expect(efforts)
        waiting = deque(seconds)
        whole, status = max(ends.values()), progress.Status(collector)
        for item, clock.now in ends.items():
            collector.forecast.add(item, seconds[item])
            while waiting and ends[waiting[0]] - seconds[waiting[0]] < clock.now + 1e-9:
                begun = waiting.popleft()
                collector.forecast.running[begun] = ends[begun] - seconds[begun]
            collector.forecast.running.pop(item, None)
            if 0.1 < clock.now / whole < 0.9:
                said = re.search(r"about (?:(\d+) min )?(\d+) s left", status.line()) or "000"
                ratios.append((60 * int(said[1] or 0) + int(said[2])) / (whole - clock.now))
        factors = [max(ratio, 1 / ratio) for ratio in ratios]
        assert len(factors) >= 8 and max(factors) < (2 if name == "cpu" else 3)
        assert sum(factor < 2 for factor in factors) >= 0.8 * len(factors)


def test_a_run_begins_with_a_sample_of_each_target_and_times_it(server, collector):
    options = Options(["cpu", "meta"], ops=["zero_", "item"], dtypes=["float32"])
    options.hides_items = True
    events = list(events_of_run(options, server, 0.0))
    order = ["cpu-item", "meta-item", "cpu-zero_", "meta-zero_"]
    assert events[0].items == ["survey", *(f"{name}-float32" for name in order)]
    shares = []
    collector.on_progress = lambda: shares.append(collector.forecast.share(0))
    for event in events:
        collector.add(event)
    assert shares[:2] == [0, 0] and 0 < shares[2] < 1 and shares[-1] == 1


def test_a_long_triage_prints_each_finding_once_and_a_short_one_nothing(collector, clock, capsys):
    log, said = progress.log(collector), []
    collector.is_examining = True
    collector.triage.examined.append(finding("a@cpu", title="`x.fill_(1)` gives 2"))
    for now in (100, 109, 110, 120):
        clock.now = now
        log()
        said.append(capsys.readouterr().err)
    line = "zerodim: 0 cases; 0 failures to examine, 1 finding so far\n"
    assert said == ["", "", f"zerodim: found on cpu: `x.fill_(1)` gives 2\n{line}", line]
