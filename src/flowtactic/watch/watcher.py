"""The loop: read what is new, judge the window, and say what has changed."""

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
from flowtactic.engines import pipeline
from flowtactic.files import Output, atomic_write
from flowtactic.forecast import warnings
from flowtactic.incidents.incident import Incident
from flowtactic.output.records import json_lines
from flowtactic.watch import window as window_module
from flowtactic.watch.delivery import Delivery
from flowtactic.watch.folder import Folder
from flowtactic.watch.register import Occasion, Register
from flowtactic.watch.reloading import Reloader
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
    register: Register
    delivery: Delivery
    # The least rest between judgements, in seconds.
    interval: float
    written: Counter[str] = field(default_factory=Counter)
    # None until the window, as it is now, has been judged.
    _found: list[Incident] | None = None
    _rested: float = 0
    _listed: list[dict[str, Any]] | None = None

    def run(self, stop: Event, *, once: bool) -> None:
        with _without_repeats():
            self._catch_up(stop)
            if stop.is_set():
                log.info("Stopped while catching up. The next run goes on from here.")
            elif not self.window.has_had_flows:
                log.warning(
                    "%s has no connections yet; it should hold conn.log or eve.json",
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
                self.register.rules = self.settings.judge.config.suppress
                self._found, reviewed = None, -math.inf
            if self._catch_up(stop):
                arrived = time.monotonic()

    def _catch_up(self, stop: Event) -> bool:
        """Read to the end of each log, and say whether there was anything."""
        arrived, noticed = False, time.monotonic()
        for rows in self.folder.catch_up():
            arrived, self._found = True, None
            self.window.add(rows.flows)
            self.window.add_names(rows.names)
            self.state.commit()
            # A backlog is judged only as often as it takes for no flow to leave unjudged.
            if self.window.must_slide:
                self._report(Occasion.REVIEW)
            if stop.is_set():
                break
            if time.monotonic() - noticed >= PROGRESS_SECONDS:
                log.info("%s Catching up.", self._reading)
                noticed = time.monotonic()
        self.window.tidy()
        self.state.commit()
        return arrived

    def _report(self, occasion: Occasion) -> None:
        window, judge, early = self.window, self.settings.judge, []
        if self._found is None:
            began, self._found = time.monotonic(), []
            if blocks := window.blocks():
                self._found = judge.incidents(blocks, window.names())
                early = judge.early_warnings(blocks, window.now, self.register.incidents)
            # Judging takes half of the time at most, which leaves the rest for reading.
            self._rested = time.monotonic() + max(self.interval, time.monotonic() - began)
        if sliding := window.can_slide:
            occasion = max(occasion, Occasion.REVIEW)
        changes = self.register.update(self._found + early, occasion, window.horizon, time.time())
        self.written.update(change.status for change in changes)
        if sliding:
            window.slide()
        self.delivery.post(changes)
        if (standing := self.register.standing) != self._listed:
            with atomic_write(self.state.standing, Output.INCIDENTS) as stream:
                stream.write(json_lines(standing).encode())
            self._listed = standing

    @property
    def _reading(self) -> str:
        counts = self.window.counts
        flows = words.count(counts["row"] - counts["repeated row"], "flow")
        names = words.count(counts["name"], "DNS, TLS and HTTP row")
        return f"Read {flows}, and names from {names}." if counts["name"] else f"Read {flows}."

    @property
    def summary(self) -> str:
        """What this run has read, skipped and written."""
        losses = [
            words.count(number, noun) + rest
            for number, noun, rest in (
                (self.folder.broken, "broken row", ""),
                (self.window.counts["repeated row"], "repeated row", ""),
                (self.folder.other_rows, "row", " of other log types"),
            )
            if number
        ]
        lines = [f"{number:,} {status}" for status, number in sorted(self.written.items())]
        return (
            f"{self._reading} Skipped {words.listing(losses) or 'nothing'}. "
            f"Incidents: {words.listing(lines) or 'no change'}."
        )


@contextmanager
def _without_repeats() -> Iterator[None]:
    """Let each warning of a judgement through once an hour, not at every judgement."""
    last: dict[object, float] = {}

    def is_news(record: logging.LogRecord) -> bool:
        if news := time.monotonic() - last.get(record.msg, -math.inf) >= _NOTICE_SECONDS:
            last[record.msg] = time.monotonic()
        return news

    loggers = pipeline.log, warnings.log, window_module.log
    for logger in loggers:
        logger.addFilter(is_news)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_news)
