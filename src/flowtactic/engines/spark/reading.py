"""Reading on the executors, and adding their accounts up to the stats of one machine."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

import polars as pl
from pyspark import RDD, StorageLevel
from pyspark.sql import SparkSession

from flowtactic.engines.blocks import Blocks, Derived
from flowtactic.engines.engine import Change, Feed, as_batch
from flowtactic.engines.spark import jobs
from flowtactic.engines.spark.blocks import SparkBlocks
from flowtactic.engines.spark.inputs import Division
from flowtactic.engines.spark.shares import Account, Batch, Intake, Place, add_seconds
from flowtactic.progress import Progress
from flowtactic.readers.request import Request
from flowtactic.readers.stats import FileStats, IngestStats, refuse_faults

log = logging.getLogger(__name__)


@dataclass
class Reading:
    session: SparkSession
    request: Request
    strict: bool
    progress: Progress
    stats: IngestStats = field(default_factory=IngestStats)
    # On the executors' disks, until `release`.
    stored: list["RDD[Batch | Account]"] = field(default_factory=list)
    # Of the shares whose rows are used, in the order of reading.
    accounts: list[Account] = field(default_factory=list)
    seconds: pl.DataFrame | None = None

    def add(self, feed: Feed) -> None:
        number, intake = len(self.stored), Intake(self.request, feed.change, feed.count)
        if isinstance(feed.source, Derived):
            accounts = read = self._store([_again(feed.source, number, intake)])
        else:
            division = Division(self.session, number)
            division.divide(feed.source)
            read = self._store([each.mapPartitions(intake.read) for each in division.shares])
            accounts = list(_settle(read, division.entries))
            if self.strict:
                refuse_faults(division.entries)
            division.stats.close(strict=self.strict, neighbours=self.request.neighbours)
            self.stats.add(division.stats)
            if self.request.neighbours and division.remote_neighbours:
                log.warning("DNS, TLS and HTTP logs are read only from mounted paths, not URLs.")
        counts = Counter[str]()
        for account in accounts:
            counts.update(account.counts)
        feed.finish(counts)
        self.accounts += accounts
        if len(accounts) < len(read):
            self._count_again()

    def _store(self, read: Sequence["RDD[Batch | Account]"]) -> list[Account]:
        context = self.session.sparkContext
        stored = context.union(list(read)) if read else context.emptyRDD()
        self.stored.append(stored.persist(StorageLevel.DISK_ONLY))
        accounts = []
        for account in jobs.results(stored, _accounts, "Reading", self.progress):
            # Added as they come, since each may hold every second of the log.
            self.seconds, account.seconds = add_seconds(self.seconds, account.seconds), None
            accounts.append(account)
        return sorted(accounts, key=lambda account: account.place)

    def _count_again(self) -> None:
        """Without the shares that turned out to follow a problem."""
        used, self.seconds = {account.place for account in self.accounts}, None
        for stored in self.stored:
            for account in jobs.results(stored, _accounts, "Reading", self.progress):
                if account.place in used:
                    self.seconds = add_seconds(self.seconds, account.seconds)

    def batches(self) -> "RDD[Batch]":
        used = {account.place for account in self.accounts}
        everything = self.session.sparkContext.union(self.stored)
        return everything.mapPartitions(partial(_batches, used))

    def release(self) -> None:
        for each in self.stored:
            each.unpersist()


def _accounts(items: Iterable[Batch | Account]) -> Iterator[Account]:
    return (each for each in items if isinstance(each, Account))


def _batches(used: set[Place], items: Iterable[Batch | Account]) -> Iterator[Batch]:
    return (each for each in items if isinstance(each, Batch) and each.place in used)


def _settle(accounts: list[Account], entries: list[FileStats]) -> Iterator[Account]:
    """Fill in the entries. One machine would stop at a file's problem, so later parts are lost."""
    for file, group in groupby(accounts, lambda account: account.place.file):
        shares, earlier = list(group), 0
        unanimous = all(each.entries[0].problem for each in shares)
        for share in shares:
            first = share.entries[0]
            first.faults = [(earlier + line, cause) for line, cause in first.faults]
            earlier += share.height
            if share.ended and not unanimous:
                first.problem = None
            for number, entry in enumerate(share.entries, file):
                entries[number].add(entry)
            yield share
            if first.problem and not share.ended:
                break


def _again(derived: Derived, feed: int, intake: Intake) -> "RDD[Batch | Account]":
    """Blocks as batches, without their leaving the executors."""
    blocks: Blocks = derived
    changes: list[Change] = []
    while isinstance(blocks, Derived):
        changes.insert(0, blocks.change)
        blocks = blocks.base
    assert isinstance(blocks, SparkBlocks)

    def take(number: int, tables: Iterable[pl.DataFrame]) -> Iterator[Batch | Account]:
        for change in changes:
            tables = filter(len, map(change, tables))
        account = Account(Place(feed, number))
        yield from intake.take(map(as_batch, tables), account)
        yield account

    return blocks.tables.mapPartitionsWithIndex(take)
