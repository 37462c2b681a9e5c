"""How long a user waits for a planted fault to show, in `smoke` and in OpInfo's inputs."""

import math
import statistics
import time
from collections import Counter
from contextlib import closing
from random import Random

from faults.__main__ import opinfo_results
from faults.registry import FAULTS
from measuring import row, timed

from zerodim.conformance.engine.events import CellJudged
from zerodim.conformance.engine.session import Session
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.plan.options import Options


def drawn_faults(count, seed):
    """A hang costs the length of a timeout, and no CPU time."""
    names = [name for name, own in FAULTS.items() if own.target == "cpu" and own.family != "hang"]
    return Random(seed).sample(sorted(names), min(count, len(names)))


class Planted:
    """The items of `smoke` on a torch that has these faults."""

    def __init__(self, server, names):
        imports = [f"faults.planted.{name}" for name in names]
        self._session = Session(Options(targets=["cpu"], imports=imports), server, time.monotonic())
        self.items = self._session.items()

    def finds(self, item):
        events = list(self.items[item]())
        return any(event.failures for event in events if isinstance(event, CellJudged))

    def close(self):
        self._session.runners["cpu"].executor.close()


def seconds_in_smoke(server, names):
    """By fault, the CPU seconds up to the end of the first item in which it gives a new failure.

    One run has all the faults that are not found yet, and ends once the median is known. Telling
    them apart is not timed. An item that fails without any fault finds none.
    """
    found, seconds = {}, Counter()
    alone = {name: Planted(server, [name]) for name in names}
    sound, together = Planted(server, []), Planted(server, names)
    for item in list(together.items):
        with timed(seconds, "run"):
            has_failed = together.finds(item)
        if has_failed and not sound.finds(item):
            for name in [name for name in alone if alone[name].finds(item)]:
                found[name] = seconds["run"]
                alone.pop(name).close()
            if len(found) > len(names) / 2:
                break
            together.close()
            together = Planted(server, alone)
    return found


def median_wait(names, seconds):
    """A fault that is not found counts as an endless wait."""
    return statistics.median(seconds.get(name, math.inf) for name in names)


def spelled(wait):
    return f"{wait:.1f}" if wait < math.inf else "never"


def first_finding(count, seed):
    names = drawn_faults(count, seed)
    with closing(Server()) as server:
        ours = median_wait(names, seconds_in_smoke(server, names))
    exposed = opinfo_results(names)["exposed"]
    theirs, of_exposed = median_wait(names, exposed), median_wait(exposed or names, exposed)
    row(
        f"CPU seconds of `smoke` to the first finding, the median of {len(names)} planted faults",
        spelled(ours),
        f"{spelled(theirs)} for OpInfo's inputs, and {spelled(of_exposed)} for the "
        f"{len(exposed)} that they expose",
        f"{ours / theirs:.2f}×" if max(ours, theirs) < math.inf else "",
    )
