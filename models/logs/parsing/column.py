"""One column of a table, gathered block by block."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.logs.parsing.headings import Heading
from models.logs.parsing.numbers import parse_number
from models.logs.parsing.stamps import Rows, Stamps, parse_stamps
from models.logs.vocabulary import means_no_value

MAX_DISTINCT_TEXTS = 100
# Words count as 1 and 0 only in a column without numbers: among temperatures, OFF is no value. Until the whole
# column is known they are held as infinities.
_SWITCH_WORDS = {"on": np.inf, "true": np.inf, "off": -np.inf, "false": -np.inf}


@dataclass(eq=False)
class Column:
    heading: Heading
    values: NDArray[np.float64]  # NaN where a cell holds no number
    filled: NDArray[np.bool_]  # the cell is not blank
    stamps: Stamps | None  # in place of values, in a column of dates or times
    texts: Counter[str]  # the cells that are not numbers
    cell_units: set[str]  # units written beside the numbers

    @property
    def name(self) -> str:
        return self.heading.name

    @cached_property
    def numeric(self) -> bool:
        """It holds numbers, or would if its probe worked."""
        if self.stamps is not None:
            return False
        return not np.isnan(self.values).all() or (self.heading.named and all(map(means_no_value, self.texts)))

    def keep(self, rows: Rows) -> None:
        self.filled = self.filled[rows]
        if self.stamps is None:
            self.values = self.values[rows]
        else:
            self.stamps = self.stamps[rows]


@dataclass
class ColumnBuilder:
    heading: Heading
    holds_stamps: bool
    decimal: str
    _values: list[NDArray[np.float64]] = field(default_factory=list)
    _stamps: list[Stamps] = field(default_factory=list)
    _filled: list[NDArray[np.bool_]] = field(default_factory=list)
    _texts: Counter[str] = field(default_factory=Counter)
    _units: set[str] = field(default_factory=set)

    def add(self, cells: pd.Series, /) -> NDArray[np.bool_]:
        """Take a block's cells, and say which of them hold a value."""
        self._filled.append(cells.notna().to_numpy())
        if self.holds_stamps:
            stamps = parse_stamps(cells.fillna("").tolist())
            self._stamps.append(stamps)
            return ~(np.isnan(stamps.date) & np.isnan(stamps.clock))
        if cells.dtype.kind in "fiu":
            values = cells.to_numpy(np.float64, copy=True)
            values[np.isinf(values)] = np.nan
        else:
            codes, distinct = pd.factorize(cells)
            counts = np.bincount(codes + 1)[1:].tolist()
            values = np.array([*map(self._parse, map(str, distinct.tolist()), counts), np.nan])[codes]
        self._values.append(values)
        return np.isfinite(values)

    def _parse(self, cell: str, count: int) -> float:
        if number := parse_number(cell):
            if number.unit:
                self._units.add(number.unit)
            value = number.value(self.decimal)
            return value if abs(value) < np.inf else np.nan
        text = cell.strip()
        if text and (text in self._texts or len(self._texts) < MAX_DISTINCT_TEXTS):
            self._texts[text] += count
        return _SWITCH_WORDS.get(text.lower(), np.nan)

    def finish(self) -> Column:
        filled = np.concatenate(self._filled)
        if self.holds_stamps:
            dates, clocks, two_parts = zip(
                *((part.date, part.clock, part.two_part) for part in self._stamps), strict=True
            )
            stamps = Stamps(np.concatenate(dates), np.concatenate(clocks), np.concatenate(two_parts))
            return Column(self.heading, np.empty(0), filled, stamps, self._texts, self._units)
        values = np.concatenate(self._values)
        if (words := np.isinf(values)).any():
            switch = (
                not np.isfinite(values).any()
                and all(text.lower() in _SWITCH_WORDS or means_no_value(text) for text in self._texts)
                and (values == np.inf).any()
            )
            values[words] = values[words] > 0 if switch else np.nan
            if switch:
                self._texts.clear()
        return Column(self.heading, values, filled, None, self._texts, self._units)
