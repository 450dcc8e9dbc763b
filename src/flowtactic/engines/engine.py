"""The choice of an engine, which turns inputs into blocks."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, TypeAlias, cast

import polars as pl

from flowtactic import extras
from flowtactic.engines.blocks import Input
from flowtactic.engines.local import Local
from flowtactic.errors import FlowtacticError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from flowtactic.engines.spark.engine import Spark

AnyInputs: TypeAlias = "Input | Iterable[Input]"
# Both have the same `gather`.
Engine: TypeAlias = "Local | Spark"
EngineChoice: TypeAlias = "Literal['local', 'spark'] | SparkSession | None"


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
    """With no choice made, Spark is used only if an input is a Spark DataFrame."""
    sessions = [cast("DataFrame", each).sparkSession for each in inputs if _of_spark(each)]
    if engine not in (None, "local", "spark") and not _of_spark(engine):
        raise FlowtacticError(f"the engine is 'local', 'spark' or a Spark session, not {engine!r}")
    if engine == "local" and sessions:
        raise FlowtacticError("the local engine cannot read a Spark DataFrame")
    if engine in (None, "local") and not sessions:
        if master:
            raise FlowtacticError("--master needs --engine spark")
        return LOCAL
    extras.require("spark", "The Spark engine")
    from flowtactic.engines.spark.engine import Spark
    from flowtactic.engines.spark.session import open_session

    given = cast("SparkSession", engine) if _of_spark(engine) else next(iter(sessions), None)
    return Spark(open_session(master, given))
