"""The end of a file: totals under the data, and a last number cut short when the logger was stopped."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from models.logs.parsing.cells import SPACES, split
from models.logs.parsing.numbers import Number, parse_number

COMPARED_ROWS = 50
_SUMMARY = re.compile(r'"?(?:totals?|sum|average|avg|mean|min|minimum|max|maximum):?"?(?:[,;|\s]|$)', re.I)


def with_sound_ending(
    blocks: Iterable[list[str]], separator: str, decimal: str, notes: list[str]
) -> Iterator[list[str]]:
    held: list[str] = []
    for block in blocks:
        if len(block) > COMPARED_ROWS:
            yield held
            held = []
        held += block
    ending = held[-COMPARED_ROWS:]
    summaries = [row for row, line in enumerate(ending) if _SUMMARY.match(line)]
    if summaries and 2 * len(summaries) < len(ending):
        notes.append(f"Left out the summary under the data: {ending[summaries[0]][:40]!r}.")
        for row in summaries:
            held[row - len(ending)] = ""
    *earlier, last = (split(" ".join(line.split()) if separator == SPACES else line, separator) for line in ending)
    above = [parse_number(cells[len(last) - 1]) for cells in earlier if len(cells) >= len(last)]
    number = parse_number(last[-1])
    if number and not held[-1].endswith(('"', " ")) and _cut_short(number, [*filter(None, above)], decimal):
        notes.append(f"Left out the last cell, {last[-1]!r}: the file stops in the middle of it.")
        held[-1] = held[-1].removesuffix(last[-1]).removesuffix('"')
    yield held


def _cut_short(last: Number, above: list[Number], decimal: str) -> bool:
    """Many files lack only their last line end, so a number is doubted only if it is unlike those above it."""
    if not above or len("".join(last)) >= len("".join(above[-1])):
        return False
    forms = {_form(number) for number in above}
    padded = any(number.mark and number.digits.endswith("0") for number in above)
    if len(forms) == 1 and (padded or _form(above[0])[0] > 2 or above[0].power):  # a fixed number of decimals
        return _form(last) not in forms
    values = [number.value(decimal) for number in above]
    usual_step = max((abs(after - before) for before, after in pairwise(values)), default=abs(values[0]) / 2)
    return abs(last.value(decimal) - values[-1]) > max(3 * usual_step, abs(values[-1]) / 20)


def _form(number: Number) -> tuple[int, int]:
    """The lengths of the decimals, with their mark, and of the exponent."""
    return len(number.digits) - number.digits.rfind(number.mark) if number.mark else 0, len(number.power)
