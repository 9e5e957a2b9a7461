"""The numbers that loggers write in place of a reading."""

import numpy as np
from numpy.typing import NDArray

_EITHER_SIGN = (999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 3276.7, 32767, 6999, 7999, 888.8, 888.88)
CODES = np.array([*_EITHER_SIGN, *(-code for code in _EITHER_SIGN), -127, -999, -3276.8, -32768, 6553.5, 65535])
BEYOND_ANY_READING = 1e30  # SCPI instruments write 9.9E+37
NEAR = 0.03


def find_overloads(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """A code counts only if no true reading comes near it: a furnace may well pass through 999.9."""
    size = np.abs(values)
    overloads: NDArray[np.bool_] = size > BEYOND_ANY_READING
    large = values[size >= np.abs(CODES).min() * (1 - NEAR)]
    is_code = np.isin(large, CODES)
    readings = large[~is_code]
    for code in np.unique(large[is_code]):
        if not (np.abs(readings - code) < NEAR * abs(code)).any():
            overloads |= values == code
    return overloads
