"""Elementary and normal functions without calls or branches, so that loops over them vectorise.

Each is a polynomial, fitted here to the function that it stands for. Those ending in 32 are
good to about 2e-7 of their value, and the others to about 1e-10.
"""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy import float32 as f32
from numpy.polynomial import Chebyshev, Polynomial

from fit.numerics.compiled import Floats, entry, inlined, primitive

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
LOG2_E = math.log2(math.e)
# Beyond these the normal density counts as 0. Products of two then stay clear of subnormal
# numbers, which are many times slower.
Z_LIMIT_32, Z_LIMIT = 8.5, 25.0


def _polynomial(function: Callable[[float], float], low: float, high: float, degree: int) -> Any:
    """An unrolled polynomial close to `function` on [low, high], in its argument's precision."""

    @primitive
    def evaluate(_: Any, x: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            fitted = Chebyshev.interpolate(np.vectorize(function), degree, (low, high))
            *lower, top = map(values[0].type, fitted.convert(kind=Polynomial).coef.tolist())
            for coefficient in reversed(lower):
                product = builder.fmul(top, values[0], flags=["contract"])
                top = builder.fadd(product, coefficient, flags=["contract"])
            return top

        return x(x), generate

    return evaluate


def _scaled_mills(y: float) -> float:
    """(z + 4) times the normal's tail over its density, where y is (z - 4) / (z + 4)."""
    z = 4 * (1 + y) / (1 - y)
    return (z + 4) * 0.5 * math.erfc(z / math.sqrt(2)) * math.exp(z * z / 2 + LOG_ROOT_2PI)


def _quantile_gap(y: float) -> float:
    """w minus the z whose tail is exp(-w * w / 2), where y is 2 / sqrt(w) - 1."""
    w = (2 / (y + 1)) ** 2
    return w + NormalDist().inv_cdf(math.exp(-w * w / 2))


_exp2_32 = _polynomial(math.exp2, -0.5, 0.5, 6)
_exp2 = _polynomial(math.exp2, -0.5, 0.5, 9)
_log_ratio = _polynomial(lambda u: 2 * math.atanh(math.sqrt(u)) / math.sqrt(u), 0, 1 / 9, 7)
_mills_32 = _polynomial(_scaled_mills, -1, (Z_LIMIT_32 - 4) / (Z_LIMIT_32 + 4), 8)
_mills = _polynomial(_scaled_mills, -1, (Z_LIMIT - 4) / (Z_LIMIT + 4), 14)
# Both take x (1 - x), in which a sine keeps its relative accuracy at either end.
_sine = _polynomial(lambda q: math.cos(math.pi * math.sqrt(0.25 - q)) / q, 0, 0.25, 5)
_cosine = _polynomial(lambda q: math.pi / 2 * float(np.sinc(math.sqrt(0.25 - q))), 0, 0.25, 5)
_gap = _polynomial(_quantile_gap, 2 / math.sqrt(Z_LIMIT + 2) - 1, 2 / math.log(4) ** 0.25 - 1, 15)


@inlined
def exp32(x: f32) -> f32:
    """exp(x), for x clipped to within 80 of 0."""
    return _power_of_two_32(min(max(x, f32(-80)), f32(80)) * f32(LOG2_E))


@inlined
def _power_of_two_32(x: f32) -> f32:
    whole = np.rint(x)
    return _exp2_32(x - whole) * np.int32((np.int32(whole) + 127) << 23).view(f32)


@inlined
def normal32(z: f32) -> tuple[f32, f32]:
    """The standard normal's density at z, and its mass beyond |z| on one side."""
    size = min(abs(z), f32(Z_LIMIT_32))
    density = _power_of_two_32(size * size * f32(-0.5 * LOG2_E) - f32(LOG_ROOT_2PI * LOG2_E))
    density = density if size < f32(Z_LIMIT_32) else f32(0)
    inverse = f32(1) / (size + f32(4))
    return density, density * inverse * _mills_32((size - f32(4)) * inverse)


@inlined
def log(x: float) -> float:
    """The logarithm of a positive number."""
    bits = np.float64(x).view(np.int64)
    mantissa = np.int64((bits & (2**52 - 1)) | (1023 << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    return np.int32((bits >> 52) - 1023) * math.log(2) + ratio * _log_ratio(ratio * ratio)


@inlined
def exp(x: float) -> float:
    """exp(x), for x clipped to within 330 of 0."""
    power = min(max(x, -330.0), 330.0) * LOG2_E
    whole = np.rint(power)
    return _exp2(power - whole) * np.int64((np.int32(whole) + 1023) << 52).view(np.float64)


@inlined
def mills(z: float) -> float:
    """The normal's mass above z over its density there, for z >= 0. Past 25 it is good to 1e-5."""
    inverse = 1 / (z + 4)
    return inverse * _mills((z - 4) * inverse)


@inlined
def normal(z: float) -> tuple[float, float]:
    """Like `normal32`, in double precision."""
    size = min(abs(z), Z_LIMIT)
    density = exp(-0.5 * size * size - LOG_ROOT_2PI)
    density = density if size < Z_LIMIT else 0.0
    return density, density * mills(size)


@inlined
def upper_tail(z: float) -> float:
    """The standard normal's mass above z."""
    size = min(abs(z), Z_LIMIT)
    tail = exp(-0.5 * size * size - LOG_ROOT_2PI) * mills(size)
    return tail if z > 0 else 1 - tail


@inlined
def sin_and_cos_of_pi_times(x: float) -> tuple[float, float]:
    """For x from 0 to 1."""
    both = x * (1 - x)
    return both * _sine(both), (1 - 2 * x) * _cosine(both)


@inlined
def upper_quantile(mass: float) -> float:
    """The inverse of `upper_tail`."""
    w = math.sqrt(-2 * log(max(min(mass, 1 - mass), 1e-150)))
    size = w - _gap(2 / math.sqrt(w) - 1)
    return size if mass < 0.5 else -size


@entry
def upper_quantiles(masses: Floats) -> Floats:
    result = np.empty(len(masses))
    for i in range(len(masses)):
        result[i] = upper_quantile(masses[i])
    return result


@entry
def upper_tails(scores: Floats) -> Floats:
    result = np.empty(len(scores))
    for i in range(len(scores)):
        result[i] = upper_tail(scores[i])
    return result
