"""The conformance suite: one test item for each operation, dtype and target."""

from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

import pytest

from zerodim.conformance.commands.pytest_state import STARTED, options_of, server_of
from zerodim.conformance.engine.events import (
    SET_UP,
    CannotStart,
    CellJudged,
    Event,
    Loaded,
    encoded,
)
from zerodim.conformance.plan.options import Options
from zerodim.reference.errors import BadInput
from zerodim.reference.source.printer import source_of
from zerodim.reports.columns import judged
from zerodim.reports.results import KINDS, Outcome
from zerodim.reports.text import plain

MESSAGE = pytest.StashKey[bytes]()


class EventSender:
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
    config.pluginmanager.register(EventSender())
    options = options_of(config)
    if options.resumes and not hasattr(config, "workerinput"):
        from zerodim.conformance.commands.relay import relay_of

        relay_of(config)
    workers = getattr(config, "workerinput", {}).get("workercount", 1)
    try:
        server = server_of(config)
    except BadInput as error:
        refusal = CannotStart(str(error))
        metafunc.parametrize("work", [lambda: [refusal]], ids=[SET_UP])
        return
    # Imported while the server imports torch.
    from zerodim.conformance.engine.session import items_of_run

    items = items_of_run(options, server, config.stash[STARTED], workers)
    metafunc.parametrize("work", items.values(), ids=list(items))


def test_zerodim_suite(work: Callable[[], Iterable[Event]], request: pytest.FixtureRequest) -> None:
    events, options = list(work()), options_of(request.config)
    request.node.stash[MESSAGE] = encoded(events)
    cells = [event for event in events if isinstance(event, CellJudged)]
    said = [event.reason for event in events if isinstance(event, CannotStart)]
    said += [text for event in cells for text in _failures(event, options)]
    if said:
        pytest.fail(plain("\n".join(said)), pytrace=False)
    has_only_cells = all(isinstance(event, CellJudged | Loaded) for event in events)
    if has_only_cells and not any(judged(event.cell) for event in cells):
        pytest.skip(plain(cells[0].cell.reason) if cells else "the time was up")


def _failures(event: CellJudged, options: Options) -> Iterator[str]:
    """New failures have no ids yet. The summary at the end has those."""
    gated = options.fail_on or KINDS
    for finding in event.findings if options.strict else ():
        if finding.status == Outcome.KNOWN and finding.kind in gated:
            yield f"{finding.id} ({finding.count} cases)\n{finding.case}"
    new = [one for one in event.failures if one.signature.symptom in gated and not one.is_stray]
    new.sort(key=lambda failure: failure.rank, reverse=True)
    smallest = {failure.signature.id_prefix: failure for failure in new}
    for name, failure in () if options.update_baseline else smallest.items():
        yield f"{name}\n{source_of(failure.unpacked()[0], failure.facts.device)}"
