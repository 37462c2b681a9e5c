import os
from functools import cache

import pytest
from examining import HERE, server_in

from zerodim.conformance.runner.runner import Runner

# Tests compare the findings of two runs, which must not depend on the machine's load.
os.environ["ZERODIM_TRIAGE_SECONDS"] = "600"


@pytest.fixture(scope="session")
def server():
    with server_in(HERE) as server:
        yield server


@pytest.fixture(scope="session")
def runner_for(server):
    return cache(lambda target: Runner(server, target))


@pytest.fixture(scope="session")
def cpu(runner_for):
    return runner_for("cpu")
