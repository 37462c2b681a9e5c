import platform
import shutil

import pytest

from cuda_runtime.build import compile_runtime
from cuda_runtime.tests.driver import Runtime, fat_binary


@pytest.fixture(scope="session")
def library(tmp_path_factory, worker_id):
    """Compiled by whichever worker comes first."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        pytest.skip("the stand-in runtime needs x86-64 Linux")
    import fcntl

    folder = tmp_path_factory.getbasetemp()
    path = (folder if worker_id == "master" else folder.parent) / "cuda_runtime.so"
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            compile_runtime(path, "-O1")
    return path


@pytest.fixture
def start(library, tmp_path_factory):
    """Starts a runtime with a state of its own, in which these fat binaries are registered."""

    def start(*binaries):
        return Runtime(shutil.copy(library, tmp_path_factory.mktemp("runtime")), binaries)

    return start


@pytest.fixture(scope="session")
def interpreter(library):
    return Runtime(library, [fat_binary(b".version 8.8\n")])


@pytest.fixture
def gpu(interpreter):
    yield interpreter
    interpreter.reset()
