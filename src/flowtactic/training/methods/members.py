"""Showing how an ensemble's members vote."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from flowtactic.addresses import parse_networks
from flowtactic.engines import pipeline
from flowtactic.engines.engine import LOCAL, Feed
from flowtactic.errors import FlowtacticError
from flowtactic.models.classifier import feature_rows
from flowtactic.models.features import signal_table
from flowtactic.models.learners.ensemble import Ensemble
from flowtactic.models.model import Model
from flowtactic.models.targets import name_of
from flowtactic.output.document import Document, Section, Table
from flowtactic.readers.request import Request


def member_votes(
    model: Model, rows: pl.DataFrame, *, home_net: str | Iterable[str] = ()
) -> pl.DataFrame:
    """For each `row` and each `target`, every member's probability and the model's.

    The rows are flows, as `read` gives them, or hold the model's features.
    """
    if not isinstance(ensemble := model.learner, Ensemble):
        raise FlowtacticError("only a model from --learner ensemble has members")
    if not {*model.manifest.features} <= {*rows.columns}:
        blocks = LOCAL.gather([Feed([rows])], Request())
        totals, names = pipeline.summarise(blocks), model.manifest.features
        traffic = pipeline.measure(totals, parse_networks(home_net), model, whole=True)
        rows = feature_rows(rows, signal_table(traffic.channels, names), names)
    targets = [target.id for target in model.manifest.targets]
    votes = ensemble.votes(model.manifest.encoding.matrix(rows))
    return pl.DataFrame(
        {
            "row": [row for row in range(rows.height) for _ in targets],
            "target": targets * rows.height,
            **{
                each.title: vote.ravel() for each, vote in zip(ensemble.members, votes, strict=True)
            },
            "Ensemble": model.probabilities(rows).ravel(),
        }
    )


def with_members(card: Document, model: Model) -> Document:
    """A model's description, and for an ensemble the weight of each member's vote."""
    if not isinstance(model.learner, Ensemble):
        return card
    weights = pl.DataFrame(
        {
            "Tactic": name_of(target.id),
            "Member": member.title,
            "Right on others (B)": member.standings[place].benign,
            "Right on it (M)": member.standings[place].malicious,
        }
        for place, target in enumerate(model.manifest.targets)
        for member in model.learner.members
    )
    caption = "A vote weighs as the mean of these two accuracies on the validation flows"
    return replace(
        card, sections=[*card.sections, Section("The members", [Table(weights, caption)])]
    )
