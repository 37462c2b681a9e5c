"""Shows how far a run is: as a bar on a terminal, or else as a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from zerodim.conformance.engine.collector import Collector
from zerodim.reports.text import counted, duration, one_line

_SECONDS_BETWEEN_LINES = 60
_SECONDS_BETWEEN_LINES_OF_TRIAGE = 10
_LEAST_SHARE = 0.05
"""Of the work. Before that much is done, an estimate would be of the start-up."""


class Status:
    """What there is to say of a run, from the time that this process joined it."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._findings_told = 0

    @property
    def share(self) -> float:
        collector = self._collector
        if limit := collector.options.seconds:
            return min((time.monotonic() - collector.started) / limit, 1)
        return collector.forecast.share(time.monotonic())

    def line(self) -> str:
        collector, now = self._collector, time.monotonic()
        cases, triage = counted(collector.cases, "case"), collector.triage
        if collector.is_examining:
            waiting = counted(triage.waiting, "failure")
            found = counted(len(triage.examined), "finding")
            return f"{cases}; {waiting} to examine, {found} so far"
        done = f"{len(collector.ended):,} of {len(collector.planned):,} items, {cases}"
        if collector.options.seconds:
            left = max(collector.started + collector.options.seconds - now, 0)
        elif _LEAST_SHARE <= (share := self.share) < 1:
            left = (now - collector.searching_since) * (1 - share) / share
        else:
            return done
        return f"{done}, about {duration(round(left))} left"

    def findings_not_told(self) -> list[str]:
        fresh = self._collector.triage.examined[self._findings_told :]
        self._findings_told += len(fresh)
        return [f"found on {finding.target}: {one_line(finding.title)}" for finding in fresh]


def log(collector: Collector) -> Callable[[], None]:
    """For a CI job's log. A short run prints nothing."""
    status, last, was_examining = Status(collector), time.monotonic(), False

    def write() -> None:
        nonlocal last, was_examining
        now, is_examining = time.monotonic(), collector.is_examining
        if is_examining and not was_examining:
            last, was_examining = now, True
        pause = _SECONDS_BETWEEN_LINES_OF_TRIAGE if is_examining else _SECONDS_BETWEEN_LINES
        if now - last >= pause:
            last = now
            for line in (*status.findings_not_told(), status.line()):
                print(f"zerodim: {line}", file=sys.stderr)

    return write


@contextmanager
def shown(collector: Collector) -> Iterator[None]:
    if not sys.stderr.isatty():
        collector.on_progress = log(collector)
        yield
        return
    status = Status(collector)
    with Progress(
        BarColumn(bar_width=16),
        TextColumn("{task.description}"),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("starting", total=None)

        def update() -> None:
            for line in status.findings_not_told():
                bar.console.out(line, highlight=False)
            # A full bar would stop the clock, and triage is still to come.
            bar.update(task, completed=status.share, total=1.01, description=status.line())

        collector.on_progress = update
        yield
