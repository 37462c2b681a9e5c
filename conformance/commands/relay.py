"""In pytest's controller, turns what pytest reports into the events of a run."""

from __future__ import annotations

import time
from functools import partial
from typing import Any

import pytest

from zerodim.conformance.commands import progress
from zerodim.conformance.commands.pytest_state import (
    OPTIONS,
    STARTED,
    item_of,
    options_of,
    server_of,
)
from zerodim.conformance.engine.collector import Collector
from zerodim.conformance.engine.events import Broke, ItemEnded, decoded
from zerodim.reference.errors import BadInput, CannotFinish
from zerodim.reports.text import plain


def relay_of(config: pytest.Config) -> Relay:
    for plugin in config.pluginmanager.get_plugins():
        if isinstance(plugin, Relay):
            return plugin
    try:
        relay = Relay(Collector(options_of(config), config.stash[STARTED]))
    except (BadInput, CannotFinish) as error:
        pytest.exit(f"zerodim: {error}", returncode=2 if isinstance(error, BadInput) else 3)
    config.pluginmanager.register(relay)
    relay.is_users_session = True
    return relay


class Relay:
    def __init__(self, collector: Collector) -> None:
        self.collector = collector
        self.is_users_session = False
        """pytest then shows the progress of the search, but not that of triage."""

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[OPTIONS] = self.collector.options
        config.stash[STARTED] = self.collector.started
        self.collector.interrupts.install()
        config.add_cleanup(self.collector.interrupts.restore)

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.collector.add(Broke(excinfo.exconly()))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and not self.collector.planned:
            self.collector.add(Broke(report.longreprtext))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        if error and not self.collector.planned:
            self.collector.add(Broke(str(error).strip().rpartition("\n")[2]))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.collector.forecast.running[item_of(nodeid)] = time.monotonic()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        item = item_of(report.nodeid)
        # Taken off the report, which pytest keeps until the end.
        if sent := vars(report).pop("zerodim", None):
            try:
                events = [*decoded(sent), ItemEnded(item)]
            except ValueError as error:
                events = [Broke(f"{item}: a worker sent what is no list of events: {error}")]
            for event in events:
                self.collector.add(event)
        elif item and report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            cause = str(crash.message if crash else report.longrepr).strip()
            self.collector.add(Broke(f"{item}: {cause[-300:]}"))

    # First, because xdist then waits for workers that may be stuck.
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        workers = len(session.config.getoption("tx", None) or [None])
        if self.is_users_session:
            self.collector.on_progress = progress.log(self.collector)
        self.collector.examine(partial(server_of, session.config), workers)
        self.collector.finish()
        # Other tests in the same session may have failed.
        session.exitstatus = self.collector.status or session.exitstatus

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        said = (self.collector.summary, plain(self.collector.error))
        terminalreporter.write_sep("=", "zerodim")
        terminalreporter.write_line("\n".join(filter(None, said)))
