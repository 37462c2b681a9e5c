"""Gathers a run's events into its results, and writes the report."""

import importlib.metadata
import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timezone
from functools import cache
from pathlib import Path

from zerodim.conformance import __version__
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.run.events import (
    Broke,
    CannotStart,
    CellJudged,
    Event,
    ItemEnded,
    Planned,
    Replayed,
    Surveyed,
)
from zerodim.conformance.run.examiner import Examiner
from zerodim.conformance.run.findings import confirm, due_for_a_try
from zerodim.conformance.run.inquiry import Inquiry
from zerodim.conformance.run.interrupts import Interrupts
from zerodim.conformance.run.journal import Journal
from zerodim.conformance.run.options import Options
from zerodim.conformance.run.tally import rule_catalogue
from zerodim.conformance.stored import corpus
from zerodim.conformance.stored.folder import claim
from zerodim.conformance.stored.recording import Recorder
from zerodim.reference.errors import BadInput, Failure
from zerodim.reports import output, terminal
from zerodim.reports.columns import judged
from zerodim.reports.coverage import gaps
from zerodim.reports.merge import Accumulator
from zerodim.reports.results import Results, Run, Symptom
from zerodim.reports.text import plain

_CHECKPOINT_SECONDS = 60


class Collector:
    def __init__(self, options: Options, started: float) -> None:
        self.directory = Path(options.out).absolute()
        self._claim = claim(options.out, keeps_report=options.resumes)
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
        self.on_progress: Callable[[], object] = lambda: None
        self._recorder = Recorder(self.directory) if options.record else None
        self._total = Accumulator()
        self._inquiry = Inquiry(options)
        self._outdated: set[tuple[str, str]] = set()
        self._confirmations: dict[str, str] = {}
        self._began = datetime.now(timezone.utc).isoformat(timespec="seconds")
        self.started = self._checkpoint_due = started
        self._journal = Journal(self.directory)
        self._of_item: list[Event] = []
        if options.resumes:
            self._catch_up()

    def _catch_up(self) -> None:
        for event in self._journal.events():
            self._take(event)
        self.planned |= self.ended
        self.options.done, self.options.builds = sorted(self.ended), self._journal.builds
        self.started -= self._journal.seconds

    def add(self, event: Event) -> None:
        with self.interrupts.deferred():
            self._take(event)
            if isinstance(event, Surveyed | CellJudged | Replayed):
                self._journal.begin(self.options)
            if isinstance(event, ItemEnded):
                # The survey is made again, which shows that the targets are still there.
                if all(isinstance(each, CellJudged | Replayed) for each in self._of_item):
                    self._journal.add(event.item, self._of_item, time.monotonic() - self.started)
                self.on_progress()
                self._checkpoint()
            is_over = isinstance(event, Planned | ItemEnded | Broke)
            self._of_item = [] if is_over else [*self._of_item, event]

    def _take(self, event: Event) -> None:
        match event:
            case Planned(items):
                self.planned.update(items)
            case CannotStart(reason):
                self.error, self.status = reason, 2
            case Surveyed(environments, cells, notices, operators, families):
                self._total.add(
                    Results(Run(), environments, cells, [], [], notices, operators, families)
                )
            case Replayed(outdated, notices):
                self._outdated.update(outdated)
                self._total.add(Results(notices=notices))
            case CellJudged(cell, findings, rules, sightings, causes, recorded):
                self._inquiry.add(sightings)
                self._inquiry.causes += causes
                self._total.add(Results(cells=[cell], findings=findings, rules=rules))
                self.cases += judged(cell)
                if self._recorder:
                    self._recorder.add(recorded)
            case Broke(cause):
                self.problems.append(cause.strip()[-400:])
            case ItemEnded(item):
                self.ended.add(item)

    def _checkpoint(self) -> None:
        """If this process is killed outright, the folder still has what was found."""
        if time.monotonic() >= self._checkpoint_due and not self.error:
            self._checkpoint_due = time.monotonic() + _CHECKPOINT_SECONDS
            # There may be room again by the end, and if not, it is said then.
            with suppress(BadInput, Failure):
                self._write(self._results())

    def examine(self, server_of: Callable[[], Server], at_once: int) -> None:
        """Finds conditions and tries repros. Here, so that it is done once and in one order."""
        if self.error or self.interrupts.received:
            return

        @cache
        def examiner_of(target: str) -> Examiner:
            examiner = Examiner(server_of(), target, self.options.imports, self.options.ops_to_read)
            examiner.hold_to(self.options.baseline_text, self.options.baseline or "")
            return examiner

        findings = []
        try:
            with suppress(KeyboardInterrupt):
                self._inquiry.examine(examiner_of)
                findings = self._results().findings
                if due := due_for_a_try(findings, self.options.profile):
                    confirm(due, server_of(), at_once)
        except (BadInput, Failure) as error:
            self.problems.append(f"the findings could not be examined: {error}")
        self._confirmations = {each.repro_source: each.confirmation for each in findings}

    def finish(self) -> None:
        self.interrupts.ignore()
        with self._claim:
            if not (self.error or self.summary):
                self._conclude()

    def _conclude(self) -> None:
        options, results, updated = self.options, self._results(), ""
        try:
            try:
                if options.update_baseline and options.baseline:
                    from zerodim.conformance.stored.baseline_update import accepted, update

                    updated = (
                        update(options.baseline, results, self._outdated, self._inquiry.hidden())
                        + "\n\n"
                    )
                    results = accepted(results)
            finally:
                self._write(results)
            if self._recorder:
                causes = [each.finding for each in self._inquiry.causes if not each.under]
                self._recorder.write(results, options.baseline_text, causes)
            self.status = results.exit_status
            if self.planned and not (self.planned - self.ended or self.interrupts.received):
                self._journal.remove()
        except (BadInput, Failure) as error:
            self.error = str(error)
            results.run.incomplete.append(self.error)
        self.summary = updated + terminal.summary(results, options.out)
        if self._journal.path.exists():
            self.summary += (
                f"\nTo go on: zerodim run --resume --out {plain(shlex.quote(options.out))}"
            )

    def _write(self, results: Results) -> None:
        output.write(results, self.directory)
        if self.options.keeps_corpus:
            corpus.extend(self.directory, results.findings)

    def _results(self) -> Results:
        options, total = self.options, Accumulator()
        total.add(self._total.results())
        total.add(Results(findings=self._inquiry.findings(), notices=self._inquiry.notices()))
        results = total.results()
        results.rules = rule_catalogue(results.rules)
        for each in results.findings:
            each.confirmation = self._confirmations.get(each.repro_source, each.confirmation)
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
        missing = len(self.planned - self.ended)
        if self.planned and not missing and results.environments:
            return reasons + gaps(results)
        stopped = f"stopped by {self.interrupts.received}: " if self.interrupts.received else ""
        if missing:
            return [*reasons, f"{stopped}{missing} of {len(self.planned)} test items did not end"]
        return [*reasons, f"{stopped}the run ended before its first test item"]
