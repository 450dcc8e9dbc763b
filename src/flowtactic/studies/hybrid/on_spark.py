"""The study on Spark: the partitions side by side, ARIMA on the executors, and MLlib's trees."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from threading import Event

import polars as pl
import pyarrow as pa
from pyspark.ml.classification import DecisionTreeClassifier
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession

from flowtactic import arima
from flowtactic.engines.spark import jobs
from flowtactic.engines.spark.failures import plain_errors
from flowtactic.models.arrays import Floats, Mask
from flowtactic.studies.hybrid.partition import Outcome, Protocol, run_partition
from flowtactic.studies.hybrid.rows import FEATURES, SEED
from flowtactic.studies.hybrid.trees import BINS, DEPTH, Branch, Leaf, Node, Tree

# A line of MLlib's description of a tree, which gives each cut to its last digit.
_LINE = re.compile(r"If \(feature (\d+) <= (\S+)\)|Predict: (\S+)")


def _parse(lines: Iterator[re.Match[str]], features: Floats, truth: Mask) -> Node:
    feature, cut, verdict = next(lines).groups()
    if verdict:
        return Leaf(float(verdict) > 0, len(truth), int(truth.sum()))
    low = features[:, int(feature)] <= float(cut)
    below, above = (_parse(lines, features[side], truth[side]) for side in (low, ~low))
    return Branch(int(feature), float(cut), below, above)


def fit_tree(session: SparkSession, features: Floats, truth: Mask) -> Tree:
    """The tree is copied out of Java, since a job to apply it would cost more than the fit."""
    columns = dict(zip(FEATURES, features.T, strict=True)) | {"label": truth.astype(float)}
    # MLlib samples each partition for its bins, so one partition gives one tree on any cluster.
    rows = session.createDataFrame(pa.table(columns)).coalesce(1)
    rows = VectorAssembler(inputCols=list(FEATURES), outputCol="features").transform(rows)
    learner = DecisionTreeClassifier(impurity="gini", maxDepth=DEPTH, maxBins=BINS, seed=SEED)
    return Tree(_parse(_LINE.finditer(learner.fit(rows).toDebugString), features, truth))


def _select(session: SparkSession, series: Floats) -> arima.Fit:
    task = jobs.spread(session.sparkContext, [series])
    fits: list[arima.Fit] = list(jobs.results(task, partial(map, arima.select), "Fitting ARIMA"))
    return fits[0]


def run_partitions(
    session: SparkSession, work: Sequence[tuple[pl.DataFrame, Protocol]], tactics: Sequence[str]
) -> Iterator[Outcome]:
    stopped = Event()

    def fitter(features: Floats, truth: Mask) -> Tree:
        # After a failure or Ctrl-C, the other threads would go on for minutes.
        if stopped.is_set():
            raise CancelledError
        return fit_tree(session, features, truth)

    run = partial(run_partition, tactics=tactics, fit_tree=fitter, select=partial(_select, session))
    pool = ThreadPoolExecutor(len(work))
    try:
        with plain_errors():
            yield from pool.map(lambda each: run(*each), work)
    finally:
        stopped.set()
        pool.shutdown(wait=False)
