"""Other recipes in the shipped model's place, on real networks that none of them trained on."""

import os
import tempfile
import time
from itertools import repeat
from pathlib import Path
from unittest import mock

import polars as pl
from threadpoolctl import threadpool_limits
from timing import FLOWTACTIC, real_data, run, table

import flowtactic
from flowtactic import Recipe
from flowtactic.models import boosted
from flowtactic.training import shipped, trainer

RECIPES = {
    "default": Recipe(),
    "`--tune search`": Recipe(tune="search", tune_seconds=600),
    "`--resample svm,under`": Recipe(resample=("svm", "under")),
    "`--preprocess zscore,minmax,correlation`": Recipe(
        preprocess=("zscore", "minmax", "correlation")
    ),
    **{
        f"`--learner {name}`": Recipe(learner=name)
        for name in ("tree", "forest", "qda", "isolation-forest", "dense")
    },
    "ensemble of forest, xgboost, dense": Recipe(
        learner="ensemble", members=("forest", "xgboost", "dense")
    ),
}
CAMPUS = "147.32.0.0/16"
LOG = "zeek/stratosphere/{}.conn.log.labeled"


def flagged(flows, model, home_net=()):
    """Shares of the benign and of the malicious flows: by the classifier alone, and by `detect`."""
    methods = flowtactic.evaluate(flows, model=model, home_net=home_net).methods
    scores = {each["method"]: (each["benign_flagged"], each["recall"]) for each in methods}
    return scores["the classifier alone"], scores["detect"]


def detect_seconds(*options):
    """The processor time of the whole process, on a log of 5,600 flows."""
    before = sum(os.times()[2:4])
    run(FLOWTACTIC, "detect", real_data() / LOG.format("workstation-a"), *options)
    return sum(os.times()[2:4]) - before


def like_shipped(data, recipe):
    model = trainer.fit(data, recipe, boosted.fit if recipe == Recipe() else None)
    return model.with_min_thresholds(repeat(shipped._LEAST_THRESHOLD)).with_manifest(general=True)


def main():
    with mock.patch.object(shipped, "fit", wraps=trainer.fit) as fit:
        shipped.build(real_data())
    data = fit.call_args.args[0]
    *days, njrat = (
        flowtactic.read(real_data() / LOG.format(name))
        for name in ("workstation-a", "workstation-b", "njrat")
    )
    njrat = njrat.with_columns(label=pl.when(pl.col("orig_h") == "192.168.1.115").then("label"))
    rows = []
    for title, recipe in RECIPES.items():
        model = like_shipped(data, recipe)
        started = time.process_time()
        model.probabilities(data.validation)
        speed = data.validation.height / (time.process_time() - started)
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model"))
            seconds = detect_seconds("--model", path)
        cells = [
            "{:.2%} / {:.1%} ({:.1%})".format(*alone, whole[1])
            for alone, whole in (flagged(day, model, CAMPUS) for day in days)
        ]
        alone, whole = flagged(njrat, model)
        cells += [f"{alone[1]:.1%} ({whole[1]:.1%})", f"{speed / 1000:,.0f}", f"{seconds:.1f}"]
        rows.append([title, *cells])
    print("Cells: benign / malicious flows that the classifier flags (malicious, all of detect).")
    print(f"Without --model, detect takes {detect_seconds():.1f} s.\n")
    heading = ["Recipe", "Workstation a", "Workstation b", "NjRAT", "1,000 rows/s", "`detect`, s"]
    print(table(heading, rows))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
