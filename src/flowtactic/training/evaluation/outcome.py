"""What happened to the test flows, as tables of counts that add up over blocks and folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from flowtactic.incidents.scoring import Scorer
from flowtactic.models.calibration import log_odds
from flowtactic.models.classifier import Classifier
from flowtactic.schema import DAY
from flowtactic.signals.flows import DURATION, TIME, keys
from flowtactic.training.labelled import TRUTH

# Intervals resample these groups of flows, since flows between two hosts are not independent.
CLUSTERS = 200


@dataclass(frozen=True)
class Outcome:
    # Flows by input, cluster, truth and each verdict on them.
    cells: pl.DataFrame
    # Flows by target, truth and rounded log odds.
    curves: pl.DataFrame
    # Flows by attack (source, truth and day) and incident. Empty for a table without addresses.
    attacks: pl.DataFrame

    @classmethod
    def total(cls, outcomes: Sequence["Outcome"]) -> "Outcome":
        tables = zip(*(vars(each).values() for each in outcomes), strict=True)
        return cls(*(pl.concat(table, how="diagonal_relaxed") for table in tables))


@dataclass(frozen=True)
class Evaluator:
    classifier: Classifier
    # The baseline, a depth-5 tree as in the hybrid paper, where one was trained.
    tree: Classifier | None = None
    # Both None for a table without addresses.
    scorer: Scorer | None = None
    inbound: pl.Series | None = None

    def evaluate(self, block: pl.DataFrame) -> Outcome:
        block = block.drop_nulls("truth")
        model, probabilities = self.classifier.model, self.classifier.probabilities(block)
        passed = self.classifier.passes(block)
        verdicts = block.select(
            "input",
            "truth",
            cluster=pl.col("flow_hash") % CLUSTERS,
            tactics=pl.Series(model.verdicts(probabilities)),
            passed=pl.Series(passed),
            tcp=block["proto"] == "tcp",
        )
        if self.tree:
            verdicts = verdicts.with_columns(tree=self.tree.predict(block)["tactics"])
        attacks = pl.DataFrame()
        if self.scorer and self.inbound is not None:
            member = self.scorer.membership(block)
            places = block.select(
                cluster=pl.struct("orig_h", "resp_h").hash() % CLUSTERS,
                inbound=keys()["channel"].is_in(self.inbound.implode()),
            )
            verdicts = verdicts.with_columns(*places, behaviours=member["incident_tactics"] > 0)
            attacks = (
                block.hstack(member)
                .group_by("input", "orig_h", "truth", "incident_id", "alert", day=TIME // DAY)
                .agg(flows=pl.len(), first=(TIME + DURATION).min())
            )
        odds = log_odds(probabilities * passed[:, None]).round(2)
        ids = [target.id for target in model.manifest.targets]
        table = pl.DataFrame(np.column_stack([odds, odds.max(axis=1)]), schema=[*ids, "any"])
        curves = pl.concat(
            block.select(TRUTH, odds=column)
            .group_by(pl.all())
            .len("flows")
            .with_columns(target=pl.lit(column.name))
            for column in table
        )
        return Outcome(verdicts.group_by(pl.all()).len("flows"), curves, attacks)
