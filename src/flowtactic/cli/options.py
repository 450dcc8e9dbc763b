"""Arguments and options that several commands share."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from flowtactic.errors import FlowtacticError

if TYPE_CHECKING:
    from flowtactic.readers.request import TableMapping


def option(about: str, metavar: str | None = None) -> Any:
    return typer.Option(help=about, metavar=metavar)


def flag(name: str, about: str) -> Any:
    """Given its name, a flag gets no --no-NAME beside it."""
    return typer.Option(name, help=about)


def output_option(about: str, metavar: str = "FILE") -> Any:
    return typer.Option("--output", "-o", help=about, metavar=metavar)


Inputs = Annotated[
    list[str], typer.Argument(metavar="INPUT...", help="Files, folders, or - for standard input.")
]
HomeNet = Annotated[
    list[str] | None,
    option(
        "Your own addresses; repeat for more. Replaces the default, which is the private "
        "ranges and what Zeek marks local.",
        "CIDR",
    ),
]
Strict = Annotated[bool, flag("--strict", "Fail on a broken row or file, instead of skipping it.")]
Engine = Annotated[
    Literal["local", "spark"], option("Run in this process, or on Spark's executors.")
]
Master = Annotated[str | None, option("Where Spark runs. Default: this machine.", "URL")]
Seed = Annotated[
    int, typer.Option(min=0, max=2**31 - 1, help="The same seed gives the same result.")
]
ModelFile = Annotated[Path | None, option("A model from `flowtactic train`.", "FILE")]
ConfigFile = Annotated[
    Path | None, option("A TOML file of home networks and suppressions.", "FILE")
]
Report = Annotated[Path | None, option("Also write a report that opens offline.", "FILE.html")]
Label = Annotated[
    str | None, option("A table's label column, and its value for benign rows.", "COLUMN[=BENIGN]")
]
LabelFile = Annotated[
    Path | None,
    option(
        "A CSV of host, start, end and tactic. It labels the inputs; other flows are benign.",
        "FILE",
    ),
]
Columns = Annotated[
    list[str] | None,
    option("A table's name for a flow column, as in orig_h=SrcAddr.", "NAME=COLUMN"),
]


def for_api(context: typer.Context, *, without: Collection[str] = ()) -> dict[str, Any]:
    """A command's options as the arguments of its API function, which has the same names.

    Those that are not set are left to its defaults. --label and --column become `mapping`.
    """
    given = {name: each for name, each in context.params.items() if name not in without}
    if "column" in given:
        given["mapping"] = table_mapping(given.pop("label", None), given.pop("column"))
    return {name: each for name, each in given.items() if each is not None}


def table_mapping(label: str | None, columns: list[str] | None) -> "TableMapping":
    from flowtactic.readers.request import TableMapping

    if wrong := [pair for pair in columns or () if "=" not in pair]:
        raise FlowtacticError(f"--column takes NAME=COLUMN, as in orig_h=SrcAddr, not '{wrong[0]}'")
    name, marked, benign = (label or "").partition("=")
    pairs = dict(pair.split("=", 1) for pair in columns or ())
    return TableMapping(name or None, benign if marked else None, pairs)
