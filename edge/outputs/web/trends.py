"""The history, cut down to what a chart can show."""

from collections.abc import Iterable
from typing import Any

MAX_SPAN_S = 8 * 3600
POINTS = 900


def thinned(ticks: Iterable[dict[str, Any]], span_ms: int, sites: list[str]) -> list[dict[str, Any]]:
    """In time order, one tick for each step of the span, with only these sites."""
    kept: dict[int, dict[str, Any]] = {}
    for tick in ticks:
        step = tick["ts"] * POINTS // span_ms
        if step not in kept:
            chosen = {part: {name: tick[part].get(name) for name in sites} for part in ("values", "margins")}
            kept[step] = {"ts": tick["ts"], "inputs": tick["inputs"], **chosen}
    return [kept[step] for step in sorted(kept)]
