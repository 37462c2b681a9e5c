"""The conformance suite: one test item for each operation, dtype and target."""

import pickle
from collections.abc import Callable, Generator, Iterable
from typing import Any

import pytest

from zerodim.conformance.commands.pytest_state import STARTED, options_of, server_of
from zerodim.conformance.run.events import CannotStart, CellJudged, Event
from zerodim.reference.errors import BadInput
from zerodim.reports.columns import judged
from zerodim.reports.results import Outcome
from zerodim.reports.text import plain

MESSAGE = pytest.StashKey[bytes]()


class Courier:
    """Puts an item's events on its report, so they reach the controller with no shared disk."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if MESSAGE in item.stash:
            report.zerodim = item.stash[MESSAGE]
            del item.stash[MESSAGE]
        return report


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    config = metafunc.config
    config.pluginmanager.register(Courier())
    options = options_of(config)
    workers = getattr(config, "workerinput", {}).get("workercount", 1)
    try:
        server = server_of(config)
    except BadInput as error:
        refusal = CannotStart(str(error))
        metafunc.parametrize("work", [lambda: [refusal]], ids=["set-up"])
        return
    # Imported while the server imports torch.
    from zerodim.conformance.run.session import items_of_run

    items = items_of_run(options, server, config.stash[STARTED], workers)
    metafunc.parametrize("work", items.values(), ids=list(items))


def test_zerodim_suite(work: Callable[[], Iterable[Event]], request: pytest.FixtureRequest) -> None:
    events, options = list(work()), options_of(request.config)
    request.node.stash[MESSAGE] = pickle.dumps(events)
    failing = {Outcome.NEW: not options.update_baseline, Outcome.KNOWN: options.strict}
    cells = [event for event in events if isinstance(event, CellJudged)]
    said = [event.reason for event in events if isinstance(event, CannotStart)] + [
        f"{each.id} ({each.count} cases)\n{each.case}"
        for event in cells
        for each in event.findings
        if failing.get(each.status)
    ]
    if said:
        pytest.fail(plain("\n".join(said)), pytrace=False)
    if len(cells) == len(events) and not any(judged(event.cell) for event in cells):
        pytest.skip(plain(cells[0].cell.reason) if cells else "the time was up")
