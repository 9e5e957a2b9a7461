"""Clock times as seconds: midnight, 12:30 as hours or minutes, and summer time."""

import re
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray

from models.errors import InputError
from models.logs.parsing.stamps import Stamps

Floats = NDArray[np.float64]
HOUR, DAY = 3600.0, 86400.0
SUMMER_TIME_MONTHS = (3, 4, 9, 10, 11)


def clock_seconds(place: str, stamps: Stamps, labels: str, form: str | None, notes: list[str]) -> Floats:
    """Times of day, or of a stopwatch, that have no date."""
    clock = stamps.clock.copy()
    if stamps.two_part.any() and (form or _two_part_form(place, stamps, labels, notes)) == "mm:ss":
        clock[stamps.two_part] /= 60
    known = np.flatnonzero(~np.isnan(clock))
    values = clock[known]
    steps = np.diff(values)
    if len(steps):
        # A clock wraps at the hour (mm:ss), after 12:59 or at midnight, whichever its readings stay under.
        low, high = values.min(), values.max()
        usual = np.median(np.abs(steps))
        for period, fits in (
            (HOUR, high < HOUR),
            (DAY / 2, low >= HOUR and high < 13 * HOUR),
            (DAY, high <= 1.6 * DAY),
        ):
            # A pause may span midnight; the shorter periods need a step that runs on, or a restart would pass.
            near = DAY / 2 if period == DAY else max(10 * usual, 60)
            forward = np.sign(steps).sum() >= 0
            wraps = (period - np.abs(steps) < near) & ((steps < 0) == forward)
            if fits and wraps.any():
                clock[known[1:]] += np.cumsum(wraps) * (period if forward else -period)
                break
    return clock


def _two_part_form(place: str, stamps: Stamps, labels: str, notes: list[str]) -> str:
    if stated := re.search(r"(?i)\b(?:(h+:m+)|m+:s+|min:sec)\b", labels):
        return "hh:mm" if stated[1] else "mm:ss"
    leading = stamps.clock[stamps.two_part] // HOUR
    if (~stamps.two_part & ~np.isnan(stamps.clock)).any():  # 59:59, then 1:00:00; or 12:30 for 12:30:00
        longer = stamps.clock[~stamps.two_part & ~np.isnan(stamps.clock)]
        return (
            "hh:mm"
            if longer.min() - HOUR <= leading.min() * HOUR <= longer.max() and leading.max() < 24 and leading.min()
            else "mm:ss"
        )
    if leading.max() > 24:
        return "mm:ss"
    if (np.abs(np.diff(leading)) == 23).any():
        return "hh:mm"
    if min(leading[0], leading[-1]) == 0 and leading.max() < 23:  # a day's log from midnight would run to 23:59
        notes.append(
            "Read the time as minutes and seconds from the start; --clock hh:mm reads it as hours and minutes."
        )
        return "mm:ss"
    first = stamps.clock[stamps.two_part][0]
    raise InputError(
        f"{place}: {first // HOUR:02.0f}:{first % HOUR // 60:02.0f} could be hours and minutes or minutes and seconds. "
        "Say which with --clock hh:mm or --clock mm:ss"
    )


def without_summer_time(times: Floats, line_numbers: NDArray[np.int32], notes: list[str]) -> Floats:
    """Undo a jump of exactly an hour between steady steps, in the small hours of a Sunday in spring or autumn."""
    steps = np.diff(times)
    moving = steps[steps > 0]
    if not len(moving):
        return times
    usual = float(np.median(moving))
    slack = min(usual / 2, 60) if usual >= 10 else 2 * usual
    for row in np.flatnonzero(np.abs(np.abs(steps - usual) - HOUR) <= slack).tolist():
        before = date(1970, 1, 1) + timedelta(days=times[row] // DAY)
        past_the_hour = (times[row] + usual + slack) % HOUR <= usual + 2 * slack
        if (
            before.weekday() == 6
            and before.month in SUMMER_TIME_MONTHS
            and times[row] % DAY < 4 * HOUR
            and past_the_hour
        ):
            times[row + 1 :] -= np.copysign(HOUR, steps[row] - usual)
            notes.append(f"Took the jump of an hour at line {line_numbers[row + 1]} for a change of summer time.")
    return times
