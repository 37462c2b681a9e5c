"""The controller's side of a run: gathers what the test items send, and writes the report."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import pytest

from zerodim.conformance import __version__
from zerodim.conformance.engine.findings import confirm, is_tried
from zerodim.conformance.engine.interrupts import Interrupts
from zerodim.conformance.engine.parts import Part
from zerodim.conformance.engine.tally import rule_catalogue
from zerodim.conformance.options import Options
from zerodim.conformance.plugin import OPTIONS, STARTED, SUITE_TEST, options_of, server_of
from zerodim.conformance.stored import corpus
from zerodim.conformance.stored.recording import Recorder
from zerodim.reference.errors import BadInput, Failure
from zerodim.reports import output, terminal
from zerodim.reports.merge import Accumulator
from zerodim.reports.results import JUDGED, Results, Run
from zerodim.reports.shards import UNDEALT

_NAME = "zerodim-conductor"
_CHECKPOINT_SECONDS = 60


def conductor_of(config: pytest.Config) -> Conductor:
    for plugin in config.pluginmanager.get_plugins():
        if isinstance(plugin, Conductor):
            return plugin
    try:
        conductor = Conductor(options_of(config))
    except (BadInput, Failure) as error:
        pytest.exit(f"zerodim: {error}", returncode=2 if isinstance(error, BadInput) else 3)
    config.pluginmanager.register(conductor, _NAME)
    return conductor


class Conductor:
    def __init__(
        self, options: Options, on_progress: Callable[[int, int, int], None] | None = None
    ) -> None:
        self.directory = Path(options.out).absolute()
        output.prepare(options.out)
        self.options = options
        self.on_progress = on_progress
        self.status = 3
        self.summary = ""
        self.error = ""
        """Why there is no report."""
        self.pytest_error = ""
        self._recorder = Recorder(self.directory) if options.record else None
        self._interrupts = Interrupts()
        self._parts = Accumulator()
        self._replays: dict[str, str] = {}
        self._confirmations: dict[str, str] = {}
        self._expected: set[str] = set()
        self._finished: set[str] = set()
        self._problems: list[str] = []
        self._cases = 0
        self._started = datetime.now(timezone.utc).isoformat(timespec="seconds")
        self._clock = self._checkpoint_due = time.monotonic()

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[OPTIONS] = self.options
        self._clock = config.stash[STARTED] = min(
            self._clock, config.stash.get(STARTED, self._clock)
        )
        self._interrupts.install()
        config.add_cleanup(self._interrupts.restore)

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.pytest_error = excinfo.exconly()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        if error and not self._expected:
            self.pytest_error = str(error).strip().rpartition("\n")[2]

    def expect(self, ids: list[str]) -> None:
        self._expected.update(ids)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if SUITE_TEST not in report.nodeid:
            return
        # Taken off the report, which pytest keeps until the end.
        sent = vars(report).pop("zerodim", None)
        if sent:
            with self._interrupts.deferred():
                self._finished.add(report.nodeid)
                self._receive(Part.from_message(sent))
        elif report.failed:
            item = report.nodeid.partition(SUITE_TEST)[2].rstrip("]")
            self._problems.append(f"{item}: {_cause(report)}")

    def _receive(self, part: Part) -> None:
        if part.bad_input:
            self.error, self.status = part.bad_input, 2
            return
        self._parts.add(part.results)
        self._replays |= part.replays
        self._cases += part.results.summary["cases"]
        if self._recorder:
            for packed in part.recorded:
                self._recorder.add(packed)
        if self.on_progress:
            self.on_progress(len(self._finished), len(self._expected), self._cases)
        if time.monotonic() >= self._checkpoint_due:
            self._checkpoint()

    def _checkpoint(self) -> None:
        """If this process is killed outright, the folder must not show an earlier run's pass."""
        self._checkpoint_due = time.monotonic() + _CHECKPOINT_SECONDS
        try:
            self._write(self._results())
        except (BadInput, Failure):
            # There may be room again by the end, and if not, it is said then.
            return

    # First, because xdist then waits for workers that may be stuck.
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._confirm(session.config)
        self.finish()
        # Other tests in the same session may have failed.
        session.exitstatus = self.status or session.exitstatus

    def _confirm(self, config: pytest.Config) -> None:
        """Here, and not in each worker, since on a GPU every repro costs a context."""
        findings = self._parts.results().findings
        if self.error or self.was_interrupted or all(map(is_tried, findings)):
            return
        try:
            confirm(findings, server_of(config), len(config.getoption("tx", None) or [None]))
        except KeyboardInterrupt:
            pass
        except (BadInput, Failure) as error:
            self._problems.append(f"the repros could not be tried: {error}")
        self._confirmations = {each.repro_source: each.confirmation for each in findings}

    @property
    def has_begun(self) -> bool:
        return bool(self._expected)

    @property
    def was_interrupted(self) -> bool:
        return bool(self._interrupts.received)

    def finish(self) -> None:
        self._interrupts.ignore()
        if self.error or self.summary:
            return
        options, results, updated = self.options, self._results(), ""
        try:
            try:
                if options.update_baseline and options.baseline:
                    from zerodim.conformance.stored.baseline_update import accepted, update

                    updated = update(options.baseline, results, self._replays) + "\n\n"
                    results = accepted(results)
            finally:
                self._write(results)
            if self._recorder:
                self._recorder.write(results, options.baseline_text)
            self.status = results.exit_status
        except (BadInput, Failure) as error:
            self.error = str(error)
            results.run.incomplete.append(self.error)
        self.summary = updated + terminal.summary(results, options.out)

    def _write(self, results: Results) -> None:
        output.write(results, self.directory)
        if self.options.keeps_corpus:
            corpus.extend(self.directory, results.findings)

    def _results(self) -> Results:
        options, results = self.options, self._parts.results()
        results.rules = rule_catalogue(results.rules)
        for each in results.findings:
            each.confirmation = self._confirmations.get(each.repro_source, each.confirmation)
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
        if self._expected and not missing:
            return reasons + idle_targets(results)
        stopped = f"stopped by {self._interrupts.received}: " if self._interrupts.received else ""
        if missing:
            return [*reasons, f"{stopped}{missing} of {len(self._expected)} test items did not end"]
        return [*reasons, f"{stopped}the run ended before its first test item"]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_sep("=", "zerodim")
        terminalreporter.write_line(
            "\n".join(filter(None, (self.summary, terminal.plain(self.error))))
        )


def _cause(report: pytest.TestReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message if crash else report.longrepr).strip()[-400:]


def idle_targets(results: Results) -> list[str]:
    judged = {cell.target for cell in results.cells if any(map(cell.counts.get, JUDGED))}
    dealt = {cell.target for cell in results.cells if cell.counts}
    return [
        f"no case was judged on {each.target}"
        if each.target in dealt
        else f"{UNDEALT} {each.target}"
        for each in results.environments
        if not each.not_run and each.target not in judged
    ]
