"""Which sites to send with each tick."""

from edge.daemon.messages import Tick
from models.quality import is_bad


class Rota:
    """Each site has a turn once an interval, spread over the ticks so that many sites make no burst.

    A site whose quality is worse than what was last sent goes at once. A recovery waits for its turn, so that a
    flickering probe cannot flood a panel.
    """

    def __init__(self, interval_s: float, rate_hz: float) -> None:
        self._ticks = max(1, round(interval_s * rate_hz))
        self.interval_s = self._ticks / rate_hz
        self.start([])

    def start(self, sites: list[str]) -> None:
        """The next tick sends them all."""
        self._sites, self._count = sites, 0
        self._flags: dict[str, str] = {}  # as last sent

    def due(self, tick: Tick) -> list[str]:
        due = self._sites[self._count % self._ticks :: self._ticks] if self._count else list(self._sites)
        self._count += 1
        if tick.flags != self._flags:
            due += [
                name for name, flag in tick.flags.items() if _worse(flag, self._flags.get(name)) and name not in due
            ]
            for name in due:
                if name in tick.flags:
                    self._flags[name] = tick.flags[name]
                else:
                    self._flags.pop(name, None)
        return due


def _worse(flag: str, before: str | None) -> bool:
    return before is None or (is_bad(flag) and not is_bad(before))
