"""Turning a verdict on an incident into a suppression in the user's file."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any

import tomlkit

from flowtactic.config.loading import parse_config, read_text
from flowtactic.config.settings import VERSION
from flowtactic.config.values import Domains, Ids
from flowtactic.errors import FlowtacticError
from flowtactic.files import Output, atomic_write
from flowtactic.incidents.incident import Incident
from flowtactic.incidents.kinds import KINDS

Conditions = dict[str, Sequence[str]]

# Its target is only the resolver, which every other tunnel would use too.
_TUNNEL = "dns_tunnel"


def conditions_for(incident: Incident) -> Conditions:
    """What picks out the same behaviour of the same hosts on any day, or failing that, its id."""
    kind, only_this = KINDS.get(incident.behaviour), Conditions(id=[incident.id])
    # A roll-up of leads has other members tomorrow, and today's may grow into alerts.
    if not kind or (incident.rolled_up and not incident.behaviour.startswith("internet_")):
        return only_this
    conditions = Conditions(behaviour=[incident.behaviour])
    if incident.tactics:
        conditions["tactic"] = [tactic.id for tactic in incident.tactics]
    if kind.subject != "target":
        if incident.source_count > len(incident.sources):
            return only_this
        conditions["source"] = sorted(incident.sources)
    if _moves_under_a_name(incident):
        conditions["domain"] = sorted(incident.domains)
    elif incident.behaviour == _TUNNEL:
        return only_this
    elif kind.subject != "source":
        if incident.target_count > len(incident.targets):
            return only_this
        conditions["target"] = sorted(incident.targets)
    return conditions


def _moves_under_a_name(incident: Incident) -> bool:
    try:
        Domains.parse(list(incident.domains))
    except ValueError:
        return False
    several = incident.target_count > len(incident.domains)
    return incident.targets_named and (several or incident.behaviour == _TUNNEL)


def checked_id(text: str) -> str:
    try:
        return Ids.parse(text).items[0]
    except ValueError:
        raise FlowtacticError(
            f"{text!r} is not an incident's id; copy the 16 hexadecimal digits that detect prints"
        ) from None


def check_reason(reason: str) -> None:
    if not reason.strip():
        raise FlowtacticError("the reason is blank; say why this is no attack")
    if any("\ud800" <= each <= "\udfff" for each in reason):
        raise FlowtacticError("the reason is not valid UTF-8")


def add_suppressions(
    path: Path, rules: Sequence[Conditions], reason: str, until: date | None
) -> list[str]:
    """Add the rules that the file lacks, keep the rest as it is, and return what was added."""
    with _in_turn(path):
        return _add(path, rules, reason, until)


@contextmanager
def _in_turn(path: Path) -> Iterator[None]:
    """Two runs at once would lose a rule. The file is replaced, so its folder is locked."""
    with ExitStack() as stack:
        # Windows and some network file systems have no such lock.
        with suppress(ImportError, OSError):
            import fcntl

            folder = os.open(path.resolve().parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield


def _add(path: Path, rules: Sequence[Conditions], reason: str, until: date | None) -> list[str]:
    text = read_text(path) if path.exists() else f"version = {VERSION}\n"
    present, added = set(parse_config(text, str(path)).suppress), []
    for conditions in rules:
        rule: dict[str, Any] = {
            key: values[0] if len(values) == 1 else values for key, values in conditions.items()
        }
        rule |= {"reason": reason} | ({"until": until} if until else {})
        table = tomlkit.dumps({"suppress": [rule]}).strip() + "\n"
        (parsed,) = parse_config(table, "the new suppression").suppress
        if parsed not in present:
            present.add(parsed)
            added.append(table)
            text = _appended(text, table, rule)
    if added:
        parse_config(text, str(path))
        with atomic_write(path, Output.CONFIG) as stream:
            stream.write(text.encode())
    return added


def _appended(text: str, table: str, rule: dict[str, Any]) -> str:
    document = tomlkit.parse(text)
    # TOML lets no [[suppress]] follow suppress = [...].
    if isinstance(inline := document.get("suppress"), tomlkit.items.Array):
        inline.append(rule)
        return document.as_string()
    ending = "\r\n" if "\r\n" in text else "\n"
    gap = "\n" if text.endswith("\n") else "\n\n"
    return text + (gap + table).replace("\n", ending)
