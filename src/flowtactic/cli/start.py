"""The program's entry: settings for the whole process, which the library never makes."""

import atexit
import gc
import os
import signal
import sys
from importlib import import_module
from pathlib import Path

from flowtactic import words

_ENVIRONMENT = {
    # Idle OpenMP and OpenBLAS threads would otherwise spin, and take the cores from Polars.
    "OMP_WAIT_POLICY": "PASSIVE",
    "OPENBLAS_THREAD_TIMEOUT": "4",
    # With one arena and a slower release, Polars reuses memory instead of faulting in more.
    # By default jemalloc keeps blocks of 8 MB or more apart, and hands each back at once.
    "_RJEM_MALLOC_CONF": "narenas:1,dirty_decay_ms:1000,oversize_threshold:0",
}
# What a shell reports for a filter that SIGPIPE ended.
_CLOSED_PIPE = 141
# EX_SOFTWARE. Python's own code for a crash is 1, which is that of --fail-on.
_CRASHED = 70


def start() -> None:
    signals: list[int] = []
    code = _CRASHED

    def stop(number: int, frame: object) -> None:
        nonlocal code
        signals.append(number)
        code = 128 + signals[0]
        # A second Ctrl-C may land in a clean-up, where Python would print it as a traceback.
        sys.unraisablehook = lambda _: None
        # Leaving by an exception lets a half-written output be removed.
        sys.exit(code)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    # Python has no standard output if the program was started with that closed.
    sys.stdout = sys.stdout or Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    # The libraries make 300,000 lasting objects as they load. Searching them for garbage is waste.
    gc.set_threshold(500_000)
    # This runs after every other clean-up, and skips the slow unloading of the libraries.
    atexit.register(lambda: os._exit(code))
    try:
        import_module("flowtactic.cli.main").main()
        code = 0
    except BaseException as ending:  # a panic in Polars is no Exception
        # A library that a signal stops midway may turn that into an error of its own.
        code = 128 + signals[0] if signals else _exit_code(ending)


def _exit_code(ending: BaseException) -> int:
    # Typer and Rich exit with 1 too, for a closed pipe or an error that they caught.
    if any(isinstance(each, BrokenPipeError) for each in (ending, ending.__context__)):
        return _CLOSED_PIPE
    if isinstance(ending, SystemExit) and not isinstance(ending.code, str):
        from typer import Exit

        if ending.code != 1 or isinstance(ending.__context__, Exit):
            return ending.code or 0
        ending = ending.__context__ or ending
    if sys.flags.dev_mode:
        sys.excepthook(type(ending), ending, ending.__traceback__)
    cause = words.printable(repr(ending.__cause__ or ending)[:300])
    print(f"error: flowtactic crashed: {cause}", file=sys.stderr)
    print("This is a bug. To report it, run again with PYTHONDEVMODE=1.", file=sys.stderr)
    return _CRASHED
