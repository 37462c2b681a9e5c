"""A run's options, checked. They are plain data, so that they reach remote workers."""

import hashlib
import os
import re
import secrets
import shlex
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from zerodim.conformance.plan.profiles import PREFIX, PROFILES
from zerodim.reference.errors import BadInput, unknown_name
from zerodim.reference.numeric.dtypes import dtype_named
from zerodim.reports.results import KINDS

if TYPE_CHECKING:
    from zerodim.reference.operators.catalogue import Catalogue

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}


@dataclass
class Options:
    targets: list[str] = field(default_factory=list)
    """Empty for the default: cpu, and cuda if there is one."""
    python: str | None = None
    imports: list[str] = field(default_factory=list)
    strict: bool = False
    profile: str = "smoke"
    ops: list[str] = field(default_factory=list)
    dtypes: list[str] = field(default_factory=list)
    seed: int = 0
    seconds: float = 0.0
    programs: int | None = None
    """For a compiler, in place of the profile's number."""
    shard: int = 1
    shard_count: int = 1
    baseline: str | None = None
    update_baseline: bool = False
    fail_on: list[str] = field(default_factory=list)
    record: bool = False
    out: str = "zerodim-report"
    baseline_text: str = ""
    corpus_text: str = ""
    """What the files hold, since a remote worker cannot open them."""
    seconds_spent: float = 0.0
    """How long the run had been going when this worker was started."""
    hides_items: bool = False
    """Whether nobody sees pytest's items, so that one may hold several cells."""
    remote: bool = False
    """Whether workers may have a device that the controller lacks, and so try their own repros."""
    resumes: bool = False
    done: list[str] = field(default_factory=list)
    """The items that had ended before the run was resumed."""
    tested: dict[str, list[str]] = field(default_factory=dict)
    """What they ran on: by name, each digest that a worker's `Fingerprint` had."""

    @property
    def part(self) -> tuple[int, int]:
        return self.shard, self.shard_count

    @property
    def keeps_corpus(self) -> bool:
        return self.profile == "nightly"

    @property
    def foreign_ops(self) -> list[str]:
        """The patterns for operators from outside ATen."""
        return [pattern for pattern in self.ops if "::" in pattern]

    @property
    def ops_to_read(self) -> list[str] | None:
        """None if the run has no use for the build's schemas, which take a while to read."""

        from zerodim.reference.operators.catalogue import SNAPSHOT
        from zerodim.strategies.feeding import generated_feeds

        generated = generated_feeds(SNAPSHOT)
        chosen = any(is_named(op, pattern) for pattern in self.ops for op in generated)
        return self.foreign_ops if chosen or self.foreign_ops or not self.ops else None

    @property
    def baseline_digest(self) -> str:
        words = " ".join(self.baseline_text.split())
        return hashlib.sha256(words.encode()).hexdigest()[:12] if words else ""

    def chooses(self, op: str) -> bool:
        return not self.ops or any(is_named(op, pattern) for pattern in self.ops)

    def command_for(self, target: str, op: str, dtype: str) -> str:
        """The command line that runs one cell again."""
        words = ["zerodim", "run", "--target", target, "--op", op, "--dtype", dtype]
        words += ["--profile", self.profile, "--seed", str(self.seed)]
        words += [] if self.programs is None else ["--programs", str(self.programs)]
        words += ["--python", self.python] if self.python else []
        words += ["--baseline", self.baseline] if self.baseline else []
        return shlex.join(words + [word for name in self.imports for word in ("--import", name)])


def options_from(flags: Mapping[str, Any]) -> Options:
    """Takes the values of `flags.RUN_FLAGS`, by name. Those left out get their defaults."""
    profile = (flags.get("profile") or "smoke").lower().removeprefix(PREFIX)
    if profile not in PROFILES:
        raise unknown_name("profile", profile, PROFILES)
    if flags.get("update-baseline") and not flags.get("baseline"):
        raise BadInput("--update-baseline needs --baseline FILE")
    shard, shard_count = _shard(flags.get("shard") or "1/1")
    options = Options(
        targets=_listed(flags.get("target")),
        python=_interpreter(flags.get("python")),
        imports=_listed(flags.get("import")),
        strict=bool(flags.get("strict")),
        profile=profile,
        ops=_operations(_listed(flags.get("op"))),
        dtypes=list(dict.fromkeys(dtype_named(name).name for name in _listed(flags.get("dtype")))),
        seed=_seed(flags.get("seed"), PROFILES[profile].repeatable),
        seconds=_duration(flags["time"]) if flags.get("time") is not None else 0.0,
        programs=_count(flags.get("programs")),
        shard=shard,
        shard_count=shard_count,
        baseline=flags.get("baseline"),
        update_baseline=bool(flags.get("update-baseline")),
        fail_on=list(map(_symptom, _listed(flags.get("fail-on")))),
        record=bool(flags.get("record")),
        out=os.path.expanduser(flags.get("out") or Options.out),
    )
    _read_files(options)
    return options


def _read_files(options: Options) -> None:
    """A damaged file stops the run before it starts."""
    if options.baseline is not None:
        from zerodim.conformance.stored import baseline

        path = options.baseline = os.path.expanduser(options.baseline)
        if options.update_baseline and not os.access(os.path.dirname(path) or ".", os.W_OK):
            raise BadInput(f"cannot write the baseline {path}: its folder is missing or read-only")
        if os.path.exists(path) or not options.update_baseline:
            options.baseline_text = baseline.read(path)
            baseline.parse(options.baseline_text, path)
    if options.keeps_corpus:
        from zerodim.conformance.stored import corpus

        options.corpus_text = corpus.read(options.out)
        corpus.samples_of(options.corpus_text, os.path.join(options.out, corpus.FILE_NAME))


def _listed(values: list[str] | None) -> list[str]:
    parts = (part.strip() for value in values or () for part in value.strip(", ").split(","))
    return list(dict.fromkeys(parts))


def _symptom(given: str) -> str:
    if (name := given.lower().replace("_", "-").replace(" ", "-")) not in KINDS:
        raise unknown_name("symptom", name, KINDS)
    return name


def _interpreter(given: str | None) -> str | None:
    if given is None:
        return None
    path = os.path.expanduser(given)
    found = shutil.which(path) or shutil.which(os.path.join(path, "bin", "python"))
    if found is None:
        raise BadInput(f"--python {given}: no such program")
    # Not resolved: a virtual environment's python is a link, and its own path is what counts.
    return found


def _operations(patterns: list[str]) -> list[str]:
    if not patterns:
        return []

    from zerodim.reference.operators.catalogue import SNAPSHOT

    plain = list(map(_operation, patterns))
    # Only the build knows its other operators, so those are looked for once it has started.
    require_operations([pattern for pattern in plain if "::" not in pattern], SNAPSHOT)
    return plain


def _operation(given: str) -> str:
    from zerodim.reference.operators.catalogue import SNAPSHOT

    if match := re.fullmatch(r"(?:(?:torch\.ops\.)?aten\.|aten::)([^.]+)(?:\.(.+))?", given):
        return _aten_operation(match[1], match[2], SNAPSHOT)
    if match := re.fullmatch(r"(?:torch\.ops\.(\w+)\.|(\w+)::)([^.]+)(?:\.\w+)?", given):
        return f"{match[1] or match[2]}::{match[3]}"
    prefix = re.match(r"(?:torch\.|nn\.|functional\.|init\.|tensor\.|f\.)*", given.lower())
    assert prefix
    name = re.sub(r"^(special|linalg|fft)\.", r"\1_", given.lower()[prefix.end() :])
    # F.nll_loss calls another operator than the one of its name.
    is_function = prefix[0].endswith(("f.", "functional.")) or name not in SNAPSHOT.ops
    function = SNAPSHOT.forms.get(f"F.{name}")
    return function.op.name if function and is_function else name


def _aten_operation(name: str, overload: str | None, catalogue: "Catalogue") -> str:
    """An overload stands for all of its operator's. Only the build knows a later release's."""
    if name not in catalogue.operators:
        return f"aten::{name}"
    known = [own.name for own in catalogue.operators[name].overloads]
    if overload and not any(fnmatchcase(own, overload) for own in known):
        raise BadInput(f"aten::{name} has no overload {overload!r}, but {', '.join(known)}")
    return name if catalogue.ops[name].tier == "left out" else catalogue.cell_name(name)


def is_named(op: str, pattern: str) -> bool:
    return fnmatchcase(op.removeprefix("aten::").lower(), pattern.removeprefix("aten::").lower())


def require_operations(patterns: Iterable[str], catalogue: "Catalogue") -> None:
    from zerodim.strategies.feeding import all_feeds

    known = all_feeds(catalogue)
    functions = {call.removeprefix("F.") for call in catalogue.forms if call.startswith("F.")}
    for pattern in (pattern.removeprefix("aten::") for pattern in patterns):
        if any(is_named(op, pattern) for op in known):
            continue
        if "::" in pattern:
            pattern = next((op for op in catalogue.ops if is_named(op, pattern)), pattern)
        if pattern not in catalogue.ops:
            raise unknown_name("operation", pattern, [*known, *functions])
        if (op := catalogue.ops[pattern]).tier == "left out":
            raise BadInput(f"{pattern} is left out: {op.detail}")
        raise BadInput(f"the cases of {pattern} are under --op {catalogue.cell_name(pattern)}")


def _seed(given: str | None, repeatable: bool) -> int:
    if given is None:
        return 0 if repeatable else secrets.randbelow(2**32)
    if not re.fullmatch(r"-?\d{1,30}", given.strip()):
        raise BadInput(f"--seed {given!r} is not an integer")
    return int(given)


def _count(given: str | None) -> int | None:
    if given is not None and not re.fullmatch(r"\d{1,7}", given.strip()):
        raise BadInput(f"--programs {given!r} is not a number from 0 to 9999999")
    return None if given is None else int(given)


def _duration(given: str) -> float:
    text = given.strip().lower()
    parts = re.findall(r"(\d+(?:\.\d+)?) ?([smh]?)(?:ec|in)?", text)
    well_formed = re.fullmatch(r"\d+(\.\d+)?|(\d+(\.\d+)? ?(s|sec|m|min|h) ?)+", text)
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if not well_formed or not seconds:
        raise BadInput(f"--time {given!r} is not a duration such as 90s, 30m or 1h30m")
    return float(seconds)


def _shard(given: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", given.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise BadInput(f"--shard {given!r} is not I/N with I from 1 to N")
    return int(match[1]), int(match[2])
