"""A frozen probe: one that was lively, then holds one exact value while the other channels go on."""

from collections.abc import Sequence
from math import inf

from models.guards.probe import Probe

_CHANGES_SEEN = 30  # before a probe's habits are known
_RECORD_TIMES = 10  # still for this many times its longest recent spell
_ABRUPT_CADENCES = 3.5  # a probe that settles slows down first, while one that freezes stops at full speed
_MOVED_C = 2.0  # another probe moving this far makes the suspicion a fault


class FrozenWatch:
    SHORTEST_S = 10.0

    def __init__(self) -> None:
        self._suspected: dict[int, tuple[float, list[float | None]]] = {}  # since when still, and the others' values

    def due(self, probe: Probe) -> float:
        """The time from which this probe's present value is suspect."""
        if probe.changes < _CHANGES_SEEN or probe.last_spell > _ABRUPT_CADENCES * probe.cadence:
            return inf
        return probe.changed_at + max(_RECORD_TIMES * probe.longest_spell, self.SHORTEST_S)

    def check(self, index: int, time: float, probes: Sequence[Probe | None]) -> str | None:
        probe = probes[index]
        assert probe
        halfway = (probe.changed_at + self.due(probe)) / 2
        if not any(other and other.changed_at > halfway for other in probes):
            return None
        return "uncertain:frozen"
