"""The result of a run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from flowtactic import words
from flowtactic.config.settings import Config
from flowtactic.config.suppression import Suppressed, suppress
from flowtactic.engines.blocks import Blocks, Derived
from flowtactic.incidents.incident import Incident
from flowtactic.incidents.ranking import by_urgency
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

    def configured(self, config: Config) -> "Detection":
        """A run's own result, at a configuration's sensitivity and with its suppressions."""
        graded = {place: config.graded(each) for place, each in self.scorer.incidents.items()}
        scorer = replace(self.scorer, incidents=by_urgency(graded))
        _, hidden = suppress([*scorer.incidents.values(), *self.early_warnings], config.suppress)
        return replace(self, scorer=scorer, suppressed=tuple(hidden))

    @property
    def incidents(self) -> list[Incident]:
        hidden = {each.incident for each in self.suppressed}
        found = [*self.scorer.incidents.values(), *self.early_warnings]
        return sorted((each for each in found if each not in hidden), key=lambda each: each.urgency)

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
        blocks = Derived(self.blocks, self.scorer.score)
        hidden = [each.incident.id for each in self.suppressed]
        return Derived(blocks, partial(_cleared, hidden)) if hidden else blocks

    def __iter__(self) -> Iterator[Incident]:
        return iter(self.incidents)

    def __len__(self) -> int:
        return len(self.incidents)

    def __repr__(self) -> str:
        return f"<Detection: {len(self.alerts)} alerts among {len(self)} incidents>"


def _cleared(suppressed: list[str], flows: pl.DataFrame) -> pl.DataFrame:
    """The user's verdict on a flow overrules the classifier's too."""
    hidden = pl.col("incident_id").is_in(suppressed)
    benign = {"score": 0.0, "predicted_tactics": "", "incident_id": None}
    return flows.with_columns(
        pl.when(hidden).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in benign.items()
    )
