"""The file that `softherm record` writes: a plain CSV log under comment lines that say how it was made."""

import math
import re
from collections.abc import Iterable
from datetime import datetime

from models.errors import InputError
from models.names import csv_cell

FORMAT = 1
Calibrations = dict[str, tuple[float, float]]  # channel: (offset, gain)


def header(calibrations: Calibrations, started: datetime) -> str:
    """Every line above the first row. The channels are the keys of `calibrations`, in column order."""
    lines = [f"# softherm recording, format {FORMAT}", f"# started {started.isoformat(timespec='seconds')}"]
    lines += [f"# calibration {name} offset {offset} gain {gain}" for name, (offset, gain) in calibrations.items()]
    return "\n".join([*lines, ",".join(["time_s", *map(csv_cell, calibrations)]), ""])


def row(time_s: float, values: Iterable[float | None]) -> str:
    """One line, with its line end. None and NaN are no value."""
    cells = ("" if value is None or not math.isfinite(value) else f"{value:.9g}" for value in values)
    return f"{time_s:.3f},{','.join(cells)}\n"


def read_format(source: str, titles: list[str]) -> int | None:
    """The format of a recording, from the lines above its column names; None for any other log."""
    found = re.match(r"# softherm recording\W+format (\d{1,9})", titles[0] if titles else "")
    if found and int(found[1]) > FORMAT:
        raise InputError(
            f"{source}, line 1: a recording in format {found[1]}, and this softherm reads up to format {FORMAT}. "
            "Upgrade softherm"
        )
    return int(found[1]) if found else None


def read_calibrations(source: str, titles: list[str]) -> Calibrations:
    calibrations = {}
    for line in titles:
        if line.startswith("# calibration "):
            try:
                name, _, offset, _, gain = line.removeprefix("# calibration ").rsplit(maxsplit=4)
                calibrations[name] = (float(offset), float(gain))
            except ValueError:
                raise InputError(
                    f"{source}: the line {line!r} is damaged. Write it as '# calibration NAME offset 0.0 gain 1.0'"
                ) from None
    return calibrations
