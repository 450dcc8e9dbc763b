import doctest

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import check_estimator

from flowtactic.models.learner import Dataset
from flowtactic.models.learners.ensemble import Ensemble, ford_cswv
from flowtactic.training.methods import ford_cswv as estimator


def test_eight_perfect_members_that_say_little_add_up_to_an_alarm():
    votes, perfect = np.full(8, 0.15), np.ones(8)
    assert ford_cswv(votes, perfect, perfect, normalise=False) == pytest.approx(0.78)
    assert ford_cswv(votes, perfect, perfect, normalise=True) == pytest.approx(0.15)


@pytest.mark.parametrize("seed", range(5))
def test_the_score_is_the_papers_sums(seed):
    p, b, m = np.random.default_rng(seed).random((3, 6))
    benign = malicious = whole = 0
    for i in range(6):
        w = 1 - abs(0.5 - p[i])
        benign += w * p[i] * b[i]
        malicious += w * p[i] * m[i]
        whole += w * (b[i] + m[i]) / 2
    assert ford_cswv(p, b, m, normalise=False) == pytest.approx((benign + malicious) / 2)
    assert ford_cswv(p, b, m, normalise=True) == pytest.approx((benign + malicious) / 2 / whole)


class Column:
    def __init__(self, place):
        self.place = place

    def scores(self, matrix):
        return matrix[:, [self.place]].astype(float)


def test_members_are_weighed_by_their_validation_accuracy_on_each_class():
    matrix = np.float32([[0.1, 0.9], [0.2, 0.1], [0.9, 0.1], [0.8, 0.2]])
    validation = Dataset(matrix, np.array([[False], [False], [True], [True]]), np.ones(4))
    ensemble = Ensemble.of({"sharp": Column(0), "poor": Column(1)}, validation, calibrate=False)
    # B and M are 1 and 1 for the first, and 0.5 and 0 for the second.
    by_hand = (0.7 * 0.8 * 1 + 0.9 * 0.4 * 0.25) / (0.7 * 1 + 0.9 * 0.25)
    assert ensemble.scores(np.float32([[0.8, 0.4]])) == pytest.approx(by_hand)


@pytest.mark.filterwarnings("ignore")
def test_the_estimator_passes_scikit_learns_checks():
    check_estimator(estimator.FordCSWVClassifier([GaussianNB(), LogisticRegression()]))


def test_the_estimators_example_runs():
    assert doctest.testmod(estimator) == (0, 5)
