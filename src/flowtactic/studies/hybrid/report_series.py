"""The report's sections on the series and their ARIMA models."""

from collections.abc import Mapping, Sequence

import polars as pl

from flowtactic.arima import Fit
from flowtactic.output.document import Section, Table
from flowtactic.studies.hybrid import plots
from flowtactic.studies.hybrid.diagnostics import MOST_POINTS, Diagnosis
from flowtactic.studies.hybrid.minutes import LEAST_MINUTES, Recording
from flowtactic.studies.hybrid.partition import Outcome
from flowtactic.training.metrics import Counts

_PLOTTED_RECORDINGS = 3


def _model(diagnosis: Diagnosis, fit: Fit) -> dict[str, object]:
    return {
        "ADF p-value": diagnosis.p_value,
        "Stationary": diagnosis.stationary,
        "Significant lags": len(diagnosis.significant_lags),
        "Period": str(diagnosis.period or "none"),
        "Order": str(fit.order),
        "AIC": round(fit.aic),
    }


def models(outcomes: Mapping[str, Outcome]) -> Section:
    table = pl.DataFrame(
        {"Series": name, "Training rows": each.training_rows, "Test rows": len(each.benign)}
        | _model(each.diagnosis, each.fit)
        | {"MAE": each.band.mae}
        for name, each in outcomes.items()
    )
    # One of each protocol: the partitions are alike.
    first, *_, last = outcomes
    figures = [
        plots.autocorrelation_plot(outcomes[name].diagnosis, f"{name}: training rows")
        for name in (first, last)
    ]
    about = (
        "Each row is one step of the series log(1 + orig_bytes). It is stationary when the "
        "augmented Dickey-Fuller (ADF) test gives p < 0.05. Three or more evenly spaced "
        "significant lags, of 50, give a period m. The paper uses m as the seasonal order "
        "(0, 0, 0, m), which has no terms and so changes no forecast. Both checks read at most "
        f"the last {MOST_POINTS:,} training values. The order has the lowest AIC of the 50 with "
        "p and q from 0 to 4 and d of 0 or 1."
    )
    return Section("Series and models", [about, Table(table), *figures], detail=True)


def forecasts(outcomes: Mapping[str, Outcome]) -> Section:
    figures = [
        plots.forecast_plot(
            each.band,
            ~each.benign,
            pl.int_range(len(each.benign), eager=True).alias("Test row"),
            f"{name}: ARIMA{each.fit.order}",
        )
        for name, each in outcomes.items()
    ]
    about = (
        "A row inside the band is dropped before the tree sees it. Shuffled rows have no order "
        "to learn, so their forecast settles on a constant. In time order the forecast follows "
        "the traffic, and so it also follows an attack that repeats one kind of flow."
    )
    return Section("Forecasts", [about, *figures], detail=True)


def _start(recording: Recording) -> str:
    return f"{recording.minutes['ts'][0]:%Y-%m-%d}"


def _flagged(recording: Recording) -> dict[str, object]:
    attack = recording.test["attack"]
    row: dict[str, object] = {
        "Recording": _start(recording),
        "Test minutes with an attack": attack.sum(),
        "Test minutes without": (~attack).sum(),
    }
    for protocol, band in recording.bands.items():
        counts = Counts.of(attack, band.outside)
        row[f"Recall, {protocol}"] = counts.recall
        row[f"False-alarm rate, {protocol}"] = counts.false_alarm_rate
    return row


def arima_alone(recordings: Sequence[Recording]) -> Section:
    heading = "ARIMA alone"
    if not recordings:
        reason = f"Not assessable: no recording has traffic in {LEAST_MINUTES} different minutes."
        return Section(heading, [reason], detail=True)
    about = (
        "With no tree, and on real time: the series is log(1 + the sum of orig_bytes) in each "
        f"minute, for each recording with traffic in at least {LEAST_MINUTES} minutes. The first "
        "70% of its minutes train the model, and a later minute outside the band is flagged. "
        "Silent minutes count as minutes without an attack. Where the input is a sample of the "
        "traffic, so are these sums."
    )
    fits = [
        {"Recording": _start(each), "Minutes": each.minutes.height}
        | _model(each.diagnosis, each.fit)
        for each in recordings
    ]
    busiest = sorted(recordings, key=lambda each: -each.minutes["flows"].sum())
    figures = [
        plots.forecast_plot(
            band,
            each.test["attack"].to_numpy(),
            each.test["ts"].alias("Minute (UTC)"),
            f"The recording from {_start(each)}, {protocol} protocol",
        )
        for each in busiest[:_PLOTTED_RECORDINGS]
        for protocol, band in each.bands.items()
    ]
    flagged = pl.DataFrame(map(_flagged, recordings), infer_schema_length=None)
    tables = [
        Table(pl.DataFrame(fits, infer_schema_length=None), "The model of each recording"),
        Table(flagged, "Minutes flagged"),
    ]
    return Section(heading, [about, *tables, *figures], detail=True)
