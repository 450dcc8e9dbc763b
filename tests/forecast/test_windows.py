"""Ordering, windows, horizons and features, against plain loops and scikit-learn."""

import numpy as np
import polars as pl
import pytest
from forecast.planted import planted
from sklearn.feature_selection import f_classif

from flowtactic.errors import FlowtacticError
from flowtactic.forecast import features
from flowtactic.forecast.settings import Group, Settings, Span
from flowtactic.forecast.timeline import as_logged, in_end_order
from flowtactic.forecast.trees import summaries
from flowtactic.forecast.windows import Sequences, rises
from flowtactic.schema import HOUR, MINUTE, SECOND, TIME
from flowtactic.training.forecasting.periods import Period, cuts


def random_timeline(seed, count=150):
    rng = np.random.default_rng(seed)
    # Ties, short pauses, and pauses longer than a window's memory.
    ends = rng.choice([0, SECOND, 20 * SECOND, 40 * MINUTE], count, p=[0.2, 0.4, 0.35, 0.05])
    labels = rng.choice(["benign", "malicious", None], count, p=[0.6, 0.1, 0.3])
    return pl.DataFrame(
        {
            "end": ends.cumsum(),
            "orig_h": rng.choice(["a", "b"], count),
            "resp_h": rng.choice(["a", "b"], count),
            "label": labels.tolist(),
        }
    )


@pytest.mark.parametrize("group", Group)
@pytest.mark.parametrize("horizon", ["1", "4", "30s"])
@pytest.mark.parametrize("seed", range(3))
def test_windows_and_horizons_match_a_plain_loop(seed, horizon, group):
    timeline = random_timeline(seed)
    settings = Settings(window=7, horizon=Span.parse(horizon), group=group)
    matrix = np.arange(timeline.height, dtype=np.uint16)[:, None]
    period = Period.of(timeline, matrix, settings, slice(None))
    flows, steps = timeline.rows(), period.windows.steps()
    for row, place in enumerate(period.sequences.place):
        end = flows[place][0]
        kin = [
            i
            for i, each in enumerate(flows)
            if group == "network" or each[1:3] == flows[place][1:3]
        ]
        past = [i for i in kin if i <= place and flows[i][0] > end - HOUR][-7:]
        assert period.windows.matrix[steps[row][steps[row] >= 0], 0].tolist() == past
        later = [i for i in kin if i > place]
        if settings.horizon.timed:
            coming = [i for i in later if flows[i][0] <= end + 30 * SECOND]
            whole = end + 30 * SECOND <= flows[-1][0]
        else:
            coming, whole = later[: int(horizon)], len(later) >= int(horizon)
        labels = {flows[i][3] for i in coming}
        assert period.truth[row] == ("malicious" in labels)
        assert period.scored[row] == (whole and labels != {None})


def test_periods_leave_a_gap_of_window_plus_horizon():
    timeline = random_timeline(0, 400).with_columns(label=pl.lit("benign"))
    matrix = np.arange(400, dtype=np.uint16)[:, None]
    settings = Settings(window=10, horizon=Span(5))
    ends = []
    for rows in cuts(400):
        windows = Period.of(timeline, matrix, settings, rows).examples.windows
        ends.append(windows.matrix[windows.last, 0].astype(int))
    assert [ends[1][0] - ends[0][-1], ends[2][0] - ends[1][-1]] == [15, 15]


def test_windows_are_views_of_one_matrix():
    timeline = random_timeline(0)
    matrix = np.zeros((timeline.height, 3), np.uint16)
    windows = Sequences.of(timeline, Group.NETWORK).windows(matrix, Settings(window=200))
    assert windows[windows.last % 2 == 0].matrix is matrix


def test_summaries_are_means_of_the_windows(monkeypatch):
    monkeypatch.setattr("flowtactic.forecast.trees._CHUNK_ROWS", 16)
    timeline = random_timeline(1)
    matrix = np.random.default_rng(0).integers(65536, size=(timeline.height, 2), dtype=np.uint16)
    windows = Sequences.of(timeline, Group.PAIR).windows(
        matrix, Settings(window=9, group=Group.PAIR)
    )
    expected = [
        np.concatenate([windows.matrix[first : last + 1][-n:].mean(0) for n in (1, 5, 9)])
        for first, last in zip(windows.first, windows.last, strict=True)
    ]
    np.testing.assert_allclose(np.concatenate(list(summaries(windows))), expected, rtol=1e-6)


def test_a_rise_needs_a_quiet_spell():
    timeline = pl.DataFrame({"end": np.arange(60) * SECOND, "orig_h": "a", "resp_h": "b"})
    high = np.isin(np.arange(60), [3, 4, 14, 25, 59])
    found = rises(high, Sequences.of(timeline, Group.NETWORK), Settings())
    assert found.tolist() == [3, 25, 59]


def test_a_long_flow_is_known_only_from_its_end():
    flows = planted(hours=0.1)
    flows = flows.with_columns(flows["duration"].scatter(0, 3600.0))
    assert in_end_order(flows)["uid"][-1] == flows["uid"][0]


def test_a_coarse_clock_keeps_the_logged_order_within_a_second():
    rows = pl.DataFrame(
        {
            "ts": pl.Series([s * SECOND for s in (50, 10, 10, 11, 10, 11)]).cast(TIME),
            "duration": [0.1, 0.9, 0.1, 0.5, 0.7, 0.0],
        }
    )
    timeline = in_end_order(as_logged(rows))
    assert timeline["logged"].to_list() == [1, 2, 3, 4, 5, 0]
    assert (timeline["end"] // SECOND).to_list() == [10, 10, 11, 11, 11, 50]


def test_anova_matches_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.random(300) < 0.2
    columns = (rng.integers(1000, size=(300, 4)) + truth[:, None] * [0, 400, 50, 900]).astype("u2")
    expected, _ = f_classif(columns.astype(float), truth)
    np.testing.assert_allclose(features.anova(columns, truth), expected)
    named = [features.Feature(name, high=1) for name in "abcd"]
    assert [each.name for each in features.best(named, columns, truth, 2)] == ["b", "d"]


def test_names_times_and_labels_are_no_features():
    timeline = in_end_order(planted(hours=1))
    encoding = features.fit(timeline, features.candidates(timeline))
    disguised = timeline.with_columns(
        pl.col("orig_h", "resp_h").str.replace("10.", "172.", literal=True),
        pl.col("ts") + pl.duration(hours=1000.5),
        uid=pl.col("uid").str.reverse(),
        label=pl.lit("benign"),
    )
    matrix = features.encode(in_end_order(disguised), encoding)
    np.testing.assert_array_equal(matrix, features.encode(timeline, encoding))


@pytest.mark.parametrize(
    ("text", "span"),
    [("20", Span(20)), ("3 flows", Span(3)), ("5m", Span(300, True)), ("1H", Span(3600, True))],
)
def test_spans(text, span):
    assert Span.parse(text) == span


@pytest.mark.parametrize("text", ["", "0", "-1", "1.5m", "25h", "5ms", "9" * 5000])
def test_bad_spans(text):
    with pytest.raises(FlowtacticError):
        Span.parse(text)
