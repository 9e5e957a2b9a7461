"""Any log as lines of delimited text, a block at a time."""

import io
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from models.errors import InputError
from models.logs.options import ReadOptions
from models.logs.parsing.workbook import SIGNATURES, workbook_lines

MAX_BYTES = 1_000_000_000
BLOCK_CHARACTERS = 4_000_000
SAMPLE_BYTES = 65_536
# A lone ° is valid in most code pages, so each encoding has a head start by how likely it is in a log.
ENCODINGS = {"utf_8": 2.0, "utf_16": 2.0, "cp1252": 0.2, "cp932": 0.02, "gb18030": 0.0, "cp1251": 0.0}


def line_blocks(path: Path, options: ReadOptions, notes: list[str]) -> Iterator[list[str]]:
    """Lines without their ends. The very last is empty unless the file stops in mid-line."""
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"{path}: {size / 1e6:,.0f} MB is over the limit of {MAX_BYTES / 1e6:,.0f} MB. Split the log")
    with io.BufferedReader(io.FileIO(path), SAMPLE_BYTES) as file:
        sample = file.peek()
        if sample.startswith(SIGNATURES):
            yield from workbook_lines(path, options.sheet, notes)
            return
        text = io.TextIOWrapper(file, _encoding(path, sample, options.encoding), errors="replace")
        pending = ""
        while block := text.read(BLOCK_CHARACTERS):
            # NULs are what a power cut leaves, and byte-order marks recur where files were joined.
            *lines, pending = (pending + block.replace("\0", "").replace("\ufeff", "")).split("\n")
            if len(pending) > BLOCK_CHARACTERS:
                raise InputError(f"{path}: a line is over {BLOCK_CHARACTERS:,} characters long. Export the log as CSV")
            yield lines
        yield [pending.rstrip("\x1a")]


def _encoding(path: Path, sample: bytes, given: str | None) -> str:
    if given:
        try:
            "".encode(given)
        except LookupError:
            raise InputError(f"--encoding {given}: no such text encoding. Use a name such as cp1250") from None
        return given
    if len(sample) == SAMPLE_BYTES:
        sample = sample.rstrip(bytes(range(128, 256)))  # a character cut in two
    matches = from_bytes(sample, cp_isolation=list(ENCODINGS), threshold=10, steps=1)
    oddness = {name: min(match.chaos, 1) for match in matches for name in match.could_be_from_charset}
    if not oddness:
        raise InputError(f"{path}: neither text nor a workbook. Export the log as CSV, or name its --encoding")
    return min((name for name in ENCODINGS if name in oddness), key=lambda name: oddness[name] - ENCODINGS[name])
