"""The `watch` command."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from typing import Annotated, Literal

import typer

from flowtactic.cli import options
from flowtactic.cli.console import say
from flowtactic.cli.imports import import_xgboost
from flowtactic.cli.options import flag, for_api, option, output_option
from flowtactic.incidents.incident import Severity


def watch(
    context: typer.Context,
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", help="The folder that Zeek or Suricata writes in, with its archive."
        ),
    ],
    state: Annotated[Path, option("Where to keep its place and the recent flows.", "DIR")],
    output: Annotated[Path, output_option("The file to append to.", "FILE.jsonl")],
    home_net: options.HomeNet = None,
    model: options.ModelFile = None,
    config: options.ConfigFile = None,
    forecast: Annotated[
        Path | None, option("A model from `forecast train`, for early warnings.", "FILE")
    ] = None,
    format: Annotated[
        Literal["jsonl", "ocsf", "ecs", "eve"], option("The schema of a line.")
    ] = "jsonl",
    syslog: Annotated[
        str | None, option("Also send to udp://HOST:PORT, tcp://HOST:PORT or /dev/log.", "ADDRESS")
    ] = None,
    webhook: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="FLOWTACTIC_WEBHOOK", help="Also POST each line here."),
    ] = None,
    send_from: Annotated[
        Severity, option("The least severity that goes to syslog and the webhook.")
    ] = Severity.MEDIUM,
    days: Annotated[float, option("How many days of traffic to judge together.")] = 4,
    max_flows: Annotated[
        int, option("The most flows to judge together. It bounds the memory.")
    ] = 2_000_000,
    interval: Annotated[float, option("The least rest between judgements.", "SECONDS")] = 2,
    once: Annotated[bool, flag("--once", "Catch up, and exit.")] = False,
) -> None:
    """Follow live logs, and report incidents as they change.

    The first run reads all the logs in the folder, and later runs go on from there. The file gets
    every severity. A change to the file of --config or --model needs no restart.
    """
    import_xgboost()
    from flowtactic.api import watching

    with _stop_on_signal() as stop:
        summary = watching.watch_logs(**for_api(context), stop=stop)
    say(summary)


@contextmanager
def _stop_on_signal() -> Iterator[Event]:
    """The first signal asks for a last judgement. A second one does not wait for it."""
    stop = Event()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def on_signal(*_: object) -> None:
        restore()
        # The signal may have come while this thread held the event's lock.
        Thread(target=stop.set).start()

    for number in usual:
        signal.signal(number, on_signal)
    try:
        yield stop
    finally:
        restore()
