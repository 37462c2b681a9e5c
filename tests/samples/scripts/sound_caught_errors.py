import torch

for attempt in (
    lambda: torch.full((2,), 1e5, dtype=torch.half),
    lambda: torch.ones(2).fill_(torch.ones(2)),
    lambda: torch.ones(2).fill_("one"),
    lambda: torch.ones(2, requires_grad=True).add_(1),
    lambda: torch.ones(2)[5],
):
    try:
        attempt()
    except (RuntimeError, TypeError, IndexError) as error:
        print(type(error).__name__, str(error)[:40])
