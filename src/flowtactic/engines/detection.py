"""The result of a run."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from flowtactic import words
from flowtactic.config.suppression import Suppressed
from flowtactic.engines.blocks import Blocks
from flowtactic.incidents.incident import Incident
from flowtactic.incidents.scoring import Scorer
from flowtactic.schema import in_time_order
from flowtactic.signals.traffic import Traffic


@dataclass(frozen=True, repr=False)
class Detection:
    """The incidents of one run. Iterating gives them most urgent first.

    `blocks`, `scored`, `traffic` and `scorer` are the run's workings, and not public API.
    """

    blocks: Blocks
    traffic: Traffic
    scorer: Scorer
    # What the configuration hides. These are not among `incidents`.
    suppressed: tuple[Suppressed, ...] = ()
    # From a forecaster. They claim no flows, and are listed among the `incidents`.
    early_warnings: tuple[Incident, ...] = ()

    @property
    def incidents(self) -> list[Incident]:
        found = {each.id: each for each in (*self.scorer.incidents.values(), *self.early_warnings)}
        return sorted(found.values(), key=lambda each: each.urgency)

    @property
    def alerts(self) -> list[Incident]:
        """The incidents of medium severity or above."""
        return [incident for incident in self if incident.is_alert]

    @property
    def summary(self) -> str:
        """What was read and skipped, and how much was suppressed."""
        summary = self.blocks.stats.summary()
        if not self.suppressed:
            return summary
        hidden = words.count(len(self.suppressed), "incident")
        alerts = words.count(sum(each.incident.is_alert for each in self.suppressed), "alert")
        return f"{summary} Suppressed {hidden} ({alerts})."

    def flows(self) -> pl.DataFrame:
        """Every flow in time order, with `score`, `predicted_tactics` and `incident_id`."""
        return pl.concat(self.flow_blocks())

    def flow_blocks(self) -> Iterator[pl.DataFrame]:
        """The same rows as `flows`, a span of time at once."""
        return self.scored.map(in_time_order)

    @property
    def scored(self) -> Blocks:
        return self.blocks.changed(self.scorer.score)

    def __iter__(self) -> Iterator[Incident]:
        return iter(self.incidents)

    def __len__(self) -> int:
        return len(self.incidents)

    def __repr__(self) -> str:
        return f"<Detection: {len(self.alerts)} alerts among {len(self)} incidents>"
