"""Taking up a configuration or a model that is changed while the watcher runs."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from flowtactic import words
from flowtactic.errors import FlowtacticError
from flowtactic.watch.analyser import Analyser
from flowtactic.watch.tail import Stamp

log = logging.getLogger(__name__)

# An editor may empty a file before it writes it, and an empty configuration suppresses nothing.
SETTLE_SECONDS = 2.0


class Reloader:
    def __init__(self, load: Callable[[], Analyser], paths: Sequence[Path]) -> None:
        # A pipe cannot be read twice.
        self._load, self._paths = load, [path for path in paths if path.is_file()]
        self._seen = self._stamps()
        self._due = math.inf
        self.analyser = load()

    def _stamps(self) -> dict[Path, Stamp]:
        stamps = {}
        for path in self._paths:
            with suppress(OSError):
                stamps[path] = Stamp.of(path.stat())
        return stamps

    def refresh(self) -> bool:
        """Say whether there is a new analyser."""
        if (stamps := self._stamps()) != self._seen:
            self._seen, self._due = stamps, time.monotonic() + SETTLE_SECONDS
        if time.monotonic() < self._due:
            return False
        self._due = math.inf
        try:
            self.analyser = self._load()
        except FlowtacticError as error:
            log.warning("%s; going on with the earlier settings", error)
            return False
        log.info("Read %s again.", words.listing(list(map(str, self._paths))))
        return True
