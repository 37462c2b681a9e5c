"""What the plug-in, the suite and the relay share in one pytest session. It imports little."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import pytest

from zerodim.conformance.commands.flags import RUN_FLAGS
from zerodim.conformance.plan.profiles import PREFIX

if TYPE_CHECKING:
    from zerodim.conformance.executor.processes import Server
    from zerodim.conformance.plan.options import Options

OPTIONS: pytest.StashKey[Options] = pytest.StashKey()
STARTED: pytest.StashKey[float] = pytest.StashKey()
_SERVER: pytest.StashKey[Server] = pytest.StashKey()


def profile_of(config: pytest.Config) -> str | None:
    name: str = config.getoption("--hypothesis-profile", None) or ""
    return name.removeprefix(PREFIX) if name.startswith(PREFIX) else None


def options_of(config: pytest.Config) -> Options:
    """The controller reads them once, so that a fresh seed is the same in every worker."""
    from zerodim.conformance.engine.journal import options_of_run
    from zerodim.conformance.plan.options import Options
    from zerodim.reference.errors import BadInput

    sent = getattr(config, "workerinput", {}).get("zerodim")
    if sent and OPTIONS not in config.stash:
        config.stash[OPTIONS] = Options(**json.loads(sent))
    if OPTIONS not in config.stash:
        flags = {name: config.getoption(f"zerodim-{name}") for name in RUN_FLAGS}
        try:
            config.stash[OPTIONS] = options_of_run(
                {**flags, "profile": flags["profile"] or profile_of(config)}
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


def item_of(nodeid: str) -> str:
    """The name of the run's item that a test stands for, if it is one of the suite's."""
    return nodeid.partition("::test_zerodim_suite[")[2].removesuffix("]")
