"""Random numbers that are a function of a counter, so that any thread draws the same ones."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.runtime.jit import inline


@inline
def mixed_bits(counter: int) -> np.uint64:
    """Output number `counter` of the SplitMix64 generator."""
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def fill_uniform(numbers: Array, count: int, counter: int) -> None:
    """Numbers strictly between 0 and 1."""
    for at in range(count):
        whole = np.float32(np.int32(mixed_bits(counter + at) >> np.uint64(41)))
        numbers[at] = (whole + np.float32(0.5)) * np.float32(2**-23)
