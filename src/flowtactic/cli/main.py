"""The `flowtactic` program. Each command imports what it needs when it runs."""

import sys
from typing import Annotated

import typer

from flowtactic.cli import behaviours, detect, forecast, learn, simulate, study, suppress, watch
from flowtactic.cli.console import say, show_notices
from flowtactic.errors import FlowtacticError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "token_normalize_func": str.lower},
)
for command in (
    detect.detect,
    watch.watch,
    suppress.suppress,
    behaviours.behaviours,
    detect.convert,
    learn.train,
    learn.evaluate,
    simulate.demo,
    simulate.simulate,
):
    app.command()(command)
app.add_typer(forecast.app)
app.add_typer(study.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"flowtactic {version('flowtactic')}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find attacks in network logs and name their MITRE ATT&CK tactic."""
    show_notices()


def main() -> None:
    try:
        try:
            app(prog_name="flowtactic")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        raise
    except (FlowtacticError, OSError, MemoryError) as error:
        say(f"error: {str(error) or 'out of memory'}")
        sys.exit(2)
