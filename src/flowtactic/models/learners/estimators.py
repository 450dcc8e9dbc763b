"""Fit functions for the learners that scikit-learn provides."""

import warnings
from typing import Any

import numpy as np
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, IsolationForest, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from flowtactic.errors import InputError
from flowtactic.models.learner import Dataset
from flowtactic.models.learners.scikit import AnomalyScale, EstimatorInfo, Scikit, as_float64

# More rows than this barely move a density, and each costs the square of the columns.
_DENSITY_ROWS = 20_000


def _learner(name: str, estimator: Any, rows: Dataset, scale: AnomalyScale | None = None) -> Scikit:
    return Scikit(estimator, EstimatorInfo(name, rows.matrix.shape[1], rows.truth.shape[1], scale))


def _classifier(name: str, estimator: Any, training: Dataset) -> Scikit:
    with warnings.catch_warnings():
        # Both warn of a tiny training set, which the caller has already accepted.
        warnings.filterwarnings("ignore", "Using the fractional value|The number of unique classes")
        estimator.fit(as_float64(training.matrix), training.classes, sample_weight=training.weights)
    return _learner(name, estimator, training)


def tree(
    training: Dataset,
    seed: int,
    *,
    criterion: str = "gini",
    depth: int | None = None,
    splitter: str = "best",
) -> Scikit:
    estimator = DecisionTreeClassifier(
        criterion=criterion, max_depth=depth, splitter=splitter, random_state=seed
    )
    return _classifier("tree", estimator, training)


def forest(
    training: Dataset,
    seed: int,
    *,
    trees: int = 100,
    criterion: str = "gini",
    depth: int | None = None,
    threads: int = -1,
) -> Scikit:
    # As a share, `max_samples` counts a row of weight n as n rows.
    estimator = RandomForestClassifier(
        trees,
        criterion=criterion,
        max_depth=depth,
        max_samples=1.0,
        n_jobs=threads if training.matrix.size > 100_000 else None,
        random_state=seed,
    )
    learner = _classifier("forest", estimator, training)
    # Threads would add up the trees' votes in no set order, and so vary the last digit.
    estimator.n_jobs = None
    vars(estimator).pop("_sample_weight", None)  # a number for every training row
    return learner


def adaboost(training: Dataset, seed: int, *, rounds: int = 50, rate: float = 1.0) -> Scikit:
    # A stump predicts only two classes, so with more it may not beat chance.
    depth = max(1, int(np.ceil(np.log2(len(np.unique(training.classes))))))
    weak = DecisionTreeClassifier(max_depth=depth)
    estimator = AdaBoostClassifier(weak, n_estimators=rounds, learning_rate=rate, random_state=seed)
    try:
        return _classifier("adaboost", estimator, training)
    except ValueError as error:
        raise InputError("AdaBoost found no feature that tells the classes apart") from error


def naive_bayes(training: Dataset, seed: int, *, smoothing: float = 1e-9) -> Scikit:
    return _classifier("naive-bayes", GaussianNB(var_smoothing=smoothing), training)


def qda(training: Dataset, seed: int, *, shrinkage: float = 0.01) -> Scikit:
    classes, width = training.classes, training.matrix.shape[1]
    kinds, groups = np.unique(classes, return_inverse=True)
    if len(kinds) < 2:
        raise InputError("QDA needs both benign and attack rows to train on")
    # Each class needs more rows than there are columns. Copies leave its mean and spread alone.
    members = [np.flatnonzero(classes == kind) for kind in kinds]
    rows = np.concatenate([np.tile(each, width // len(each) + 1) for each in members])
    priors = np.bincount(groups, training.weights) / training.weights.sum()
    estimator = QuadraticDiscriminantAnalysis(priors=priors, reg_param=shrinkage, tol=0)
    estimator.fit(as_float64(training.matrix[rows]), classes[rows])
    return _learner("qda", estimator, training)


def _detector(name: str, estimator: Any, training: Dataset, seed: int) -> Scikit:
    (benign,) = (training.classes == 0).nonzero()
    if len(benign) < 2:
        raise InputError(f"the {name} learner needs at least 2 benign rows to train on")
    chosen = np.random.default_rng(seed).permutation(benign)[:_DENSITY_ROWS]
    rows = as_float64(training.matrix[chosen])
    with warnings.catch_warnings():
        # Repeated rows can leave fewer clusters than were asked for, which does no harm.
        warnings.simplefilter("ignore", ConvergenceWarning)
        estimator.fit(rows)
    return _learner(name, estimator, training, AnomalyScale.fit(-estimator.score_samples(rows)))


def isolation_forest(training: Dataset, seed: int, *, trees: int = 100, rows: int = 256) -> Scikit:
    rows = min(rows, int((training.classes == 0).sum()))
    estimator = IsolationForest(n_estimators=trees, max_samples=rows, random_state=seed)
    return _detector("isolation-forest", estimator, training, seed)


def mixture(training: Dataset, seed: int, *, components: int = 8) -> Scikit:
    # A component with fewer rows than columns would only memorise them.
    affordable = max(1, int((training.classes == 0).sum()) // (training.matrix.shape[1] + 1))
    estimator = GaussianMixture(
        min(components, affordable), reg_covar=1e-3, tol=1e-2, random_state=seed
    )
    try:
        return _detector("mixture", estimator, training, seed)
    except ValueError as error:
        raise InputError("the mixture could not be fitted; scale the features first") from error
