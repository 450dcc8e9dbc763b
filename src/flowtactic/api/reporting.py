"""`write_report`."""

from pathlib import Path

from flowtactic.engines.detection import Detection
from flowtactic.files import Output, StrPath, atomic_write, check_output
from flowtactic.output.report.page import render


def write_report(found: Detection, path: StrPath) -> None:
    """Write what `detect` found as one HTML file that works offline."""
    check_output(Path(path), Output.REPORT)
    page = render(found)
    with atomic_write(Path(path), Output.REPORT) as stream:
        stream.write(page.encode())
