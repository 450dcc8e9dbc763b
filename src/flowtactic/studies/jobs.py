"""Running a study's jobs on every core, and keeping what is finished for a later run."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import polars as pl

from flowtactic.errors import OutputError
from flowtactic.progress import Progress

log = logging.getLogger(__name__)

JOURNAL = ".finished.jsonl"

Record = dict[str, Any]


class Job(NamedTuple):
    work: Callable[..., list[Record]]
    arguments: tuple[Any, ...]
    # Its share of the time, roughly, for the estimate of the time left.
    cost: float = 1


def run_jobs(jobs: Sequence[Job], folder: Path | None, progress: Progress) -> pl.DataFrame:
    """Every job's records, in the order of the jobs. The journal's key is a job's arguments."""
    release = version("flowtactic")
    keys = [joblib.hash((release, job.work.__module__, job.arguments)) for job in jobs]
    finished = _read(folder / JOURNAL) if folder else {}
    waiting = {key: job for key, job in zip(keys, jobs, strict=True) if key not in finished}
    if reused := sum(key in finished for key in keys):
        log.info("Resuming: %d of %d parts were finished by an earlier run.", reused, len(jobs))
    # The longest go first, so that no core idles at the end.
    queue = sorted(waiting.items(), key=lambda item: -item[1].cost)
    total, done = sum(job.cost for job in waiting.values()), 0.0
    progress("Fitting", 0)
    parallel = joblib.Parallel(-1, return_as="generator_unordered", batch_size=1)
    for key, records in parallel(joblib.delayed(_run)(key, job) for key, job in queue):
        line = json.dumps([key, records])
        # Read back, so that a fresh run and a resumed one hold the very same values.
        finished[key] = json.loads(line)[1]
        if folder:
            with _writing(folder / JOURNAL), (folder / JOURNAL).open("a") as stream:
                stream.write(f"\n{line}")
        done += waiting[key].cost
        progress("Fitting", done / total)
    return pl.DataFrame([row for key in keys for row in finished[key]], infer_schema_length=None)


def _run(key: str, job: Job) -> tuple[str, list[Record]]:
    return key, job.work(*job.arguments)


def _read(path: Path) -> dict[str, list[Record]]:
    finished = {}
    with _writing(path):
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError, TypeError):  # an interruption can cut a line short
                key, records = json.loads(line)
                finished[key] = list(map(dict, records))
    return finished


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot keep progress in {path}: {error.strerror}") from error
