"""The conformance suite: one test item for each operation, dtype and target."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from zerodim.conformance.engine.parts import Part
from zerodim.conformance.plugin import STARTED, options_of, server_of
from zerodim.reference.errors import BadInput
from zerodim.reports.text import plain

if TYPE_CHECKING:
    from zerodim.conformance.engine.session import Session

Work = Callable[[], Part]

MESSAGE = pytest.StashKey[str]()
_SHORTEST_ROUND = 5
_MOST_ROUNDS = 200


class Courier:
    """Puts an item's results on its report, so they reach the controller with no shared disk."""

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
    items: dict[str, Work]
    try:
        server = server_of(config)
        # Imported while the server imports torch.
        from zerodim.conformance.engine.session import Session

        items = _items(Session(options, server, config.stash[STARTED], workers), workers)
    except BadInput as error:
        items = {"set-up": partial(Part, bad_input=str(error))}
    metafunc.parametrize("work", items.values(), ids=list(items))


def _items(session: Session, workers: int) -> dict[str, Work]:
    if not session.cells and session.options.shard_count == 1:
        raise BadInput("the operations chosen have no case in the dtypes chosen, on this torch")
    items: dict[str, Work] = {"survey": session.survey}
    items |= {"baseline": session.replay_baseline} if session.has_baseline else {}
    items |= {name: partial(session.run_bundle, cells) for name, cells in session.bundles.items()}
    seconds = session.options.seconds if session.cells else 0
    length = max(_SHORTEST_ROUND, seconds / _MOST_ROUNDS)
    # Twice as many as fit, so that no worker runs out while another still holds some.
    rounds = 2 * workers * math.ceil(seconds / length)
    return items | {f"round-{at}": partial(session.run_round, at, length) for at in range(rounds)}


def test_zerodim_suite(work: Work, request: pytest.FixtureRequest) -> None:
    part = work()
    request.node.stash[MESSAGE] = part.to_message()
    options, results = options_of(request.config), part.results
    failing = {"new": not options.update_baseline, "known": options.strict}
    found = [
        f"{each.id} ({each.count} cases)\n{each.case}"
        for each in results.findings
        if failing.get(each.status)
    ]
    if found or part.bad_input:
        pytest.fail(plain(part.bad_input or "\n".join(found)), pytrace=False)
    if not (results.summary["cases"] or results.environments or part.replays):
        pytest.skip(plain(results.cells[0].reason) if results.cells else "the time was up")
