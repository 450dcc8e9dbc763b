"""Documents on standard output, and warnings, notices and progress on standard error."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from flowtactic import words
from flowtactic.files import Output, write_file
from flowtactic.progress import Progress, no_progress

if TYPE_CHECKING:
    from flowtactic.output.document import Document


def say(text: str) -> None:
    print(words.printable(text), file=sys.stderr)


def present(document: "Document", report: Path | None = None, *, show: bool = True) -> None:
    """Write the document as a page, if a `report` is named, and print it."""
    if report:
        from flowtactic.output.html.page import render

        write_file(report, Output.REPORT, render(document).encode())
    if show:
        from rich.console import Console

        from flowtactic.output import document_text

        document_text.show(document, Console())


def say_labelled(option: str, values: Sequence[str] | None, labelled: Sequence[str] | None) -> None:
    """In `--benign a b`, b is a labelled input, which the user may not have meant."""
    if values and labelled:
        say(f"Labelled: {words.listing(labelled, 10)}. Put {option} before each other input.")


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{'warning: ' if record.levelno >= logging.WARNING else ''}{record.getMessage()}")


def show_notices() -> None:
    logger = logging.getLogger("flowtactic")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.INFO)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar that leaves no trace, and only on a terminal."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:

        def report(stage: str, done: float | None) -> None:
            stage = words.printable(stage)
            if bar.tasks and bar.tasks[0].description != stage:
                bar.remove_task(bar.task_ids[0])
            if not bar.tasks:
                bar.add_task(stage, total=None if done is None else 1)
            bar.update(bar.task_ids[0], completed=done)

        yield report
