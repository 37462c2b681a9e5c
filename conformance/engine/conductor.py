"""The controller's side of a run: gathers what the test items send, and writes the report."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import pytest

from zerodim.conformance import __version__
from zerodim.conformance.engine.tally import rule_catalogue
from zerodim.conformance.options import Options
from zerodim.conformance.plugin import OPTIONS, SUITE_TEST, options_of
from zerodim.reference.errors import BadInput, Failure
from zerodim.reports import output, storage, terminal
from zerodim.reports.merge import Accumulator
from zerodim.reports.results import JUDGED, Results, Run

_NAME = "zerodim-conductor"


def conductor_of(config: pytest.Config) -> Conductor:
    for plugin in config.pluginmanager.get_plugins():
        if isinstance(plugin, Conductor):
            return plugin
    try:
        conductor = Conductor(options_of(config))
    except BadInput as error:
        pytest.exit(f"zerodim: {error}", returncode=2)
    config.pluginmanager.register(conductor, _NAME)
    return conductor


class Conductor:
    def __init__(
        self, options: Options, on_progress: Callable[[int, int, int], None] | None = None
    ) -> None:
        output.prepare(Path(options.out))
        self.options = options
        self.on_progress = on_progress
        self.status = 3
        self.summary = ""
        self.error = ""
        """Why there is no report."""
        self._parts = Accumulator()
        self._expected: set[str] = set()
        self._finished: set[str] = set()
        self._problems: list[str] = []
        self._cases = 0
        self._started = datetime.now(timezone.utc).isoformat(timespec="seconds")
        self._clock = time.monotonic()

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[OPTIONS] = self.options

    def expect(self, ids: list[str]) -> None:
        self._expected.update(ids)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if SUITE_TEST not in report.nodeid:
            return
        # Taken off the report, which pytest keeps until the end.
        sent = vars(report).pop("zerodim", None)
        if sent:
            self._receive(json.loads(sent))
            self._finished.add(report.nodeid)
        elif report.failed:
            item = report.nodeid.partition(SUITE_TEST)[2].rstrip("]")
            self._problems.append(f"{item}: {report.longreprtext.strip()[-300:]}")

    def _receive(self, message: dict[str, Any]) -> None:
        if "bad_input" in message:
            self.error = message["bad_input"]
            return
        part = storage.from_json(message, "a worker")
        self._parts.add(part)
        self._cases += part.summary["cases"]
        if self.on_progress:
            self.on_progress(len(self._finished) + 1, len(self._expected), self._cases)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.finish()
        # Other tests in the same session may have failed.
        session.exitstatus = self.status or session.exitstatus

    def finish(self) -> None:
        if self.error:
            self.status = 2
            return
        results = self._results()
        try:
            output.write(results, Path(self.options.out))
        except (BadInput, Failure) as error:
            self.error = str(error)
        else:
            self.status = results.exit_status
        self.summary = terminal.summary(results, Path(self.options.out))

    def _results(self) -> Results:
        options, results = self.options, self._parts.results()
        results.rules = rule_catalogue(results.rules)
        results.run = Run(
            version=__version__,
            profile=options.profile,
            seed=options.seed,
            strict=options.strict,
            ops=options.ops,
            dtypes=options.dtypes,
            shards=[options.shard],
            shard_count=options.shard_count,
            started=self._started,
            seconds=round(time.monotonic() - self._clock, 1),
            incomplete=self._why_incomplete(results),
        )
        return results

    def _why_incomplete(self, results: Results) -> list[str]:
        reasons = self._problems[:5]
        missing = len(self._expected - self._finished)
        if missing or not self._expected:
            return [
                *reasons,
                f"{missing} of {len(self._expected)} test items did not finish"
                if missing
                else "the run stopped before it began",
            ]
        judged = {cell.target for cell in results.cells if any(map(cell.counts.get, JUDGED))}
        idle = [
            each.target
            for each in results.environments
            if not each.not_run and each.target not in judged
        ]
        return reasons + [f"no case was judged on {target}" for target in idle]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_sep("=", "zerodim")
        terminalreporter.write_line(
            "\n".join(filter(None, (self.summary, terminal.plain(self.error))))
        )
