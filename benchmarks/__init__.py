"""Timings, and slow twins of the kernels. Run a benchmark with `python -m benchmarks.NAME`."""
