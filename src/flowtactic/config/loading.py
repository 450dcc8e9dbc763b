"""Reading a configuration file, with errors that say where it is wrong and what to write."""

import re
import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, get_type_hints

import msgspec

from flowtactic.behaviours import catalogue
from flowtactic.behaviours.behaviour import Behaviour
from flowtactic.config.settings import SENSITIVITIES, VERSION, Config
from flowtactic.config.suppression import Suppression
from flowtactic.config.values import Values, choices
from flowtactic.errors import InputError
from flowtactic.files import StrPath

# The way to a table or a value, such as ("suppress", 0, "port").
KeyPath = tuple[str | int, ...]

_MOST_BYTES = 16_000_000
_LARGEST = 10**12
# A table's header, or the key of a setting.
_KEY = re.compile(r"""(\[{0,2})\s*([\w"'][\w\s"'.-]*)[=\]]""")
# What to write instead of a value of the wrong type.
_ADVICE = {
    "sensitivity": f"write one of {', '.join(map(repr, SENSITIVITIES))}",
    "suppress": "begin each suppression with the line [[suppress]]",
    "enabled": "write true or false",
    "until": "write a date such as 2030-12-31",
    "reason": "write a sentence in quotes",
}
# Where a key belongs that is written in the wrong table.
_MISPLACED = {
    **dict.fromkeys(get_type_hints(Suppression), "it belongs under a line [[suppress]]"),
    **dict.fromkeys(get_type_hints(Config), "move it above the first [[suppress]] or other table"),
}


class _SettingError(Exception):
    def __init__(self, path: KeyPath, problem: str) -> None:
        super().__init__(problem)
        self.path = path


def as_config(config: Config | StrPath | None) -> Config:
    if config is None:
        return Config()
    return config if isinstance(config, Config) else load_config(config)


def load_config(path: StrPath) -> Config:
    """Read and check a TOML configuration."""
    return parse_config(read_text(Path(path)), str(path))


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            content = stream.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise InputError(f"{path} is too large to be a configuration")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not a configuration, which is TOML in UTF-8") from error


def parse_config(text: str, name: str) -> Config:
    try:
        settings = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        where = f"{name}:{line[1]}" if line else name
        raise InputError(f"{where}: this is not valid TOML: {error}") from error
    try:
        return _config(settings)
    except _SettingError as error:
        raise InputError(f"{_where(name, text, error.path)}: {error}") from error


def _config(settings: dict[str, Any]) -> Config:
    # Checked first, since a later version may have keys that this one lacks.
    if (version := settings.get("version", VERSION)) != VERSION or type(version) is not int:
        problem = f"this flowtactic reads version {VERSION} of the configuration, not {version!r}"
        raise _SettingError(("version",), problem)
    tables = {"suppress": list[dict[str, Any]], "behaviour": dict[str, dict[str, Any]]}
    values = _table(settings, get_type_hints(Config) | tables, ())
    values["behaviour"] = tuple(_behaviour(*each) for each in values.get("behaviour", {}).items())
    values["suppress"] = tuple(
        _suppression(table, ("suppress", number))
        for number, table in enumerate(values.get("suppress", ()))
    )
    return Config(**values)


def _behaviour(name: str, table: dict[str, Any]) -> Behaviour:
    path = ("behaviour", name)
    if name not in catalogue():
        raise _SettingError(path, f"there is no behaviour {name!r}; {choices(name, catalogue())}")
    settings = {each.name: each for each in fields(catalogue()[name])}
    values = _table(table, {key: each.type for key, each in settings.items()}, path)
    for key, value in values.items():
        least, most = settings[key].metadata["least"], 1 if key.endswith("share") else _LARGEST
        if type(value) is not bool and not (value > 0 and least <= value <= most):
            span = f"from {least:,}" if least else "above 0"
            raise _SettingError((*path, key), f"{key}: write a number {span}, up to {most:,}")
    return replace(catalogue()[name], **values)


def _suppression(table: dict[str, Any], path: KeyPath) -> Suppression:
    values = _table(table, get_type_hints(Suppression), path)
    if "reason" not in values:
        raise _SettingError(path, 'a suppression needs a reason, as in reason = "Our own scanner"')
    try:
        return Suppression(**values)
    except ValueError as error:
        raise _SettingError(path, str(error)) from error


def _table(table: dict[str, Any], types: Mapping[str, Any], path: KeyPath) -> dict[str, Any]:
    """The table's values, each converted to the type that `types` gives for its key."""
    values = {}
    for key, value in table.items():
        if key not in types:
            advice = _MISPLACED.get(key) or choices(key, types)
            raise _SettingError((*path, key), f"unknown key '{key}'; {advice}")
        try:
            values[key] = msgspec.convert(value, types[key], dec_hook=_parse_values)
        except msgspec.ValidationError as error:
            raise _SettingError((*path, key), f"{key}: {_ADVICE.get(key, error)}") from error
    return values


def _parse_values(kind: type[Values[Any]], value: object) -> Values[Any]:
    return kind.parse(value)


def _where(name: str, text: str, path: KeyPath) -> str:
    """The file and the line of a key, or else of the nearest table around it."""
    lines, entry = _line_numbers(text), ""
    while path and path not in lines:
        if isinstance(path[-1], int):  # an inline table has no line of its own
            entry = f", entry {path[-1] + 1}"
        path = path[:-1]
    return f"{name}:{lines[path]}{entry}" if path else name


def _line_numbers(text: str) -> dict[KeyPath, int]:
    """The first line of each table and key. No TOML parser keeps them."""
    lines: dict[KeyPath, int] = {}
    entries: Counter[KeyPath] = Counter()
    table: KeyPath = ()
    for number, line in enumerate(text.split("\n"), 1):
        if not (match := _KEY.match(line.strip())):
            continue
        path: KeyPath = tuple(re.findall(r"[\w-]+", match[2]))
        if match[1] == "[[":
            entries[path] += 1
            path = (*path, entries[path] - 1)
        if match[1]:
            table = path
        else:
            path = (*table, *path)
        for length in range(len(path)):
            lines.setdefault(path[: length + 1], number)
    return lines
