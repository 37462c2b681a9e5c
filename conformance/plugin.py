"""The pytest plug-in. It adds options, and does nothing else until zerodim's suite is collected."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from zerodim.conformance.flags import RUN_FLAGS
from zerodim.conformance.profiles import PREFIX, register_with_hypothesis

if TYPE_CHECKING:
    from zerodim.conformance.executor.processes import Server
    from zerodim.conformance.options import Options

SUITE_TEST = "::test_zerodim_suite["
OPTIONS: pytest.StashKey[Options] = pytest.StashKey()
STARTED: pytest.StashKey[float] = pytest.StashKey()
_SERVER: pytest.StashKey[Server] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("zerodim")
    for name, settings in RUN_FLAGS.items():
        group.addoption(f"--zerodim-{name}", dest=f"zerodim-{name}", **settings)


def _profile(config: pytest.Config) -> str | None:
    name: str = config.getoption("--hypothesis-profile", None) or ""
    return name.removeprefix(PREFIX) if name.startswith(PREFIX) else None


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.stash.setdefault(STARTED, time.monotonic())
    if _profile(config):
        register_with_hypothesis()


@pytest.hookimpl(tryfirst=True)
def pytest_collect_directory(path: Path, parent: pytest.Collector) -> pytest.Dir | None:
    """pytest would import this package as `conformance`, and put its siblings on sys.path."""
    if path.name == "conformance" and (path / "suite" / "test_zerodim_suite.py").is_file():
        return pytest.Dir.from_parent(parent, path=path)
    return None


def options_of(config: pytest.Config) -> Options:
    """The controller reads them once, so that a fresh seed is the same in every worker."""
    from zerodim.conformance.options import Options, options_from
    from zerodim.reference.errors import BadInput

    sent = getattr(config, "workerinput", {}).get("zerodim")
    if sent and OPTIONS not in config.stash:
        config.stash[OPTIONS] = Options(**json.loads(sent))
    if OPTIONS not in config.stash:
        flags = {name: config.getoption(f"zerodim-{name}") for name in RUN_FLAGS}
        try:
            config.stash[OPTIONS] = options_from(
                {**flags, "profile": flags["profile"] or _profile(config)}
            )
        except BadInput as error:
            pytest.exit(f"zerodim: {error}", returncode=2)
    return config.stash[OPTIONS]


def server_of(config: pytest.Config) -> Server:
    from zerodim.conformance.executor.processes import Server

    if _SERVER not in config.stash:
        server = config.stash[_SERVER] = Server(options_of(config).python)
        config.add_cleanup(server.close)
    return config.stash[_SERVER]


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    config = node.config
    asked = any(config.getoption(f"zerodim-{name}") for name in RUN_FLAGS)
    if asked or _profile(config) or OPTIONS in config.stash:
        # A worker that replaces a dead one must not start the clock of `--time` again.
        spent = time.monotonic() - config.stash[STARTED]
        spec = node.gateway.spec
        remote = bool(not spec.popen or spec.via or spec.python or spec.chdir or spec.env)
        options = replace(options_of(config), seconds_spent=spent, remote=remote)
        node.workerinput["zerodim"] = json.dumps(asdict(options))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any, ids: list[str]) -> None:
    _conduct(node.config, ids)


def pytest_collection_finish(session: pytest.Session) -> None:
    config = session.config
    if not hasattr(config, "workerinput") and not config.option.collectonly:
        _conduct(config, (item.nodeid for item in session.items))


def _conduct(config: pytest.Config, ids: Iterable[str]) -> None:
    ours = [name for name in ids if SUITE_TEST in name]
    if ours:
        from zerodim.conformance.engine.conductor import conductor_of

        conductor_of(config).expect(ours)
