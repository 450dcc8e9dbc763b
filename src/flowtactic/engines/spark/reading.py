"""Reading on the executors, and adding up their statistics to what one machine would count."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import polars as pl
from pyspark import RDD, StorageLevel
from pyspark.sql import SparkSession

from flowtactic.engines import cuts
from flowtactic.engines.blocks import Blocks, Change, Changed, Feed, Table, as_batch
from flowtactic.engines.spark import jobs
from flowtactic.engines.spark.blocks import SparkTable
from flowtactic.engines.spark.inputs import SplitPlan
from flowtactic.engines.spark.splits import Batch, FeedReader, Place, SplitStats
from flowtactic.progress import Progress
from flowtactic.readers.columns import as_conn
from flowtactic.readers.request import Request
from flowtactic.readers.stats import FileStats, IngestStats, refuse_faults


@dataclass
class Reading:
    session: SparkSession
    request: Request
    progress: Progress
    stats: IngestStats = field(default_factory=IngestStats)
    # On the executors' disks, until `release`.
    stored: list["RDD[Batch | SplitStats]"] = field(default_factory=list)
    # Of the splits whose rows are used, in the order of reading.
    results: list[SplitStats] = field(default_factory=list)
    seconds: pl.DataFrame = field(default_factory=cuts.NO_SECONDS.clone)

    def add(self, feed: Feed) -> None:
        # Only the driver can tell which fault comes first.
        lenient = replace(self.request, strict=False)
        number, reader = len(self.stored), FeedReader(lenient, feed.change, feed.count)
        if isinstance(feed.source, Blocks):
            results = read = self._store([_as_batches(feed.source.flows, number, reader)])
        else:
            plan = SplitPlan(self.session, number)
            plan.divide(feed.source, protocol_logs=self.request.protocol_logs)
            read = self._store([each.mapPartitions(reader.read) for each in plan.splits])
            results = list(_merge_entries(read, plan.entries))
            if self.request.strict:
                refuse_faults(plan.entries)
            plan.stats.close(self.request)
            self.stats.add(plan.stats)
        counts = Counter[str]()
        for result in results:
            counts.update(result.counts)
        feed.finish(counts)
        self.results += results
        if len(results) < len(read):
            self._count_again()

    def _store(self, read: Sequence["RDD[Batch | SplitStats]"]) -> list[SplitStats]:
        context = self.session.sparkContext
        stored = context.union(list(read)) if read else context.emptyRDD()
        self.stored.append(stored.persist(StorageLevel.DISK_ONLY))
        results = []
        for result in jobs.results(stored, _results, "Reading", self.progress):
            # Added as they come, since each may hold every second of the log.
            self.seconds = cuts.merge_counts([self.seconds, result.seconds])
            results.append(replace(result, seconds=cuts.NO_SECONDS))
        return sorted(results, key=lambda result: result.place)

    def _count_again(self) -> None:
        """Count the seconds anew, without the splits that turned out to follow a problem."""
        used, self.seconds = {result.place for result in self.results}, cuts.NO_SECONDS
        for stored in self.stored:
            for result in jobs.results(stored, _results, "Reading", self.progress):
                if result.place in used:
                    self.seconds = cuts.merge_counts([self.seconds, result.seconds])

    def batches(self, log: str) -> "RDD[Batch]":
        used = {result.place for result in self.results}
        everything: RDD[Any] = self.session.sparkContext.union(self.stored)
        batches = everything.filter(lambda each: isinstance(each, Batch))
        return batches.filter(lambda each: each.log == log and each.place in used)

    def release(self) -> None:
        for each in self.stored:
            each.unpersist()


def _results(items: Iterable[Batch | SplitStats]) -> Iterator[SplitStats]:
    return (each for each in items if isinstance(each, SplitStats))


def _merge_entries(results: list[SplitStats], entries: list[FileStats]) -> Iterator[SplitStats]:
    """Fill in the entries. As on one machine, the parts after a file's problem are not used."""
    for file, group in groupby(results, lambda result: result.place.file):
        splits, earlier = list(group), 0
        unanimous = all(each.entries[0].problem for each in splits)
        for split in splits:
            first = split.entries[0]
            first.faults = [(earlier + line, cause) for line, cause in first.faults]
            earlier += split.height
            if split.ended and not unanimous:
                first.problem = None
            for number, entry in enumerate(split.entries, file):
                entries[number].add(entry)
            yield split
            if first.problem and not split.ended:
                break


def _as_batches(flows: Table, feed: int, reader: FeedReader) -> "RDD[Batch | SplitStats]":
    """Blocks as batches, without their leaving the executors."""
    changes: list[Change] = []
    while isinstance(flows, Changed):
        changes.insert(0, flows.change)
        flows = flows.base
    assert isinstance(flows, SparkTable)

    def take(number: int, tables: Iterable[pl.DataFrame]) -> Iterator[Batch | SplitStats]:
        for change in changes:
            tables = filter(len, map(change, tables))
        result = SplitStats(Place(feed, number))
        yield from reader.take(as_conn(map(as_batch, tables)), result)
        yield result

    return flows.blocks.mapPartitionsWithIndex(take)
