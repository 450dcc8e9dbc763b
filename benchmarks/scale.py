"""Time and peak memory on one machine as the log grows. --largest runs 100M flows instead."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import logs
import numpy as np
import polars as pl
from timing import FLOWTACTIC, race, run, table

from flowtactic.output.tables import write_table
from flowtactic.simulation.connections import Outcome, connections
from flowtactic.simulation.scenario import FIRST_MIDNIGHT

_PART = 250_000


def heavy_hitter(spoofed: bool) -> Iterator[pl.DataFrame]:
    """5M probes within ten minutes, each from or to another address."""
    rng = np.random.default_rng(0)
    for start in range(0, 5_000_000, _PART):
        number = pl.int_range(start, start + _PART)
        parts = (
            number // 2_500_000 + 100,
            number // 62_500 % 40 + 128,
            number // 250 % 250,
            number % 250 + 1,
        )
        many = pl.select(pl.format("{}.{}.{}.{}", *parts)).to_series()
        ends = (many, "10.0.0.9") if spoofed else ("10.0.0.9", many)
        yield connections(
            rng, FIRST_MIDNIGHT + 600 * rng.random(_PART), *ends, 23, outcome=Outcome.SILENT
        )


def main() -> None:
    rows = []

    def note(title: str, result) -> None:
        rows.append(
            [
                title,
                f"{result.seconds:.1f} s",
                f"{result.seconds / small.seconds:.1f}x",
                f"{result.megabytes:,.0f} MB",
            ]
        )
        print(*rows[-1], file=sys.stderr)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        two, twenty = (logs.simulated(folder, flows) for flows in (2_000_000, 20_000_000))
        run(FLOWTACTIC, "detect", two)
        small, large = race(*([FLOWTACTIC, "detect", log] for log in (two, twenty)), rounds=1)
        note("`detect`, 2M flows", small)
        note("`detect`, 20M flows", large)
        note(
            "`convert` to Parquet, 20M flows",
            run(FLOWTACTIC, "convert", twenty, "-o", folder / "x.parquet"),
        )
        note("`train`, 20M flows", run(FLOWTACTIC, "train", twenty, "-o", folder / "model"))
        twenty.unlink()
        for title, spoofed in (("5M spoofed sources", True), ("one source, 5M targets", False)):
            write_table(heavy_hitter(spoofed), log := folder / "heavy_hitter.log")
            note(f"`detect`, {title}", run(FLOWTACTIC, "detect", log))
    print(table(["Simulated TSV", "Time", "Against 2M", "Peak memory"], rows))


def largest() -> None:
    with tempfile.TemporaryDirectory() as folder:
        result = run(FLOWTACTIC, "detect", logs.simulated(Path(folder), 100_000_000))
    row = ["`detect`, 100M flows", f"{result.seconds:.0f} s", f"{result.megabytes:,.0f} MB"]
    print(table(["Simulated TSV", "Time", "Peak memory"], [row]))


if __name__ == "__main__":
    largest() if "--largest" in sys.argv else main()
