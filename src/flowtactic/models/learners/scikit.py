"""A fitted scikit-learn estimator as a learner."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import sklearn

from flowtactic.errors import InputError
from flowtactic.models.archive import Parts
from flowtactic.models.arrays import Floats, Matrix, check_width, finite
from flowtactic.models.calibration import logistic

_INFO, _ESTIMATOR = "about.json", "estimator.skops"
_RELEASE = ".".join(sklearn.__version__.split(".")[:2])


class AnomalyScale(msgspec.Struct, frozen=True):
    """Maps an anomaly score to 0.01 for the median benign row and 0.5 for the 99th percentile."""

    median: float
    limit: float

    @classmethod
    def fit(cls, benign_scores: Floats) -> "AnomalyScale":
        return cls(*np.quantile(benign_scores, [0.5, 0.99]).tolist())

    def __call__(self, scores: Floats) -> Floats:
        beyond = (scores - self.limit) / max(self.limit - self.median, 1e-3)
        # A mixture's scores have so long a tail that they would all round to 1.
        return logistic(5.2 * np.arcsinh(beyond))


class EstimatorInfo(msgspec.Struct, frozen=True):
    name: str
    width: int
    targets: int
    # Only for an anomaly detector, which learned from benign rows alone.
    oddness: AnomalyScale | None = None
    release: str = _RELEASE


@dataclass(frozen=True)
class Scikit:
    """A classifier's classes are sets of targets, as `Dataset.classes` numbers them."""

    estimator: Any
    info: EstimatorInfo

    @property
    def name(self) -> str:
        return self.info.name

    def scores(self, matrix: Matrix) -> Floats:
        check_width(matrix, self.info.width)
        targets = np.arange(self.info.targets)
        if not len(matrix):
            return np.empty((0, len(targets)))
        with np.errstate(all="ignore"):
            if self.info.oddness:
                anomalous = self.info.oddness(-self.estimator.score_samples(as_float64(matrix)))
                scores = anomalous[:, None].repeat(len(targets), axis=1)
            else:
                membership = self.estimator.classes_[:, None] >> targets & 1
                scores = self.estimator.predict_proba(as_float64(matrix)) @ membership
        return np.asarray(np.nan_to_num(scores).clip(0, 1), np.float64)

    def first(self, trees: int) -> "Scikit":
        """The forest that this many trees would have made."""
        forest = copy.copy(self.estimator)
        forest.estimators_, forest.n_estimators = forest.estimators_[:trees], trees
        return replace(self, estimator=forest)

    def parts(self) -> Parts:
        from flowtactic.models.learners import skops_file  # takes a second to import

        return {_INFO: msgspec.json.encode(self.info), _ESTIMATOR: skops_file.dumps(self.estimator)}


def as_float64(matrix: Matrix) -> Floats:
    """In 64 bits, since covariances lose their rank in 32."""
    return finite(matrix).astype(np.float64)


def load(parts: Parts) -> Scikit:
    from flowtactic.models.learners import skops_file

    info = msgspec.json.decode(parts[_INFO], type=EstimatorInfo)
    if info.release != _RELEASE:
        raise InputError(
            f"the model was made with scikit-learn {info.release[:20]!r}, and this is {_RELEASE}; "
            "install that release, or train the model again"
        )
    if not (0 < info.targets < 63 and 0 < info.width < 1 << 20):
        raise ValueError("the estimator's shape is impossible")
    try:
        learner = Scikit(skops_file.loads(parts[_ESTIMATOR], info.width), info)
        if learner.scores(np.zeros((2, info.width), np.float32)).shape != (2, info.targets):
            raise ValueError("the estimator's scores have the wrong shape")
    except Exception as error:  # an estimator with a missing or wrong attribute can raise anything
        raise ValueError(error) from error
    return learner
