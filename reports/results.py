"""The content of `results.json`. Every report is rendered from this and nothing else."""

from dataclasses import dataclass, field
from enum import Enum

FORMAT = 1


class Word(str, Enum):
    """It is stored and shown as its value."""

    __str__, __repr__ = str.__str__, str.__repr__


class Outcome(Word):
    """How a case ends."""

    PASS = "pass"
    UNSPECIFIED = "unspecified"
    KNOWN = "known"
    BASELINED = "baselined"
    NEW = "new"
    UNSUPPORTED = "unsupported"
    NOT_RUN = "not_run"


class Basis(Word):
    """What a pass rests on."""

    VALUE = "right_value"
    METADATA = "right_metadata"
    """All that a target can show if it runs no kernels."""
    REFUSAL = "right_refusal"
    AGREEMENT = "agreed"
    """A lawful call gave what its witnesses give, which may all be wrong."""
    REFUSED_ALIKE = "refused_alike"
    """A lawful call raised, and the laws let it. No rule says that it should."""


class Severity(Word):
    """From the worst down."""

    HIGH = "high"
    """A crash, or a grossly wrong value in silence, in calls that people write."""
    MEDIUM = "medium"
    """The same in rare calls, or a missed check, or an error for an ordinary call."""
    LOW = "low"
    """A last place, the sign of a zero, or an error for a rare call."""
    INTENDED = "likely intended"
    """It breaks a rule, but PyTorch's maintainers are likely to call it a trade-off."""


class Symptom(Word):
    """How a finding shows, the most harmful first."""

    CRASH = "crash"
    HANG = "hang"
    STRAY_WRITE = "stray-write"
    WRONG_VALUE = "wrong-value"
    WRONG_DTYPE = "wrong-dtype"
    WRONG_SHAPE = "wrong-shape"
    WRONG_DEVICE = "wrong-device"
    WRONG_LAYOUT = "wrong-layout"
    MISSING_ERROR = "missing-error"
    INTERNAL_ASSERTION = "internal-assertion"
    SPURIOUS_ERROR = "spurious-error"
    WRONG_ERROR = "wrong-error"
    LOST_COVERAGE = "lost-coverage"
    ROUNDING = "rounding"


OUTCOMES, KINDS = tuple(Outcome), tuple(Symptom)
JUDGED = OUTCOMES[: OUTCOMES.index(Outcome.UNSUPPORTED)]
WITH_RESULT = (Basis.VALUE, Basis.METADATA, Basis.AGREEMENT)
STATUSES = (Outcome.NEW, Outcome.BASELINED, Outcome.KNOWN)
"""The outcomes that a finding can have."""
FATAL = {Symptom.CRASH, Symptom.HANG}
DISAGREEMENTS = ("law.implementations-agree", "law.fake-strides")
"""The rules whose findings show two implementations that differ, and blame neither."""


@dataclass
class Environment:
    """One target on one build of torch."""

    target: str
    torch: str = ""
    python: str = ""
    platform: str = ""
    device: str = ""
    capability: str = ""
    threads: int = 0
    imports: list[str] = field(default_factory=list)
    edition: str = ""
    notes: list[str] = field(default_factory=list)
    """What a reader must know to weigh the results, such as rules not yet run on hardware."""
    not_run: str = ""
    """Why the target ran nothing. A default run without a GPU says so here."""
    caveat: str = ""
    """A few words without which the verdict would mislead. They stand beside it."""
    numpy: bool | None = None
    declared_ops: list[str] | None = None
    declared_dtypes: list[str] | None = None
    blind_to: list[Symptom] = field(default_factory=list)
    """The symptoms that cannot show on this target."""
    packages: dict[str, str] = field(default_factory=dict)
    """The versions of what the backend loads, beside torch."""
    is_added: bool = False
    """Whether it was run unasked, for a user's fake kernels or decompositions. It may be idle."""


@dataclass
class Cell:
    """One operation in one dtype on one target."""

    target: str
    torch: str
    op: str
    dtype: str
    counts: dict[Outcome, int] = field(default_factory=dict)
    """Cases by outcome; zeros are left out."""
    reason: str = ""
    """Why cases were unsupported or not run."""
    exhaustive: str = ""
    """The inputs that were all tried, or nothing where they were sampled."""
    seconds: float = 0.0
    has_kernel: bool | None = None
    """Whether no plain call was refused as not implemented. Nothing, if none was tried."""
    starved: bool = False
    """Whether `--time` left it only its first few cases."""
    passes: dict[Basis, int] = field(default_factory=dict)
    """The cases that passed, by what that rests on. Older results lack this and all below."""
    returned: bool = False
    """Whether any call that was judged did."""
    error: str = ""
    """What the first one raised, if none did."""
    operators: list[str] = field(default_factory=list)
    """Those that a case called by name, and whose result passed."""
    passed: str = ""
    """The digests of the first cases that passed, for `diff`. See `digests.py`."""
    fell_back: int = 0
    """Of the cases that were not run, those that ran in part or whole elsewhere."""


@dataclass
class WrongElement:
    """One element that differs. Bits are hexadecimal, one string for each component."""

    where: str
    expected: str
    observed: str
    expected_bits: list[str] = field(default_factory=list)
    observed_bits: list[str] = field(default_factory=list)
    fields: list[int] = field(default_factory=list)
    """Widths of sign, exponent and mantissa (any may be 0), or one width for an integer."""


@dataclass
class Slot:
    """One element of a storage, in a picture of a stray or missed write."""

    offset: int
    before: str
    expected: str
    observed: str
    written: bool
    """Whether the reference writes here."""
    wrong: bool


@dataclass
class Reasoning:
    """One step of the case, as the reference sees it."""

    source: str
    outcome: str
    notes: list[str] = field(default_factory=list)
    """The rules applied, each as `rule id: what it decided`."""


@dataclass
class Reach:
    """How often a finding showed in one cell."""

    op: str
    dtype: str
    count: int
    failed: str = ""
    """The digests of some of those cases."""


@dataclass
class Finding:
    """Every mismatch with one cause on one target, shown by its smallest case."""

    id: str
    status: Outcome
    kind: Symptom
    op: str
    dtype: str
    target: str
    torch: str
    count: int
    case: str
    repro: str = ""
    """The path of the repro script, inside the report's folder."""
    repro_source: str = ""
    confirmation: str = "unconfirmed"
    """`confirmed` if the repro failed in a fresh process, `flaky` if it did not."""
    title: str = ""
    family: str = ""
    rule: str = ""
    expected: str = ""
    observed: str = ""
    elements: list[WrongElement] = field(default_factory=list)
    storage: list[Slot] = field(default_factory=list)
    steps: list[Reasoning] = field(default_factory=list)
    reach: list[Reach] = field(default_factory=list)
    reason: str = ""
    """Why a known deviation is wrong, or a baseline entry's reason."""
    link: str = ""
    releases: str = ""
    eager_cpu: str = ""
    """On other targets: `wrong` (the defect is inherited), `right`, or nothing if not tried."""
    command: str = ""
    """The command line that meets this finding again."""
    rank: list[int] = field(default_factory=list)
    """Sorts examples of one finding: a merge keeps the least, whatever the order of the parts."""
    draft: str = ""
    """The path of the Markdown draft of an upstream report, inside the report's folder."""
    way: str = ""
    """How it fails, within its kind: `sign`, `gross`, or the pattern of an error."""
    condition: dict[str, list[str]] = field(default_factory=dict)
    """What a case needs in order to fail so. A known deviation has its condition in code."""
    output: str = ""
    """The last of what the target printed while it ran the case."""
    severity: Severity | None = None
    """Of a known deviation."""
    error: str = ""
    """The whole of what the target raised, where `observed` has only its first line."""
    standalone: str = ""
    """The repro with the backend's own functions in place of an import of its module."""
    stage: str = ""
    """The first stage of a compiler that is wrong on the case."""
    sites: list[str] = field(default_factory=list)
    """Where a traced script made the call, each as `file:line`."""
    inner_call: dict[str, str] = field(default_factory=dict)
    """The traits of a plain `item` or `fill_` whose own failure accounts for this one."""
    summary: str = ""
    """The call and what is wrong with it. With the condition, it makes the title."""
    deciding_rule: str = ""
    """The rule that made the expected value of the scalar, where that is what went wrong."""
    test: str = ""
    """A regression test for PyTorch's own suite: a method that takes `device`."""
    examined: bool = True
    """False if its case was not varied, so that its condition is only what was seen to fail."""
    calls: list[str] = field(default_factory=list)
    """Where two calls disagree, those that gave `expected` and `observed`. Either may be wrong."""

    @property
    def sides(self) -> list[tuple[str, str]]:
        """What was expected and what was observed, each after its label."""
        labels = self.calls or ("Expected", "Observed")
        return list(zip(labels, (self.expected, self.observed), strict=False))


@dataclass
class RuleUse:
    """A rule of the reference, and how many judged cases consulted it."""

    id: str
    statement: str
    ground: str
    kind: str = "rule"
    """`rule` or `latitude`."""
    cases: int = 0
    note: str = ""


@dataclass(frozen=True, order=True)
class OperatorUse:
    """How one operator of the build is judged."""

    name: str
    tier: str
    """`modelled`, `lawful` or `left out`."""
    detail: str = ""
    """The kind of its laws, or why it is left out."""
    op: str = ""
    """The operation whose cells try it."""


@dataclass(frozen=True, order=True)
class Notice:
    """Something that needs a person's eye and is no finding."""

    kind: str
    """`deviation-fixed`, `baseline-passes`, and the others that docs/reports.md lists."""
    subject: str
    target: str
    text: str
    torch: str = ""
    """The release that it is about. A merge fills this in where it is left out."""


@dataclass
class Run:
    """How the results came about."""

    version: str = ""
    profile: str = ""
    seed: int = 0
    strict: bool = False
    ops: list[str] = field(default_factory=list)
    dtypes: list[str] = field(default_factory=list)
    shards: list[int] = field(default_factory=lambda: [1])
    """Which of the `shard_count` shards these results hold, counted from 1."""
    shard_count: int = 1
    started: str = ""
    seconds: float = 0.0
    incomplete: list[str] = field(default_factory=list)
    """Why the run is incomplete. Missing shards of a merge are listed here too."""
    fail_on: list[Symptom] = field(default_factory=list)
    """The symptoms that fail the run, unless all do."""
    hypothesis: str = ""
    baseline: str = ""
    """A digest of the user's baseline."""
    time_limit: float = 0.0


@dataclass
class Results:
    run: Run = field(default_factory=Run)
    environments: list[Environment] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    rules: list[RuleUse] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    operators: list[OperatorUse] = field(default_factory=list)
    families: dict[str, str] = field(default_factory=dict)
    """That of each operation."""

    @property
    def summary(self) -> dict[str, int]:
        """Cases by outcome, and as `cases` the number that were executed and judged."""
        totals: dict[str, int] = dict.fromkeys(OUTCOMES, 0)
        for cell in self.cells:
            for outcome, count in cell.counts.items():
                totals[outcome] += count
        return {"cases": sum(totals[outcome] for outcome in JUDGED), **totals}

    @property
    def passes(self) -> dict[str, int]:
        return {basis: sum(cell.passes.get(basis, 0) for cell in self.cells) for basis in Basis}

    def is_failed_by(self, finding: Finding) -> bool:
        failing = (Outcome.NEW, Outcome.KNOWN) if self.run.strict else (Outcome.NEW,)
        return finding.status in failing and finding.kind in (self.run.fail_on or KINDS)

    @property
    def exit_status(self) -> int:
        if self.run.incomplete:
            return 3
        return int(any(map(self.is_failed_by, self.findings)))
