"""The guards of a set of channels, one row at a time. Plain Python: a tick cannot afford numpy calls."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from math import inf, nan
from typing import Any, NamedTuple

from models.guards.frozen import FrozenWatch
from models.guards.probe import HIGHEST_C, LOWEST_C, Probe

_BRIDGE_PERIODS = 5.5  # five missed readings, with room for jitter
_LONGEST_BRIDGE_S = 60.0  # but always one missed reading
_LONGEST_HOLD_STEPS = 4.5  # a jump that is neither believed nor gone by then is no longer bridged


class Channel(NamedTuple):
    name: str
    kind: str = "temperature"  # any other kind (flow, level, switch) is only guarded against having no value


class _Track:
    """What is known of one channel."""

    __slots__ = ("believed_at", "is_temperature", "probe", "quiet_until", "read_at", "value")

    def __init__(self, channel: Channel) -> None:
        self.is_temperature = channel.kind == "temperature"
        self.value = nan  # what a dropout is bridged with
        self.believed_at = self.read_at = -inf
        self.quiet_until = -inf  # until then, the same value again needs no thought
        self.probe: Probe | None = None


class InputGuards:
    def __init__(self, channels: Sequence[Channel]) -> None:
        self._names = [channel.name for channel in channels]
        self._tracks = [_Track(channel) for channel in channels]
        self._frozen = FrozenWatch()
        self.false_starts: list[int] = []  # channels whose first readings proved wrong; the caller empties it

    def check(
        self, time: float, readings: list[float], faults: Mapping[int, str], periods: Sequence[float]
    ) -> tuple[list[float], dict[int, str]]:
        """The row for an estimator, and a flag for each channel that is not good.

        An `uncertain` channel has its last believed value in the row, and a `bad` one NaN.
        """
        flags: dict[int, str] = {}
        row = readings
        for index, track in enumerate(self._tracks):
            reading = readings[index]
            if reading == track.value and time < track.quiet_until:
                track.believed_at = track.read_at = time
            elif flag := self._judge(index, time, reading, faults, periods[index]):
                if not flags:
                    row = readings.copy()
                flags[index] = flag
                row[index] = nan if flag.startswith("bad") else track.value
        return row, flags

    def state(self) -> dict[str, Any]:
        return {
            name: {"value": track.value, "at": track.believed_at, "probe": track.probe and asdict(track.probe)}
            for name, track in zip(self._names, self._tracks, strict=True)
            if track.value == track.value
        }

    def restore(self, state: dict[str, Any]) -> None:
        for name, track in zip(self._names, self._tracks, strict=True):
            if saved := state.get(name):
                track.value, track.believed_at, track.read_at = saved["value"], saved["at"], saved["at"]
                track.probe = Probe(**saved["probe"]) if saved["probe"] and track.is_temperature else None
                track.quiet_until = -inf

    def _judge(self, index: int, time: float, reading: float, faults: Mapping[int, str], period: float) -> str | None:
        track = self._tracks[index]
        if not (LOWEST_C <= reading <= HIGHEST_C if track.is_temperature else -inf < reading < inf):
            reason = faults.get(index) or ("out-of-range" if reading == reading else "no-value")
            bridge = min(_BRIDGE_PERIODS * period, max(_LONGEST_BRIDGE_S, 1.5 * period))
            return f"uncertain:{reason}" if time - track.believed_at <= bridge else f"bad:{reason}"
        probe = track.probe
        step = time - track.read_at
        track.read_at = time
        if probe is None:
            track.quiet_until = -inf if track.is_temperature else inf
            track.probe = Probe(reading, time, time) if track.is_temperature else None
        elif reading == probe.value:
            probe.suspect = None
            track.quiet_until = self._frozen.due(probe)
            if time >= track.quiet_until and (flag := self._frozen.check(index, time, self._probes())):
                return flag
        else:
            usual = period if period > 1.0 else 1.0
            was_suspect = probe.suspect is not None
            if not probe.believes(time, reading, step if step > usual else usual):
                track.quiet_until = -inf
                return "uncertain:spike" if time - track.believed_at <= _LONGEST_HOLD_STEPS * usual else "bad:spike"
            if was_suspect and probe.began_falsely(usual):
                self.false_starts.append(index)
                track.probe = Probe(reading, time - _LONGEST_HOLD_STEPS * usual, time)
            track.quiet_until = time + FrozenWatch.SHORTEST_S
        track.value, track.believed_at = reading, time
        return None

    def _probes(self) -> list[Probe | None]:
        return [track.probe for track in self._tracks]
