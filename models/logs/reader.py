"""The one reader of logs."""

from pathlib import Path

from models.logs.log import Log
from models.logs.options import AUTOMATIC
from models.logs.options import ReadOptions as ReadOptions
from models.logs.table import read_table


def read_log(path: Path, options: ReadOptions = AUTOMATIC) -> Log:
    table = read_table(path, options)
    channels = {name: values for name, values in table.columns.items() if name != "time_s"}
    return Log(table.source, table.column("time_s"), channels, table.notes)
