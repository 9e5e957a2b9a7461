"""Numbers as they are typed, and which mark a file uses for decimals."""

import re
from typing import NamedTuple

from models.errors import InputError
from models.logs.vocabulary import plain, unit_in

EITHER = ""  # as a decimal mark: the file has both, or neither
_NUMBER = re.compile(
    r"(?P<sign>[+-]?) *(?P<digits>(?:\d{1,3}(?P<gap>['.,])\d{3}(?:(?P=gap)\d{3})*(?!(?P=gap))|\d+)(?:[.,]\d*)?|[.,]\d+)"
    r"(?P<power>[eE][+-]?\d+)? ?(?P<unit>[^\d.,].{0,10})?",
    re.ASCII,
)
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[\u00a0\u202f’](?=\d)")
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class Number(NamedTuple):
    sign: str
    digits: str
    power: str
    unit: str

    def value(self, decimal: str) -> float:
        mark = self.mark
        if self.doubtful and decimal not in (mark, EITHER):
            mark = decimal
        kept = re.sub(f"[^0-9{mark}]", "", self.digits) if not self.digits.replace(mark, "").isdigit() else self.digits
        return float(self.sign + kept.replace(",", ".") + self.power)

    @property
    def mark(self) -> str:
        """The decimal mark that it seems to have, if any."""
        last = self.digits[max(self.digits.rfind("."), self.digits.rfind(","))]
        return last if last in ".," and self.digits.count(last) == 1 else EITHER

    @property
    def doubtful(self) -> bool:
        """Like 1,234: a little over one, or over a thousand."""
        return self.sign != "+" and not self.power and bool(_GROUPED.fullmatch(self.digits))


def parse_number(cell: str) -> Number | None:
    found = _NUMBER.fullmatch(plain(_THOUSANDS_SPACE.sub("'", cell))) if len(cell) < 400 else None
    if not found or (found["unit"] and not unit_in(found["unit"])):
        return None
    return Number(found["sign"], found["digits"], found["power"] or "", found["unit"] or "")


def decimal_mark(source: str, columns: dict[str, list[str]], separator: str) -> str:
    """Judge by each column's first cells, and refuse where 1,234 could be read both ways."""
    numbers = {name: found for name, cells in columns.items() if (found := [*filter(None, map(parse_number, cells))])}
    sure = {number.mark for column in numbers.values() for number in column if not number.doubtful} - {EITHER}
    if separator == ",":
        sure = sure or {number.mark for column in numbers.values() for number in column} & {"."}
    doubtful = {name: found for name, column in numbers.items() if (found := [n for n in column if n.doubtful])}
    marks = {number.mark for column in doubtful.values() for number in column}
    for name, (first, *_) in doubtful.items():
        among_hundreds = any(number.digits.isdigit() and len(number.digits) == 3 for number in numbers[name])
        if sure:
            # The other mark is for thousands if the column's own numbers, or the separator, bear that out.
            settled = first.mark in sure or len(doubtful[name]) < len(numbers[name]) or (separator, *sure) == (",", ".")
        elif (first.mark == ",") == (separator == ";"):  # the mark that goes with this separator
            settled = len(marks) == 1 and (separator != ";" or not among_hundreds)
        else:
            settled = len(marks) == 1 and not among_hundreds and 2 * len(doubtful) >= len(numbers)
        if not settled:
            raise InputError(
                f"{source}, column {name!r}: in {first.digits} the {first.mark!r} could mark decimals or thousands. "
                "Say which mark is the decimal one with --decimal point or --decimal comma"
            )
    found_marks = sure or marks
    return found_marks.pop() if len(found_marks) == 1 else EITHER
