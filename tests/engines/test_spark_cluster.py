"""Under spark-submit, with two executor processes, one of which is killed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from traffic import intrusion, records

import flowtactic
from flowtactic.output.tables import write_table

pyspark = pytest.importorskip("pyspark", reason="the extra 'spark' is not installed")

from flowtactic.engines.spark.session import java_problem  # noqa: E402

JOB = """
import json, os, signal, sys
from pathlib import Path
import flowtactic

def executors():
    # The workers of a local cluster live in the Java process that started this script.
    listed = Path(f"/proc/{os.getppid()}/task").glob("*/children")
    children = [int(pid) for each in listed for pid in each.read_text().split()]
    return [pid for pid in children if b"ExecutorBackend" in command(pid)]

def command(pid):
    return Path(f"/proc/{pid}/cmdline").read_bytes()

def holder():
    from pyspark import SparkContext
    context = SparkContext.getOrCreate()._jsc.sc()
    context.listenerBus().waitUntilEmpty(600_000)
    listed = context.statusStore().executorList(True)
    known = map(listed.apply, range(listed.size()))
    return max(known, key=lambda executor: executor.totalShuffleWrite()).id()

seen = {}

def progress(stage, done):
    if stage == "Going through the logs" and done and not seen:
        seen["executors"] = executors()
        # One that holds shuffled flows, so that they have to be read again.
        wanted = f"--executor-id\\0{holder()}\\0".encode()
        (pid,) = (each for each in executors() if wanted in command(each))
        os.kill(pid, signal.SIGKILL)
        seen["killed"] = pid

found = flowtactic.detect(sys.argv[1], engine="spark", progress=progress)
seen |= {"left": executors(), "found": [each.to_dict() for each in found], "read": found.summary}
Path(sys.argv[2]).write_text(json.dumps(seen))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the executors in /proc")
@pytest.mark.slow
def test_killing_an_executor_changes_nothing(tmp_path):
    if problem := java_problem():
        pytest.skip(problem)
    write_table([intrusion()], log := tmp_path / "conn.log")
    (tmp_path / "job.py").write_text(JOB)
    # The workers keep their files in Spark's home.
    (home := tmp_path / "spark").mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).with_name(name))
    settings = {
        "ui.enabled": "false",
        "driver.host": "127.0.0.1",
        # These start sooner without Java's optimising compiler.
        "driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "local.dir": tmp_path,
        "flowtactic.blockRows": 4000,
        "flowtactic.splitBytes": log.stat().st_size // 3,
    }
    command = [home / "bin" / "spark-submit", "--master", "local-cluster[2,1,2048]"]
    command += [word for key, value in settings.items() for word in ("-c", f"spark.{key}={value}")]
    variables = {
        "SPARK_HOME": str(home),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    ran = subprocess.run(
        [*command, "job.py", log, "seen.json"],
        cwd=tmp_path,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr[-3000:]
    seen, expected = json.loads((tmp_path / "seen.json").read_text()), flowtactic.detect(log)
    assert len(seen["executors"]) == 2
    assert seen["killed"] not in seen["left"]
    assert "Lost executor" in ran.stderr
    assert (seen["found"], seen["read"]) == (records(expected), expected.summary)
