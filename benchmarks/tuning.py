"""`--tune search` and `--tune grid` beside scikit-learn's GridSearchCV.

All three get the same rows, grid and folds, and end with a fit to all of the training rows. Each
uses one core and is timed in processor seconds, so other work on the machine does not count.
"""

import argparse
import time
from dataclasses import replace

from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits
from timing import real_data, table
from xgboost import XGBClassifier

from flowtactic.progress import no_progress
from flowtactic.studies import samples
from flowtactic.training.methods import folds
from flowtactic.training.methods.catalogue import ALGORITHMS
from flowtactic.training.methods.pipeline import Pipeline
from flowtactic.training.metrics import Counts

DATA = {"KDD": "tables/kdd99/kddcup.data_10_percent.gz", "CIC": "tables/cic-ids2017-improved"}
NAMES = {"depth": "max_depth", "trees": "n_estimators", "rate": "learning_rate"}
# Each with the settings that flowtactic gives it.
PEERS = {
    "tree": (DecisionTreeClassifier(random_state=0), {}),
    "forest": (RandomForestClassifier(random_state=0), {"threads": 1}),
    "xgboost": (
        XGBClassifier(
            max_bin=128, min_child_weight=0.1, colsample_bynode=0.6, base_score=0.2, n_jobs=1
        ),
        {},
    ),
}


def compare(name, training, testing):
    (peer, fixed), algorithm = PEERS[name], ALGORITHMS[name]
    parts = folds.usable(training, folds.forward(training))

    def theirs():
        grid = {NAMES.get(key, key): list(values) for key, values in algorithm.grid.items()}
        search = GridSearchCV(peer, grid, scoring="f1", cv=parts)
        return search.fit(training.matrix, training.classes).best_score_, search.predict

    def ours(method):
        pipeline = Pipeline(algorithm, tune=method, settings=fixed, seconds=3600)
        choice = pipeline.choose(training, parts, 0)
        learner = replace(pipeline, tune=None, settings=fixed | choice.settings)(training, 0)
        return choice.f1, lambda matrix: learner.scores(matrix)[:, 0] >= 0.5

    cells, whole = [], None
    for tune in (theirs, lambda: ours("grid"), lambda: ours("search")):
        started = time.process_time()
        f1, predict = tune()
        seconds = time.process_time() - started
        whole = whole or seconds
        held_out = Counts.of(testing.classes, predict(testing.matrix)).f1
        cells.append(f"{f1:.4f} / {held_out:.4f} / {seconds:.1f} s ({seconds / whole:.0%})")
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    most, rows = parser.parse_args().rows, []
    import optuna  # noqa: F401  so that no import is timed

    for title, path in DATA.items():
        flows = samples.subsample(samples.read(real_data() / path, no_progress)[0], most, 0)
        training, testing = samples.datasets(
            samples.in_order(flows, 0.7), samples.feature_names(flows)
        )
        for name in PEERS:
            ALGORITHMS[name].fit_function()
            with threadpool_limits(1):
                rows.append(
                    [title, name, *compare(name, training, samples.unseen(testing, training))]
                )
    print(f"{most:,} rows each. Cells: F1 over the folds / F1 on later rows / time.\n")
    print(table(["Data", "Learner", "GridSearchCV", "`--tune grid`", "`--tune search`"], rows))


if __name__ == "__main__":
    main()
