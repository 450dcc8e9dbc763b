"""Overlapping the stages of a run. Decompression, NumPy and Polars all release the GIL."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def submit(job: Callable[[], Item]) -> Future[Item]:
    """Begin a job in a thread of its own."""
    pool = ThreadPoolExecutor(1)
    result = pool.submit(job)
    pool.shutdown(wait=False)
    return result


def prefetch(items: Iterator[Item], *, may_block: bool = False) -> Generator[Item, None, None]:
    """Make the next item in a thread while the caller works on this one."""
    # Ctrl-C cannot interrupt a thread that is waiting on a pipe.
    if may_block:
        yield from items
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
