"""Finding or starting a Spark session."""

import atexit
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from flowtactic.engines.spark.failures import cause_in, plain_errors
from flowtactic.errors import FlowtacticError

log = logging.getLogger(__name__)

LEAST_JAVA = 17
_LOOPBACK = "127.0.0.1"
_SETTINGS = {
    "spark.app.name": "flowtactic",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # Spark gives each task one core.
    "spark.executorEnv.POLARS_MAX_THREADS": "1",
    # What is shuffled is compressed already.
    "spark.shuffle.compress": "false",
}


def java_problem() -> str | None:
    """Why Spark cannot start here. It looks for Java in this same way."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(Path(home, "bin", "java") if home else "java")
    needs = f"Spark needs Java {LEAST_JAVA} or later"
    advice = "Install it (on Debian: apt install default-jre-headless), or set JAVA_HOME"
    if not java:
        return f"{needs}, and there is none {'in ' + home if home else 'on the PATH'}. {advice}"
    try:
        output = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    except OSError:
        output = ""
    if not (version := re.search(r'version "(?:1\.)?(\d+)', output)):
        return f"{needs}, and {java} does not run. {advice}"
    if int(version[1]) < LEAST_JAVA:
        return f"{needs}, and {java} is Java {version[1]}. {advice}"
    return None


def open_session(master: str | None = None, given: SparkSession | None = None) -> SparkSession:
    """The given or running session, the one of spark-submit, or a new one that lasts until exit."""
    with plain_errors():
        if given and not type(given).__module__.startswith("pyspark.sql.session"):
            raise FlowtacticError("Spark Connect is not supported; use a classic Spark session")
        submitted = "PYSPARK_GATEWAY_PORT" in os.environ
        if not (given or SparkContext._active_spark_context or submitted):
            return _start(master or "local[*]")
        session = given or SparkSession.builder.getOrCreate()
        if master not in (None, running := session.sparkContext.master):
            raise FlowtacticError(f"Spark already runs on {running}, so it cannot use {master}")
        return session


def _start(master: str) -> SparkSession:
    if problem := java_problem():
        raise FlowtacticError(problem)
    log.info("Starting Spark on %s.", master)
    with ExitStack() as cleanup:
        # Shuffled flows lie here, in a folder that only this user can open.
        folder = tempfile.mkdtemp(prefix="flowtactic-")
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        settings = _SETTINGS | {"spark.master": master, "spark.local.dir": folder}
        settings["spark.sql.warehouse.dir"] = folder
        variables = _unless_set("PYSPARK_PYTHON", sys.executable)
        # Spark starts Python with -m, which would import from this folder. It may hold evidence.
        variables["PYTHONSAFEPATH"] = "1"
        if master.startswith("local"):
            settings |= {"spark.driver.host": _LOOPBACK, "spark.driver.bindAddress": _LOOPBACK}
            variables |= {"SPARK_LOCAL_IP": _LOOPBACK, "SPARK_LOCAL_HOSTNAME": _LOOPBACK}
            variables |= _unless_set(
                "SPARK_DRIVER_MEMORY", f"{1024 + 256 * (os.cpu_count() or 1)}m"
            )
            # Java only moves bytes here, so its optimising compiler costs more than it saves.
            settings["spark.driver.defaultJavaOptions"] = "-XX:TieredStopAtLevel=1"
        if re.fullmatch(r"local(\[.*\])?", master):
            # With one process, Spark makes up a secret that keeps other users off its ports.
            settings["spark.authenticate"] = "true"
        with _environment(variables):
            context = _context(SparkConf().setAll(list(settings.items())), Path(folder, "java.log"))
        cleanup.callback(_stop, context)
        session = SparkSession(context)
        atexit.register(cleanup.pop_all().close)
    return session


def _context(settings: SparkConf, output: Path) -> SparkContext:
    # Java's chatter and stack traces would drown our own messages.
    with output.open("wb") as stream:
        try:
            quiet = {"stdout": stream, "stderr": stream}
            gateway = SparkContext._gateway or launch_gateway(settings, quiet)  # type: ignore[no-untyped-call]
        except PySparkRuntimeError as error:
            cause = cause_in(output.read_text(errors="replace"))
            raise FlowtacticError(f"Spark did not start: {cause}") from error
    return SparkContext(conf=settings, gateway=gateway)


def _stop(context: SparkContext) -> None:
    with suppress(FlowtacticError), plain_errors():
        context.stop()


def _unless_set(name: str, value: str) -> dict[str, str]:
    return {name: os.environ.get(name, value)}


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
