"""The model inside the package. Rebuild it with `python -m flowtactic.training.shipped DATA`.

It learns only from data whose terms allow that, and from simulated traffic.
"""

import argparse
from collections.abc import Collection, Iterator, Sequence
from itertools import repeat
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

from flowtactic import attack
from flowtactic.addresses import PRIVATE, parse_networks
from flowtactic.models import boosted, targets
from flowtactic.models.archive import Source
from flowtactic.models.features import SIGNALS, signal_table
from flowtactic.models.model import SHIPPED, Model
from flowtactic.readers.load import load
from flowtactic.schema import FLOW, LABELS
from flowtactic.signals.direction import INTERNAL
from flowtactic.signals.flows import TIME, keys
from flowtactic.signals.summary import summarise
from flowtactic.signals.totals import add_up
from flowtactic.signals.traffic import describe
from flowtactic.simulation import internet, variety
from flowtactic.simulation.network import Network
from flowtactic.simulation.scenario import FIRST_MIDNIGHT, ordinary_day
from flowtactic.training.label_file import apply_labels
from flowtactic.training.labelled import TRUTH
from flowtactic.training.recipe import Recipe
from flowtactic.training.trainer import TrainingData, fit

BENIGN = (
    "zeek/brobeat/conn.log",
    "uwf/ZeekDataFall22/2021-12-12.parquet",
    "uwf/ZeekDataSum25-1/2025-05-18.parquet",
)
ATTACKS = ("uwf/ZeekData24/2024-03-03.parquet", "uwf/ZeekDataFall22/2022-09-11.parquet")

_HOME = PRIVATE + parse_networks("143.88.0.0/16")
# Rounds of every background with fresh attacks. The last ones validate.
_ROUNDS, _VALIDATING = 12, 3
_CHANNELS_A_CLASS = 1500
# Validation rows resemble the training rows more than any user's network does.
_LEAST_THRESHOLD = 0.95
_COLUMNS = [*FLOW, *LABELS]
# The other tactics in the data are told apart by payload or by lab quirks, not by behaviour.
_VISIBLE = targets.mask_of(
    tactic.id
    for tactic in (
        attack.RECONNAISSANCE,
        attack.CREDENTIAL_ACCESS,
        attack.DISCOVERY,
        attack.LATERAL_MOVEMENT,
        attack.COMMAND_AND_CONTROL,
        attack.EXFILTRATION,
    )
)


def build(data: Path, seed: int = 0, without: Collection[str] = ()) -> Model:
    rng = np.random.default_rng(seed)
    real = {
        name: _read(data / name, benign=name in BENIGN)
        for name in BENIGN + ATTACKS
        if name not in without
    }
    rounds = [
        pl.concat(_channels(rng, flows) for flows in _networks(rng, real, number))
        for number in range(_ROUNDS)
    ]
    sources = [Source(name, flows.height, _marks(flows)) for name, flows in real.items()]
    examples = TrainingData(
        pl.concat(rounds[:-_VALIDATING]),
        pl.concat(rounds[-_VALIDATING:]),
        (*sources, Source(f"simulated traffic, seed {seed}", 0)),
    )
    # These labels are clean, so the default recipe's strong L2 penalty is not needed.
    model = fit(examples, Recipe(seed=seed), boosted.fit)
    return model.with_min_thresholds(repeat(_LEAST_THRESHOLD)).with_manifest(general=True)


def _read(path: Path, *, benign: bool) -> pl.DataFrame:
    flows, _ = load(path, labels=not benign)
    return (apply_labels(flows, []) if benign else flows).select(_COLUMNS)


def _marks(flows: pl.DataFrame) -> tuple[int, ...]:
    return tuple(flows.select(TIME.sort()).to_series().gather_every(flows.height // 16))


def _from_midnight(flows: pl.DataFrame) -> pl.DataFrame:
    shift = int(FIRST_MIDNIGHT * 1e6) - TIME.min()
    return flows.with_columns(pl.col("ts") + pl.duration(microseconds=shift))


def _networks(rng: Generator, real: dict[str, pl.DataFrame], number: int) -> Iterator[pl.DataFrame]:
    """Attacks are mixed into a background, since on their own their context gives them away."""
    hosts = int(rng.choice([1, 3, 10, 30]))
    office = ordinary_day(rng, Network.build(rng, hosts), FIRST_MIDNIGHT, 3000 + 1500 * hosts)
    lab = [real[name] for name in ATTACKS if name in real]
    for background in (office, *(_from_midnight(real[name]) for name in BENIGN if name in real)):
        counts = background["orig_h"].value_counts()
        busiest = counts.sort("count", "orig_h", descending=True)["orig_h"]
        home = busiest.filter(busiest.str.contains(r"^(10|192\.168|143\.88)\.")).head(12).to_list()
        parts = [
            background,
            *variety.random_attacks(rng, home, FIRST_MIDNIGHT),
            *variety.look_alikes(rng, home, FIRST_MIDNIGHT),
        ]
        if background is not office and rng.random() < 0.5:
            parts += internet.noise(rng, FIRST_MIDNIGHT, 1500, pl.Series(home[:1]))
        if lab and rng.random() < 0.4:
            parts.append(_from_midnight(lab[number % len(lab)]))
        yield pl.concat(parts)


def _channels(rng: Generator, flows: pl.DataFrame) -> pl.DataFrame:
    """One example for each channel that the model would be asked about."""
    truths = flows.select(channel=keys()["channel"]).with_columns(targets.labelled(flows))
    truths = truths.group_by("channel").agg(TRUTH.mode().max())
    traffic = describe(add_up([summarise(flows, flows.select(TIME.min()).item())]), _HOME)
    channels = traffic.channels.filter(~pl.col("routine")).join(truths, on="channel")
    channels = channels.filter((TRUTH | _VISIBLE) == _VISIBLE).sort(
        "first", "orig_h", "resp_h", "port", "proto"
    )
    # UWF calls a scan inside its range Reconnaissance; inside a network, ATT&CK calls it Discovery.
    outside, inside = (
        targets.mask_of([each.id]) for each in (attack.RECONNAISSANCE, attack.DISCOVERY)
    )
    truth = pl.when(INTERNAL & (outside == TRUTH)).then(pl.lit(inside, pl.UInt32)).otherwise(TRUTH)
    channels = channels[rng.permutation(channels.height)].with_columns(truth=truth)
    channels = channels.filter(pl.int_range(pl.len()).over("truth") < _CHANNELS_A_CLASS)
    # A mistake on a busy channel costs more flows.
    about = channels.select("truth", weight=pl.col("flows").log(2) + 1)
    return signal_table(channels, SIGNALS).drop("channel").hstack(about)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds uwf/ and zeek/")
    parser.add_argument("-o", "--output", type=Path, default=SHIPPED)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--without", action="append", default=[], choices=BENIGN + ATTACKS)
    options = parser.parse_args(arguments)
    build(options.data, options.seed, options.without).save(options.output)


if __name__ == "__main__":
    main()
