"""The pytest plug-in. It adds options, and does nothing else until zerodim's suite is collected."""

import json
import time
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pytest

from zerodim.conformance.commands.flags import RUN_FLAGS
from zerodim.conformance.commands.pytest_state import (
    OPTIONS,
    STARTED,
    item_of,
    options_of,
    profile_of,
)
from zerodim.conformance.plan.profiles import register_with_hypothesis


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("zerodim")
    for name, settings in RUN_FLAGS.items():
        group.addoption(f"--zerodim-{name}", dest=f"zerodim-{name}", **settings)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.stash.setdefault(STARTED, time.monotonic())
    if profile_of(config):
        register_with_hypothesis()


@pytest.hookimpl(tryfirst=True)
def pytest_collect_directory(path: Path, parent: pytest.Collector) -> pytest.Dir | None:
    """pytest would import this package as `conformance`, and put its siblings on sys.path."""
    if path.name == "conformance" and (path / "suite" / "test_zerodim_suite.py").is_file():
        return pytest.Dir.from_parent(parent, path=path)
    return None


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    config = node.config
    asked = any(config.getoption(f"zerodim-{name}") for name in RUN_FLAGS)
    if asked or profile_of(config) or OPTIONS in config.stash:
        if options_of(config).resumes:
            from zerodim.conformance.commands.relay import relay_of

            # It reads which items are done, and how long they took.
            relay_of(config)
        # A worker that replaces a dead one must not start the clock of `--time` again.
        spent = time.monotonic() - config.stash[STARTED]
        options = replace(options_of(config), seconds_spent=spent, remote=_has_remote(node))
        node.workerinput["zerodim"] = json.dumps(asdict(options))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any, ids: list[str]) -> None:
    if any(map(item_of, ids)):
        options_of(node.config).remote |= _has_remote(node)
    _announce(node.config, ids)


def _has_remote(node: Any) -> bool:
    """Whether any worker of the run may be on another machine."""
    specs = node.nodemanager.specs
    return any(
        not spec.popen or spec.via or spec.python or spec.chdir or spec.env for spec in specs
    )


def pytest_collection_finish(session: pytest.Session) -> None:
    config = session.config
    if not hasattr(config, "workerinput") and not config.option.collectonly:
        _announce(config, (item.nodeid for item in session.items))


def _announce(config: pytest.Config, ids: Iterable[str]) -> None:
    if items := list(filter(None, map(item_of, ids))):
        from zerodim.conformance.commands.relay import relay_of
        from zerodim.conformance.engine.events import Planned

        relay_of(config).collector.add(Planned(items))
