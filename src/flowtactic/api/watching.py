"""`watch_logs`. The name `flowtactic.watch` is taken by the package."""

import os
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event

from flowtactic.api.detection import as_forecaster, as_model
from flowtactic.config.loading import as_config
from flowtactic.config.settings import Config
from flowtactic.errors import FlowtacticError, InputError, OutputError
from flowtactic.files import SENSOR_NAME, Output, StrPath, check_output, is_within
from flowtactic.forecast.model import Forecaster
from flowtactic.incidents.incident import Severity
from flowtactic.models.model import Model
from flowtactic.output.records import RENDERERS
from flowtactic.schema import DAY
from flowtactic.watch.alerts import AlertState
from flowtactic.watch.analyser import Analyser, Reloader
from flowtactic.watch.delivery import Delivery
from flowtactic.watch.folder import Folder
from flowtactic.watch.sinks import File, Sink, Syslog, Webhook
from flowtactic.watch.state import State
from flowtactic.watch.watcher import Watcher
from flowtactic.watch.window import Window

_FEWEST_FLOWS = 1000


def watch_logs(
    folder: StrPath,
    *,
    state: StrPath,
    output: StrPath,
    home_net: str | Iterable[str] = (),
    model: Model | StrPath | None = None,
    config: Config | StrPath | None = None,
    forecast: Forecaster | StrPath | None = None,
    format: str = "jsonl",
    syslog: str | None = None,
    webhook: str | None = None,
    send_from: Severity | str = Severity.MEDIUM,
    days: float = 4,
    max_flows: int = 2_000_000,
    interval: float = 2,
    once: bool = False,
    stop: Event | None = None,
) -> str:
    """Follow the logs in a folder, and append each incident to `output` as it opens or changes.

    It runs until `stop` is set, or with `once` until it has caught up. It returns a sentence on
    what it read, skipped and wrote. A model or configuration that is given as a path is read again
    when the file changes.
    """
    logs, file = Path(folder), File(Path(output))
    paths = [Path(e) for e in (model, config, forecast) if isinstance(e, str | os.PathLike)]
    if os.fspath(output) == "-":
        raise OutputError("watch appends to a file; for standard output, name /dev/stdout")
    if not logs.is_dir():
        raise InputError(f"{logs} is not a folder; name the folder that the logs are written in")
    if SENSOR_NAME.fullmatch(Path(output).name) and is_within(Path(output), logs):
        raise OutputError(f"{output} is one of the logs; name another output")
    # Standard output may lead to a file that also holds messages.
    if os.fspath(output) != "/dev/stdout":
        check_output(Path(output), Output.INCIDENTS, paths)
    if format not in RENDERERS:
        raise FlowtacticError(f"no format '{format}'; choose from {', '.join(RENDERERS)}")
    if send_from not in tuple(Severity):
        raise FlowtacticError(f"no severity '{send_from}'; choose from {', '.join(Severity)}")
    if not 0 < days <= 366:
        raise FlowtacticError("--days takes over 0 and up to 366 days")
    if max_flows < _FEWEST_FLOWS:
        raise FlowtacticError(f"--max-flows takes at least {_FEWEST_FLOWS:,} flows")
    if not 0 <= interval <= 3600:
        raise FlowtacticError("--interval takes 0 to 3,600 seconds")
    sinks: list[Sink] = [file]
    sinks += [Syslog(syslog)] if syslog else []
    sinks += [Webhook(webhook)] if webhook else []
    networks = home_net if isinstance(home_net, str) else list(home_net)

    def load() -> Analyser:
        given = as_config(config)
        forecaster = None if forecast is None else as_forecaster(forecast)
        return Analyser(given.networks(networks), as_model(model), given, forecaster)

    settings = Reloader(load, paths)
    with ExitStack() as stack:
        store = stack.enter_context(closing(State(Path(state))))
        own = [store.standing, *(Path(f"{store.path}{end}") for end in ("", "-wal", "-journal"))]
        if Path(output).resolve() in map(Path.resolve, own):
            raise OutputError(f"{output} is the state; name another output")
        file.create()
        window = Window(store, round(days * DAY), max_flows)
        alerts = AlertState(store, settings.analyser.config.suppress)
        files = stack.enter_context(closing(Folder(logs, store, ignored=[*own, Path(output)])))
        with closing(Delivery(store, sinks, RENDERERS[format], Severity(send_from))) as delivery:
            watcher = Watcher(store, files, window, settings, alerts, delivery, interval)
            watcher.run(stop := stop or Event(), once=once)
        if file.kind in store.queued():
            raise OutputError(f"cannot write {output}; its lines are kept for the next run")
        if once and not (files.has_log or stop.is_set()):
            raise InputError(f"nothing was read: found no usable Zeek or Suricata log in {logs}")
    return watcher.summary
