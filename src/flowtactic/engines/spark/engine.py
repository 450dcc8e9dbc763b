"""The Spark engine: read, count the flows of each second, and shuffle them into blocks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl
from pyspark.sql import SparkSession

from flowtactic.engines import cuts, local
from flowtactic.engines.blocks import Blocks, Feed, Input, Numbering, ProtocolTable, unnumbered
from flowtactic.engines.spark import blocks, jobs
from flowtactic.engines.spark.failures import plain_errors
from flowtactic.engines.spark.reading import Reading
from flowtactic.logs import CONN
from flowtactic.progress import Progress, no_progress
from flowtactic.readers.request import Request
from flowtactic.readers.stats import IngestStats
from flowtactic.schema import SECOND

# With fewer flows than this, a task's fixed cost outweighs its work.
_LEAST_BLOCK_ROWS = 100_000


@dataclass(frozen=True)
class Spark:
    session: SparkSession

    def gather(
        self,
        feeds: Sequence[Feed],
        request: Request,
        progress: Progress = no_progress,
        numbering: Numbering = unnumbered,
    ) -> Blocks:
        with self._read(feeds, request, progress) as reading:
            stats, logs = reading.stats, {}
            starts = cuts.block_starts(reading.seconds, self._block_rows(stats.flows))
            flows = blocks.by_time(reading.batches(CONN), reading.results, starts, numbering)
            for log, rows in sorted(sum((each.logs for each in stats.files), Counter()).items()):
                shuffled = blocks.by_hash(reading.batches(log), -(-rows // self._block_rows(rows)))
                logs[log] = ProtocolTable(blocks.as_table(log, shuffled, stats, progress))
            origin = starts[0] * SECOND if starts else 0
            return Blocks(blocks.as_table(CONN, flows, stats, progress), logs, stats, origin)

    def collect(
        self, inputs: Sequence[Input], request: Request, progress: Progress = no_progress
    ) -> tuple[pl.DataFrame, IngestStats]:
        """Every row, with its repeats, for a study that needs them all in one place."""
        with self._read([Feed(inputs)], request, progress) as reading:
            batches = sorted(jobs.results(reading.batches(CONN), list, "Collecting", progress))
        rows = pl.concat((jobs.unpack(each.data) for each in batches), how="diagonal_relaxed")
        return rows.drop("still_open"), reading.stats

    @contextmanager
    def _read(
        self, feeds: Sequence[Feed], request: Request, progress: Progress
    ) -> Iterator[Reading]:
        reading = Reading(self.session, request, progress)
        with plain_errors():
            try:
                for feed in feeds:
                    reading.add(feed)
                yield reading
            finally:
                # If an executor is lost later, its splits are read again from the inputs.
                reading.release()

    def _block_rows(self, flows: int) -> int:
        even = -(-flows // self.session.sparkContext.defaultParallelism)
        chosen = jobs.setting(self.session, "blockRows")
        return chosen or min(max(even, _LEAST_BLOCK_ROWS), local.BLOCK_ROWS)
