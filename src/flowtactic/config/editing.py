"""Turning a verdict on an incident into a suppression in the user's file."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any

import tomlkit

from flowtactic.behaviours import behaviour_of, catalogue
from flowtactic.config.loading import parse_config, read_text
from flowtactic.config.settings import VERSION
from flowtactic.config.values import Domains, Ids
from flowtactic.errors import FlowtacticError
from flowtactic.files import Output, atomic_write
from flowtactic.incidents.incident import Incident

Conditions = dict[str, Sequence[str]]


def conditions_for(incident: Incident) -> list[Conditions]:
    """A rule for each finding, so that none allows a source another one's destination."""
    # A roll-up of leads has other members tomorrow, and today's may grow into alerts.
    if incident.rolled_up and not behaviour_of(incident.behaviour).background:
        return [Conditions(id=[incident.id])]
    return list(map(_conditions, incident.parts() if len(incident.findings) > 1 else [incident]))


def _conditions(incident: Incident) -> Conditions:
    """What picks out the same behaviour of the same hosts on any day, or failing that, its id."""
    only_this, subject = Conditions(id=[incident.id]), behaviour_of(incident.behaviour).subject
    if incident.behaviour not in catalogue():
        return only_this
    conditions = Conditions(behaviour=[incident.behaviour])
    if incident.tactics:
        conditions["tactic"] = [tactic.id for tactic in incident.tactics]
    if subject != "target":
        if incident.source_count > len(incident.sources):
            return only_this
        conditions["source"] = sorted(incident.sources)
    several = incident.target_count > len(incident.domains)
    if (
        incident.targets_named
        and (several or subject == "query")
        and _are_domains(incident.domains)
    ):
        conditions["domain"] = sorted(incident.domains)
    elif subject != "source":
        # A query's target is only the resolver, which every other tunnel would use too.
        if subject == "query" or incident.target_count > len(incident.targets):
            return only_this
        conditions["target"] = sorted(incident.targets)
    return conditions


def _are_domains(names: Sequence[str]) -> bool:
    try:
        return bool(Domains.parse(list(names)))
    except ValueError:
        return False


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
