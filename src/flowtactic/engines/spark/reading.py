"""Reading on the executors, and adding their accounts up to the stats of one machine."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

import polars as pl
from pyspark import RDD, StorageLevel
from pyspark.sql import SparkSession

from flowtactic.engines.blocks import Blocks, Change, Changed, Table
from flowtactic.engines.feeds import Feed, as_batch
from flowtactic.engines.spark import jobs
from flowtactic.engines.spark.blocks import SparkTable
from flowtactic.engines.spark.inputs import Division
from flowtactic.engines.spark.shares import Account, Batch, Intake, Place, add_seconds
from flowtactic.progress import Progress
from flowtactic.readers.columns import as_conn
from flowtactic.readers.request import Request
from flowtactic.readers.stats import FileStats, IngestStats, refuse_faults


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
        if isinstance(feed.source, Blocks):
            accounts = read = self._store([_again(feed.source.flows, number, intake)])
        else:
            division = Division(self.session, number)
            division.divide(feed.source, protocol_logs=self.request.protocol_logs)
            read = self._store([each.mapPartitions(intake.read) for each in division.shares])
            accounts = list(_settle(read, division.entries))
            if self.strict:
                refuse_faults(division.entries)
            division.stats.close(strict=self.strict, flowless=self.request.flowless)
            self.stats.add(division.stats)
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

    def batches(self, log: str) -> "RDD[Batch]":
        used = {account.place for account in self.accounts}
        everything = self.session.sparkContext.union(self.stored)
        return everything.mapPartitions(partial(_batches, log, used))

    def release(self) -> None:
        for each in self.stored:
            each.unpersist()


def _accounts(items: Iterable[Batch | Account]) -> Iterator[Account]:
    return (each for each in items if isinstance(each, Account))


def _batches(log: str, used: set[Place], items: Iterable[Batch | Account]) -> Iterator[Batch]:
    batches = (each for each in items if isinstance(each, Batch))
    return (each for each in batches if each.log == log and each.place in used)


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


def _again(flows: Table, feed: int, intake: Intake) -> "RDD[Batch | Account]":
    """Blocks as batches, without their leaving the executors."""
    changes: list[Change] = []
    while isinstance(flows, Changed):
        changes.insert(0, flows.change)
        flows = flows.base
    assert isinstance(flows, SparkTable)

    def take(number: int, tables: Iterable[pl.DataFrame]) -> Iterator[Batch | Account]:
        for change in changes:
            tables = filter(len, map(change, tables))
        account = Account(Place(feed, number))
        yield from intake.take(as_conn(map(as_batch, tables)), account)
        yield account

    return flows.blocks.mapPartitionsWithIndex(take)
