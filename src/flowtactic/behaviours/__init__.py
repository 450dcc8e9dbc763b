"""One module a judgement. A module in any package here that defines a `Behaviour` adds it."""

import pkgutil
from functools import cache
from importlib import import_module

from flowtactic.behaviours.behaviour import Behaviour


@cache
def catalogue() -> dict[str, Behaviour]:
    """Every behaviour by name, with its default settings."""
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        import_module(module.name)
    return {kind.name: kind() for kind in sorted(Behaviour.__subclasses__(), key=lambda k: k.name)}


def behaviour_of(name: str) -> Behaviour:
    """A saved incident may be of a behaviour that this release does not know."""
    return catalogue().get(name, Behaviour())
