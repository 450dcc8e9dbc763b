"""The loop: read what is new, analyse the window, and say what has changed."""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from flowtactic import words
from flowtactic.engines import analysis
from flowtactic.files import Output, write_file
from flowtactic.forecast import warnings
from flowtactic.incidents.incident import Incident
from flowtactic.logs import CONN
from flowtactic.output.records import json_lines
from flowtactic.readers.stats import protocol_rows, skipped_rows
from flowtactic.watch import window as window_module
from flowtactic.watch.alerts import AlertState, Occasion
from flowtactic.watch.analyser import Reloader
from flowtactic.watch.delivery import Delivery
from flowtactic.watch.folder import Folder
from flowtactic.watch.state import State
from flowtactic.watch.window import Window

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
# A review is held when the logs fall quiet, and every so often if they never do.
QUIET_SECONDS = 5
REVIEW_SECONDS = 300
_NOTICE_SECONDS = 3600
PROGRESS_SECONDS = 10


@dataclass
class Watcher:
    state: State
    folder: Folder
    window: Window
    settings: Reloader
    alerts: AlertState
    delivery: Delivery
    # The least rest between analyses, in seconds.
    interval: float
    written: Counter[str] = field(default_factory=Counter)
    # None until the window, as it is now, has been analysed.
    _found: list[Incident] | None = None
    _suppressed: list[Incident] = field(default_factory=list)
    _rested: float = 0
    _listed: list[dict[str, Any]] | None = None

    def run(self, stop: Event, *, once: bool) -> None:
        with _without_repeats():
            self._catch_up(stop)
            if stop.is_set():
                log.info("Stopped while catching up. The next run goes on from here.")
            elif not (once or self.window):
                log.warning(
                    "%s has no rows yet; it should hold Zeek's logs or eve.json",
                    self.folder.path,
                )
            if not (once or stop.is_set()):
                log.info("%s Following %s.", self._reading, self.folder.path)
                self._follow(stop)
            self._report(Occasion.LAST)

    def _follow(self, stop: Event) -> None:
        arrived = reviewed = noticed = time.monotonic()
        while not stop.is_set():
            now = time.monotonic()
            pause = QUIET_SECONDS if now - arrived >= QUIET_SECONDS else REVIEW_SECONDS
            occasion = Occasion.REVIEW if now - reviewed >= pause else Occasion.URGENT
            if now >= self._rested if self._found is None else occasion == Occasion.REVIEW:
                self._report(occasion)
                reviewed = now if occasion == Occasion.REVIEW else reviewed
            if now - noticed >= _NOTICE_SECONDS:
                log.info(self.summary)
                noticed = now
            stop.wait(POLL_SECONDS)
            if self.settings.refresh():
                self.alerts.rules = self.settings.analyser.config.suppress
                self._found, reviewed = None, -math.inf
            if self._catch_up(stop):
                arrived = time.monotonic()

    def _catch_up(self, stop: Event) -> bool:
        """Read to the end of each log, and say whether there was anything."""
        arrived, noticed = False, time.monotonic()
        for batches in self.folder.catch_up():
            arrived, self._found = True, None
            for name, rows in batches:
                self.window.add(name, rows)
            self.state.commit()
            # A backlog is analysed only as often as it takes for no flow to leave unanalysed.
            if self.window.must_slide:
                self._report(Occasion.REVIEW)
            if stop.is_set():
                break
            if time.monotonic() - noticed >= PROGRESS_SECONDS:
                log.info("%s Catching up.", self._reading)
                noticed = time.monotonic()
        self.window.compact()
        self.state.commit()
        return arrived

    def _report(self, occasion: Occasion) -> None:
        window, analyser, early = self.window, self.settings.analyser, []
        if self._found is None:
            began, self._found = time.monotonic(), []
            if window:
                blocks = window.blocks()
                self._found, self._suppressed = analyser.incidents(blocks)
                early = analyser.early_warnings(blocks, window.now, self.alerts.incidents)
            # Analysis takes half of the time at most, which leaves the rest for reading.
            self._rested = time.monotonic() + max(self.interval, time.monotonic() - began)
        if sliding := window.can_slide:
            occasion = max(occasion, Occasion.REVIEW)
        changes = self.alerts.update(
            self._found + early, self._suppressed, occasion, window.horizon, time.time()
        )
        self.written.update(change.status for change in changes)
        if sliding:
            window.slide()
        self.delivery.post(changes)
        if (standing := self.alerts.standing) != self._listed:
            write_file(self.state.standing, Output.INCIDENTS, json_lines(standing).encode())
            self._listed = standing

    @property
    def _reading(self) -> str:
        logs = self.window.rows.copy()
        flows = words.count(logs.pop(CONN, 0) - self.window.repeats, "flow")
        return f"Read {flows}, and {protocol_rows(logs)}." if logs else f"Read {flows}."

    @property
    def summary(self) -> str:
        """What this run has read, skipped and written."""
        losses = skipped_rows(self.folder.broken, self.window.repeats, self.folder.other_rows)
        lines = [f"{number:,} {status}" for status, number in sorted(self.written.items())]
        return (
            f"{self._reading} Skipped {words.listing(losses) or 'nothing'}. "
            f"Incidents: {words.listing(lines) or 'no change'}."
        )


@contextmanager
def _without_repeats() -> Iterator[None]:
    """Let each warning of an analysis through once an hour, not at every analysis."""
    last: dict[object, float] = {}

    def is_news(record: logging.LogRecord) -> bool:
        if news := time.monotonic() - last.get(record.msg, -math.inf) >= _NOTICE_SECONDS:
            last[record.msg] = time.monotonic()
        return news

    loggers = analysis.log, warnings.log, window_module.log
    for logger in loggers:
        logger.addFilter(is_news)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_news)
