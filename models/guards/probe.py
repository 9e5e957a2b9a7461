"""Judging one thermocouple's readings by its own past.

Everything is counted in seconds and in changes of value, never in samples, so a module that repeats its value
between conversions is treated like a log with one row per conversion.
"""

from dataclasses import dataclass
from math import exp

LOWEST_C, HIGHEST_C = -270.0, 1820.0  # the ends of the standard thermocouple tables

_QUIET_JUMP_C = 1.2  # always plausible: the coarsest modules count whole degrees
_DRIFT_C_PER_S = 0.8  # more for each second between readings, after the first,
_SLOW_JUMP_C = 30.0  # up to this
_SWING_C_PER_S = 4.0  # how fast a probe that has shown real steps may repeat them
_ACTIVITY_STEPS = 20  # how long a lively spell is remembered
_HOLD_READINGS = 2.95  # a jump is believed at its fourth reading,
_SHORTEST_HOLD_S = 0.55  # and not before this
_UNKNOWN_HOLD_S = 1.05  # for a channel that has not yet shown how often it converts
_CODE_JUMP_C = 120.0  # a leap like this to a value that never moves is a module's fault code
_FIRST_STEPS = 3.5
_SPELL_MEMORY = 0.999  # per change of value


@dataclass(slots=True)
class Probe:
    value: float  # the last reading that was believed
    first_at: float
    changed_at: float
    changes: int = 0
    cadence: float = 0.0  # shortest recent time between changes: the module's true period
    longest_spell: float = 0.0  # longest recent time between changes
    last_spell: float = 0.0
    activity: float = 0.0  # largest recent change
    largest_step: float = 0.0  # largest jump that proved real
    stepped_at: float | None = None  # when the last such jump began
    suspect: float | None = None  # the latest reading of a jump that is not yet believed
    suspect_at: float = 0.0
    suspect_move: float = 0.0  # the last change among the suspect readings

    def believes(self, time: float, reading: float, step: float) -> bool:
        """Take a reading that differs from `value`, `step` seconds (1 or more) after the last believed one."""
        spell = time - self.changed_at
        jump = abs(reading - self.value)
        activity = self.activity * exp(-spell / (_ACTIVITY_STEPS * step))
        if jump > _QUIET_JUMP_C:
            drift = min(_QUIET_JUMP_C + _DRIFT_C_PER_S * (step - 1), _SLOW_JUMP_C)
            allowed = drift + 2 * activity + min(1.5 * self.largest_step, _SWING_C_PER_S * (step - 1))
            if jump > allowed:
                if not self._confirmed(time, reading, step, allowed):
                    return False
                # A step says nothing of the next reading, while a ramp does.
                self.largest_step, jump = max(self.largest_step, jump), self.suspect_move
                self.stepped_at = self.suspect_at
        if self.changes:  # the first spell began before the first reading
            cadence = 1.2 * self.cadence
            self.cadence = cadence if 0 < cadence < spell else spell
        longest = _SPELL_MEMORY * self.longest_spell
        self.longest_spell = longest if longest > spell else spell
        self.activity = activity if activity > jump else jump
        self.value, self.changed_at, self.last_spell, self.suspect = reading, time, spell, None
        self.changes += 1
        return True

    def began_falsely(self, step: float) -> bool:
        """Whether the first readings, which had nothing to be checked against, were a spike."""
        return self.stepped_at is not None and self.stepped_at - self.first_at <= _FIRST_STEPS * step

    def _hold_s(self, step: float) -> float:
        """How long a jump must last to be believed."""
        if step > 1:
            return _HOLD_READINGS * step
        return max(_HOLD_READINGS * min(self.cadence, 1.0), _SHORTEST_HOLD_S) if self.cadence else _UNKNOWN_HOLD_S

    def _confirmed(self, time: float, reading: float, step: float, allowed: float) -> bool:
        if self.suspect is None:
            self.suspect, self.suspect_at, self.suspect_move = reading, time, 0.0
            return False
        move = abs(reading - self.suspect)
        steady = move <= allowed + 2 * self.suspect_move
        if move:
            self.suspect, self.suspect_move = reading, move
        coded = not self.suspect_move and self.changes and abs(reading - self.value) > _CODE_JUMP_C
        return steady and not coded and time - self.suspect_at >= self._hold_s(step)
