"""The conformance suite: one test item for each operation, dtype and target."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Generator
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.plugin import options_of
from zerodim.reference.errors import BadInput
from zerodim.reports import storage, terminal
from zerodim.reports.results import Results

if TYPE_CHECKING:
    from zerodim.conformance.engine.session import Session

Work = Callable[[], Results]

MESSAGE = pytest.StashKey[str]()
_ROUND_SECONDS = 5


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
    items: dict[str, Work | BadInput]
    try:
        server = Server(options.python)
        config.add_cleanup(server.close)
        # Imported while the server imports torch.
        from zerodim.conformance.engine.session import Session

        items = dict(
            _items(
                Session(options, server), getattr(config, "workerinput", {}).get("workercount", 1)
            )
        )
    except BadInput as error:
        items = {"set-up": error}
    metafunc.parametrize("work", items.values(), ids=list(items))


def _items(session: Session, workers: int) -> dict[str, Work]:
    if not session.cells and session.options.shard_count == 1:
        raise BadInput("the operations chosen have no case in the dtypes chosen, on this torch")
    items: dict[str, Work] = {"survey": session.survey}
    items |= {"-".join(cell): partial(session.run_cell, cell) for cell in session.cells}
    rounds = math.ceil(session.options.seconds / _ROUND_SECONDS) * workers if session.cells else 0
    items |= {
        f"round-{at}": partial(session.run_round, at, rounds, _ROUND_SECONDS)
        for at in range(rounds)
    }
    return items


def test_zerodim(work: Work | BadInput, request: pytest.FixtureRequest) -> None:
    if isinstance(work, BadInput):
        request.node.stash[MESSAGE] = json.dumps({"bad_input": str(work)})
        pytest.fail(terminal.plain(str(work)), pytrace=False)
    part = work()
    request.node.stash[MESSAGE] = json.dumps(storage.to_json(part))
    failing = {"new", "known"} if options_of(request.config).strict else {"new"}
    found = [
        f"{each.id} ({each.count} cases)\n{each.case}"
        for each in part.findings
        if each.status in failing
    ]
    if found:
        pytest.fail(terminal.plain("\n".join(found)), pytrace=False)
    if not part.summary["cases"] and not part.environments:
        pytest.skip(terminal.plain(part.cells[0].reason) if part.cells else "the time was up")
