"""What turns inputs into blocks, and which engine does it."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol, TypeAlias, cast

import polars as pl

from flowtactic import extras
from flowtactic.engines import local
from flowtactic.engines.blocks import Blocks, Derived
from flowtactic.errors import FlowtacticError
from flowtactic.files import StrPath
from flowtactic.progress import Progress, no_progress
from flowtactic.readers.load import stream
from flowtactic.readers.request import Request
from flowtactic.readers.sources import Inputs
from flowtactic.readers.stats import IngestStats

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from flowtactic.engines.spark.engine import Spark

Input: TypeAlias = "StrPath | pl.DataFrame | DataFrame"
AnyInputs: TypeAlias = "Input | Iterable[Input]"
EngineChoice: TypeAlias = "Literal['local', 'spark'] | SparkSession | None"

Change = Callable[[pl.DataFrame], pl.DataFrame]
# Changes a batch, knowing how many rows were read before it.
Numbering = Callable[[pl.DataFrame, int], pl.DataFrame]


@dataclass(frozen=True)
class Feed:
    """Inputs that are read together, or else blocks that the same engine gathered earlier."""

    source: "Sequence[Input] | Derived"
    # These two are pure functions of a batch, since they run wherever it is read.
    change: Change = lambda batch: batch
    count: Callable[[pl.DataFrame], Counter[str]] = lambda batch: Counter()
    # Given the sum of the counts, once all is read.
    finish: Callable[[Counter[str]], None] = lambda counts: None


class Engine(Protocol):
    def gather(
        self,
        feeds: Sequence[Feed],
        request: Request,
        *,
        numbering: Numbering = ...,
        strict: bool = ...,
        progress: Progress = ...,
    ) -> Blocks: ...


def unnumbered(batch: pl.DataFrame, row: int) -> pl.DataFrame:
    return batch


def as_batch(block: pl.DataFrame) -> pl.DataFrame:
    return block.with_columns(still_open=False)


class Local:
    def gather(
        self,
        feeds: Sequence[Feed],
        request: Request,
        *,
        numbering: Numbering = unnumbered,
        strict: bool = False,
        progress: Progress = no_progress,
    ) -> Blocks:
        stats = IngestStats()

        def read(feed: Feed, own: IngestStats) -> Iterator[pl.DataFrame]:
            if isinstance(feed.source, Derived):
                return feed.source.map(as_batch)
            inputs = cast(Inputs, feed.source)
            return stream(inputs, own, **vars(request), strict=strict, progress=progress)

        def batches() -> Iterator[pl.DataFrame]:
            row = 0
            for feed in feeds:
                own, counts = IngestStats(), Counter[str]()
                for batch in map(feed.change, read(feed, own)):
                    counts.update(feed.count(batch))
                    yield numbering(batch, row)
                    row += batch.height
                feed.finish(counts)
                stats.add(own)

        return local.gather(batches(), stats, progress)


LOCAL = Local()


def _of_spark(thing: object) -> bool:
    # Told without importing PySpark.
    return type(thing).__module__.startswith("pyspark.")


def each_input(inputs: AnyInputs) -> list[Input]:
    if isinstance(inputs, pl.LazyFrame):
        return [inputs.collect()]
    if isinstance(inputs, str | os.PathLike | pl.DataFrame) or _of_spark(inputs):
        return [cast(Input, inputs)]
    return list(cast("Iterable[Input]", inputs))


def choose(engine: EngineChoice, master: str | None = None, inputs: Iterable[Input] = ()) -> Engine:
    return spark_for(engine, master, inputs) or LOCAL


def spark_for(
    engine: EngineChoice, master: str | None = None, inputs: Iterable[Input] = ()
) -> "Spark | None":
    """With no choice made, Spark is used only if an input is a Spark DataFrame."""
    sessions = [cast("DataFrame", each).sparkSession for each in inputs if _of_spark(each)]
    if engine not in (None, "local", "spark") and not _of_spark(engine):
        raise FlowtacticError(f"the engine is 'local', 'spark' or a Spark session, not {engine!r}")
    if engine == "local" and sessions:
        raise FlowtacticError("the local engine cannot read a Spark DataFrame")
    if engine in (None, "local") and not sessions:
        if master:
            raise FlowtacticError("--master needs --engine spark")
        return None
    extras.require("spark", "The Spark engine")
    from flowtactic.engines.spark.engine import Spark
    from flowtactic.engines.spark.session import open_session

    given = cast("SparkSession", engine) if _of_spark(engine) else next(iter(sessions), None)
    return Spark(open_session(master, given))
