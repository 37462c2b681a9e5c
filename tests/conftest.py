from functools import cache

import pytest
from examining import HERE, server_in

from zerodim.conformance.runner.runner import Examiner


@pytest.fixture(scope="session")
def server():
    with server_in(HERE) as server:
        yield server


@pytest.fixture(scope="session")
def examiner_for(server):
    return cache(lambda target: Examiner(server, target))


@pytest.fixture(scope="session")
def cpu(examiner_for):
    return examiner_for("cpu")
