"""Files in sections, such as CFD-Post's: the numbers under `[Faces]` or `[Lines]` are not data."""

import re
from collections.abc import Callable

_SECTION = re.compile(r'"?\[([A-Za-z][A-Za-z ]{2,})\]"?[\s,;]*')
_DATA = "data"


def section_filter(head: list[str]) -> Callable[[list[str]], list[str]] | None:
    """Takes the file's blocks in turn, and blanks each other section that follows a `[Data]`. None if it has none."""
    if _DATA not in map(_section, head):
        return None
    begun = blanking = False

    def blanked(lines: list[str]) -> list[str]:
        nonlocal begun, blanking
        kept = []
        for line in lines:
            if name := _section(line):
                blanking, begun = begun and name != _DATA, begun or name == _DATA
            kept.append("" if blanking else line)
        return kept

    return blanked


def _section(line: str) -> str | None:
    found = _SECTION.fullmatch(line)
    return found[1].lower() if found else None
