"""The incidents of the window, by the steps that `detect` takes, and by the latest settings."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from flowtactic import words
from flowtactic.addresses import Network
from flowtactic.behaviours.learned.early_warning import EarlyWarning
from flowtactic.config.settings import Config
from flowtactic.engines.analysis import analyse
from flowtactic.engines.blocks import Blocks
from flowtactic.errors import FlowtacticError, InputError
from flowtactic.forecast import warnings
from flowtactic.forecast.model import Forecaster
from flowtactic.incidents.incident import Incident
from flowtactic.models.model import Model
from flowtactic.schema import TIME
from flowtactic.watch.clock import END
from flowtactic.watch.tail import Stamp

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A sensor writes an idle connection's row only when it has timed out.
_LATENESS = timedelta(minutes=10)
log = logging.getLogger(__name__)

# An editor may empty a file before it writes it, and an empty configuration suppresses nothing.
SETTLE_SECONDS = 2.0


@dataclass
class Analyser:
    home_net: tuple[Network, ...]
    model: Model
    config: Config
    forecaster: Forecaster | None = None
    # The log's time at the last forecast.
    _forecast_at: int | None = None

    def __post_init__(self) -> None:
        if self.model.reads_further_columns:
            raise InputError(
                "this model needs a data set's or a capture's own columns, which live logs lack; "
                "train one with --features flow,signals"
            )
        if self.forecaster and self.forecaster.reads_table:
            raise InputError(
                "this forecaster needs a data set's own columns, which live logs lack; "
                "train one with --flow-columns"
            )

    def incidents(self, blocks: Blocks) -> tuple[list[Incident], list[Incident]]:
        """Those that stand, and those that are suppressed."""
        found = analyse(blocks, self.home_net, self.model, self.config)
        return found.incidents, [each.incident for each in found.suppressed]

    def early_warnings(
        self, blocks: Blocks, now: int, raised: Iterable[Incident]
    ) -> list[Incident]:
        """Those that have come due since the last call."""
        forecaster = self.forecaster
        if not (forecaster and self.config.behaviours[EarlyWarning.name].enabled):
            return []
        since, needed = None, pl.lit(True)
        if self._forecast_at is not None:
            since = _EPOCH + timedelta(microseconds=min(self._forecast_at, now)) - _LATENESS
            needed = END.cast(TIME) >= since - forecaster.history
        self._forecast_at = now
        flows = pl.concat(blocks.map(lambda block: block.filter(needed)))
        due = warnings.early_warnings(forecaster, flows, since=since) if flows.height else []
        earlier = {each.id: each for each in raised if each.behaviour == EarlyWarning.name}
        new = [each for each in due if each.id not in earlier]
        kept = warnings.first_of_each([*earlier.values(), *new]) if new else []
        return [each for each in kept if each.id not in earlier]


class Reloader:
    """Takes up a configuration or a model that is changed while the watcher runs."""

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
