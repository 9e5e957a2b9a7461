"""Compares an estimate with the real probe at its site, where one is still wired in."""

import math

DRIFT = "uncertain:drift"
AVERAGE_OVER_S = 60.0


class DriftWatch:
    """Time outside the margin counts up and time inside counts down, so a brief excursion raises nothing."""

    def __init__(self, after_s: float) -> None:
        self.error: float | None = None  # running mean of estimate minus probe
        self.drifting = False
        self._after_s = after_s
        self._outside_s = self._averaged_s = 0.0
        self._last: float | None = None

    def update(self, now: float, error: float, margin: float) -> None:
        """`error` is NaN while either side has no value. With the probe taken out, what it last showed still stands."""
        if math.isnan(error):
            self._last = None
            return
        step_s, self._last = 0.0 if self._last is None else now - self._last, now
        mean = error if self.error is None else self.error
        self._averaged_s = min(self._averaged_s, AVERAGE_OVER_S) + step_s
        self.error = mean + (error - mean) * step_s / (self._averaged_s or 1)
        self._outside_s = min(self._after_s, max(0.0, self._outside_s + (step_s if abs(error) > margin else -step_s)))
        if self._outside_s in (0.0, self._after_s):
            self.drifting = self._outside_s > 0
