"""The time that is left, and the findings so far."""

import json
import re
from types import SimpleNamespace

import pytest
from command_line import SAMPLES
from report_samples import finding

from zerodim.conformance.commands import progress
from zerodim.conformance.engine.collector import Collector
from zerodim.conformance.plan import planner
from zerodim.conformance.plan.effort import effort_of
from zerodim.conformance.plan.options import Options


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


def test_the_estimate_is_within_a_factor_of_two(cpu, collector, clock):
    """Replays the times that the operations took in a run of `smoke`."""
    took = json.loads((SAMPLES / "smoke-milliseconds.json").read_text())
    options, status = collector.options, progress.Status(collector)
    cells = [cell for cell in planner.cells_of(options, cpu.target) if cell.op in took]
    items = planner.bundles_of(cells, cpu.target, options)
    collector.planned = set(items)
    collector.efforts = {name: effort_of(own, cpu.target, options) for name, own in items.items()}
    whole, ratios = sum(took[own[0].op] for own in items.values()) / 1000, []
    for name, own in items.items():
        clock.now += took[own[0].op] / 1000
        collector.ended.add(name)
        if 0.05 < clock.now / whole < 0.95:
            minutes, seconds = re.search(r"about (?:(\d+) min )?(\S+) s", status.line()).groups(0)
            ratios.append((60 * int(minutes) + float(seconds)) / (whole - clock.now))
    assert len(ratios) > 500 and 0.5 < min(ratios) <= max(ratios) < 2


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
