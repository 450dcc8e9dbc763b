"""A verdict for each flow, from the incident that it is part of and from the classifier."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from flowtactic.behaviours import learned
from flowtactic.incidents.incident import Incident
from flowtactic.incidents.tally import Claims, assign
from flowtactic.models import targets
from flowtactic.models.classifier import Classifier

# These leads are certainly hostile, only not urgent. Any other lead may well be ordinary software.
_HOSTILE_LEADS = ("internet_scanning", "internet_guessing")
_SCHEMA = {
    "finding": pl.UInt32,
    "incident_id": pl.String,
    "incident_score": pl.Float64,
    "incident_tactics": pl.UInt32,
    "alert": pl.Boolean,
}


def is_hostile(incident: Incident) -> bool:
    """Whether all of its flows count as attacks. The classifier speaks for each flow itself."""
    certain = incident.is_alert or incident.behaviour in _HOSTILE_LEADS
    return certain and incident.behaviour != learned.BEHAVIOUR


@dataclass(frozen=True)
class Scorer:
    classifier: Classifier
    claims: Claims
    # By finding.
    incidents: Mapping[int, Incident]

    def membership(self, block: pl.DataFrame) -> pl.DataFrame:
        """For each flow, the incident that it is part of and what that says of it."""
        rows = [
            (
                finding,
                incident.id,
                max(incident.score, 0.5 * is_hostile(incident)),
                is_hostile(incident) * targets.mask_of(tactic.id for tactic in incident.tactics),
                incident.is_alert,
            )
            for finding, incident in self.incidents.items()
        ]
        owned = assign(block, self.claims).select("row", "finding")
        owned = owned.join(pl.DataFrame(rows, _SCHEMA, orient="row"), on="finding")
        every = block.select(row=pl.int_range(pl.len(), dtype=pl.UInt32))
        return every.join(owned, on="row", how="left", maintain_order="left").select(
            "incident_id",
            pl.col("incident_score", "incident_tactics").fill_null(0),
            pl.col("alert").fill_null(False),
        )

    def score(self, block: pl.DataFrame) -> pl.DataFrame:
        """The flows with `score`, `predicted_tactics` and `incident_id`."""
        verdicts = self.membership(block).hstack(self.classifier.predict(block))
        return block.with_columns(
            verdicts.select(
                score=pl.max_horizontal("score", "incident_score").round(4)
            ).to_series(),
            predicted_tactics=targets.as_text(verdicts["tactics"] | verdicts["incident_tactics"]),
            incident_id=verdicts["incident_id"],
        )
