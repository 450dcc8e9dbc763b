"""Each ensemble member's probability for each flow."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from flowtactic.addresses import parse_networks
from flowtactic.engines.analysis import measure
from flowtactic.engines.blocks import Feed
from flowtactic.engines.engine import LOCAL
from flowtactic.errors import FlowtacticError
from flowtactic.models.classifier import feature_rows
from flowtactic.models.features import signal_table
from flowtactic.models.learners.ensemble import Ensemble
from flowtactic.models.model import Model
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
        names = model.manifest.features
        traffic = measure(blocks, parse_networks(home_net), model, whole=True)
        rows = feature_rows(rows, signal_table(traffic.channels, names), names)
    targets = [target.id for target in model.manifest.targets]
    votes = ensemble.votes(model.manifest.encoding.matrix(rows))
    places = {"row": np.arange(rows.height).repeat(len(targets)), "target": targets * rows.height}
    members = {each.title: vote.ravel() for each, vote in zip(ensemble.members, votes, strict=True)}
    return pl.DataFrame(places | members | {"Ensemble": model.probabilities(rows).ravel()})
