"""The MAX31855K's 32-bit frame, corrected from the chip's straight line to the NIST ITS-90 curve of type K."""

import math

CHIP_MV_PER_C = 0.041276
LOWEST_C, HIGHEST_C = -250.0, 1372.0
ALWAYS_ZERO, ANY_FAULT, SHORTED, OPEN = 1 << 17 | 1 << 3, 1 << 16, 0b110, 0b001

# The reference function's coefficients in mV, constant term first.
BELOW_ZERO = (
    0.0, 3.94501280250e-2, 2.36223735980e-5, -3.28589067840e-7, -4.99048287770e-9, -6.75090591730e-11,
    -5.74103274280e-13, -3.10888728940e-15, -1.04516093650e-17, -1.98892668780e-20, -1.63226974860e-23,
)  # fmt: skip
ABOVE_ZERO = (
    -1.76004136860e-2, 3.89212049750e-2, 1.85587700320e-5, -9.94575928740e-8, 3.18409457190e-10,
    -5.60728448890e-13, 5.60750590590e-16, -3.20207200030e-19, 9.71511471520e-23, -1.21047212750e-26,
)  # fmt: skip


def type_k_millivolts(celsius: float) -> float:
    total = 0.0
    for coefficient in reversed(BELOW_ZERO if celsius < 0 else ABOVE_ZERO):
        total = total * celsius + coefficient
    return total if celsius < 0 else total + 0.1185976 * math.exp(-1.183432e-4 * (celsius - 126.9686) ** 2)


LOWEST_MV, HIGHEST_MV = type_k_millivolts(LOWEST_C), type_k_millivolts(HIGHEST_C)


def type_k_celsius(millivolts: float) -> float:
    """Inverts the reference function by the secant method, from the chip's own straight line."""
    before, before_mv, celsius = 0.0, 0.0, millivolts / CHIP_MV_PER_C
    while abs(celsius - before) > 1e-4:
        found_mv = type_k_millivolts(celsius)
        step = (millivolts - found_mv) * (celsius - before) / (found_mv - before_mv)
        before, before_mv, celsius = celsius, found_mv, celsius + step
    return celsius


def decode_frame(frame: int) -> float | str:
    """°C, or the reason why the frame holds no reading."""
    if frame == 0 or frame & ALWAYS_ZERO:  # a missing chip leaves the data line low or high
        return "no-sensor"
    if frame & (ANY_FAULT | SHORTED | OPEN):
        return "open-circuit" if frame & OPEN else "short-circuit" if frame & SHORTED else "fault-code"
    reported, cold = _signed(frame >> 18, 14) / 4, _signed(frame >> 4, 12) / 16
    millivolts = CHIP_MV_PER_C * (reported - cold) + type_k_millivolts(cold)
    if not LOWEST_MV <= millivolts <= HIGHEST_MV:
        return "over-range" if millivolts > 0 else "under-range"
    return type_k_celsius(millivolts)


def encode_frame(celsius: float, cold: float = 25.0) -> int:
    """What the chip sends for a true temperature; an open circuit for one that type K cannot have."""
    junction = (round(cold * 16) & 0xFFF) << 4
    if not LOWEST_C <= celsius <= HIGHEST_C:
        return junction | ANY_FAULT | OPEN
    reported = cold + (type_k_millivolts(celsius) - type_k_millivolts(cold)) / CHIP_MV_PER_C
    return (round(reported * 4) & 0x3FFF) << 18 | junction


def _signed(field: int, bits: int) -> int:
    half = 1 << bits - 1
    return (field + half) % (2 * half) - half
