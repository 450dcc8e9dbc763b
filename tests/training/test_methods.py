"""Preprocessing, resampling and tuning, against scikit-learn and sums done by hand."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from flowtactic import FlowtacticError, Recipe
from flowtactic.models.learner import Dataset
from flowtactic.models.learners.preprocessed import apply
from flowtactic.training.methods import folds, preprocessing, tuning
from flowtactic.training.methods.catalogue import ALGORITHMS
from flowtactic.training.methods.pipeline import Pipeline
from flowtactic.training.methods.resampling import Resampling


def dataset_of(matrix, attack):
    attack = np.asarray(attack, bool)
    return Dataset(np.asarray(matrix, np.float32), attack[:, None], np.ones(len(attack)))


def clouds(benign=400, attacks=40, gap=1.5, seed=0):
    rng = np.random.default_rng(seed)
    attack = rng.permutation(benign + attacks) < attacks
    return dataset_of(
        rng.normal(size=(len(attack), 4)) + attack[:, None] * [gap, gap / 2, 0, 0], attack
    )


@pytest.mark.parametrize(
    ("step", "oracle"), [("minmax", MinMaxScaler), ("standard", StandardScaler)]
)
def test_scaling_matches_scikit_learn_on_other_rows(step, oracle):
    training, other = clouds(), clouds(seed=1).matrix * 5
    training.matrix[:, 3], training.matrix[::7, 2] = 0.1, np.nan
    ours = apply(preprocessing.fit([step], training).steps, other)
    np.testing.assert_allclose(ours, oracle().fit(training.matrix).transform(other), atol=1e-4)


def test_the_z_score_filter_drops_training_rows_only_and_spares_rare_categories():
    dataset = clouds()
    dataset.matrix[:, 3] = np.arange(len(dataset)) == 9
    fitted = preprocessing.fit(["zscore=2.5"], dataset)
    usual = (np.abs(stats.zscore(dataset.matrix[:, :3])) <= 2.5).all(axis=1)
    assert 9 in fitted.kept
    assert fitted.kept.tolist() == np.flatnonzero(usual).tolist() != list(range(len(dataset)))
    assert fitted.steps == ()


def test_of_two_correlated_columns_the_first_stays():
    dataset = clouds()
    dataset.matrix[:, 2] = 7 - 3 * dataset.matrix[:, 0]
    assert preprocessing.fit(["correlation"], dataset).steps[0].columns == [0, 1, 3]


def test_anova_keeps_what_select_k_best_keeps():
    dataset = clouds()
    kept = SelectKBest(k=2).fit(dataset.matrix, dataset.classes).get_support(indices=True)
    assert preprocessing.fit(["anova=2"], dataset).steps[0].columns == kept.tolist() == [0, 1]


def test_information_gain_by_hand():
    dataset = dataset_of([[5, 0, 1], [5, 1, 1], [9, 0, 1], [9, 1, np.nan]], [0, 0, 1, 1])
    partly = 1 - 0.75 * stats.entropy([1, 2], base=2)
    assert preprocessing.information_gain(dataset) == pytest.approx([1, 0, partly])
    assert preprocessing.fit(["gain=2"], dataset).steps[0].columns == [0, 2]


def test_bins_share_out_the_distinct_values():
    values = np.array([0] * 90 + [1, 2, 3, 4, 5])[:, None]
    (step,) = preprocessing.fit(["bins=3"], dataset_of(values, values[:, 0] > 0)).steps
    assert step(np.float32([[-4], [1], [2], [4], [99], [np.nan]])).ravel().tolist() == [
        0,
        0,
        1,
        2,
        2,
        -1,
    ]


@pytest.mark.parametrize("method", ["borderline", "svm"])
@pytest.mark.parametrize(("first", "attacks"), [(True, 200), (False, 100)])
def test_the_order_decides_which_benign_count_the_ratio_is_of(method, first, attacks):
    dataset, notes = clouds(), []
    order = (method, "under") if first else ("under", method)
    result = Resampling(order, ratio=0.5).apply(dataset, 0, notes.append)
    assert np.bincount(result.classes).tolist() == [200, attacks]
    benign = result.take(result.classes == 0).fingerprints()
    assert len(set(benign)) == 200
    assert set(benign) <= set(dataset.fingerprints())
    assert not notes


def test_borderline_rows_lie_between_two_real_ones():
    dataset = clouds()
    real = dataset.matrix[dataset.classes == 1]
    for row in Resampling(("borderline",), 0.2).apply(dataset, 0, print).matrix[len(dataset) :]:
        to_real = np.linalg.norm(real - row, axis=1)
        between = np.linalg.norm(real[:, None] - real, axis=2)
        assert (to_real[:, None] + to_real - between).min() < 1e-4


def test_new_rows_keep_flags_whole_and_gaps_missing():
    dataset = clouds()
    dataset.matrix[:, 2] = dataset.matrix[:, 2] > 0
    dataset.matrix[dataset.matrix[:, 3] > 0, 3] = np.nan
    new = Resampling(("svm",), 1.0).apply(dataset, 0, print).matrix[len(dataset) :]
    assert set(new[:, 2]) == {0, 1}
    assert 0.1 < np.isnan(new[:, 3]).mean() < 0.9


@pytest.mark.parametrize(
    ("method", "dataset", "said", "attacks"),
    [
        ("svm", clouds(attacks=4, gap=9), "used k = 3, not 5", 200),
        ("svm", clouds(attacks=1), "needs two", 1),
        ("borderline", clouds(gap=90), "none of them lies on a border", 40),
        ("svm", clouds(benign=4000, attacks=6, gap=0), "none of them lies on a border", 6),
        ("svm", clouds(attacks=300), "added nothing", 300),
    ],
)
def test_what_cannot_be_oversampled_is_said(method, dataset, said, attacks):
    notes = []
    assert Resampling((method,), 0.5).apply(dataset, 0, notes.append).truth.sum() == attacks
    assert said in notes[0]


def test_the_svm_sees_a_bounded_number_of_rows(monkeypatch):
    sizes, fit = [], SVC.fit
    monkeypatch.setattr(SVC, "fit", lambda self, x, y: sizes.append(len(x)) or fit(self, x, y))
    result = Resampling(("svm",), 0.01).apply(clouds(benign=100_000, gap=5), 0, print)
    assert result.truth.sum() == 1000
    assert 0 < max(sizes) <= 4040


@pytest.mark.parametrize("seed", range(5))
def test_folds_test_on_later_rows_that_repeat_no_training_row(seed):
    dataset = clouds(seed=seed)
    dataset = replace(dataset, matrix=dataset.matrix.round())
    for training, testing in folds.forward(dataset):
        assert not {*map(tuple, dataset.matrix[training])} & {*map(tuple, dataset.matrix[testing])}
        for kind in (0, 1):
            earlier, later = (side[dataset.classes[side] == kind] for side in (training, testing))
            assert (later > earlier.max()).all()
        assert len(testing)


def test_the_published_grids_have_twenty_settings():
    for name in ("tree", "forest", "xgboost", "naive-bayes"):
        assert np.prod([len(each) for each in ALGORITHMS[name].grid.values()]) == 20


@pytest.mark.parametrize(
    ("name", "oracle", "names"),
    [
        ("naive-bayes", GaussianNB(), {"smoothing": "var_smoothing"}),
        ("tree", DecisionTreeClassifier(random_state=0), {"depth": "max_depth"}),
    ],
)
def test_the_grid_finds_the_best_score_of_grid_search_cv(name, oracle, names):
    dataset, algorithm = clouds(attacks=150), ALGORITHMS[name]
    parts = folds.forward(dataset)
    grid = {names.get(key, key): list(values) for key, values in algorithm.grid.items()}
    theirs = GridSearchCV(oracle, grid, scoring="f1", cv=parts).fit(dataset.matrix, dataset.classes)
    choice = Pipeline(algorithm, tune="grid", scale=False).choose(dataset, parts, 0)
    assert choice.f1 == pytest.approx(theirs.best_score_)


@pytest.mark.parametrize("name", ["forest", "xgboost"])
def test_the_first_trees_of_a_long_fit_are_a_short_fit(name):
    dataset = clouds()
    fit = partial(ALGORITHMS[name].fit, dataset, 0)
    short, long = fit({"trees": 3}), fit({"trees": 9})
    np.testing.assert_array_equal(
        long.first(3).scores(dataset.matrix), short.scores(dataset.matrix)
    )


def test_the_forest_is_scikit_learns():
    dataset = clouds()
    ours = ALGORITHMS["forest"].fit(dataset, 3, {"trees": 5}).scores(dataset.matrix)
    theirs = RandomForestClassifier(5, random_state=3).fit(
        dataset.matrix, dataset.classes, dataset.weights
    )
    np.testing.assert_allclose(ours[:, 0], theirs.predict_proba(dataset.matrix)[:, 1])


def test_the_search_repeats_and_fits_less_than_a_third_of_the_grid(monkeypatch):
    dataset, fits, score = clouds(attacks=150), [], tuning.Trials.score
    monkeypatch.setattr(tuning.Trials, "score", lambda *given: fits.append(1) or score(*given))
    pipeline = Pipeline(ALGORITHMS["tree"], tune="search")
    first = pipeline.choose(dataset, folds.forward(dataset), 0)
    assert len(fits) < 100 / 3
    assert first == pipeline.choose(dataset, folds.forward(dataset), 0)


def test_a_search_out_of_time_says_so_and_still_chooses():
    dataset, notes = clouds(), []
    Pipeline(ALGORITHMS["tree"], tune="search", seconds=1e-9, warn=notes.append)(dataset, 0)
    assert "ran out of time" in notes[0]


def test_attacks_that_all_repeat_cannot_tune():
    dataset, notes = clouds(), []
    dataset.matrix[dataset.classes == 1] = 8
    learner = Pipeline(ALGORITHMS["tree"], tune="grid", warn=notes.append)(dataset, 0)
    assert "was not tuned" in notes[0]
    assert learner.scores(np.float32([[8] * 4])) == 1


def test_validation_rows_reach_no_fitted_step():
    recipe = Recipe(
        learner="tree",
        preprocess=("zscore=3", "minmax", "correlation", "bins", "gain=3", "anova=2"),
        resample=("svm", "under"),
        ratio=0.5,
        tune="grid",
    )
    first, second = (recipe.fit(clouds(), clouds(gap=gap, seed=gap)) for gap in (1, 50))
    assert first.parts() == second.parts()


@pytest.mark.parametrize(
    ("choices", "said"),
    [
        ({"learner": "svm"}, "learner must be one of"),
        ({"members": ("tree",)}, "for --learner ensemble"),
        ({"learner": "ensemble", "members": ("ensemble",)}, "members must be one of"),
        ({"preprocess": ("pca",)}, "preprocess must be some of"),
        ({"preprocess": ("bins=nan",)}, "takes a number from 2"),
        ({"preprocess": ("log=2",)}, "takes no value"),
        ({"resample": ("svm", "borderline")}, "one of each"),
        ({"resample": ("svm",), "ratio": 0}, "above 0"),
        ({"k": 3}, "are for --resample"),
        ({"resample": ("under",), "learner": "mixture"}, "benign rows alone"),
        ({"tune": "random"}, "tune must be one of"),
    ],
)
def test_a_wrong_recipe_is_refused(choices, said):
    with pytest.raises(FlowtacticError, match=said):
        Recipe(**choices)
