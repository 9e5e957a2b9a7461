"""What is particular to a CFD export: COMSOL's header, units in names, empty and repeated nodes, flat coordinates."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import numpy as np

from models.errors import InputError
from models.estimators.contract import Floats
from models.field.mesh import Mask
from models.logs.lookup import require_name
from models.logs.options import AUTOMATIC, ReadOptions
from models.logs.parsing.source import line_blocks
from models.logs.table import read_table
from models.names import matching_names

FEWEST_NODES, MOST_NODES = 12, 2_000_000
_SAME_PLACE = 1e-9  # of the region's size
# `T (K) @ t=0.1, power=20`. COMSOL leaves one space between two such names, as it does within them.
_COMSOL_NAME = re.compile(r"\S+(?: \(\S+\))?(?: @(?: \S+[,;:])* \S+)?")
_NAME_PARTS = re.compile(
    r"(?P<stem>[^@]*?)\s*(?:[(\[]\s*(?P<unit>[^\[\]@]*?)\s*[)\]])?\s*(?:@(?P<case>.*))?", re.DOTALL
)
_SETTING = re.compile(r"([^\s,;=]+)=([-+]?\d*\.?\d+(?:[eE][-+]?\d+)?)")


def name_parts(name: str) -> tuple[str, str, dict[str, float]]:
    """`T (K) @ t=5` gives T, K and {t: 5}."""
    parts = _NAME_PARTS.fullmatch(name)
    assert parts
    return parts["stem"], parts["unit"] or "", {key: float(text) for key, text in _SETTING.findall(parts["case"] or "")}


@dataclass(frozen=True)
class Export:
    source: str
    columns: dict[str, Floats]
    length_unit: str  # from COMSOL's header
    notes: list[str]

    def matches(self, name: str) -> list[str]:
        """The columns that `name` may mean: `T` stands for `T (K)`, and for each of `T (K) @ t=0` and so on."""
        stems = {column: name_parts(column)[0] for column in self.columns}
        with_unit = {column: column.partition("@")[0].strip() for column in self.columns}
        for spellings in (stems, with_unit):
            if name not in self.columns and (exact := [column for column in spellings if spellings[column] == name]):
                return exact
        meant = matching_names(name, set(stems.values()))
        return matching_names(name, self.columns) or [column for column in stems if stems[column] in meant]

    def find(self, name: str) -> str:
        matches = self.matches(name) or [require_name(self.source, name, self.columns, "column")]
        if len(matches) > 1:
            raise InputError(
                f"{self.source}: {name!r} could mean any of {len(matches)} columns, from {matches[0]!r} to "
                f"{matches[-1]!r}. Give one of them in full, in quotes"
            )
        return matches[0]

    def select(self, names: list[str]) -> Floats:
        """(rows, names)"""
        return np.column_stack([self.columns[self.find(name)] for name in names])

    def unit(self, name: str) -> str:
        """As the column's name gives it; empty if it does not."""
        return name_parts(self.find(name))[1]


def read_export(path: Path, options: ReadOptions = AUTOMATIC) -> Export:
    table = read_table(path, options)
    columns = table.columns
    header = list(takewhile(lambda line: line.startswith("%"), next(line_blocks(path, options, []))))
    if header and not any(column.heading.named for column in table.fields):
        names = _COMSOL_NAME.findall(header[-1].lstrip("% "))
        if len(set(names)) == len(table.fields):
            columns = {name: column.values for name, column in zip(names, table.fields, strict=True)}
    length_unit = re.search(r"% Length unit[:,;\s]+([^\s,;]+)", "\n".join(header))
    return Export(table.source, columns, length_unit[1] if length_unit else "", table.notes)


@dataclass(frozen=True)
class Samples:
    """One field at distinct nodes, in the table's own units."""

    source: str
    coordinates: list[str]  # those that vary
    flat: dict[str, float]  # those that do not
    value: str
    points: Floats
    values: Floats
    notes: list[str]

    def only(self, kept: Mask) -> "Samples":
        return replace(self, points=self.points[kept], values=self.values[kept])


def field_samples(export: Export, coordinates: list[str], value: str) -> Samples:
    source, names, notes = export.source, [export.find(name) for name in [*coordinates, value]], list(export.notes)
    if len(set(names)) < len(names) or len(coordinates) > 3:
        raise InputError(f"{source}: give one to three columns as --coord, and another as --value, each of them once")
    rows = export.select(names)
    whole = ~np.isnan(rows).any(axis=1)
    if not whole.all():
        notes.append(f"Left out {len(rows) - whole.sum():,} rows with no position or no value.")
    points, values = rows[whole, :-1], rows[whole, -1]
    if not FEWEST_NODES <= len(points) <= MOST_NODES:
        raise _wrong_size(source, len(points))

    spans = np.ptp(points, axis=0)
    varying = spans > _SAME_PLACE * spans.max()
    flat = {name: float(points[0, axis]) for axis, name in enumerate(names[:-1]) if not varying[axis]}
    notes += [f"{name} is {level:g} in every row, so the field does not depend on it." for name, level in flat.items()]
    if not varying.any():
        raise _wrong_size(source, 1)
    points, values = _merged(source, points[:, varying], values, notes)
    return Samples(source, [name for name in names[:-1] if name not in flat], flat, names[-1], points, values, notes)


def _merged(source: str, points: Floats, values: Floats, notes: list[str]) -> tuple[Floats, Floats]:
    """Each node once, in sorted order. Exports repeat the nodes that elements or domains share."""
    cells = np.round((points - points.min(axis=0)) / (_SAME_PLACE * np.ptp(points, axis=0)))
    order = np.lexsort(cells.T)
    fresh = np.append(True, np.diff(cells[order], axis=0).any(axis=1))
    node, values, repeats = np.cumsum(fresh) - 1, values[order], len(points) - fresh.sum()
    means = np.bincount(node, values) / np.bincount(node)
    if fresh.sum() < FEWEST_NODES:
        raise _wrong_size(source, fresh.sum())
    if np.mean(np.abs(values - means[node]) > 0.1 * values.std() + 1e-9 * np.abs(values)) > 0.25:
        raise InputError(
            f"{source}: {repeats:,} rows repeat a position, with other values. Add the missing --coord or, if the "
            "table holds several operating points, keep one (`field place` and `field sensor` take --parameter)"
        )
    if repeats:
        notes.append(f"Merged {repeats:,} rows that repeat a position, by their mean.")
    return points[order[fresh]], means


def _wrong_size(source: str, count: int) -> InputError:
    way_out = "Export a coarser mesh" if count > MOST_NODES else "Check the columns' names, or export more nodes"
    return InputError(
        f"{source}: {count:,} positions have a value, and a field needs {FEWEST_NODES} to {MOST_NODES:,}. {way_out}"
    )
