"""Numba kernels: compiled on first use, with a notice, and kept on disk."""

import logging
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[Function], Function]:
    """Numba's `njit`. Its cache is renewed file by file, and misses a change in another file."""
    compiler = partial(njit, nogil=True, error_model="numpy", **options)

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, compiler(cache=True)(function))
        except RuntimeError:  # neither the package's folder nor the user's cache can be written
            return cast(Function, compiler()(function))

    return decorate


@jit()
def warm_up() -> None:
    """Numba sets itself up at the first call of any kernel, even one that is cached."""


@cache
def _announce() -> None:
    log.info("Compiling for this machine, which takes some seconds. Later runs skip this.")


class _Announcer(event.Listener):
    def on_start(self, event: Any) -> None:
        module = event.data["dispatcher"].py_func.__module__
        if module.startswith("flowtactic.") and module != __name__:
            _announce()

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]
