"""The values that a setting takes. Each is written alone or as a list."""

import difflib
import ipaddress
import re
from collections.abc import Iterable, Iterator
from typing import ClassVar, Generic, Self, TypeVar

from flowtactic import attack
from flowtactic.addresses import Network
from flowtactic.behaviours import catalogue

Item = TypeVar("Item")


def choices(wrong: str, right: Iterable[str]) -> str:
    """What to write instead."""
    right = list(right)
    close = difflib.get_close_matches(wrong.lower(), right, 1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(right)}"


class Values(Generic[Item]):
    """Empty where the setting is absent."""

    expected: ClassVar[str]
    numeric: ClassVar[bool] = False

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self.items = tuple(items)

    @classmethod
    def parse(cls, value: object) -> Self:
        written = value if isinstance(value, list) else [value]
        # Were it taken for an absent setting, it would match everything.
        if not written:
            raise ValueError(f"the list is empty; write {cls.expected}")
        for each in written:
            if not (isinstance(each, str) or (cls.numeric and type(each) is int)):
                raise cls.wrong(each)
        return cls(item for each in written for item in cls.read(str(each).strip()))

    @classmethod
    def read(cls, text: str) -> Iterator[Item]:
        raise NotImplementedError

    @classmethod
    def wrong(cls, value: object) -> ValueError:
        return ValueError(f"{value!r} is not {cls.expected}")

    def holds(self, value: object) -> bool:
        return value in self.items

    def __bool__(self) -> bool:
        return bool(self.items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Values) and self.items == other.items

    def __hash__(self) -> int:
        return hash(self.items)

    def __repr__(self) -> str:
        return repr(self.items)


class Networks(Values[Network]):
    expected = 'an address or a range, such as "10.0.0.0/8" or "10.0.0.5-10.0.0.9"'

    @classmethod
    def read(cls, text: str) -> Iterator[Network]:
        try:
            if "-" in text:
                first, last = (ipaddress.ip_address(end.strip()) for end in text.split("-"))
                yield from ipaddress.summarize_address_range(first, last)
                return
            written = ipaddress.ip_interface(text)
        except (TypeError, ValueError):
            raise cls.wrong(text) from None
        if written.ip != written.network.network_address:
            raise ValueError(f"{text} is ambiguous; write {written.ip} or {written.network}")
        yield written.network

    def holds(self, value: object) -> bool:
        try:
            address = ipaddress.ip_address(str(value))
        except ValueError:
            return False
        return any(address in network for network in self.items)


class Ports(Values[range]):
    expected = 'a port from 0 to 65535, or a range such as "8000-8100"'
    numeric = True

    @classmethod
    def read(cls, text: str) -> Iterator[range]:
        match = re.fullmatch(r"([0-9]{1,5})(?: *- *([0-9]{1,5}))?", text)
        if not match or not int(match[1]) <= int(match[2] or match[1]) <= 65535:
            raise cls.wrong(text)
        yield range(int(match[1]), int(match[2] or match[1]) + 1)

    def holds(self, value: object) -> bool:
        return any(value in span for span in self.items)


class Domains(Values[str]):
    expected = 'a domain such as "example.com", which covers the names under it too'

    @classmethod
    def read(cls, text: str) -> Iterator[str]:
        name = text.lower().removesuffix(".")
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", name):
            raise cls.wrong(text)
        yield name

    def holds(self, value: object) -> bool:
        name = "." + str(value).lower().removesuffix(".")
        return any(name.endswith(f".{domain}") for domain in self.items)


class Behaviours(Values[str]):
    expected = 'a behaviour such as "scan"'

    @classmethod
    def read(cls, text: str) -> Iterator[str]:
        if (name := re.sub("[ -]", "_", text.lower())) not in catalogue():
            raise ValueError(f"there is no behaviour {text!r}; {choices(text, catalogue())}")
        yield name


class Tactics(Values[str]):
    expected = 'a tactic such as "TA0007" or "Discovery"'

    @classmethod
    def read(cls, text: str) -> Iterator[str]:
        if not (tactic := attack.find_tactic(text)):
            names = (each.name.lower() for each in attack.TACTICS.values())
            raise ValueError(f"there is no tactic {text!r}; {choices(text, names)}")
        yield tactic.id


class Ids(Values[str]):
    expected = "an incident's id, which is 16 hexadecimal digits in quotes"

    @classmethod
    def read(cls, text: str) -> Iterator[str]:
        if not re.fullmatch("[0-9a-f]{16}", text.lower()):
            raise cls.wrong(text)
        yield text.lower()
