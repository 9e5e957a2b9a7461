"""A frozen probe: one that holds an exact value far longer than is its habit, while the other probes go on."""

from collections.abc import Iterable
from math import inf

from models.guards.probe import Probe

SHORTEST_FREEZE_S = 10.0
_CHANGES_SEEN = 30  # before a probe's habits are known
_ABRUPT_CADENCES = 3.5  # a probe that settles slows down first, while one that freezes stops at full speed
_LIVELY_CADENCES = 15  # a lively probe has not been still for longer than this
_LIVELY_RECORDS = 10  # it is suspect when still for this many times its longest recent spell,
_CALM_RECORDS = 40  # and a calm one, which may be resting between two steps of its resolution, for this many
_NOISY_SHARE = 0.2  # of changes that turn back


def suspect_from(probe: Probe) -> float:
    """The time at which the probe's present value will have lasted too long."""
    if probe.changes < _CHANGES_SEEN or probe.last_spell > _ABRUPT_CADENCES * probe.cadence:
        return inf
    records = _LIVELY_RECORDS if _lively(probe) else _CALM_RECORDS
    return probe.changed_at + max(records * probe.longest_spell, SHORTEST_FREEZE_S)


def frozen_flag(probe: Probe, witnesses: Iterable[Probe]) -> str | None:
    """The verdict on a suspect probe. If the others stopped with it, the process is at rest."""
    halfway = (probe.changed_at + suspect_from(probe)) / 2
    active = [other for other in witnesses if other.changed_at > halfway]
    moved = any(other.left_at is not None and other.left_at >= probe.changed_at for other in active)
    # Noise does not stop by itself, so its loss is evidence. A smooth signal may really have levelled off.
    if _lively(probe) and probe.turns > _NOISY_SHARE * probe.changes:
        return "bad:frozen" if moved else "uncertain:frozen" if active else None
    return "uncertain:frozen" if moved else None


def _lively(probe: Probe) -> bool:
    return probe.longest_spell <= _LIVELY_CADENCES * probe.cadence
