"""The figures of docs/accuracy.md that take more than one command."""

import logging

import numpy as np
import polars as pl
from timing import real_data, table

import flowtactic
from flowtactic.simulation import attacks, internet
from flowtactic.simulation.network import MAIL_SERVER, WEB_SERVER
from flowtactic.simulation.scenario import FIRST_MIDNIGHT
from flowtactic.training import shipped

CAMPUS = "147.32.0.0/16"


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.2%}"


def row(
    title: str, flows: pl.DataFrame, model: object = "shipped", **options: object
) -> list[object]:
    methods = {
        each["method"]: each for each in flowtactic.evaluate(flows, model=model, **options).methods
    }
    shown = (methods[name] for name in ("detect", "the classifier alone", "inbound means attack"))
    ours = methods["detect"]
    counts = f"{ours['fp'] + ours['tn']:,} / {ours['tp'] + ours['fn']:,}"
    return [
        title,
        counts,
        *(f"{percent(each['benign_flagged'])} / {percent(each['recall'])}" for each in shown),
    ]


def flows_flagged() -> None:
    folder = real_data() / "zeek/stratosphere"
    days = {name: flowtactic.read(folder / f"workstation-{name}.conn.log.labeled") for name in "ab"}
    rows = [row(f"Workstation {name}", flows, home_net=CAMPUS) for name, flows in days.items()]
    for name, other in ("ab", "ba"):
        site = flowtactic.train(benign=days[other].filter(label="benign"), home_net=CAMPUS)
        rows.append(
            row(f"Workstation {name}, adapted on {other}", days[name], site, home_net=CAMPUS)
        )
    njrat = flowtactic.read(folder / "njrat.conn.log.labeled")
    outbound = pl.when(pl.col("orig_h") == "192.168.1.115").then("label")
    rows.append(row("NjRAT, outbound", njrat.with_columns(label=outbound)))
    rng = np.random.default_rng(100)
    noise = internet.noise(rng, FIRST_MIDNIGHT, 8000, pl.Series([WEB_SERVER, MAIL_SERVER]))
    rows.append(
        row(
            "Simulated web and mail server",
            pl.concat([*internet.visitors(rng, FIRST_MIDNIGHT, 100_000), *noise]),
        )
    )
    print(
        table(
            ["Flows", "Benign / malicious", "`detect`", "Classifier alone", "Inbound means attack"],
            rows,
        )
    )


def office_halves() -> None:
    day = flowtactic.read(real_data() / shipped.BENIGN[0])
    first, second = day.head(day.height // 2), day.tail(-(day.height // 2))
    site = flowtactic.train(
        benign=first, base=shipped.build(real_data(), without=shipped.BENIGN[:1])
    )
    rng, host, start = np.random.default_rng(100), "192.168.1.103", second["ts"].min().timestamp()
    beacon = attacks.callback(rng, host, "203.0.113.9", start, period=300)
    scan = attacks.scan(rng, host, ["192.168.1.1"], start, ports=range(20, 100), pace=300)
    for title, inputs in (("second half", [second]), ("with attacks", [second, beacon, scan])):
        print(f"\nOffice day, {title}:")
        for incident in flowtactic.detect(inputs, model=site):
            print(" ", incident.severity, incident.title)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    flows_flagged()
    office_halves()
