"""The hybrid study on each engine, against the published pipeline written plainly.

python benchmarks/spark.py study [ROWS]    the race, on rows of UWF's data
python benchmarks/spark.py cost [FLOWS]    what a flow costs `detect --engine spark`
"""

import os
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import product
from pathlib import Path

from timing import FLOWTACTIC, real_data, run, table

FEATURES = ["duration", "orig_bytes", "resp_bytes", "orig_ip_bytes", "resp_ip_bytes"]
UWF = ["ZeekData22", "ZeekData24", "ZeekDataFall22/2021-12-12.parquet", "ZeekDataSum25-1"]
LOOPBACK = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}


def published(path):
    """Five partitions, each with 50 ARIMA orders and a tree for each tactic that it holds.

    This is the first of the study's three runs: all other rows as negatives, in shuffled order.
    """
    import numpy as np
    from pyspark.ml.classification import DecisionTreeClassifier
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession, Window
    from pyspark.sql import functions as sql
    from statsmodels.tsa.arima.model import ARIMA
    from statsmodels.tsa.stattools import acf, adfuller
    from threadpoolctl import threadpool_limits

    warnings.simplefilter("ignore")
    # On these small matrices, a second BLAS thread only spins.
    threadpool_limits(1)
    spark = SparkSession.builder.master("local[*]").config("spark.ui.enabled", False).getOrCreate()
    rows = spark.read.parquet(path).select(*FEATURES, "label_tactic").fillna(0).fillna("")
    rows = rows.withColumn("row", sql.row_number().over(Window.orderBy(sql.rand(42))) - 1)
    rows = VectorAssembler(inputCols=FEATURES, outputCol="features").transform(rows).cache()
    size, row = rows.count() // 5, sql.col("row")
    for first in range(0, 5 * size, size):
        cut = first + size * 7 // 10
        train = rows.filter(row.between(first, cut - 1))
        test = rows.filter(row.between(cut, first + size - 1))
        seen, unseen = (
            np.log1p(side.orderBy("row").select("orig_bytes").toPandas()["orig_bytes"].to_numpy())
            for side in (train, test)
        )
        adfuller(seen), acf(seen, nlags=50)
        fits = []
        for order in product(range(5), range(2), range(5)):
            try:
                fits.append(ARIMA(seen, order=order).fit())
            except np.linalg.LinAlgError:
                continue
        errors = np.abs(unseen - min(fits, key=lambda fit: fit.aic).forecast(len(unseen)))
        passed = row.isin((np.flatnonzero(errors > errors.mean()) + cut).tolist())
        named = train.select(sql.explode(sql.split("label_tactic", ";"))).distinct().collect()
        for tactic in sorted(name for (name,) in named if name):
            label = sql.col("label_tactic").contains(tactic).cast("double")
            tree = DecisionTreeClassifier(seed=42).fit(train.withColumn("label", label))
            verdicts = tree.transform(test.withColumn("label", label))
            print(tactic, verdicts.groupBy("label", "prediction", passed).count().collect())


def cpu_below(pid):
    """The CPU seconds so far of each process below this one. Linux only."""
    seconds = {}
    for listed in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in listed.read_text().split():
                ticks = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()[11:13]
                seconds[child] = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
                seconds |= cpu_below(child)
    return seconds


def timed(*command):
    """Seconds on the clock and of CPU. Nothing waits for Java, so its CPU has to be sampled."""
    cpu = {}
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, *command, env=LOOPBACK)
        while not wait([running], 0.2).done:
            with suppress(OSError):
                cpu |= cpu_below(os.getpid())
    return running.result().seconds, sum(cpu.values())


def study(folder, rows=5000):
    import flowtactic

    flows = flowtactic.read([real_data() / "uwf" / name for name in UWF])
    flows.sample(rows, seed=0).write_parquet(path := folder / "flows.parquet")
    hybrid = [FLOWTACTIC, "study", "hybrid", path, "--out", folder / "out"]
    run(*hybrid)  # compiles the kernels, if they are not cached
    commands = {
        "Published, plainly": [sys.executable, __file__, "published", path],
        "study hybrid --engine spark": [*hybrid, "--engine", "spark"],
        "study hybrid": hybrid,
        "detect --engine spark": [FLOWTACTIC, "detect", path, "--engine", "spark"],
        "detect": [FLOWTACTIC, "detect", path],
    }
    runs = {name: timed(*command) for name, command in commands.items()}
    slow, slow_cpu = runs["Published, plainly"]
    lines = [
        [name, *(f"{each:.1f}" for each in (seconds, slow / seconds, cpu, slow_cpu / cpu))]
        for name, (seconds, cpu) in runs.items()
    ]
    print(table([f"{rows:,} rows", "Seconds", "Ratio", "CPU seconds", "Ratio"], lines))


def cost(folder, flows=4_000_000):
    import flowtactic
    from flowtactic.engines.spark.session import open_session

    log, small = folder / "conn.log", folder / "small.log"
    run(FLOWTACTIC, "simulate", "-o", log, "--flows", flows)
    run(FLOWTACTIC, "simulate", "-o", small, "--flows", 300_000)
    context = (session := open_session()).sparkContext
    flowtactic.detect(small, engine=session)  # starts the workers

    def totals():
        context._jsc.sc().listenerBus().waitUntilEmpty()
        executor = context._jsc.sc().statusStore().executorList(True).head()
        below = sum(cpu_below(os.getpid()).values())
        return below, time.process_time(), executor.totalShuffleWrite()

    before, started = totals(), time.perf_counter()
    found = flowtactic.detect(log, engine=session)
    seconds, flows = time.perf_counter() - started, found.blocks.stats.flows
    executors, driver, shuffled = (now - then for now, then in zip(totals(), before, strict=True))
    shards = found.traffic.totals.shards
    lines = [
        ["Seconds", f"{seconds:.1f}"],
        ["Executors' CPU, µs a flow", f"{executors / flows * 1e6:.2f}"],
        ["Driver's CPU, µs a flow", f"{driver / flows * 1e6:.2f}"],
        ["Log, bytes a flow", f"{log.stat().st_size / flows:.0f}"],
        ["Shuffle, bytes a flow", f"{shuffled / flows:.0f}"],
        ["Channels", f"{sum(shard.channels().height for shard in shards):,}"],
    ]
    print(table([f"{flows:,} flows", ""], lines))


if __name__ == "__main__":
    job, *arguments = sys.argv[1:] or ["study"]
    if job == "published":
        published(*arguments)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            {"study": study, "cost": cost}[job](Path(scratch), *map(int, arguments))
