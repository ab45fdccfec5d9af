"""The normal distribution on vectors, by Abramowitz and Stegun's formulas 26.2.17 and 26.2.23."""

import math

from plsa_cli.arrays import Array
from plsa_cli.kernels.random import fill_uniform
from plsa_cli.kernels.runtime.jit import inline
from plsa_cli.kernels.runtime.simd import (
    LANES,
    Vector,
    exp2,
    fma,
    load,
    log2,
    maximum,
    minimum,
    sqrt,
    store,
    where_above,
)


@inline
def density(x: Vector) -> Vector:
    return exp2(fma(minimum(x * x, 100), -0.5 / math.log(2), -0.5 * math.log2(2 * math.pi)))


@inline
def cdf(x: Vector) -> Vector:
    """Φ(x) to 3e-6, and to a few per cent of itself in the lower tail, down to x = −10."""
    t = 1 / fma(minimum(maximum(x, 0 - x), 10), 0.2316419, 1)
    series = fma(fma(fma(fma(1.330274429, t, -1.821255978), t, 1.781477937), t, -0.356563782), t, 0.319381530)
    tail = density(x) * t * series
    return where_above(x, 0, 1 - tail, tail)


@inline
def quantile(p: Vector) -> Vector:
    """Φ⁻¹(p) to 5e-4."""
    t = sqrt(log2(maximum(minimum(p, 1 - p), 1e-30)) * (-2 * math.log(2)))
    above = fma(fma(0.010328, t, 0.802853), t, 2.515517)
    below = fma(fma(fma(0.001308, t, 0.189269), t, 1.432788), t, 1)
    return where_above(p, 0.5, 1, -1) * (t - above / below)


@inline
def fill_normal(numbers: Array, count: int, counter: int) -> None:
    fill_uniform(numbers, count, counter)
    for at in range(0, count, LANES):
        store(numbers, at, quantile(load(numbers, at)))


@inline
def truncated(low: Vector, high: Vector, uniform: Vector) -> tuple[Vector, Vector]:
    """A standard normal draw between two ends, and the probability between them."""
    # Mirror into the lower tail, where float32 has the precision.
    sign = where_above(low + high, 0, -1, 1)
    low, high = minimum(sign * low, sign * high), maximum(sign * low, sign * high)
    below = cdf(low)
    mass = cdf(high) - below
    return sign * minimum(maximum(quantile(fma(uniform, mass, below)), low), high), mass
