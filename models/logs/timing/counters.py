"""Time as a plain number: which column it is, and in what unit."""

import re

import numpy as np
from numpy.typing import NDArray

from models.errors import InputError
from models.logs.parsing.column import Column
from models.logs.vocabulary import SECONDS, TIME_WORD, plain, time_unit

Floats = NDArray[np.float64]
UNIX_RANGE = (9e8, 4.3e9)  # seconds since 1970, or LabVIEW's since 1904
SPREADSHEET_RANGE = (30_000, 70_000)  # days since 1900


def stated_unit(column: Column) -> str | None:
    """The time unit in a column's cells, in a row of units, or at the end of its name."""
    last_word = re.findall(r"[^\W\d_]+", plain(column.name))[-1:]
    return next(filter(None, map(time_unit, [*column.cell_units, column.heading.unit, *last_word])), None)


def is_named_as_time(column: Column) -> bool:
    """`Time`, `t (s)` and `millis` are; `T`, `T_S`, `Temps` and `Min` alone are temperatures."""
    for label in map(plain, column.heading.labels):
        words = re.findall(r"[^\W_]+", label)
        unit = stated_unit(column)
        if words and any(mark in label for mark in ("°", "/s", "/min")) and not re.fullmatch(r"\w+ ?/ ?\w+", label):
            continue
        if TIME_WORD.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label)) or label in ("t", "ts"):
            return True
        if (
            unit
            and len(words) == 1
            and label == column.name
            and label.lower() not in ("min", "h", "d")
            and time_unit(words[0])
        ):
            return True
        if unit and re.fullmatch(r"(?:t|[Tt]emps|[Dd]uration)\W*_?\w*\W*|T *[(\[]\w+[)\]]", label):
            return True
    return False


def unix_unit(values: Floats) -> str | None:
    middle = (
        abs(float(np.nanmedian(values[:: len(values) // 1000 + 1])))
        if not np.isnan(values[:: len(values) // 1000 + 1]).all()
        else 0
    )
    return next(
        (unit for unit in ("s", "ms", "us", "ns") if UNIX_RANGE[0] < middle * SECONDS[unit] < UNIX_RANGE[1]), None
    )


def counter_seconds(place: str, column: Column, given: str | None, notes: list[str]) -> Floats:
    """Elapsed time keeps its zero; a calendar's count starts from the earliest row."""
    values = column.values
    unit = given or stated_unit(column) or unix_unit(values) or _unit_from_steps(place, column, notes)
    calendar = unit == unix_unit(values) or (unit == "d" and np.nanmin(values) > SPREADSHEET_RANGE[0])
    if unit == "s" and not calendar:
        return values
    seconds = (values - np.nanmin(values) * calendar) * SECONDS[unit]
    return np.round(seconds, 3 if unit == "d" else 6)


def _unit_from_steps(place: str, column: Column, notes: list[str]) -> str:
    values = column.values[~np.isnan(column.values)]
    steps = np.abs(np.diff(values))
    step = float(np.median(steps[steps > 0])) if steps.any() else 1.0
    if SPREADSHEET_RANGE[0] < values[0] < SPREADSHEET_RANGE[1]:
        whole_milliseconds = abs(step * 1000 - round(step * 1000)) < 1e-4
        whole_minutes = abs(step * 1440 - round(step * 1440)) < 0.02
        if "dat" in column.name.lower() or step < 0.001 or (whole_minutes and not whole_milliseconds):
            notes.append(f"Read {column.name!r} as a spreadsheet's dates, in days; --time-unit sets another unit.")
            return "d"
    if not (values % 1).any():
        if (
            (values % 100 < 60).all()
            and (steps == step + 40).any()
            and step < 30
            and values.max() >= 100
            and values[0] > 100
        ):
            raise InputError(
                f"{place}: {values[0]:.0f} looks like a clock without its colons. Give --step, or --time-unit s"
            )
        if step >= 50 and step % 60:  # as a board's millis() would count
            raise InputError(
                f"{place}: it has no unit, and steps of {step:g} could be seconds or milliseconds. "
                "Say which with --time-unit s or --time-unit ms"
            )
    notes.append(f"Read {column.name!r} as seconds; --time-unit sets another unit.")
    return "s"


def stated_step(titles: list[str]) -> float | None:
    """The time between rows, where a title line gives it."""
    for title in titles:
        found = re.match(
            r"(?i)\W*(delta_x|(?:(?:sampl\w+|log\w*|scan)[ _]?)(?:interval|period)?|interval)\W+(\d+[.,]?\d*(?:e[+-]?\d+)?) ?([a-z]*)",
            title,
        )
        if found and (unit := time_unit(found[3]) or ("s" if found[1].lower() == "delta_x" else None)):
            return float(found[2].replace(",", ".")) * SECONDS[unit] or None
    return None
