"""Which signals led a model to its verdict, for any kind of learner.

A feature's part is its Shapley value: features are switched one by one from their usual benign
values to the flow's own, in several fixed orders, and its rises in the log odds are averaged.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from flowtactic.models.arrays import Floats
from flowtactic.models.calibration import log_odds
from flowtactic.models.features import in_words
from flowtactic.models.model import Model

_ORDERS = 6
_NAMED = 3


def top_signals(model: Model, rows: pl.DataFrame) -> list[list[str]]:
    """For each row of features, the few that did most to flag it, in words with their values."""
    names, typical = model.manifest.features, model.manifest.typical
    count, width = rows.height, len(names)
    rng = np.random.default_rng(0)
    turns = np.array([rng.permutation(width) for _ in range(_ORDERS)])
    # Each order is also walked backwards, which halves the noise.
    turns = np.concatenate([turns, width - 1 - turns])
    switched = (turns[:, None, :] < np.arange(width + 1)[None, :, None]).reshape(-1, width)
    blends = rows.select(names)[np.repeat(np.arange(count), len(switched))].select(
        pl.when(pl.Series(np.tile(switched[:, place], count)))
        .then(name)
        .otherwise(pl.lit(typical[name]))
        for place, name in enumerate(names)
    )
    odds = log_odds(model.probabilities(blends))
    odds = odds.reshape(count, len(turns), width + 1, len(model.manifest.targets))
    surest = odds[np.arange(count), :, :, odds[:, 0, -1].argmax(axis=1)]
    parts = np.take_along_axis(np.diff(surest), turns[None], axis=2).mean(axis=1)
    values = rows.select(names).rows()
    return [_reasons(names, row, part) for row, part in zip(values, parts, strict=True)]


def _reasons(names: Sequence[str], row: Sequence[Any], parts: Floats) -> list[str]:
    """The weightiest features among those that can be put in words."""
    ranked = np.argsort(-parts, kind="stable")
    weighty = ranked[parts[ranked] > max(parts.max() / 10, 0)]
    return list(filter(None, (in_words(names[place], row[place]) for place in weighty)))[:_NAMED]
