"""A log once it has been read."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from models.errors import InputError


@dataclass(frozen=True)
class Log:
    """One run. Temperatures are in °C, and NaN is no value."""

    source: str
    time_s: NDArray[np.float64]  # one per row, never decreasing
    channels: dict[str, NDArray[np.float64]]
    notes: list[str] = field(default_factory=list)  # what the reader converted or left out, in words
    calibrations: dict[str, tuple[float, float]] = field(default_factory=dict)  # (offset, gain), from a recording

    def find(self, name: str) -> str | None:
        """The log's own spelling of a channel's name, if it has that channel."""
        return name if name in self.channels else None

    def column(self, name: str) -> NDArray[np.float64]:
        found = self.find(name)
        if found is None:
            raise InputError(f"{self.source}: no channel {name!r}. It has: {', '.join(self.channels)}")
        return self.channels[found]
