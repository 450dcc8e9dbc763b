"""Ford-CSWV as a scikit-learn classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flowtactic import extras
from flowtactic.models.arrays import Floats
from flowtactic.models.learners.ensemble import class_accuracies, ford_cswv

extras.require("lab", "FordCSWVClassifier")

from sklearn.base import BaseEstimator, ClassifierMixin, clone  # noqa: E402
from sklearn.model_selection import cross_val_predict  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402


class FordCSWVClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Ford's class-specific weighted values, over any binary classifiers with `predict_proba`.

    A member's weights are its accuracies on each class, in predictions made across `cv`: a number
    of stratified folds, or a splitter that tests each row once. The greater label is the attack.
    With `normalise=False` the score is the paper's sum, and probabilities stop at 1.

    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> rows, labels = [[0], [1], [2], [7], [8], [9]], [0, 0, 0, 1, 1, 1]
    >>> ensemble = FordCSWVClassifier([GaussianNB(), DecisionTreeClassifier()]).fit(rows, labels)
    >>> ensemble.predict([[1], [8]]).tolist(), ensemble.votes([[8]]).tolist()
    ([0, 1], [[1.0, 1.0]])
    """

    def __init__(self, estimators: Sequence[Any], *, normalise: bool = True, cv: Any = 3) -> None:
        self.estimators = estimators
        self.normalise = normalise
        self.cv = cv

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:  # noqa: N803
        rows, labels = validate_data(self, X, y)
        check_classification_targets(labels)
        self.classes_, truth = np.unique(labels, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported, and y has {len(self.classes_)} class(es)"
            )
        if not self.estimators:
            raise ValueError("the ensemble needs at least one estimator")
        held_out = (
            cross_val_predict(each, rows, truth, cv=self.cv, method="predict_proba")[:, 1]
            for each in self.estimators
        )
        accuracies = [class_accuracies(each, truth == 1, np.ones(len(truth))) for each in held_out]
        self.benign_accuracy_, self.malicious_accuracy_ = np.transpose(accuracies)
        self.estimators_ = [clone(each).fit(rows, truth) for each in self.estimators]
        return self

    def votes(self, X: ArrayLike) -> Floats:  # noqa: N803
        """Each member's probability of attack, a column a member."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False)
        return np.column_stack([each.predict_proba(rows)[:, 1] for each in self.estimators_])

    def predict_proba(self, X: ArrayLike) -> Floats:  # noqa: N803
        votes = self.votes(X).T
        benign, malicious = self.benign_accuracy_[:, None], self.malicious_accuracy_[:, None]
        score = ford_cswv(votes, benign, malicious, normalise=self.normalise).clip(0, 1)
        return np.column_stack([1 - score, score])

    def predict(self, X: ArrayLike) -> NDArray[Any]:  # noqa: N803
        attack = self.predict_proba(X)[:, 1] >= 0.5
        return np.asarray(self.classes_[attack.astype(int)])
