"""Deaths and cases not run, as format 1 has them: partly in words, which are read only here."""

from zerodim.conformance.executor.protocol import Died, Ending, NotRun, Obstacle, Raised

_STRAY = " that no one case explains"
_ENDINGS = {"hang": Ending.HANG, "loss of the device": Ending.LOST_DEVICE}
_DTYPE_DECLINED = " does not survive a round trip to the device"
_BUILD = "the call needs a real CUDA device"


def fields_of(record: Died | NotRun) -> tuple[object, ...]:
    if isinstance(record, Died):
        return record.how, record.output
    fields = record.reason, record.is_targets_fault, record.failed_call, record.is_declined
    return (*fields, True) if record.obstacle is Obstacle.FELL_BACK else fields


def death_from(how: str, output: str = "") -> Died:
    cause = how.removesuffix(_STRAY)
    return Died(_ENDINGS.get(cause, cause), output, is_stray=cause != how)


def not_run_from(
    reason: str,
    lost: bool = False,
    failed_call: tuple[int, Raised] | None = None,
    declined: bool = False,
    fell_back: bool = False,
) -> NotRun:
    if lost:
        obstacle = Obstacle.TARGETS_FAULT
    elif fell_back:
        obstacle = Obstacle.FELL_BACK
    elif declined:
        obstacle = Obstacle.DTYPE_DECLINED if _DTYPE_DECLINED in reason else Obstacle.DECLINED
    else:
        obstacle = Obstacle.BUILD if reason == _BUILD else Obstacle.LIMIT
    return NotRun(reason, obstacle, failed_call)
