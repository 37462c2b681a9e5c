"""The flags of a run, declared once for `zerodim run` and for pytest's `--zerodim-…`."""

from typing import Any

TARGET_FLAGS: dict[str, dict[str, Any]] = {
    "target": {
        "action": "append",
        "metavar": "T",
        "help": "a device, a built-in target or package.module:name (default: cpu and any cuda)",
    },
    "python": {"metavar": "EXE", "help": "the interpreter, or environment, whose torch is tested"},
    "import": {"action": "append", "metavar": "MODULE", "help": "import this before any case"},
    "strict": {"action": "store_true", "help": "fail on known defects too"},
}

RUN_FLAGS: dict[str, dict[str, Any]] = {
    **TARGET_FLAGS,
    "profile": {"metavar": "NAME", "help": "smoke (the default), ci, nightly or exhaustive"},
    "op": {"action": "append", "metavar": "GLOB", "help": "only these operations"},
    "dtype": {"action": "append", "metavar": "D", "help": "only these dtypes"},
    "seed": {"metavar": "N", "help": "the fuzzer's seed (default: 0, or a fresh one for nightly)"},
    "time": {"metavar": "30m", "help": "go on fuzzing until this much time has passed"},
    "programs": {"metavar": "N", "help": "about how many whole programs a compiler gets"},
    "shard": {"metavar": "I/N", "help": "run the I-th of N parts, counted from 1"},
    "baseline": {"metavar": "FILE", "help": "findings that do not fail the run"},
    "update-baseline": {
        "action": "store_true",
        "help": "add this run's new findings to the baseline",
    },
    "fail-on": {
        "action": "append",
        "metavar": "SYMPTOM",
        "help": "fail only on these symptoms, such as crash,wrong-value; the rest are still shown",
    },
    "record": {"action": "store_true", "help": "store cases and observations for `zerodim judge`"},
    "resume": {"action": "store_true", "help": "go on with the run that was stopped in --out"},
    "out": {"metavar": "DIR", "help": "where the report goes (default: zerodim-report)"},
}
