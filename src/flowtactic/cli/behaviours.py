"""The `behaviours` command."""

import json
import textwrap
from dataclasses import fields
from typing import Annotated

import typer

from flowtactic.errors import FlowtacticError


def behaviours(
    name: Annotated[str | None, typer.Argument(help="One to show with its settings.")] = None,
) -> None:
    """List what can be found, the logs that it needs, and its settings."""
    from flowtactic.behaviours import catalogue
    from flowtactic.config.values import Behaviours

    try:
        names = Behaviours.parse(name).items if name else catalogue()
    except ValueError as error:
        raise FlowtacticError(str(error)) from None
    for each in map(catalogue().__getitem__, names):
        print(f"{each.name}: {each.label}")
        for line in (
            each.__doc__ or "",
            f"Logs: {', '.join(each.logs)}",
            f"Techniques: {', '.join(' '.join(t) for t in each.techniques) or 'none of its own'}",
        ):
            print(textwrap.fill(line, 80, initial_indent="  ", subsequent_indent="  "))
        print()
        if name:
            print(f"[behaviour.{each.name}]")
            for field in fields(each):
                print(f"# {field.metadata['reason']}.\n{field.name} = {json.dumps(field.default)}")
    if not name:
        print("`flowtactic behaviours NAME` gives the settings of one, as --config takes them.")
