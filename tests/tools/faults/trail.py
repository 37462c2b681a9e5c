"""The control's record of the cases on which each fault would have taken its faulty branch.

Every other case runs as on sound PyTorch, so a measurement need not run it again for each fault.
"""

import os
import pickle

VARIABLE = "ZERODIM_FAULT_TRAIL"


def recorder():
    """For the executor: a `strikes` that takes notes and always declines."""
    if VARIABLE not in os.environ:
        return lambda fault: False
    from zerodim.conformance.targets.target import Target

    descriptor = os.open(os.environ[VARIABLE], os.O_WRONLY | os.O_APPEND)
    observe, met = Target.observe, set()

    def observe_and_note(target, case, *rest):
        met.clear()
        observation = observe(target, case, *rest)
        if met:
            os.write(descriptor, pickle.dumps((case, sorted(met))))
        return observation

    Target.observe = observe_and_note
    return lambda fault: met.add(fault.name)


def taken(path):
    """Empties the record. Each entry is a case and the names of the faults that it met."""
    entries = []
    with open(path, "r+b") as file:
        while file.peek(1):
            entries.append(pickle.load(file))
        file.truncate(0)
    return entries
