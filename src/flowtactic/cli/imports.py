"""XGBoost imports scikit-learn if it can, which takes a second, for wrappers that go unused."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def without_scikit_learn() -> Iterator[None]:
    """Python treats a module whose entry in `sys.modules` is None as not installed."""
    sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules["sklearn"] is None:
            del sys.modules["sklearn"]


def import_xgboost() -> None:
    """For a command that may need scikit-learn later on."""
    with without_scikit_learn():
        import_module("xgboost")
