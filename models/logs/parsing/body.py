"""The data rows, read in blocks so that time and memory grow with the file and no faster."""

import io
from collections import Counter
from collections.abc import Iterable
from itertools import compress, repeat

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.errors import InputError
from models.logs.parsing.cells import NUMBER, kinds, split, tidy
from models.logs.parsing.column import Column, ColumnBuilder
from models.logs.parsing.headings import Headings
from models.logs.parsing.layout import Layout

MAX_CELLS = 120_000_000


class Body:
    """Sorts lines into rows and the rest, and gathers the rows' columns."""

    def __init__(self, source: str, layout: Layout, headings: Headings, decimal: str) -> None:
        self._source, self._layout, self._separator, self._decimal = source, layout, layout.separator, decimal
        self._names = [] if headings.names_row is None else layout.rows[headings.names_row]
        self._builders = [
            ColumnBuilder(heading, layout.holds_stamps(column), decimal)
            for column, heading in enumerate(headings.columns)
        ]
        sample = tidy(
            [layout.lines[row] for row in layout.data_rows if len(layout.rows[row]) >= layout.reach], layout.separator
        )
        self._usual_separators = Counter(line.count(layout.separator) for line in sample).most_common(1)[0][0]
        self._next_line = layout.first_row + 1
        self._line_numbers: list[NDArray[np.int32]] = []
        self._has_value: list[NDArray[np.bool_]] = []
        self._overlong: list[int] = []
        above = range(layout.first_row if headings.names_row is None else headings.names_row + 1, layout.first_row)
        self._left_out = [row + 1 for row in above if NUMBER in layout.row_kinds[row] and layout.is_heading(row)]

    def read(self, blocks: Iterable[list[str]], notes: list[str]) -> tuple[list[Column], NDArray[np.int32]]:
        """The columns, and the line that each row came from."""
        for block in blocks:
            if (self._next_line + len(block)) * len(self._builders) > MAX_CELLS:
                raise InputError(f"{self._source}: over the limit of {MAX_CELLS:,} cells. Split the log")
            self._add(tidy(block, self._separator))
        has_value = np.concatenate(self._has_value)
        if len(self._overlong) > max(3, len(has_value) / 20):
            raise InputError(
                f"{self._source}, line {self._overlong[0]}: {len(self._overlong)} rows from here on have more numbers "
                f"than the {len(self._builders)} columns before them. Split the log where its columns change"
            )
        if self._left_out:
            notes.append(f"Left out {count_lines(sorted(self._left_out))}: not a whole row of data.")
        columns = []
        while self._builders:  # each gives back its memory before the next is joined
            columns.append(self._builders.pop(0).finish())
            if not has_value.all():
                columns[-1].keep(has_value)
        return columns, np.concatenate(self._line_numbers)[has_value]

    def _add(self, lines: list[str]) -> None:
        numbers = np.arange(self._next_line, self._next_line + len(lines), dtype=np.int32)
        self._next_line += len(lines)
        separators = np.fromiter(map(str.count, lines, repeat(self._separator)), np.int32, len(lines))
        whole = separators == self._usual_separators
        for row in np.flatnonzero(~whole).tolist():
            whole[row] = self._is_whole(lines[row], int(numbers[row]))
        if not whole.all():
            lines, numbers = list(compress(lines, whole)), numbers[whole]
        if not lines:
            return
        frame = self._parse(lines)
        has_value = np.logical_or.reduce([builder.add(frame[column]) for column, builder in enumerate(self._builders)])
        for row in np.flatnonzero(~has_value).tolist():
            self._leave_out(split(lines[row], self._separator), int(numbers[row]))
        self._has_value.append(has_value)
        self._line_numbers.append(numbers)

    def _parse(self, lines: list[str]) -> pd.DataFrame:
        columns = list(range(len(self._builders)))
        # The made-up first line tells pandas the width, so that it pads short rows and trims long ones.
        text = "\n".join([self._separator.join(map(str, columns)), *lines, ""])
        frame = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=self._separator,
            usecols=columns,
            index_col=False,
            dtype={str(column): object for column, builder in enumerate(self._builders) if builder.holds_stamps},
            decimal="," if self._decimal == "," != self._separator else ".",
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=["", "nan", "NaN"],
            low_memory=False,
        )
        return frame.set_axis(columns, axis="columns")

    def _is_whole(self, line: str, number: int) -> bool:
        cells = split(line, self._separator)
        overlong = len(cells) > len(self._builders) and NUMBER in kinds(cells[len(self._builders) :])
        if overlong:
            self._overlong.append(number)
        if overlong or len(cells) < self._layout.fewest_cells:
            self._leave_out(cells, number)
            return False
        return True

    def _leave_out(self, cells: list[str], number: int) -> None:
        names, known = [cell for cell in cells if cell], [name for name in self._names if name]
        if known and names != known and len(names) > 1 and (known[0] == names[0] or set(names) == set(known)):
            raise InputError(
                f"{self._source}, line {number}: the columns' names change here. Split the log at this line"
            )
        if names and names != known:
            self._left_out.append(number)


def count_lines(numbers: list[int] | NDArray[np.int32]) -> str:
    return f"line {numbers[0]}" if len(numbers) == 1 else f"{len(numbers):,} lines, first line {numbers[0]}"
