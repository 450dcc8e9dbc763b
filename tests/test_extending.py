"""The two modules that CONTRIBUTING.md shows are all that a new log and a new behaviour need."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from traffic import NOON

import flowtactic
from flowtactic.engines.spark.session import java_problem

GUIDE = (Path(__file__).parents[1] / "CONTRIBUTING.md").read_text()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extended")
    shutil.copytree(Path(flowtactic.__file__).parent, folder / "src/flowtactic")
    modules = re.findall(r"(?ms)^```python\n# (\S+)\n(.*?)^```", GUIDE)
    assert len(modules) == 2
    for path, code in modules:
        (folder / path).write_text(code)
    ends = {"id.orig_h": "10.0.0.7", "id.resp_h": "10.0.0.2", "result": "failed"}
    rows = [ends | {"ts": NOON + n, "uid": f"C{n:02}", "username": f"u{n % 25}"} for n in range(50)]
    (folder / "logs").mkdir()
    (folder / "logs/radius.log").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def run(folder, *words):
    environment = os.environ | {"PYTHONPATH": str(folder / "src")}
    command = [sys.executable, "-m", "flowtactic", *words]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("engine", ["local", "watch", "spark"])
def test_the_finding_appears(folder, engine):
    if engine == "watch":
        run(folder, "watch", "logs", "--once", "--state", "state", "-o", "lines.jsonl")
        output = (folder / "lines.jsonl").read_text()
    elif engine == "local":
        output = run(folder, "detect", "logs", "--format", "jsonl", "--report", "report.html")
    elif problem := java_problem():
        pytest.skip(problem)
    else:
        url = (folder / "logs").as_uri()
        spark = ("--engine", "spark", "--master", "local[1]")
        output = run(folder, "detect", url, "--format", "jsonl", *spark)
    alert = json.loads(output)
    assert (alert["title"], alert["severity"]) == (
        "10.0.0.7 tried 25 accounts on 10.0.0.2",
        "medium",
    )
    (finding,) = alert["findings"]
    assert (finding["target"], finding["uids"][:2]) == ("10.0.0.2", ["C00", "C01"])
    assert (finding["start"], finding["end"]) == ("2025-03-03T12:00:00Z", "2025-03-03T12:00:49Z")


def test_its_setting_is_listed_and_can_be_changed(folder):
    settings = run(folder, "behaviours", "radius_spraying").partition("\n\n")[2]
    (folder / "site.toml").write_text(settings.replace("= 20", "= 26"))
    assert run(folder, "detect", "logs", "--format", "jsonl", "--config", "site.toml") == ""
