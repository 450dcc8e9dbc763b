"""The `watch` command."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from threading import Event, Thread
from typing import Annotated

import typer

from flowtactic.cli.console import say
from flowtactic.cli.imports import import_xgboost
from flowtactic.cli.options import ConfigFile, HomeNet, ModelFile
from flowtactic.incidents.incident import Severity


class LineFormat(StrEnum):
    JSONL = "jsonl"
    OCSF = "ocsf"
    ECS = "ecs"
    EVE = "eve"


def watch(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", help="The folder that Zeek or Suricata writes in, with its archive."
        ),
    ],
    state: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to keep its place and the recent flows.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.jsonl", help="The file to append to.")
    ],
    home_net: HomeNet = None,
    model: ModelFile = None,
    config: ConfigFile = None,
    forecast: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A model from `forecast train`, for early warnings."),
    ] = None,
    format: Annotated[LineFormat, typer.Option(help="The schema of a line.")] = LineFormat.JSONL,
    syslog: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Also send to udp://HOST:PORT, tcp://HOST:PORT or /dev/log."
        ),
    ] = None,
    webhook: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="FLOWTACTIC_WEBHOOK", help="Also POST each line here."),
    ] = None,
    send_from: Annotated[
        Severity, typer.Option(help="The least severity that goes to syslog and the webhook.")
    ] = Severity.MEDIUM,
    days: Annotated[float, typer.Option(help="How many days of traffic to judge together.")] = 4,
    max_flows: Annotated[
        int, typer.Option(help="The most flows to judge together. It bounds the memory.")
    ] = 2_000_000,
    interval: Annotated[
        float, typer.Option(metavar="SECONDS", help="The least rest between judgements.")
    ] = 2,
    once: Annotated[bool, typer.Option("--once", help="Catch up, and exit.")] = False,
) -> None:
    """Follow live logs, and report incidents as they change.

    The first run reads all the logs in the folder, and later runs go on from there. The file gets
    every severity. A change to the file of --config or --model needs no restart.
    """
    import_xgboost()
    from flowtactic.api import watching

    with _stop_on_signal() as stop:
        summary = watching.watch_logs(
            folder,
            state=state,
            output=output,
            home_net=home_net or (),
            model=model,
            config=config,
            forecast=forecast,
            format=format,
            syslog=syslog,
            webhook=webhook,
            send_from=send_from,
            days=days,
            max_flows=max_flows,
            interval=interval,
            once=once,
            stop=stop,
        )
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
