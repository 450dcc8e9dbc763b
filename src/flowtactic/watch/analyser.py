"""The incidents of the window, by the steps that `detect` takes."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from flowtactic.addresses import Network
from flowtactic.behaviours.learned.early_warning import EarlyWarning
from flowtactic.config.settings import Config
from flowtactic.engines.analysis import analyse
from flowtactic.engines.blocks import Blocks
from flowtactic.forecast import warnings
from flowtactic.forecast.model import Forecaster
from flowtactic.incidents.incident import Incident
from flowtactic.models.model import Model
from flowtactic.schema import TIME
from flowtactic.watch.clock import END

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A sensor writes an idle connection's row only when it has timed out.
_LATENESS = timedelta(minutes=10)


@dataclass
class Analyser:
    home_net: tuple[Network, ...]
    model: Model
    config: Config
    forecaster: Forecaster | None = None
    # The log's time at the last forecast.
    _forecast_at: int | None = None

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
