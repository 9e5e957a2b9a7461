"""Choosing the columns that tell the time, and reading them as seconds."""

import math
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.errors import InputError
from models.logs.lookup import require_name
from models.logs.options import ReadOptions
from models.logs.parsing.column import Column
from models.logs.parsing.stamps import Stamps
from models.logs.table import Table
from models.logs.timing.clocks import clock_seconds
from models.logs.timing.counters import counter_seconds, is_named_as_time, stated_step, stated_unit, unix_unit
from models.logs.timing.dates import seconds_since_1970
from models.logs.timing.ordering import is_coarse
from models.logs.vocabulary import SECONDS, plain, time_unit
from models.names import name_key

Floats = NDArray[np.float64]
_PARTS = ("year", "month", "day", "hour", "minute", "second")


class Axis(NamedTuple):
    seconds: Floats  # in the file's order; NaN where a row has no time
    columns: list[str]
    notes: list[str]
    kind: str  # `elapsed` keeps its zero, `dated` counts from 1970 by a local clock, `clock` is any other


def is_plain_time(name: str) -> bool:
    return name_key(name) == "time_s"


def is_time_column(column: Column) -> bool:
    """It tells the time, so it is no channel even if another column is the axis."""
    if column.stamps is not None:
        return True
    known = column.values[:10_000][~np.isnan(column.values[:10_000])]
    if not len(known) or not (is_named_as_time(column) or (not column.heading.named and unix_unit(known))):
        return False
    direction = np.sign(np.diff(known))
    return is_plain_time(column.name) or len(known) == 1 or abs(direction.sum()) > 0.3 * np.abs(direction).sum()


def read_axis(table: Table, options: ReadOptions) -> Axis:
    if options.step is not None:
        if not 0 < options.step < math.inf:
            raise InputError(f"--step {options.step:g}: the time between rows must be above zero")
        return _stepped(table, options.step, [])
    if options.time_column:
        columns = {column.name: column for column in table.fields if column.stamps or not np.isnan(column.values).all()}
        chosen = columns[require_name(table.source, options.time_column, columns, "column of times")]
        return _from_stamps(table, options, chosen) if chosen.stamps else _from_counter(table, options, chosen)
    counters = [column for column in table.fields if column.stamps is None and is_time_column(column)]
    if own := [column for column in counters if is_plain_time(column.name)]:
        return _from_counter(table, options, own[0])
    if parts := _from_parts(table, options):
        return parts
    if stamped := [column for column in table.fields if column.stamps]:
        return _stamps_or_counter(table, options, stamped[0], counters)
    if counters:
        return _one_counter(table, options, counters)
    if step := stated_step(table.titles):
        return _stepped(
            table, step, [f"There is no time column: spaced the rows by the {step:g} s that the title gives."]
        )
    raise InputError(
        f"{table.source}: no column tells the time. Name one with --time-column, or give the seconds between rows "
        f"with --step. Its columns: {', '.join(column.name for column in table.fields[:40])}"
    )


def _place(table: Table, column: Column) -> str:
    return f"{table.source}, column {column.name!r}"


def _stepped(table: Table, step: float, notes: list[str]) -> Axis:
    return Axis(np.round(np.arange(len(table.line_numbers)) * step, 9), [], notes, "elapsed")


def _from_counter(table: Table, options: ReadOptions, column: Column) -> Axis:
    notes: list[str] = []
    if is_plain_time(column.name) and options.time_unit in (None, "s"):
        return Axis(column.values, [column.name], notes, "elapsed")
    return Axis(
        counter_seconds(_place(table, column), column, options.time_unit, notes), [column.name], notes, "elapsed"
    )


def _one_counter(table: Table, options: ReadOptions, counters: list[Column]) -> Axis:
    """Of several that agree, such as seconds beside minutes, the finest."""
    counters = [column for column in counters if stated_unit(column) or unix_unit(column.values)] or counters
    axes = [_from_counter(table, options, column) for column in counters]
    finest = max(axes, key=lambda axis: int((np.diff(axis.seconds) != 0).sum()))
    if not all(_agree(finest, axis) for axis in axes):
        names = " and ".join(repr(column.name) for column in counters)
        raise InputError(f"{table.source}: the columns {names} tell different times. Choose one with --time-column")
    return finest


def _agree(one: Axis, other: Axis) -> bool:
    """To within the coarser one's step, and a board's drift."""
    apart = one.seconds - other.seconds
    if one is other or np.isnan(apart).all():
        return one is other
    steps = np.abs(np.r_[np.diff(one.seconds), np.diff(other.seconds)])
    span = np.nanmax(one.seconds) - np.nanmin(one.seconds)
    return bool(np.nanmax(apart) - np.nanmin(apart) <= np.nanmax(steps, initial=0) + span / 100)


def _stamps_or_counter(table: Table, options: ReadOptions, first: Column, counters: list[Column]) -> Axis:
    """Stamps, unless a column of elapsed time says the same more finely, or says what they leave open."""
    elapsed = [column for column in counters if stated_unit(column) and not _is_fraction(column)]
    try:
        axis = _from_stamps(table, options, first)
    except InputError:
        if not elapsed:
            raise
        return _one_counter(table, options, elapsed)
    if is_coarse(axis.seconds):
        for finer in (_from_counter(table, options, column) for column in elapsed):
            if not is_coarse(finer.seconds) and (
                _agree(axis, finer) or np.nanmax(axis.seconds) == np.nanmin(axis.seconds)
            ):
                return finer
    return axis


def _from_stamps(table: Table, options: ReadOptions, column: Column) -> Axis:
    """A date takes its clock from another column if it has none, and a clock its date."""
    stamped = [(other, other.stamps) for other in [column, *table.fields] if other.stamps]
    dated = next(((other, stamps) for other, stamps in stamped if not np.isnan(stamps.date).all()), None)
    timed = next(((other, stamps) for other, stamps in stamped if np.nanmax(stamps.clock, initial=0) > 0), None)
    place, notes = _place(table, column), list[str]()
    if timed is None:
        assert column.stamps
        timed = column, column.stamps
    clock_column, stamps = timed
    used = [clock_column.name]
    dates = dated[1].date if dated else stamps.date
    # A date that never changes, or is given only now and then, does not say when midnight passed.
    if dated is None or (
        dated[0] is not clock_column and (np.isnan(dates).mean() > 0.5 or np.nanmin(dates) == np.nanmax(dates))
    ):
        labels = " ".join(clock_column.heading.labels)
        axis = Axis(
            clock_seconds(place, stamps, labels, options.clock or (dated and "hh:mm"), notes), used, notes, "clock"
        )
    else:
        # Spreadsheets leave the clock out at midnight.
        clock = np.nan_to_num(stamps.clock) if dated[0] is clock_column else stamps.clock
        seconds = seconds_since_1970(place, dates, clock, options.date_order, notes)
        if not clock.any() and is_coarse(seconds):
            raise InputError(f"{place}: it has dates but no time of day. Choose another --time-column, or give --step")
        axis = Axis(seconds, list(dict.fromkeys([dated[0].name, *used])), notes, "dated")
    following = table.fields[[other.name for other in table.fields].index(clock_column.name) + 1 :]
    if following and (unit := _is_fraction(following[0])) and not np.nan_to_num(stamps.clock % 1).any():
        return axis._replace(
            seconds=axis.seconds + np.nan_to_num(following[0].values) * unit, columns=[*axis.columns, following[0].name]
        )
    return axis


def _is_fraction(column: Column) -> float | None:
    """Seconds per unit, for a column such as `ms` that carries on where whole seconds stop."""
    unit = next(filter(None, (time_unit(plain(label).strip("()[]")) for label in column.heading.labels)), None)
    small = unit and column.stamps is None and np.nanmax(column.values, initial=0) * SECONDS[unit] < 1
    return (
        SECONDS[unit]
        if unit
        and small
        and SECONDS[unit] <= 1
        and (is_named_as_time(column) or not column.values.any() or column.name in column.heading.labels[-1:])
        else None
    )


def _from_parts(table: Table, options: ReadOptions) -> Axis | None:
    """Year, month, day, hour, minute and second, each in a column of its own."""
    aliases = {"min": "minute", "sec": "second"}
    keys = {re.sub("s$", "", name_key(column.name)): column for column in table.fields if column.stamps is None}
    parts = {aliases.get(key, key): column for key, column in keys.items() if aliases.get(key, key) in _PARTS}
    if (
        not {"hour", "minute"} <= set(parts)
        or np.nanmax(parts["minute"].values, initial=0) >= 60
        or (parts["hour"].values % 1 > 0).any()
    ):
        return None
    year, month, day, hour, minute, second = (parts[part].values if part in parts else 0.0 for part in _PARTS)
    place, notes, used = _place(table, parts["hour"]), list[str](), [column.name for column in parts.values()]
    clock = np.asarray(hour * 3600 + minute * 60 + second)
    if {"year", "month", "day"} <= set(parts):
        return Axis(
            seconds_since_1970(place, np.asarray(year * 1e8 + month * 1e4 + day), clock, "ymd", notes),
            used,
            notes,
            "dated",
        )
    return Axis(
        clock_seconds(place, Stamps(clock, clock, np.zeros(len(clock), bool)), "", None, notes), used, notes, "clock"
    )
