"""From milliseconds to frames, and whether a screen keeps time at all."""

import statistics
from collections.abc import Callable
from itertools import pairwise

STANDARD_RATES = (50, 60, 70, 72, 75, 85, 90, 100, 120, 144, 160, 165, 170, 180, 200, 240, 360)
RATE_TOLERANCE = 0.01
# Where the screen has no beat of its own, a pilot run follows the clock at this rate.
CLOCK_RATE = 60
WARM_UP_FLIPS, TIMED_FLIPS = 20, 60


def nominal_rate(measured: float | None, stated: float | None = None) -> int | None:
    """The whole rate that a measured one stands for, such as 60 for 59.94. None if implausible."""
    if measured is None:
        return None
    nearest = stated or min(STANDARD_RATES, key=lambda rate: abs(rate - measured))
    return round(nearest) if abs(measured / nearest - 1) <= RATE_TOLERANCE else None


def frames_for(milliseconds: int, rate: int) -> int:
    """The nearest number of frames, with ties rounded up. Only zero gives no frame."""
    return max((milliseconds * rate + 500) // 1000, milliseconds > 0)


def measure_rate(flip: Callable[[], float], sleep: Callable[[float], None]) -> float | None:
    """The refresh rate in Hz, or None if flips do not wait for a steady beat.

    Without vertical sync, flips can still come evenly. So every other one is made late by part
    of a frame, which shows only if the flips do not wait for the screen.
    """
    period = statistics.median(_intervals([flip() for _ in range(WARM_UP_FLIPS)]))
    times = []
    for number in range(TIMED_FLIPS + 1):
        sleep(0.4 * period * (number % 2))
        times.append(flip())
    steady = [gap for gap in _intervals(times) if abs(gap - period) < 0.15 * period]
    return 1 / statistics.fmean(steady) if len(steady) >= 0.9 * TIMED_FLIPS else None


def _intervals(times: list[float]) -> list[float]:
    return [later - earlier for earlier, later in pairwise(times)]
