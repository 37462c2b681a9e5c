"""ctc_loss, which sums over every alignment of a target with its input."""

from collections.abc import Sequence

from zerodim.reference.formulas.arrays import Array, NoFormula, integers, total
from zerodim.reference.formulas.functions import exp, log
from zerodim.reference.formulas.intervals import Interval, greatest
from zerodim.reference.formulas.losses import LOSS, MEAN, reduced
from zerodim.reference.formulas.table import Over, declare

Lengths = Array | Sequence[int] | int


def _integers(given: Lengths) -> list[int]:
    if isinstance(given, Array):
        return integers(given.items)
    return [given] if isinstance(given, int) else list(given)


def _log_of_sum(logarithms: Sequence[Interval]) -> Interval:
    most = greatest(logarithms)
    return most + log(total([exp(logarithm - most) for logarithm in logarithms]))


def _log_likelihood(
    frames: Sequence[Sequence[Interval]], labels: Sequence[int], blank: int
) -> Interval | None:
    """None if no alignment fits. A state is a place in the labels, with blanks around each."""
    states = [blank, *(own for label in labels for own in (label, blank))]
    reached = {at: frames[0][states[at]] for at in range(min(2, len(states)))}
    for frame in frames[1:]:
        before, reached = reached, {}
        for at, label in enumerate(states):
            may_skip = at > 1 and label != states[at - 2]
            sources = (at, at - 1, at - 2) if may_skip else (at, at - 1)
            if paths := [before[source] for source in sources if source in before]:
                reached[at] = _log_of_sum(paths) + frame[label]
    ends = [logarithm for at, logarithm in reached.items() if at >= len(states) - 2]
    return _log_of_sum(ends) if ends else None


def ctc(
    log_probs: Array,
    targets: Array,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: int = MEAN,
    zero_infinity: bool = False,
) -> Array:
    rows, every_label = log_probs.slices(-1), _integers(targets)
    durations, counts = _integers(input_lengths), _integers(target_lengths)
    classes = set(range(log_probs.shape[-1])) - {blank}
    if not (rows and all(durations) and classes.issuperset(every_label)):
        raise NoFormula
    losses = []
    for sample, (duration, count) in enumerate(zip(durations, counts, strict=True)):
        # The targets are padded rows, or follow each other.
        start = sample * targets.shape[1] if len(targets.shape) == 2 else sum(counts[:sample])
        frames = rows[sample :: len(durations)][:duration]
        likelihood = _log_likelihood(frames, every_label[start : start + count], blank)
        if likelihood is None and not zero_infinity:
            raise NoFormula
        loss = rows[0][0].of(0) if likelihood is None else -likelihood
        losses.append(loss / max(count, 1) if reduction == MEAN else loss)
    return reduced(Array(log_probs.shape[1:-1], losses), reduction)


declare(LOSS, Over.ARRAYS, {"ctc_loss": ctc})
