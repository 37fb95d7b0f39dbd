"""From milliseconds to frames, and whether a screen keeps time at all."""

import statistics
from collections.abc import Callable

import numpy as np

STANDARD_RATES = (50, 60, 70, 72, 75, 85, 90, 100, 120, 144, 160, 165, 170, 180, 200, 240, 360)
# Wide enough for 59.94 Hz to count as 60, and narrow enough to tell 165 from 170.
RATE_TOLERANCE = 0.01
# Where the screen has no beat of its own, a pilot run follows the clock at this rate.
CLOCK_RATE = 60
# More flips would measure the rate better, and prolong the blank screen before each participant.
WARM_UP_FLIPS, TIMED_FLIPS = 20, 60
# As shares of a frame: how late every other flip is made, and how far from the usual interval a
# steady one may be. The first must well exceed the second, or a screen that does not wait passes.
FLIP_DELAY, INTERVAL_TOLERANCE = 0.4, 0.15
# The rest may be frames that a busy computer dropped.
MIN_STEADY_SHARE = 0.9


def nominal_rate(measured: float | None, stated: float | None = None) -> int | None:
    """The whole rate that a measured one stands for, such as 60 for 59.94.

    Args:
        measured: In Hz, or None for a screen with no steady beat.
        stated: The station file's rate. Without one, any of `STANDARD_RATES` will do.

    Returns:
        The rate in Hz, or None if the measured one is near no such rate.
    """
    if measured is None:
        return None
    nearest = stated or min(STANDARD_RATES, key=lambda rate: abs(rate - measured))
    return round(nearest) if abs(measured / nearest - 1) <= RATE_TOLERANCE else None


def frames_for(milliseconds: int, rate: int) -> int:
    """The nearest number of frames at `rate` Hz, with ties rounded up. Only zero gives none."""
    return max((milliseconds * rate + 500) // 1000, milliseconds > 0)


def measure_rate(flip: Callable[[], float], sleep: Callable[[float], None]) -> float | None:
    """The refresh rate in Hz, or None if flips do not wait for a steady beat.

    Without vertical sync, flips can still come evenly. So every other one is made late by part
    of a frame, which shows only if the flips do not wait for the screen.

    Args:
        flip: Flips the window, and returns the time of the flip in seconds.
        sleep: Waits for so many seconds.
    """
    period = float(np.median(np.diff([flip() for _ in range(WARM_UP_FLIPS)])))
    times = []
    for number in range(TIMED_FLIPS + 1):
        sleep(FLIP_DELAY * period * (number % 2))
        times.append(flip())
    steady = [gap for gap in np.diff(times) if abs(gap - period) < INTERVAL_TOLERANCE * period]
    return 1 / statistics.fmean(steady) if len(steady) >= MIN_STEADY_SHARE * TIMED_FLIPS else None
