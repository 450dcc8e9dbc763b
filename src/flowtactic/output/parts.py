"""A flow table as a folder of files, each written by the process that holds its block."""

import re
import tempfile
import uuid
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import polars as pl

from flowtactic.engines.blocks import Blocks
from flowtactic.errors import OutputError
from flowtactic.files import Output, StrPath, check_output
from flowtactic.output.tables import write_table, writer_for
from flowtactic.schema import in_time_order

_PART = re.compile(r"part-\d+\.\w+")
_UNSHARED = "its folder must be mounted at the same path on the driver and on every executor"


def check_folder(path: Path, kind: Output, inputs: Iterable[StrPath] = ()) -> None:
    """Only an earlier output may be replaced."""
    writer_for(path)
    if re.match(r"[A-Za-z][\w+.-]+:/", str(path)):
        raise OutputError(f"cannot write to a URL such as {path}; {_UNSHARED}")
    if not path.is_dir():
        check_output(path, kind, inputs)
        if path.exists() and not path.is_file():
            raise OutputError(f"{path} is a pipe or device, and Spark writes a folder")
        return
    own = path.resolve()
    given = [Path(each).resolve() for each in inputs]
    if any(own.is_relative_to(each) or each.is_relative_to(own) for each in given):
        raise OutputError(f"{path} is also an input; name another output")
    if not all(each.is_file() and _PART.fullmatch(each.name) for each in path.iterdir()):
        raise OutputError(f"{path} is a folder that holds other files; name another output")
    for part in path.iterdir():
        check_output(part, kind)


def write_folder(blocks: Blocks, path: Path) -> None:
    """The parts' names sort in time order. The folder appears only once it is whole."""
    check_folder(path, Output.FLOWS)
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".flowtactic-") as folder:
            (whole := Path(folder, "whole")).mkdir()
            drafts = list(blocks.map(partial(_write_part, Path(folder), path)))
            digits = max(len(str(len(drafts))), 5)
            for number, draft in enumerate(drafts):
                draft.rename(whole / f"part-{number:0{digits}}{path.suffix}")
            if target.exists():
                target.rename(Path(folder, "replaced"))
            whole.rename(target)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error


def _write_part(folder: Path, path: Path, block: pl.DataFrame) -> Path:
    if not folder.is_dir():
        raise OutputError(f"an executor cannot write {path}: {_UNSHARED}")
    # A task may run twice, and only the attempt that Spark accepts may count.
    draft = folder / f"{uuid.uuid4()}{path.suffix}"
    write_table([in_time_order(block)], draft)
    return draft
