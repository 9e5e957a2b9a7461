"""An argument type for numbers with stated limits."""

import argparse
from collections.abc import Callable


def between(low: float, high: float) -> Callable[[str], float]:
    """Whole limits ask for a whole number."""

    def parse(text: str) -> float:
        try:
            if low <= (number := type(low)(text)) <= high:
                return number
        except ValueError:
            pass
        kind = "whole number" if isinstance(low, int) else "number"
        raise argparse.ArgumentTypeError(f"{text!r} is not a {kind} from {low:g} to {high:g}")

    return parse
