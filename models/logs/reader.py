"""The one reader of logs: a table, its time axis, and its channels in °C."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from models.errors import InputError
from models.logs.log import Log
from models.logs.options import AUTOMATIC
from models.logs.options import ReadOptions as ReadOptions
from models.logs.overloads import find_overloads
from models.logs.parsing.body import count_lines
from models.logs.parsing.column import Column
from models.logs.recording import is_recording, read_calibrations
from models.logs.table import Table, read_table
from models.logs.temperatures import celsius_name, scales, to_celsius
from models.logs.timing.axis import Axis, is_plain_time, is_time_column, read_axis
from models.logs.timing.clocks import without_summer_time
from models.logs.timing.ordering import is_coarse, refuse_or_sort, spread

_ROW_NUMBER = re.compile(
    r"(?i)\W*(?:no|nr|n|id|number|index|row|record|scan|sample|sweep|point|reading)?[\W_]*(?:no|number)?\W*"
)
_PROBE_NAME = re.compile(r"(?i)sensor|probe|channel|tag|entity|variable|device|name")


def read_log(path: Path, options: ReadOptions = AUTOMATIC) -> Log:
    table = read_table(path, options)
    recorded = is_recording(table.titles)
    _drop_events(table)
    axis = read_axis(table, options)
    columns = _channel_columns(table, axis, recorded)
    time_s, order = _forward_time(table, axis)
    for column in columns:
        _blank_overloads(column, table.notes)
    # A recording is in °C, whatever its channels are called.
    converted = (
        {}
        if recorded
        else {name: scale for name, scale in scales(table, columns, options.temperature_unit).items() if scale != "C"}
    )
    channels, renamed = {}, {}
    for column in columns:
        name, values = column.name, column.values[order]
        if scale := converted.get(name):
            values, name = to_celsius(name, values, scale), celsius_name(name, scale)
            while name != column.name and (name in channels or any(name == other.name for other in columns)):
                name += " converted"
            renamed[column.name] = name
        channels[name] = np.ascontiguousarray(values)
    for scale, words in (("F", "°F"), ("K", "kelvin")):
        if names := [name for name in converted if converted[name] == scale]:
            table.notes.append(f"Converted from {words} to °C: {', '.join(names)}.")
    calibrations = read_calibrations(table.source, table.titles) if recorded else {}
    layout = f"{table.layout}, time from {' + '.join(map(repr, axis.columns)) or 'the step'}"
    return Log(table.source, time_s, channels, table.notes, calibrations, renamed, layout)


def _drop_events(table: Table) -> None:
    """Rows that mark an event, such as the logger being unplugged, and hold no reading."""
    remarks = [column.filled for column in table.fields if column.texts and not column.numeric]
    if not remarks or any(is_plain_time(column.name) for column in table.fields):
        return
    readings = [
        column.filled
        for at, column in enumerate(table.fields)
        if column.numeric and not is_time_column(column) and not _counts_rows(table, at)
    ]
    events = np.logical_or.reduce(remarks) & ~np.logical_or.reduce(readings)
    if readings and events.any() and not events.all():
        table.notes.append(f"Left out {count_lines(table.line_numbers[events])}: an event with no readings.")
        table.keep(~events)


def _counts_rows(table: Table, at: int) -> bool:
    column = table.fields[at]
    before_stamps = at == 0 and len(table.fields) > 2 and table.fields[1].stamps is not None
    named_so = before_stamps or not column.heading.named or _ROW_NUMBER.fullmatch(column.name)
    return bool(named_so and len(column.values) > 1 and (np.abs(np.diff(column.values)) == 1).mean() > 0.8)


def _channel_columns(table: Table, axis: Axis, recorded: bool) -> list[Column]:
    others = [(at, column) for at, column in enumerate(table.fields) if column.name not in axis.columns]
    channels = [
        column
        for at, column in others
        if column.numeric and (recorded or not (is_time_column(column) or _counts_rows(table, at)))
    ]
    names = {column.name for column in channels}
    if left_out := [column.name for _, column in others if column.name not in names and column.filled.any()]:
        table.notes.append(f"Not channels, since they hold text, times or row numbers: {', '.join(left_out)}.")
    if not channels:
        raise InputError(f"{table.source}: no column of readings beside the time. Export the log with its channels")
    for _, column in others:
        names_probes = _PROBE_NAME.search(column.name) and not column.numeric and len(column.texts) > 1
        if names_probes and len(channels) <= 2 and min(column.texts.values()) > 1:
            raise InputError(
                f"{table.source}, column {column.name!r}: the rows belong to different probes "
                f"({', '.join(list(column.texts)[:3])}). Export the log with one column for each probe"
            )
    return channels


def _blank_overloads(column: Column, notes: list[str]) -> None:
    overloads = find_overloads(column.values)
    if overloads.any():
        code = column.values[overloads][0]
        notes.append(
            f"{column.name}: no value in {overloads.sum():,} of its cells, which hold the overload code {code:g}."
        )
        column.values[overloads] = np.nan


def _forward_time(table: Table, axis: Axis) -> tuple[NDArray[np.float64], NDArray[np.intp] | slice]:
    """Times that never decrease, and the rows that they belong to. Rows with no time are dropped from the table."""
    notes, times = table.notes, axis.seconds
    notes += axis.notes
    if (timeless := np.isnan(times)).any():
        lines = count_lines(table.line_numbers[timeless])
        if timeless.mean() > 0.5:
            raise InputError(
                f"{table.source}: no readable time in {lines}. Choose another --time-column, or give the seconds between rows with --step"
            )
        notes.append(f"Left out {lines}: no readable time.")
        table.keep(~timeless)
        times = times[~timeless]
    order: NDArray[np.intp] | slice = slice(None)
    if np.sign(np.diff(times)).sum() < 0:
        notes.append("Reversed the rows, which ran from newest to oldest.")
        order = slice(None, None, -1)
    times, line_numbers = times[order].copy(), table.line_numbers[order]
    if axis.kind == "dated":
        times = without_summer_time(times, line_numbers, notes)
    if (sorting := refuse_or_sort(table.source, times, line_numbers, notes)) is not None:
        times, order = times[sorting], np.arange(len(times))[order][sorting]
    if len(times) > 2 and times[0] == times[-1]:
        raise InputError(f"{table.source}: every row has the same time. Choose another --time-column, or give --step")
    if is_coarse(times) and not any(map(is_plain_time, axis.columns)):
        times = spread(times, notes).round(6)
    return (times if axis.kind == "elapsed" else np.round(times - times[0], 6)), order
