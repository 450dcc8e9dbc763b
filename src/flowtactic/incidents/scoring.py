"""A verdict for each flow, from the incident that it is part of and from the classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from flowtactic.behaviours import behaviour_of
from flowtactic.incidents.incident import Incident
from flowtactic.incidents.tally import Claims
from flowtactic.models import targets
from flowtactic.models.classifier import Classifier

_SCHEMA = {
    "finding": pl.UInt32,
    "incident_id": pl.String,
    "incident_score": pl.Float64,
    "incident_tactics": pl.UInt32,
    "alert": pl.Boolean,
    "suppressed": pl.Boolean,
}


def is_hostile(incident: Incident) -> bool:
    """Whether all of its flows count as attacks. Most leads may well be ordinary software."""
    behaviour = behaviour_of(incident.behaviour)
    # The classifier speaks for each flow itself.
    return (incident.is_alert or behaviour.background) and not behaviour.learned


@dataclass(frozen=True)
class Scorer:
    classifier: Classifier
    claims: Claims
    # By finding. A finding that is not here is suppressed.
    incidents: Mapping[int, Incident]

    @cached_property
    def verdicts(self) -> pl.DataFrame:
        """For each finding, what its incident says of a flow. The most urgent come first."""
        rows = [
            (
                finding,
                incident.id,
                max(incident.score, 0.5 * is_hostile(incident)),
                is_hostile(incident) * targets.mask_of(tactic.id for tactic in incident.tactics),
                incident.is_alert,
                False,
            )
            for finding, incident in sorted(self.incidents.items(), key=lambda e: e[1].urgency)
        ]
        return pl.DataFrame(rows, _SCHEMA, orient="row").with_row_index("rank")

    def membership(self, block: pl.DataFrame) -> pl.DataFrame:
        """For each flow, the most urgent incident that it is part of, and what that says of it."""
        owned = self.claims.flows(block)["row", "finding"].join(self.verdicts, "finding", "left")
        owned = owned.sort("rank", nulls_last=True).unique("row", keep="first")
        owned = owned.with_columns(pl.col("suppressed").fill_null(True))
        every = block.select(row=pl.int_range(pl.len(), dtype=pl.UInt32))
        return every.join(owned, on="row", how="left", maintain_order="left").select(
            "incident_id",
            pl.col("incident_score", "incident_tactics").fill_null(0),
            pl.col("alert", "suppressed").fill_null(False),
        )

    def score(self, block: pl.DataFrame) -> pl.DataFrame:
        """The flows with `score`, `predicted_tactics` and `incident_id`."""
        # The user's verdict on a flow overrules the classifier's too.
        counts = ~pl.col("suppressed")
        verdicts = self.membership(block).hstack(self.classifier.predict(block))
        verdicts = verdicts.with_columns(
            score=pl.max_horizontal("score", "incident_score").round(4) * counts,
            tactics=(pl.col("tactics") | pl.col("incident_tactics")) * counts,
        )
        return block.with_columns(
            verdicts["score"],
            predicted_tactics=targets.as_text(verdicts["tactics"]),
            incident_id=verdicts["incident_id"],
        )
