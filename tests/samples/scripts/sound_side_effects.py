import os
import random
import tempfile

import torch

log, seen = os.fdopen(os.memfd_create("log"), "w+"), []
shared = torch.zeros(2).share_memory_()
folder = tempfile.TemporaryDirectory()
path = os.path.join(folder.name, "notes")


def noisy(x):
    print("once")
    log.write("once")
    log.flush()
    seen.append(len(x))
    return x * random.random() + torch.rand(2)


def appends(x):
    with open(path, "a") as file:
        file.write("once")
    return x + 1


def counts(x):
    shared.add_(1)
    return x + 1


def asks(x):
    return x + torch.compiler.is_compiling()


random.seed(0)
torch.manual_seed(0)
for function in (noisy, appends, counts, asks):
    print(torch.compile(function, backend="eager")(torch.ones(2)))
log.seek(0)
with open(path) as notes:
    print(log.read(), notes.read(), seen, shared, random.random(), torch.rand(1))
