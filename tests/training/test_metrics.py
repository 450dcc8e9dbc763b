import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from statsmodels.stats.proportion import proportion_confint

from flowtactic.models.calibration import Calibration, log_odds, logistic
from flowtactic.training.metrics import Counts, ranking, wilson


@pytest.mark.parametrize("seed", range(5))
def test_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, weights = rng.random(500) < 0.2, rng.integers(1, 5, 500)
    scores = (rng.random(500) + 0.4 * truth).round(1)
    curve, counts = ranking(truth, scores, weights), Counts.of(truth, scores > 0.8, weights)
    options = {"sample_weight": weights}
    assert curve.pr_auc == pytest.approx(metrics.average_precision_score(truth, scores, **options))
    assert curve.roc_auc == pytest.approx(metrics.roc_auc_score(truth, scores, **options))
    assert counts.f1 == pytest.approx(metrics.f1_score(truth, scores > 0.8, **options))
    assert counts.recall == pytest.approx(metrics.recall_score(truth, scores > 0.8, **options))


def test_a_score_that_the_rows_cannot_give_is_none():
    assert Counts(0, 0, 0, 9).f1 is None
    assert ranking([False, False], [0.1, 0.2]).pr_auc is None


@pytest.mark.parametrize(("successes", "trials"), [(0, 10), (7, 10), (1000, 1000)])
def test_wilson_agrees_with_statsmodels(successes, trials):
    expected = proportion_confint(successes, trials, method="wilson")
    assert wilson(successes, trials) == pytest.approx(expected, abs=1e-6)


def test_calibration_agrees_with_logistic_regression():
    rng = np.random.default_rng(0)
    scores = logistic(rng.normal(0, 4, 20_000))
    truth = rng.random(20_000) < logistic(0.5 * log_odds(scores) - 1)
    oracle = LogisticRegression(C=1e9).fit(log_odds(scores)[:, None], truth)
    fitted = Calibration.fit(scores, truth)
    assert (fitted.slope, fitted.intercept) == pytest.approx(
        (oracle.coef_.item(), oracle.intercept_.item()), abs=0.01
    )
