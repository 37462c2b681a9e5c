"""The options of a run: new ones, or under `--resume` those of the run that was stopped."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from zerodim.conformance import __version__
from zerodim.conformance.plan.options import Options, options_from
from zerodim.reference.errors import BadInput
from zerodim.reports.storage import converted

JOURNAL = "unfinished.jsonl"
HEADER = {"format": 1, "generator": "zerodim", "content": "unfinished run", "version": __version__}

_FIELDS = {
    **{
        name: name
        for name in ("python", "strict", "profile", "seed", "baseline", "record", "programs")
    },
    "target": "targets",
    "import": "imports",
    "op": "ops",
    "dtype": "dtypes",
    "time": "seconds",
    "shard": "part",
    "fail-on": "fail_on",
    "update-baseline": "update_baseline",
}
"""By flag, where the options keep it."""


def options_of_run(flags: Mapping[str, Any]) -> Options:
    given = options_from(flags)
    if not flags.get("resume"):
        return given
    stored = _stored(Path(given.out) / JOURNAL)
    for flag, name in _FIELDS.items():
        if flags.get(flag) and getattr(given, name) != getattr(stored, name):
            raise BadInput(
                f"--{flag} differs from that of the run in {given.out}. Leave it out: --resume "
                "takes the options of that run"
            )
    if stored.baseline:
        from zerodim.conformance.stored import baseline

        text = baseline.read(stored.baseline) if os.path.exists(stored.baseline) else ""
        if replace(stored, baseline_text=text).baseline_digest != stored.baseline_digest:
            raise BadInput(f"cannot resume: the baseline {stored.baseline} has changed")
    return replace(stored, out=given.out, resumes=True)


def _stored(path: Path) -> Options:
    try:
        with path.open("rb") as file:
            header = json.loads(file.readline())
        options = header.pop("options")
        if header != HEADER:
            raise BadInput(
                f"cannot resume: {path} is of zerodim {header['version']}, whose cases differ. "
                "Finish the run with that version, or start it again"
            )
        return converted(options, Options)
    except OSError as error:
        cause = "no unfinished run is there" if type(error) is FileNotFoundError else error.strerror
        raise BadInput(f"cannot resume from {path.parent}: {cause}") from None
    except (ValueError, LookupError, AttributeError, TypeError) as error:
        raise BadInput(f"{path}, line 1: damaged: {error}") from None
