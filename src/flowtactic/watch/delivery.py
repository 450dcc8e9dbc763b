"""Lines wait in the state until their sink has taken them. Each sink has a thread of its own."""

import logging
import threading
import time
from collections.abc import Sequence

from flowtactic import words
from flowtactic.behaviours.learned.early_warning import EarlyWarning
from flowtactic.errors import FlowtacticError
from flowtactic.incidents.incident import Severity
from flowtactic.output.records import Renderer
from flowtactic.watch import sinks
from flowtactic.watch.alerts import Change
from flowtactic.watch.sinks import File, RefusedLineError, Sink
from flowtactic.watch.state import State

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 1.0
LAST_RETRY_SECONDS = 60.0


class Delivery:
    def __init__(
        self, state: State, outputs: Sequence[Sink], render: Renderer, send_from: Severity
    ) -> None:
        self._state, self._render, self._send_from = state, render, send_from
        self._senders = [_Sender(state, sink) for sink in outputs]
        for sender in self._senders:
            sender.start()

    def post(self, changes: Sequence[Change]) -> None:
        """Commit the state with these lines queued, so that none is recorded but never sent."""
        for incident, status, peak in changes:
            for sink in (sender.sink for sender in self._senders):
                whole = isinstance(sink, File) or incident.behaviour == EarlyWarning.name
                least = Severity.INFO if whole else self._send_from
                # A sink gets an incident's first line as `open`, and then all of its later ones.
                known = peak is not None and peak.at_least(least)
                if known or incident.severity.at_least(least):
                    line = sink.line(incident, status if known else "open", self._render)
                    self._state.enqueue(sink.kind, incident.id, line)
        self._state.commit()
        for sender in self._senders if changes else ():
            sender.wanted.set()

    def close(self) -> None:
        """Give each sink a last chance."""
        deadline = time.monotonic() + sinks.TIMEOUT_SECONDS
        for sender in self._senders:
            sender.closing.set()
            sender.wanted.set()
        for sender in self._senders:
            local = isinstance(sender.sink, File)
            sender.join(None if local else max(deadline - time.monotonic(), 0))
        for kind, lines in self._state.queued().items():
            count = words.count(lines, "line")
            log.warning("Kept %s for the next run that has a %s output.", count, kind)


class _Sender(threading.Thread):
    def __init__(self, state: State, sink: Sink) -> None:
        super().__init__(name=f"flowtactic {sink.kind}", daemon=True)
        self._state, self.sink = state, sink
        self.wanted, self.closing = threading.Event(), threading.Event()
        self._failure: str | None = None

    def run(self) -> None:
        pause = FIRST_RETRY_SECONDS
        while True:
            self.wanted.clear()
            last = self.closing.is_set()
            try:
                failure = self._send_all()
            except FlowtacticError as error:  # the state is closed, or its disk is full
                failure, last = str(error), self.closing.is_set()
            if last:
                return
            self._report(failure)
            if failure:
                # A line that is refused for good must not make each new one wait.
                self.wanted.wait(pause)
                pause = min(2 * pause, LAST_RETRY_SECONDS)
            else:
                self.wanted.wait()
                pause = FIRST_RETRY_SECONDS

    def _send_all(self) -> str | None:
        """Send in order, and return why any line is left."""
        number, failure, refused = 0, None, set[str]()
        while queued := self._state.next_queued(self.sink.kind, number):
            number, id, line = queued
            try:
                if id not in refused:
                    self.sink.send(line)
                    self._state.dequeue(number)
            except RefusedLineError as error:
                # Only the later lines of the same incident have to wait behind it.
                failure = str(error)
                refused.add(id)
            except OSError as error:
                failure = error.strerror or str(error)
                break
        if self.closing.is_set():
            self._report(failure)
        return failure

    def _report(self, failure: str | None) -> None:
        if failure and failure != self._failure:
            log.warning("cannot write to %s: %s; lines are kept for it", self.sink.label, failure)
        elif self._failure and not failure:
            log.info("Wrote the lines that waited for %s.", self.sink.label)
        self._failure = failure
