"""Where the daemon's log goes: to standard error and into its history, at a rate that cannot fill a card."""

import logging
import sys
import time
from collections.abc import Callable

BURST = 100
LINES_PER_HOUR = 120


class Journal(logging.Handler):
    def __init__(self, keep: Callable[[str, str], object], clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__(logging.INFO)
        self._keep, self._clock = keep, clock
        self._allowance: dict[str, tuple[float, float, int]] = {}  # logger: lines allowed, as of when, lines left out

    def __enter__(self) -> None:
        logging.root.setLevel(logging.INFO)
        logging.root.addHandler(self)

    def __exit__(self, *_: object) -> None:
        logging.root.removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        # Counted by source, so that a flapping probe cannot drown out the broker.
        now = self._clock()
        allowed, then, left_out = self._allowance.get(record.name, (BURST, now, 0))
        allowed = min(BURST, allowed + (now - then) * LINES_PER_HOUR / 3600)
        if allowed < 1:
            self._allowance[record.name] = (allowed, now, left_out + 1)
            return
        self._allowance[record.name] = (allowed - 1, now, 0)
        level = record.levelname.lower()
        text = self.format(record) + (f" ({left_out} earlier lines were left out)" if left_out else "")
        self._keep(level, text)
        try:
            print(f"{level}: {text}", file=sys.stderr, flush=True)
        except OSError:  # standard error may be a file on a full disk; the ticks matter more
            return
