"""A log's rows against the clock."""

import bisect
import time
from array import array
from collections.abc import Iterable, Mapping


class Playback:
    """Holds each row until the next is due. NaN is no value. After the last row it holds that, or starts again."""

    def __init__(
        self, times: Iterable[float], columns: Mapping[str, Iterable[float]], speed: float = 1.0, repeat: bool = False
    ) -> None:
        self.times = array("d", times)
        self.columns = {name: array("d", column) for name, column in columns.items()}
        self.speed, self._repeat = speed, repeat
        self._started: float | None = None

    def index(self) -> int:
        """The row that is due. The log's time starts at the first call, so that a reader misses no row."""
        now = time.monotonic()
        if self._started is None:
            self._started = now
        elapsed, span = (now - self._started) * self.speed, self.times[-1] - self.times[0]
        if self._repeat and span > 0:
            elapsed %= span + self.times[-1] - self.times[-2]
        return bisect.bisect_right(self.times, self.times[0] + elapsed) - 1

    def row(self) -> list[float]:
        index = self.index()
        return [column[index] for column in self.columns.values()]
