"""Hot loops: arrays in, arrays out. The only part that knows Numba."""
