"""Gathers a run's events into its results, and writes the report."""

import importlib.metadata
import math
import shlex
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import datetime, timezone
from pathlib import Path

from zerodim.conformance import __version__
from zerodim.conformance.engine.assessment import Assessment
from zerodim.conformance.engine.events import (
    SET_UP,
    SURVEY,
    Broke,
    CannotStart,
    CellJudged,
    Event,
    ItemEnded,
    Loaded,
    Planned,
    Replayed,
    Surveyed,
)
from zerodim.conformance.engine.interrupts import Interrupts
from zerodim.conformance.engine.journal import Journal
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.plan.effort import Forecast
from zerodim.conformance.plan.options import Options
from zerodim.conformance.stored import corpus, recording
from zerodim.conformance.stored.baseline_update import accepted, update
from zerodim.conformance.triage.findings import confirm, due_for_a_try
from zerodim.conformance.triage.grouping import allowance
from zerodim.conformance.triage.pool import InProcess, Pool, runners_on
from zerodim.reference.errors import BadInput, CannotFinish
from zerodim.reports import output, terminal
from zerodim.reports.columns import judged
from zerodim.reports.coverage import gaps
from zerodim.reports.results import Results, Run, Symptom
from zerodim.reports.text import plain

_CHECKPOINT_SECONDS = 60
_FOR_REPROS = 0.9
"""How much of triage's time may have passed when the last one starts."""


class Collector:
    def __init__(self, options: Options, started: float) -> None:
        self.directory = Path(options.out).absolute()
        self._claim = output.claim(options.out)
        self.options = options
        self.interrupts = Interrupts()
        self.status = 3
        self.summary = ""
        self.error = ""
        """Why there is no report."""
        self.problems: list[str] = []
        self.planned: set[str] = set()
        self.ended: set[str] = set()
        self.cases = 0
        self.forecast = Forecast()
        self.searching_since = started
        self.is_examining = False
        self.on_progress: Callable[[], object] = lambda: None
        self._recorder = recording.RecordingWriter(self.directory) if options.record else None
        self._assessment = Assessment(options)
        self.triage = self._assessment.triage
        self._outdated: set[tuple[str, str]] = set()
        self._confirmations: dict[str, str] = {}
        self._began = datetime.now(timezone.utc).isoformat(timespec="seconds")
        self.started = self._checkpoint_due = started
        self._journal = Journal(self.directory)
        self._of_item: list[Event] = []
        self._loaded: list[Event] = []
        """Kept for the next item that goes into the journal."""
        self._has_folder = options.resumes
        self._is_examined = False
        if options.resumes:
            self._catch_up()

    def _catch_up(self) -> None:
        seconds, self.options.tested = 0.0, {}
        for event in self._journal.events():
            self._take(event)
            if isinstance(event, ItemEnded):
                seconds = event.seconds
            for name, digest in event.digests.items() if isinstance(event, Loaded) else ():
                self.options.tested.setdefault(name, []).append(digest)
        self.planned |= self.ended
        self.options.done = sorted(self.ended)
        self.started -= seconds

    def add(self, event: Event) -> None:
        with self.interrupts.deferred():
            self._take(event)
            match event:
                case Planned(items) if items != [SET_UP]:
                    self._take_folder()
                    self.searching_since = time.monotonic()
                case Loaded():
                    self._loaded.append(event)
                case CellJudged() | Replayed():
                    self._of_item.append(event)
                case Broke():
                    self._of_item = []
                case ItemEnded(item):
                    self._end(item)

    def _end(self, item: str) -> None:
        # A resumed run surveys again, which shows that the targets are still there.
        if item not in (SURVEY, SET_UP):
            cells = (event.cell for event in self._of_item if isinstance(event, CellJudged))
            self.forecast.add(item, sum(cell.seconds for cell in cells))
            ended = ItemEnded(item, time.monotonic() - self.started)
            self._journal.add([*self._loaded, *self._of_item, ended])
            self._loaded, self._of_item = [], []
        self.on_progress()
        self._checkpoint()

    def _take_folder(self) -> None:
        """Only now is the input known to be good. From here on no earlier verdict may show."""
        if not self._has_folder:
            self._has_folder = True
            output.withdraw(self.directory)
            recording.withdraw(self.directory)
            self._journal.begin(self.options)

    def _take(self, event: Event) -> None:
        match event:
            case Planned(items):
                self.planned.update(items)
            case CannotStart(reason):
                self.error, self.status = reason, 2
            case Surveyed(results, efforts):
                self._assessment.include(results)
                self.forecast.expect({item: efforts[item] for item in self.planned & set(efforts)})
            case Replayed(outdated, notices):
                self._outdated.update(outdated)
                self._assessment.include(Results(notices=notices))
            case CellJudged():
                self._assessment.add(event)
                self.cases += judged(event.cell)
                if self._recorder:
                    self._recorder.add(event.recorded)
            case Broke(cause):
                self.problems.append(cause.strip()[-400:])
            case ItemEnded(item):
                self.ended.add(item)

    def _checkpoint(self) -> None:
        """If this process is killed outright, the folder still has what was found."""
        if time.monotonic() >= self._checkpoint_due and not self.error:
            self._checkpoint_due = time.monotonic() + _CHECKPOINT_SECONDS
            # There may be room again by the end, and if not, it is said then.
            with suppress(BadInput, CannotFinish):
                self._write(self._results())

    def examine(self, server_of: Callable[[], Server], at_once: int) -> None:
        """Finds conditions and tries repros. Here, so that it is done once and in one order."""
        if self.error or self.interrupts.received:
            return

        def note_progress() -> None:
            self.on_progress()
            self._checkpoint()

        findings, now, self.is_examining = [], time.monotonic(), True
        # An entry of a baseline lasts, so its condition is worth the wait.
        seconds = math.inf if self.options.update_baseline else allowance(now - self.started)
        try:
            with suppress(KeyboardInterrupt):
                if at_once > 1 and self.triage.can_be_shared and not self.options.remote:
                    server_of()  # It imports torch meanwhile, for the repros.
                    with closing(Pool(at_once, self.options)) as pool:
                        self.triage.examine(pool, seconds, note_progress)
                else:
                    here = InProcess(runners_on(server_of, self.options), self.options)
                    self.triage.examine(here, seconds, note_progress)
                findings = self._results().findings
                # A remote worker tries its own. No script from there is run here.
                if not self.options.remote and (
                    due := due_for_a_try(findings, self.options.profile)
                ):
                    confirm(due, server_of(), at_once, now + _FOR_REPROS * seconds)
                self._is_examined = True
        except Exception as error:
            self.problems.append(f"the examination failed: {type(error).__name__}: {error}")
        self._confirmations = {found.repro_source: found.confirmation for found in findings}

    def finish(self) -> None:
        self.interrupts.ignore()
        with self._claim:
            if self.problems and not (self.planned or self.interrupts.received):
                self.error = self.error or f"the run could not start: {self.problems[-1]}"
            if not (self.error or self.summary):
                self._conclude()

    @property
    def _has_ended(self) -> bool:
        """Whether `--resume` would have nothing left to do."""
        return bool(self.planned) and self.planned <= self.ended and self._is_examined

    def _conclude(self) -> None:
        options, results, updated = self.options, self._results(), ""
        try:
            self._write(results)
            if self._recorder and self.planned:
                self._recorder.write(results, options.baseline_text, self.triage.examined)
            # The baseline changes last, since a run cannot be resumed once it has.
            if self._has_ended and options.update_baseline and options.baseline:
                updated = update(options.baseline, results, self._outdated)
                results = accepted(results)
                self._write(results)
            elif options.update_baseline:
                updated = f"Baseline {options.baseline}: not changed, since the run has not ended."
            if self._has_ended:
                self._journal.remove()
            self.status = results.exit_status
        except (BadInput, CannotFinish) as error:
            self.error = str(error)
            results.run.incomplete.append(self.error)
        self.summary = "\n\n".join(filter(None, (updated, terminal.summary(results, options.out))))
        if self._journal.path.exists():
            self.summary += (
                f"\nTo go on: zerodim run --resume --out {plain(shlex.quote(options.out))}"
            )

    def _write(self, results: Results) -> None:
        output.write(results, self.directory)
        if self.options.keeps_corpus:
            corpus.extend(self.directory, results.findings)

    def _results(self) -> Results:
        options, results = self.options, self._assessment.results()
        for found in results.findings:
            found.confirmation = self._confirmations.get(found.repro_source, found.confirmation)
        results.run = Run(
            version=__version__,
            profile=options.profile,
            seed=options.seed,
            strict=options.strict,
            ops=options.ops,
            dtypes=options.dtypes,
            shards=[options.shard],
            shard_count=options.shard_count,
            started=self._began,
            seconds=round(time.monotonic() - self.started, 1),
            fail_on=list(map(Symptom, options.fail_on)),
            hypothesis=importlib.metadata.version("hypothesis"),
            baseline=options.baseline_digest,
            time_limit=options.seconds,
        )
        results.run.incomplete = self._why_incomplete(results)
        return results

    def _why_incomplete(self, results: Results) -> list[str]:
        reasons = self.problems[:5]
        if self._has_ended and results.environments:
            return reasons + gaps(results)
        if missing := len(self.planned - self.ended):
            left = f"{missing} of {len(self.planned)} test items did not end"
        elif results.environments:
            left = "the findings have not been examined"
        else:
            left = "the run ended before its first test item"
        signal = self.interrupts.received
        return [*reasons, f"stopped by {signal}: {left}" if signal else left]
