from contextlib import closing

import pytest

from zerodim.conformance.engine.rig import Rig
from zerodim.conformance.executor.processes import Server


@pytest.fixture(scope="session")
def reference_server():
    with closing(Server()) as server:
        yield server


@pytest.fixture(scope="session")
def cpu(reference_server):
    return Rig(reference_server, "cpu")
