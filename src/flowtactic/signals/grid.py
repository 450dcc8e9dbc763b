"""The bins of a time series: real time, widened on long logs, with long silences left out."""

from dataclasses import dataclass
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

MOST_BINS = 1500
_DAY = 1440
# In minutes. Each divides a day, so that a bin recurs at the same time of day.
_WIDTHS = (1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 240, 480, 720)
# With no flow at all for this many minutes, the sensor was off.
_SILENCE = 360


@dataclass(frozen=True)
class Grid:
    # In minutes.
    width: int
    # The bins that are kept, numbered from the origin, in order.
    bins: Integers

    @classmethod
    def covering(cls, minutes: Integers, most: int = MOST_BINS) -> "Grid":
        """The narrowest grid over these sorted minutes that has at most `most` bins."""
        widths = chain(_WIDTHS, (_DAY << doublings for doublings in count()))
        while True:
            width = next(widths)
            used = minutes // width
            used = used[np.diff(used, prepend=used[:1] - 1) > 0]
            gaps = np.diff(used, append=used[-1:] + 1)
            lengths = np.where(gaps > max(_SILENCE // width, 3), 1, gaps)
            if lengths.sum() <= most:
                starts = np.repeat(used - (lengths.cumsum() - lengths), lengths)
                return cls(width, starts + np.arange(lengths.sum()))

    @property
    def seconds(self) -> float:
        return 60.0 * self.width * len(self.bins)

    def place(self, minutes: Integers) -> Integers:
        return np.searchsorted(self.bins, minutes // self.width)

    def calendar(self) -> tuple[Integers, Integers] | None:
        """Each bin's day and time of day, if there are three or more fairly full days."""
        per_day = _DAY // self.width
        if per_day < 3 or len(self.bins) < 2.9 * per_day:
            return None
        days, day = np.unique(self.bins // per_day, return_inverse=True)
        return (day, self.bins % per_day) if len(days) * per_day <= 3 * len(self.bins) else None
