"""A file as named columns of numbers, before any meaning is given to them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.errors import InputError
from models.logs.options import AUTOMATIC, ReadOptions


@dataclass(frozen=True)
class Table:
    """Values are as the file has them, in its own units; NaN is a cell that holds no number."""

    source: str
    columns: dict[str, NDArray[np.float64]]
    notes: list[str]

    def find(self, name: str) -> str | None:
        return name if name in self.columns else None

    def column(self, name: str) -> NDArray[np.float64]:
        if name not in self.columns:
            raise InputError(f"{self.source}: no column {name!r}. It has: {', '.join(self.columns)}")
        return self.columns[name]


def read_table(path: Path, options: ReadOptions = AUTOMATIC) -> Table:
    frame = pd.read_csv(path, comment="#").apply(pd.to_numeric, errors="coerce")
    return Table(str(path), {str(name): frame[name].to_numpy(float, copy=True) for name in frame}, [])
