"""Columns' names and units, from the rows above the data."""

import re
from collections import Counter
from typing import NamedTuple

from models.errors import InputError
from models.logs.parsing.cells import EMPTY, NUMBER, SPACES, STAMP, TEXT, kinds, split
from models.logs.parsing.layout import Layout
from models.logs.vocabulary import TIME_WORD, plain, unit_in

MAX_HEADING_ROWS = 12
_COMMENT_SIGN = re.compile(r"\s*(?:[#%]+|//)\s*(?=[^\W\d])")


class Heading(NamedTuple):
    name: str  # unique; `column 3` where the file gives none
    named: bool
    unit: str  # from a row of units
    labels: list[str]  # the column's cells in every row of headings


class Headings(NamedTuple):
    columns: list[Heading]
    names_row: int | None


def read_headings(source: str, layout: Layout) -> Headings:
    width = max(layout.reach, Counter(len(layout.rows[row]) for row in layout.data_rows).most_common(1)[0][0])
    rows = {row: cells for row in _heading_block(layout) if (cells := _aligned(layout, row, width))}
    ranked = sorted(rows, key=lambda row: -_merit(layout, row, rows[row]))  # of equals, the nearest to the data
    if ranked and len(rows[ranked[0]]) < layout.reach:
        raise InputError(
            f"{source}, line {ranked[0] + 1}: {len(rows[ranked[0]])} names above {layout.reach} columns of data. "
            "Give each column a name; with decimal commas, save the log with semicolons between the columns"
        )
    width = max([width, *(len(rows[row]) for row in ranked[:1])])
    padded = [rows[row] + [""] * width for row in ranked]
    units = [cells for cells in padded[1:] if _holds_units(cells)]
    units += [cells + [""] * width for cells in layout.rows[: layout.first_row] if _labelled_as_units(layout, cells)]
    labels = [[cells[column] for cells in padded if cells[column]] for column in range(width)]
    names = _unique([found[0] if found else f"column {column + 1}" for column, found in enumerate(labels)])
    columns = [
        Heading(
            name, bool(labels[column]), next(filter(None, (unit_in(row[column]) for row in units)), ""), labels[column]
        )
        for column, name in enumerate(names)
    ]
    return Headings(columns, ranked[0] if ranked else None)


def _heading_block(layout: Layout) -> list[int]:
    """The unbroken rows of headings that lie nearest above the data, nearest first."""
    block: list[int] = []
    for row in reversed(range(layout.first_row)):
        if layout.is_heading(row):
            block.append(row)
        elif any(layout.rows[row]) and any(len(layout.rows[found]) >= layout.reach for found in block):
            break
    full = [row for row in block if len(layout.rows[row]) >= layout.reach - 1]
    return (full or block[:1])[:MAX_HEADING_ROWS]


def _aligned(layout: Layout, row: int, width: int) -> list[str] | None:
    """A row's cells, each above its column; None if spaces cannot be made to do that."""
    cells = layout.rows[row]
    options = [cells]
    if layout.separator == SPACES:  # names may hold spaces, and a unit in brackets belongs to the name before it
        line = layout.lines[row].strip().lstrip("#% ")
        cuts = (r"\s\s+|\t", r"(?<![@(\[\s])\s+(?![@(\[\])°\s])")
        options = [*(re.split(cut, line) for cut in cuts), split(" ".join(line.split()), SPACES)]
    elif layout.separator == "\t" and len(cells) != width:  # tabs doubled to line the names up
        options.append([cell for cell in cells if cell])
    filled = [column for column, kind in enumerate(layout.typical) if kind != EMPTY]
    for names in options:
        names = [name.strip('"') for name in names]
        if len(names) == width:
            cells = names
            break
        one_name_less = layout.typical.startswith(STAMP * 2) or (
            layout.typical[0] == STAMP and not TIME_WORD.search(names[0])
        )
        if (
            len(names) == layout.reach - 1 and one_name_less
        ):  # one name for date and time, or none for a terminal's stamp
            cells = ["", *names]
            break
        if names is not options[0] and layout.separator == "\t" and len(names) == len(filled) and len(cells) < width:
            cells = [dict(zip(filled, names, strict=True)).get(column, "") for column in range(width)]
    else:
        if layout.separator == SPACES:
            return None
    first = _COMMENT_SIGN.sub("", cells[0], 1) if _COMMENT_SIGN.match(cells[0]) else cells[0]
    cells = [first, *cells[1:]]
    return [cell if kind != STAMP else "" for cell, kind in zip(cells, kinds(cells), strict=True)]


def _merit(layout: Layout, row: int, cells: list[str]) -> float:
    """Names differ from each other, and are seldom units or numbers."""
    distinct = list({cells[column] for column in layout.value_columns if column < len(cells)} - {""})
    merit = sum(
        1.0 if kind == TEXT and not unit_in(cell) else 0.5 if kind != EMPTY else 0.25
        for cell, kind in zip(distinct, kinds(distinct), strict=False)
    )
    return merit * (0.4 if _COMMENT_SIGN.match(layout.rows[row][0]) else 1)


def _holds_units(cells: list[str]) -> bool:
    """In a row of thermocouple types, K is not kelvin."""
    filled = [cell for cell in cells[1:] if cell]
    return 2 * sum(bool(unit_in(cell)) for cell in filled) >= len(filled) and not re.search("(?i)typ|sensor", cells[0])


def _labelled_as_units(layout: Layout, cells: list[str]) -> bool:
    return (
        "unit" in plain(cells[0]).lower()
        and layout.reach <= len(cells)
        and kinds(cells[:1]) != NUMBER
        and all(unit_in(cell) or not cell or len(cell) < 12 for cell in cells[1:])
    )


def _unique(names: list[str]) -> list[str]:
    """Repeats are all numbered, so that none of them can be taken for the only one."""
    total, seen = Counter(names), Counter[str]()
    unique = []
    for name in names:
        seen[name] += 1
        while total[name] > 1 and f"{name} #{seen[name]}" in total:
            seen[name] += 1
        unique.append(f"{name} #{seen[name]}" if total[name] > 1 else name)
    return unique
