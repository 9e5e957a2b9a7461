"""Names of nodes, channels and sites: when two mean the same, and which are safe in a topic, a page and a CSV cell."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator

MAX_LENGTH = 80
_TOPIC_SIGNS = "/+#"
_FORMULA_SIGNS = ("=", "+", "-", "@")
_DEGREES = r"(?:[°o]|deg(?:rees?)?\.?)\s*[cfk]|celsius|fahrenheit|kelvin"
_UNIT = rf"{_DEGREES}|[cfk%svaw]|m[vam]|kw|m?bar|k?pa|psi|rpm|[lg]pm|(?:m?l|m3|k?g|m)/(?:s|min|h)"
_UNIT_SUFFIX = re.compile(rf"(?:[(\[]\s*(?:{_UNIT})\s*[)\]]|[\s_,/]+(?:{_DEGREES})|°\s*[cfk])\s*$")


def name_key(name: str) -> str:
    """What is left of a name without its case, spaces and unit suffix: `Tank 1 (°C)` gives `tank1`."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return "".join((_UNIT_SUFFIX.sub("", plain).rstrip(" _") or plain).split())


def matching_names(name: str, candidates: Iterable[str]) -> list[str]:
    """The candidates that `name` may mean. An exact match stands alone."""
    names, key = list(candidates), name_key(name)
    return [name] if name in names else [other for other in names if name_key(other) == key]


def check_name(name: str) -> str:
    """Give back a name that is safe to publish, or raise ValueError saying why it is not."""
    if not 0 < len(name) <= MAX_LENGTH:
        raise ValueError(f"a name needs 1 to {MAX_LENGTH} characters, and this one has {len(name)}")
    if not name.isprintable() or any(sign in name for sign in _TOPIC_SIGNS):
        fault = "holds / + # or a control character, which would break an MQTT topic"
    elif name.startswith(_FORMULA_SIGNS):
        fault = "starts with = + - or @, which a spreadsheet would take for a formula"
    elif name != name.strip():
        fault = "starts or ends with a space"
    else:
        return name
    raise ValueError(f"the name {name!r} {fault}. Use a name such as {safe_name(name)!r}")


def safe_name(text: str) -> str:
    """A name that passes `check_name`, as close as can be to a log's column heading."""
    kept = "".join(sign if sign.isprintable() and sign not in _TOPIC_SIGNS else "_" for sign in text)
    return kept.lstrip("".join(_FORMULA_SIGNS) + " ")[:MAX_LENGTH].rstrip() or "unnamed"


def csv_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula. Quoting is left to the CSV writer."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) or text.startswith(("\t", "\r")) else text


Name = Annotated[str, AfterValidator(check_name)]
