"""tau2-bench: the retail and airline domains."""

from .. import Benchmark

BENCHMARKS: list[Benchmark] = []
