from functools import cache

import pytest
from target_support import HERE, server_in

from zerodim.conformance.engine.rig import Rig


@pytest.fixture(scope="session")
def target_server():
    with server_in(HERE) as server:
        yield server


@pytest.fixture(scope="session")
def rig_for(target_server):
    return cache(lambda target: Rig(target_server, target))
