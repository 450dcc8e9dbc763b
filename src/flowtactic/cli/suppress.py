"""The `suppress` command."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from flowtactic import words
from flowtactic.cli.console import progress_bar, say
from flowtactic.cli.options import HomeNet, ModelFile
from flowtactic.errors import FlowtacticError
from flowtactic.files import Output, check_output


def suppress(
    ids: Annotated[
        list[str], typer.Argument(metavar="ID...", help="Ids of incidents, or of findings.")
    ],
    config: Annotated[
        Path, typer.Option(metavar="FILE", help="The configuration to add to, or to create.")
    ],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why this is no attack.")],
    until: Annotated[
        datetime | None,
        typer.Option(
            metavar="YYYY-MM-DD", formats=["%Y-%m-%d"], help="The last UTC day to suppress."
        ),
    ] = None,
    incidents: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.jsonl",
            help="Where to look the ids up: the output of detect --format jsonl, or "
            "standing.jsonl in a watcher's --state folder.",
        ),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input", metavar="INPUT", help="Logs in which to look the ids up; repeat for more."
        ),
    ] = None,
    home_net: HomeNet = None,
    model: ModelFile = None,
) -> None:
    """Stop reporting incidents that you have judged harmless.

    An id belongs to one day. With --incidents or --input, the rule names the behaviour and the
    hosts instead, and so holds on later days too.
    """
    from flowtactic.config import editing
    from flowtactic.config.loading import as_config
    from flowtactic.incidents.saved import read_incidents

    ids = list(map(editing.checked_id, ids))
    editing.check_reason(reason)
    check_output(config, Output.CONFIG)
    settings = as_config(config if config.exists() else None)
    known = read_incidents(incidents) if incidents else []
    if inputs:
        from flowtactic.api.detection import detect

        with progress_bar() as progress:
            found = detect(
                inputs, home_net=home_net or (), model=model, config=settings, progress=progress
            )
        known += [*found, *(each.incident for each in found.suppressed)]
    by_id = {each.id: each for whole in known for each in (*whole.parts(), whole)}
    if not (incidents or inputs):
        rules = [editing.Conditions(id=[each]) for each in ids]
    elif missing := [each for each in ids if each not in by_id]:
        why = (
            "give the --home-net and --model that you gave detect"
            if inputs
            else "one that is withdrawn or suppressed already does not count"
        )
        raise FlowtacticError(f"no incident there has the id {words.listing(missing)}; {why}")
    else:
        rules = [rule for each in ids for rule in editing.conditions_for(by_id[each])]
    added = editing.add_suppressions(config, rules, reason, until.date() if until else None)
    for table in added:
        print(*map(words.printable, table.split("\n")), sep="\n")
    count = words.count(len(added), "suppression")
    say(f"Added {count} to {config}." if added else f"{config} has that already.")
    if any("id" in rule for rule in rules):
        why = "It has no lasting hosts." if known else "Give --incidents or --input to outlast it."
        say(f"A rule by id holds only for the day on which its incident began. {why}")
    for each in filter(None, map(by_id.get, ids)):
        if until and until.date() < each.end.date():
            say(f"warning: {each.id} went on after {until:%Y-%m-%d}, so it is still reported")
