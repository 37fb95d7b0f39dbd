"""The model written out again from its definition, slowly, to test the real code against."""

import mpmath as mp
import numpy as np
from scipy.special import ndtr


def exact_accumulator(t, A, B, v, s):
    """Brown and Heathcote's density and survivor function, with digits to spare."""
    with mp.workdps(100):
        t, A, B, v, s = map(mp.mpf, (t, A, B, v, s))
        low, high = (B - t * v) / (t * s), (A + B - t * v) / (t * s)
        # The same mass from whichever side does not round to 1 - 1.
        mass = mp.ncdf(-low) - mp.ncdf(-high) if low > 0 else mp.ncdf(high) - mp.ncdf(low)
        density = (v * mass + s * (mp.npdf(low) - mp.npdf(high))) / A
        survivor = high * mp.ncdf(high) + mp.npdf(high) - low * mp.ncdf(low) - mp.npdf(low)
        return density, survivor * t * s / A


def exact_log_likelihood(same, rt, v, race, window=(0.2, 3.0), lapse=0.02):
    A, B, t0, s_same, s_diff = race

    def both(time, drift):
        if time <= t0:
            return (0, 1), (0, 1)
        sides = ((drift, s_same), (1 - mp.mpf(drift), s_diff))
        return [exact_accumulator(mp.mpf(time) - t0, A, B, *side) for side in sides]

    total, masses = 0, {}
    with mp.workdps(100):
        for said_same, time, drift in zip(same, rt, v, strict=True):
            if drift not in masses:
                lower, upper = (a[1] * b[1] for a, b in (both(end, drift) for end in window))
                masses[drift] = lower - upper
            winner, loser = both(time, drift)[:: 1 if said_same else -1]
            race_density = winner[0] * loser[1] / masses[drift]
            total += mp.log((1 - lapse) * race_density + lapse / (2 * (window[1] - window[0])))
    return float(total)


def textbook_densities(same, rt, v, race, xp=np, cdf=ndtr, window=(0.2, 3.0)):
    """The default model's density, as peers write it. All arguments broadcast."""
    A, B, t0, s_same, s_diff = race

    def accumulator(time, drift, s):
        t = xp.maximum(time - t0, 1e-6)
        low, high = (B / t - drift) / s, ((A + B) / t - drift) / s
        pdf_low, pdf_high = (xp.exp(-z * z / 2) / np.sqrt(2 * np.pi) for z in (low, high))
        cdf_low, cdf_high = cdf(low), cdf(high)
        density = (drift * (cdf_high - cdf_low) + s * (pdf_low - pdf_high)) / A
        survivor = (high * cdf_high + pdf_high - low * cdf_low - pdf_low) * t * s / A
        return xp.where(time > t0, density, 0), xp.where(time > t0, survivor, 1)

    def survivor(time):
        return accumulator(time, v, s_same)[1] * accumulator(time, 1 - v, s_diff)[1]

    first, second = accumulator(rt, v, s_same), accumulator(rt, 1 - v, s_diff)
    race_density = xp.where(same, first[0] * second[1], second[0] * first[1])
    mass = xp.maximum(survivor(window[0]) - survivor(window[1]), 1e-12)
    return 0.98 * xp.maximum(race_density, 0) / mass + 0.02 / (2 * (window[1] - window[0]))
